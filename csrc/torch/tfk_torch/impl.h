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
  bool is_contiguous;
  int references = 0;
  TVMFFIObject* owner = nullptr;

  // While it is borrowed it cannot be freed, so the calling thread counts without atomics.
  const void* borrower = nullptr;
  int borrowers_references = 0;
  const DLTensor* argument = nullptr;
  Impl* next_borrowed = nullptr;
};

// The arguments that this thread's calls have borrowed.
TFK_PER_LIBRARY __thread Impl* borrowed = nullptr;

inline int64_t undefined_size = 0;
inline constexpr DLTensor kNoTensor = {nullptr, {}, 1, {}, &undefined_size, &undefined_size, 0};
inline constexpr Impl kUndefined = {kNoTensor, 0, c10::ScalarType::Undefined, true};

void Retain(Impl* impl);
void Release(Impl* impl);

// Takes over a reference to `owner`, or else borrows.
Impl* NewImpl(const DLTensor& tensor, TVMFFIObject* owner);

// Null for None.
Impl* ImplOf(const TVMFFIAny& value);

TVMFFIAny ValueOf(const Impl* impl);

// Ends the borrowing of each argument since `outer`. One that cannot be owned becomes undefined.
void EndBorrowing(Impl* outer);

[[noreturn]] void FailAxis(int64_t axis, int rank);

[[noreturn]] void FailDType(c10::ScalarType expected, c10::ScalarType found);

[[noreturn]] void FailUndefined(const char* what);

}  // namespace tfk::aten

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk_torch/support/impl.h>
#endif
