// The way from a library to its host, in C.
//
// The host comes with each call and is never stored in the library, because two loaders in one
// process share one copy of a library. With no host, the standard TVMFFI* symbols of the process
// are used if it has them, and built-in defaults if not.
#ifndef TFK_SUPPORT_HOST_H_
#define TFK_SUPPORT_HOST_H_

#include <dlfcn.h>
#include <stdio.h>
#include <tfk/detail/host.h>

#ifdef __cplusplus
extern "C" {
#endif

TFK_PER_LIBRARY __thread char tfk_last_error_text[1024] = {0};

static TFK_ALWAYS_INLINE void tfk_push_call(TFKCall* call, void* host, const char* name) {
  call->host = (TFKHost*)host;
  call->name = name;
  call->outer = tfk_current_call;
  call->device = -1;
  call->switched = call->launched = 0;
  call->kept = NULL;
  tfk_current_call = call;
}

static TFK_ALWAYS_INLINE int tfk_pop_call(TFKCall* call, int status) {
  while (TFK_UNLIKELY(call->kept)) {
    TFKKept kept = *call->kept;
    free(call->kept);
    call->kept = kept.next;
    tfk_object_release(kept.object);
  }
  if (tfk_cuda_hooks && tfk_cuda_hooks->leave(call, status) != 0) status = -1;
  tfk_current_call = call->outer;
  return status;
}

// Looks a symbol up until it is found, since the runtime that has it may be loaded after us.
static inline void* tfk_runtime_symbol(const char* name, void** cache) {
  void* symbol = __atomic_load_n(cache, __ATOMIC_RELAXED);
  if (!symbol) {
    symbol = dlsym(NULL /* RTLD_DEFAULT, which strict C hides */, name);
    __atomic_store_n(cache, symbol, __ATOMIC_RELAXED);
  }
  return symbol;
}

TFK_COLD TFK_PER_LIBRARY void tfk_raise(const char* kind, const char* message, const char* file,
                                        int32_t line) {
  TFKHost* host = tfk_current_host();
  if (host) {
    host->raise(host, kind, message, file, line);
    return;
  }
  char place[512] = "";
  if (file) snprintf(place, sizeof place, " (%s:%d)", file, (int)line);
  snprintf(tfk_last_error_text, sizeof tfk_last_error_text, "%s: %s%s", kind, message, place);
  static void* cache;
  void* symbol = tfk_runtime_symbol("TVMFFIErrorSetRaisedFromCStrParts", &cache);
  const char* parts[] = {message, place};
  if (symbol) (__extension__(void (*)(const char*, const char**, int32_t)) symbol)(kind, parts, 2);
}

TFK_WARM TFK_PER_LIBRARY void* tfk_stream(int32_t device_type, int32_t device_id) {
  TFKHost* host = tfk_current_host();
  if (host) {
    DLDevice device = {(DLDeviceType)tfk_device_kind(device_type), device_id};
    return host->stream ? host->stream(host, device) : NULL;
  }
  static void* cache;
  void* symbol = tfk_runtime_symbol("TVMFFIEnvGetStream", &cache);
  return symbol ? (__extension__(void* (*)(int32_t, int32_t)) symbol)(device_type, device_id)
                : NULL;
}

TFK_WARM TFK_PER_LIBRARY int tfk_allocate(DLTensor* prototype, size_t alignment,
                                          TVMFFIObjectHandle* out) {
  TFKHost* host = tfk_current_host();
  if (host && host->allocate) return host->allocate(host, prototype, alignment, out);
  if (!host) {
    // The runtime has an allocator only while a framework's tensor is being passed.
    static void *getter_cache, *allocate_cache;
    void* getter = tfk_runtime_symbol("TVMFFIEnvGetDLPackManagedTensorAllocator", &getter_cache);
    void* allocate = tfk_runtime_symbol("TVMFFIEnvTensorAlloc", &allocate_cache);
    if (getter && allocate && (__extension__(void* (*)(void)) getter)()) {
      int on_gpu = tfk_cuda_hooks && tfk_current_call && prototype->device.device_type != kDLCPU;
      int device = on_gpu ? tfk_cuda_hooks->current_device() : 0;
      int status =
          (__extension__(int (*)(DLTensor*, TVMFFIObjectHandle*)) allocate)(prototype, out);
      // torch's allocator may end on another GPU, to which it had put off a switch.
      if (status == 0 && on_gpu && device != tfk_cuda_hooks->current_device()) {
        status = tfk_cuda_hooks->switch_to(tfk_current_call, device);
        if (status != 0) tfk_object_release((TVMFFIObject*)*out);
      }
      if (status != 0 || prototype->device.device_type != kDLCPU) return status;
      // That allocator cannot be asked for an alignment, and the built-in one can.
      const DLTensor* made = (const DLTensor*)((TVMFFIObject*)*out + 1);
      if (((uintptr_t)made->data + made->byte_offset) % alignment == 0) return 0;
      tfk_object_release((TVMFFIObject*)*out);
    }
  }
  if (prototype->device.device_type != kDLCPU) {
    tfk_raise("RuntimeError", "this caller has no allocator for device memory", NULL, 0);
    return -1;
  }
  *out = tfk_new_host_tensor(prototype, alignment);
  if (!*out) tfk_raise("MemoryError", "cannot allocate a tensor of this shape", NULL, 0);
  return *out ? 0 : -1;
}

TFK_COLD TFK_PER_LIBRARY const char* tfk_last_error(void) { return tfk_last_error_text; }

TFK_COLD TFK_PER_LIBRARY int tfk_call_by_hand(TFKHost* host, const char* name,
                                              TVMFFISafeCallType function, const TVMFFIAny* args,
                                              int32_t num_args, TVMFFIAny* result) {
  TFKCall call;
  tfk_push_call(&call, host, name);
  int status = tfk_cuda_hooks ? tfk_cuda_hooks->enter(&call, args, num_args) : 0;
  if (status == 0) {
    if (host && host->begin) host->begin(host);
    status = function(host, args, num_args, result);
  }
  return tfk_pop_call(&call, status);
}

TFK_PER_LIBRARY TFKLibrary tfk_library = {TFK_ABI_VERSION, NULL, tfk_call_by_hand, tfk_last_error};

#ifdef __cplusplus
}
#endif
#endif  // TFK_SUPPORT_HOST_H_
