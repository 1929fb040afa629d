// What the copies of one at::Tensor share: a descriptor, and whatever keeps its memory alive.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/core/ScalarType.h>

namespace tfk::aten {

// An argument is only borrowed, as owning it costs more than the rest of a call. It gets an owner
// when its call ends, if the program has kept it.
struct Impl {
  DLTensor tensor;
  int64_t numel;
  c10::ScalarType type;
  int references;
  TVMFFIObject* owner;
  const DLTensor* argument;
  Impl* next_borrowed;
};

// The arguments that this thread's call has borrowed. The list holds a reference to each.
TFK_PER_LIBRARY __thread Impl* borrowed = nullptr;

inline constexpr int64_t kUndefinedAxis[] = {0, 1};
inline constexpr Impl kUndefined = {{nullptr,
                                     {},
                                     1,
                                     {},
                                     const_cast<int64_t*>(kUndefinedAxis),
                                     const_cast<int64_t*>(kUndefinedAxis + 1),
                                     0},
                                    0,
                                    c10::ScalarType::Undefined,
                                    0,
                                    nullptr,
                                    nullptr,
                                    nullptr};

void Release(Impl* impl);

// Null for None.
Impl* NewImpl(const TVMFFIAny& value);

TVMFFIAny ValueOf(const Impl* impl);

// Ends the borrowing of each argument since `outer`. One that cannot be owned becomes undefined.
void EndBorrowing(Impl* outer);

bool IsContiguous(const Impl& impl);

[[noreturn]] void FailAxis(int64_t axis, int rank);

[[noreturn]] void FailDType(c10::ScalarType expected, c10::ScalarType found);

[[noreturn]] void FailUndefined(const char* what);

}  // namespace tfk::aten

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk_torch/support/impl.h>
#endif
