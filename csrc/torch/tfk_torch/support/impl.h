// The bodies of tfk_torch/impl.h.
#pragma once

#include <tfk_torch/impl.h>

namespace tfk::aten {

// Keeps other threads' references to a local tensor from reaching zero.
inline constexpr int kWhileLocal = 1 << 30;
// The count of a kept tensor that has been dropped. `UpdateKept` unlinks and frees it.
inline constexpr int kDropped = -1;

// The GIL guards both lists. The spare ones are for arguments.
TFK_PER_LIBRARY Impl* kept = nullptr;
TFK_PER_LIBRARY Impl* spare = nullptr;

TFK_ALWAYS_INLINE const void* ThisThread() {
#ifdef TFK_BUILDING_SUPPORT
  return __builtin_thread_pointer();  // It needs no call, but not every compiler has it.
#else
  return &locals;
#endif
}

TFK_ALWAYS_INLINE bool IsLocal(const Impl* impl) {
  return __atomic_load_n(&impl->thread, __ATOMIC_RELAXED) == ThisThread();
}

// For a local tensor.
TFK_ALWAYS_INLINE bool IsUnused(const Impl* impl) {
  return __atomic_load_n(&impl->references, __ATOMIC_ACQUIRE) + impl->threads_references ==
         kWhileLocal;
}

TFK_ALWAYS_INLINE void Unlink(Impl* impl) {
  if ((*impl->link = impl->next)) impl->next->link = impl->link;
}

TFK_ALWAYS_INLINE void Free(Impl* impl) {
  TVMFFIObject* owner = impl->owner;
  free(impl);
  tfk_object_release(owner);
}

TFK_ALWAYS_INLINE void Drop(Impl* impl, int count) {
  if (__atomic_sub_fetch(&impl->references, count, __ATOMIC_ACQ_REL)) return;
  TVMFFIObject* owner = impl->owner;
  __atomic_store_n(&impl->references, kDropped, __ATOMIC_RELEASE);
  if (owner) tfk_object_release(owner);
}

TFK_WARM inline void Retain(Impl* impl) {
  IsLocal(impl) ? ++impl->threads_references
                : __atomic_add_fetch(&impl->references, 1, __ATOMIC_RELAXED);
}

TFK_WARM inline void Release(Impl* impl) {
  if (!IsLocal(impl)) return Drop(impl, 1);
  --impl->threads_references;
  if (impl->owner && IsUnused(impl)) Unlink(impl), Free(impl);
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
  if (memory) spare = spare->next;
  auto* impl = new (memory ? memory : Allocated(malloc(sizeof(Impl))))
      Impl{tensor,       numel,
           type,         is_dense || !numel,
           owner,        owner ? nullptr : &tensor,
           ThisThread(), 1,
           kWhileLocal,  *locals,
           locals};
  guard.value = Tagged(kTVMFFINone);
  if (impl->next) impl->next->link = &impl->next;
  return *impl->link = impl;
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

TFK_COLD inline void Keep(Impl* impl) {
  if (impl->argument) Own(impl);
  impl->next = kept, kept = impl;
  __atomic_store_n(&impl->thread, nullptr, __ATOMIC_RELAXED);
  Drop(impl, kWhileLocal - impl->threads_references);
}

TFK_WARM inline void EndLocals() {
  for (Impl** head = locals; Impl* impl = *head;) {
    Unlink(impl);
    if (!IsUnused(impl)) {
      Keep(impl);
    } else if (impl->owner) {
      Free(impl);
    } else {
      impl->next = spare, spare = impl;
    }
  }
}

TFK_COLD inline void Update(Impl* impl) {
  try {
    const Held before(ValueOf(impl));
    Held after;
    Run("itself", &before, 1, &after);
    Impl* now = ImplOf(after.value);
    impl->tensor = now->tensor, impl->numel = now->numel, impl->type = now->type;
    impl->is_contiguous = now->is_contiguous;
    TVMFFIObject* previous = impl->owner;
    impl->owner = now->owner, now->owner = previous;
    Release(now);
  } catch (const ::tvm::ffi::Error&) {
    impl->tensor.data = nullptr;  // This call may not use it, or may be about to replace it.
  }
}

// Any thread may drop a kept tensor at any time.
TFK_ALWAYS_INLINE bool RetainIfAlive(Impl* impl) {
  int count = __atomic_load_n(&impl->references, __ATOMIC_RELAXED);
  while (count > 0 && !__atomic_compare_exchange_n(&impl->references, &count, count + 1, true,
                                                   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
  }
  return count > 0;
}

TFK_WARM inline void UpdateKept() {
  static bool is_running;  // Freeing a tensor can run Python code, which may call this library.
  if (!kept || is_running) return;
  is_running = true;
  for (Impl** link = &kept; Impl* impl = *link;) {
    if (__atomic_load_n(&impl->references, __ATOMIC_ACQUIRE) == kDropped) {
      *link = impl->next;
      free(impl);
      continue;
    }
    link = &impl->next;
    if (!RetainIfAlive(impl)) continue;
    const TVMFFIAny value = Tagged(kTVMFFITensor, impl->owner);
    const bool has_no_memory = impl->numel && !impl->tensor.data;
    if (impl->owner && (has_no_memory || lent_torch->has_changed(tfk_current_host(), &value))) {
      Update(impl);
    }
    Drop(impl, 1);
  }
  is_running = false;
}

TFK_COLD inline void FailNoMemory() {
  Fail("RuntimeError", "a tensor that was kept from an earlier call no longer has its memory");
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
