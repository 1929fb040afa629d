// The few CUDA driver calls that the host makes itself. The driver is opened at first need, which
// a call on CPU tensors never has. Each function gives false or null, with an exception, on
// failure.
#pragma once

#include "support.h"

namespace tfk::python {

constexpr int kMaxDevices = 256;
constexpr int kOutOfMemory = 2;  // A status.

#define TFK_DRIVER_FUNCTIONS(X)                                                 \
  X(cuInit, unsigned)                                                           \
  X(cuGetErrorString, int, const char**)                                        \
  X(cuDeviceGet, int*, int)                                                     \
  X(cuDeviceTotalMem_v2, size_t*, int)                                          \
  X(cuDevicePrimaryCtxRetain, void**, int)                                      \
  X(cuCtxGetCurrent, void**)                                                    \
  X(cuCtxSetCurrent, void*)                                                     \
  X(cuCtxGetDevice, int*)                                                       \
  X(cuCtxPushCurrent_v2, void*)                                                 \
  X(cuCtxPopCurrent_v2, void**)                                                 \
  X(cuCtxSynchronize, void)                                                     \
  X(cuThreadExchangeStreamCaptureMode, int*)                                    \
  X(cuStreamIsCapturing, void*, int*)                                           \
  X(cuStreamGetCaptureInfo_v2, void*, int*, uint64_t*, void**, void**, size_t*) \
  X(cuUserObjectCreate, void**, void*, void (*)(void*), unsigned, unsigned)     \
  X(cuGraphRetainUserObject, void*, void*, unsigned, unsigned)                  \
  X(cuStreamWaitEvent, void*, void*, unsigned)                                  \
  X(cuStreamSynchronize, void*)                                                 \
  X(cuEventCreate, void**, unsigned)                                            \
  X(cuEventRecord, void*, void*)                                                \
  X(cuEventDestroy_v2, void*)                                                   \
  X(cuMemAlloc_v2, void**, size_t)                                              \
  X(cuMemFree_v2, void*)

struct Driver {
#define TFK_DECLARE(name, ...) int (*name)(__VA_ARGS__);
  TFK_DRIVER_FUNCTIONS(TFK_DECLARE)
#undef TFK_DECLARE
  bool open;
};
extern Driver driver;

// Raises, for any status but 0, that CUDA could not do `action`.
bool CheckDriver(int status, const char* action);

// The device's primary context, which every framework uses too. Opens the driver.
void* ContextOf(int32_t device);

// Gives the status of `body`, or of the switch.
template <class Body>
int InContext(void* context, Body body) {
  int status = driver.cuCtxPushCurrent_v2(context);
  if (status != 0) return status;
  status = body();
  driver.cuCtxPopCurrent_v2(&context);
  return status;
}

// The same for a `body` that may block.
template <class Body>
int InContextWithoutGil(void* context, Body body) {
  PyThreadState* thread = PyEval_SaveThread();
  int status = InContext(context, body);
  PyEval_RestoreThread(thread);
  return status;
}

// Null and 1 both name the legacy default stream.
inline bool IsSameStream(void* a, void* b) {
  return a == b || (reinterpret_cast<uintptr_t>(a) | reinterpret_cast<uintptr_t>(b)) == 1;
}

// Sets `captured` if `stream` is being captured, or is the default one and barred by a capture.
// Otherwise it leaves `captured` alone, so that several streams can be asked about in turn.
bool NoteCapture(int32_t device, void* stream, bool& captured);

// Makes `later` wait for the work now in `earlier`. No wait may cross the edge of a graph capture,
// so it does nothing if only one of them is being captured.
bool OrderStreams(int32_t device, void* earlier, void* later);

// Refuses a kernel on `stream` if the graph that `home` is capturing would silently lack it.
bool CheckJoinsCapture(int32_t device, void* home, void* stream);

// If `stream` is being captured, gives that graph a reference to `object`.
bool KeepForGraph(int32_t device, void* stream, TVMFFIObject* object);

// Waits, without the GIL, for the work now in `stream`; likewise not during a capture.
bool WaitForStream(int32_t device, void* stream);

}  // namespace tfk::python
