// What the copies of one at::Tensor share: a descriptor, and whatever keeps its memory alive.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/core/ScalarType.h>

namespace tfk::aten {

// A tensor is local to the call that was given it or made it. If the program still has it when
// that call ends, it is kept. A local argument has no owner, as one costs more than a whole call.
struct Impl {
  DLTensor tensor;  // It has elements and null data if Python has taken its memory away.
  int64_t numel;
  c10::ScalarType type;
  bool is_contiguous;
  TVMFFIObject* owner = nullptr;
  const DLTensor* argument = nullptr;

  // The thread of a local tensor's call counts its own references, without atomics.
  const void* thread = nullptr;
  int threads_references = 0;
  int references = 0;

  // In the list of its call's tensors, of the kept ones, or of the spare ones.
  Impl* next = nullptr;
  Impl** link = nullptr;  // What points to a local one.
};

// The head of the list of this thread's innermost call.
TFK_PER_LIBRARY __thread Impl** locals = nullptr;

inline int64_t undefined_size = 0;
inline constexpr DLTensor kNoTensor = {nullptr, {}, 1, {}, &undefined_size, &undefined_size, 0};
inline constexpr Impl kUndefined = {kNoTensor, 0, c10::ScalarType::Undefined, true};

void Retain(Impl* impl);
void Release(Impl* impl);

// Takes over a reference to `owner`, or else borrows an argument.
Impl* NewImpl(const DLTensor& tensor, TVMFFIObject* owner);

// Null for None.
Impl* ImplOf(const TVMFFIAny& value);

TVMFFIAny ValueOf(const Impl* impl);

// Frees or keeps each local tensor. An argument that cannot be owned becomes undefined.
void EndLocals();

// Shows the kept tensors what Python has done to them since the last call, such as `resize_`.
void UpdateKept();

[[noreturn]] void FailNoMemory();

[[noreturn]] void FailAxis(int64_t axis, int rank);

[[noreturn]] void FailDType(c10::ScalarType expected, c10::ScalarType found);

[[noreturn]] void FailUndefined(const char* what);

}  // namespace tfk::aten

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk_torch/support/impl.h>
#endif
