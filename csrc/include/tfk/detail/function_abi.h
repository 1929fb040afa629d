// Functions and errors as objects: the part of the binary contract that only callbacks need.
#ifndef TFK_DETAIL_FUNCTION_ABI_H_
#define TFK_DETAIL_FUNCTION_ABI_H_

#include <tfk/detail/objects.h>

typedef struct {
  TVMFFISafeCallType safe_call;  // Takes the object itself first.
  void* cpp_call;
} TVMFFIFunctionCell;

typedef struct {
  TVMFFIByteArray kind;
  TVMFFIByteArray message;
  TVMFFIByteArray backtrace;
  void (*update_backtrace)(TVMFFIObjectHandle self, const TVMFFIByteArray* backtrace, int32_t mode);
  TVMFFIObjectHandle cause_chain;
  TVMFFIObjectHandle extra_context;
} TVMFFIErrorCell;

// In the header's padding, it tells these two from apache-tvm-ffi's, which end after their cells.
enum { kTFKExtendedMark = 0x456b6674 };

typedef struct TFKFunction {
  TVMFFIObject header;
  TVMFFIFunctionCell cell;
  // Any thread may call it. `host` is that of the call which this thread is in, or null. On failure
  // it gives -1, and `result` is a TFKError, or None if the error was raised on `host`. With 0, a
  // TFKError stands for a result that cannot cross, which matters only if it is used.
  int (*call)(struct TFKFunction* self, TFKHost* host, const TVMFFIAny* args, int32_t num_args,
              TVMFFIAny* result);
} TFKFunction;

typedef struct TFKError {
  TVMFFIObject header;
  TVMFFIErrorCell cell;  // Only its kind and its message are set.
  // May be null. If it knows `host`, it makes `exception` the error of that call.
  void (*restore)(struct TFKError* self, TFKHost* host);
  TVMFFIObject* exception;  // Owned, or null. Only `restore` knows what it is.
} TFKError;

// Null for any other value.
static inline TFKError* tfk_error_of(const TVMFFIAny* value) {
  int is_ours = value->type_index == kTVMFFIError && value->v_obj->__padding == kTFKExtendedMark;
  return is_ours ? (TFKError*)value->v_obj : NULL;
}

static inline void tfk_delete_error(void* self, int flags) {
  TVMFFIObject* exception = ((TFKError*)self)->exception;
  if (exception && (flags & kTVMFFIObjectDeleterFlagBitMaskStrong)) tfk_object_release(exception);
  tfk_delete_flat(self, flags);
}

// Null if out of memory.
static inline TFKError* tfk_new_error(const char* kind, const char* message) {
  size_t kind_size = strlen(kind), message_size = strlen(message);
  TFKError* error = (TFKError*)calloc(1, sizeof(TFKError) + kind_size + message_size + 2);
  if (!error) return NULL;
  tfk_object_init(&error->header, kTVMFFIError, tfk_delete_error);
  error->header.__padding = kTFKExtendedMark;
  char* text = (char*)(error + 1);
  error->cell.kind.data = strcpy(text, kind);
  error->cell.kind.size = kind_size;
  error->cell.message.data = strcpy(text + kind_size + 1, message);
  error->cell.message.size = message_size;
  return error;
}

#endif  // TFK_DETAIL_FUNCTION_ABI_H_
