// The bodies of tfk_torch/impl.h.
#pragma once

#include <tfk_torch/impl.h>

namespace tfk::aten {

TFK_WARM inline void Release(Impl* impl) {
  if (__atomic_sub_fetch(&impl->references, 1, __ATOMIC_ACQ_REL)) return;
  if (impl->owner) tfk_object_release(impl->owner);
  free(impl);
}

TFK_WARM inline Impl* NewImpl(const TVMFFIAny& value) {
  const DLTensor* tensor = tfk_tensor_of(&value);
  if (!tensor) return nullptr;
  if (tensor->device.device_type > kDLCUDA) {
    Fail("TypeError", "a tensor is on %s, and not on a CPU or a CUDA device",
         NameOf(tensor->device).text);
  }
  c10::ScalarType type = ScalarTypeOf(tensor->dtype);
  auto* impl = static_cast<Impl*>(Allocated(malloc(sizeof(Impl))));
  *impl = {*tensor, 1, type, 1, nullptr, nullptr, nullptr};
  for (int axis = 0; axis < tensor->ndim; ++axis) impl->numel *= tensor->shape[axis];
  if (value.type_index == kTVMFFITensor) {
    impl->owner = Shared(value.v_obj).object;
  } else {
    impl->argument = tensor, impl->references = 2;
    impl->next_borrowed = borrowed, borrowed = impl;
  }
  return impl;
}

TFK_WARM inline TVMFFIAny ValueOf(const Impl* impl) {
  if (!impl) return Tagged(kTVMFFINone);
  return impl->argument ? Tagged(kTVMFFIDLTensorPtr, impl->argument) : SharedValue(impl->owner);
}

TFK_WARM inline void EndBorrowing(Impl* outer) {
  while (borrowed != outer) {
    Impl* impl = borrowed;
    borrowed = impl->next_borrowed;
    if (__atomic_load_n(&impl->references, __ATOMIC_ACQUIRE) > 1) {
      impl->owner = RetainArgument(ValueOf(impl));
      impl->argument = nullptr;
      auto* owned = impl->owner ? reinterpret_cast<DLTensor*>(impl->owner + 1) : nullptr;
      if (owned) {
        impl->tensor.shape = owned->shape, impl->tensor.strides = owned->strides;
      } else {
        impl->tensor = kUndefined.tensor, impl->numel = 0, impl->type = kUndefined.type;
      }
    }
    Release(impl);
  }
}

TFK_WARM inline bool IsContiguous(const Impl& impl) {
  int64_t expected = 1;
  for (int axis = impl.tensor.ndim; impl.numel && axis--; expected *= impl.tensor.shape[axis]) {
    if (impl.tensor.shape[axis] != 1 && impl.tensor.strides[axis] != expected) return false;
  }
  return true;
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
