// The bodies of tfk_torch/impl.h.
#pragma once

#include <tfk_torch/impl.h>

namespace tfk::aten {

// Keeps other threads' references to a borrowed tensor from reaching zero.
inline constexpr int kWhileBorrowed = 1 << 30;

// Those whose borrowing has ended, to be used again. Borrowing starts and ends with the GIL held.
TFK_PER_LIBRARY Impl* spare = nullptr;

TFK_ALWAYS_INLINE const void* ThisThread() {
#ifdef TFK_BUILDING_SUPPORT
  return __builtin_thread_pointer();  // It needs no call, but not every compiler has it.
#else
  return &borrowed;
#endif
}

TFK_ALWAYS_INLINE bool IsBorrower(const Impl* impl) {
  return __atomic_load_n(&impl->borrower, __ATOMIC_RELAXED) == ThisThread();
}

TFK_ALWAYS_INLINE void Drop(Impl* impl, int count) {
  bool is_shared = __atomic_load_n(&impl->references, __ATOMIC_ACQUIRE) != count;
  if (is_shared && __atomic_sub_fetch(&impl->references, count, __ATOMIC_ACQ_REL)) return;
  if (impl->owner) tfk_object_release(impl->owner);
  free(impl);
}

TFK_WARM inline void Retain(Impl* impl) {
  IsBorrower(impl) ? ++impl->borrowers_references
                   : __atomic_add_fetch(&impl->references, 1, __ATOMIC_RELAXED);
}

TFK_WARM inline void Release(Impl* impl) {
  IsBorrower(impl) ? void(--impl->borrowers_references) : Drop(impl, 1);
}

TFK_WARM inline Impl* NewImpl(const DLTensor& tensor, TVMFFIObject* owner) {
  Held guard(owner ? Tagged(kTVMFFITensor, owner) : Tagged(kTVMFFINone));
  if (tensor.device.device_type > kDLCUDA) {
    Fail("TypeError", "a tensor is on %s, and not on a CPU or a CUDA device",
         NameOf(tensor.device).text);
  }
  c10::ScalarType type = ScalarTypeOf(tensor.dtype);
  int64_t numel = 1;
  bool is_dense = true;
  for (int axis = tensor.ndim; axis--; numel *= tensor.shape[axis]) {
    is_dense &= tensor.shape[axis] == 1 || tensor.strides[axis] == numel;
  }
  void* memory = owner ? nullptr : spare;
  if (memory) spare = spare->next_borrowed;
  auto* impl = new (memory ? memory : Allocated(malloc(sizeof(Impl))))
      Impl{tensor, numel, type, is_dense || !numel, 1, owner};
  guard.value = Tagged(kTVMFFINone);
  if (owner) return impl;
  impl->references = kWhileBorrowed, impl->borrowers_references = 1;
  impl->borrower = ThisThread(), impl->argument = &tensor;
  impl->next_borrowed = borrowed;
  return borrowed = impl;
}

TFK_WARM inline Impl* ImplOf(const TVMFFIAny& value) {
  const DLTensor* tensor = tfk_tensor_of(&value);
  if (!tensor) return nullptr;
  return NewImpl(*tensor, value.type_index == kTVMFFITensor ? Shared(value.v_obj).object : nullptr);
}

TFK_WARM inline TVMFFIAny ValueOf(const Impl* impl) {
  if (!impl) return Tagged(kTVMFFINone);
  return impl->argument ? Tagged(kTVMFFIDLTensorPtr, impl->argument) : SharedValue(impl->owner);
}

TFK_COLD inline void Own(Impl* impl) {
  impl->owner = RetainArgument(ValueOf(impl));
  impl->argument = nullptr;
  if (auto* owned = impl->owner ? reinterpret_cast<DLTensor*>(impl->owner + 1) : nullptr) {
    impl->tensor.shape = owned->shape, impl->tensor.strides = owned->strides;
  } else {
    impl->tensor = kNoTensor, impl->numel = 0, impl->type = kUndefined.type;
  }
}

TFK_WARM inline void EndBorrowing(Impl* outer) {
  Impl* impl = borrowed;
  for (borrowed = outer; impl != outer;) {
    Impl* next = impl->next_borrowed;
    int surplus = kWhileBorrowed - impl->borrowers_references;
    if (__atomic_load_n(&impl->references, __ATOMIC_ACQUIRE) == surplus) {
      impl->next_borrowed = spare, spare = impl;
    } else {
      Own(impl);
      __atomic_store_n(&impl->borrower, nullptr, __ATOMIC_RELAXED);
      Drop(impl, surplus);
    }
    impl = next;
  }
}

TFK_COLD inline void FailAxis(int64_t axis, int rank) {
  if (!rank) Fail("IndexError", "Dimension specified as %ld but tensor has no dimensions", axis);
  Fail("IndexError", "Dimension out of range (expected to be in range of [%d, %d], but got %ld)",
       -rank, rank - 1, axis);
}

TFK_COLD inline void FailDType(c10::ScalarType expected, c10::ScalarType found) {
  Fail("RuntimeError", "expected scalar type %s but found %s", toString(expected), toString(found));
}

TFK_COLD inline void FailUndefined(const char* what) {
  Fail("RuntimeError", "an undefined tensor has no %s", what);
}

}  // namespace tfk::aten
