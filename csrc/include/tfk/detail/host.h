// A library's side of a call: which host is calling on this thread, and the way to reach it.
#ifndef TFK_DETAIL_HOST_H_
#define TFK_DETAIL_HOST_H_

#include <tfk/detail/objects.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TFKKept {
  TVMFFIObject* object;
  struct TFKKept* next;
} TFKKept;

typedef struct TFKCall {
  TFKHost* host;
  const char* name;
  struct TFKCall* outer;
  int32_t device;          // The CUDA device of the call's tensors, or -1.
  void* previous_context;  // The CUDA context to go back to, if `switched`. It may be none.
  int32_t switched;
  int32_t launched;
  TFKKept* kept;  // Objects to release when the call ends.
} TFKCall;

// Set by CUDA code, so that the library's other units need no CUDA header. Each gives 0, or
// raises and gives -1. `leave` raises only if `status`, the kernel's own, is 0.
typedef struct {
  int (*enter)(TFKCall* call, const TVMFFIAny* args, int32_t num_args);
  int (*switch_to)(TFKCall* call, int device);
  int (*leave)(TFKCall* call, int status);
  int (*current_device)(void);
  int (*clear)(TFKCall* call, void* data, size_t bytes);  // On the call's device and stream.
  void (*intercept)(void* frame);  // Null, or it may put its own function in the kernel's place.
} TFKCudaHooks;

TFK_PER_LIBRARY __thread TFKCall* tfk_current_call = NULL;
TFK_PER_LIBRARY const TFKCudaHooks* tfk_cuda_hooks = NULL;

static TFK_ALWAYS_INLINE TFKHost* tfk_current_host(void) {
  return tfk_current_call ? tfk_current_call->host : NULL;
}

// These are per library too. They serve the functions of c_api.h.
#define TFK_HIDDEN __attribute__((visibility("hidden")))
TFK_HIDDEN void tfk_raise(const char* kind, const char* message, const char* file, int32_t line);
TFK_HIDDEN void* tfk_stream(int32_t device_type, int32_t device_id);
TFK_HIDDEN int tfk_allocate(DLTensor* prototype, size_t alignment, TVMFFIObjectHandle* out);
extern TFK_HIDDEN TFKLibrary tfk_library;
#undef TFK_HIDDEN

// Not in the prebuilt archive, where the linker's --exclude-libs would hide it.
#ifndef TFK_BUILDING_SUPPORT
__attribute__((weak, visibility("default"))) const TFKLibrary* __tfk_library(void) {
  return &tfk_library;
}
#endif

#ifdef __cplusplus
}
#endif

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/host.h>
#endif
#endif  // TFK_DETAIL_HOST_H_
