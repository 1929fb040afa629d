#include "driver.h"

#include <dlfcn.h>

namespace tfk::python {
namespace {

constexpr int kOutOfMemory = 2;
constexpr int kCaptureImplicit = 906;  // The legacy stream was used while another is captured.
constexpr unsigned kEventWithoutTiming = 2;
constexpr int kMaxDevices = 256;

struct Driver {
  int (*cuInit)(unsigned);
  int (*cuGetErrorString)(int, const char**);
  int (*cuDeviceGet)(int*, int);
  int (*cuDevicePrimaryCtxRetain)(void**, int);
  int (*cuCtxPushCurrent_v2)(void*);
  int (*cuCtxPopCurrent_v2)(void**);
  int (*cuStreamIsCapturing)(void*, int*);
  int (*cuStreamWaitEvent)(void*, void*, unsigned);
  int (*cuStreamSynchronize)(void*);
  int (*cuEventCreate)(void**, unsigned);
  int (*cuEventRecord)(void*, void*);
  int (*cuEventDestroy_v2)(void*);
  int (*cuMemAlloc_v2)(void**, size_t);
  int (*cuMemFree_v2)(void*);
  bool open;
  void* contexts[kMaxDevices];
} driver;

bool Check(int status, const char* action) {
  if (status == 0) return true;
  const char* reason = nullptr;
  driver.cuGetErrorString(status, &reason);
  PyErr_Format(status == kOutOfMemory ? PyExc_MemoryError : PyExc_RuntimeError,
               "CUDA could not %s: %s (%d)", action, reason ? reason : "unknown error", status);
  return false;
}

bool OpenDriver() {
  if (driver.open) return true;
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
#define TFK_FIND(name) \
  (driver.name = reinterpret_cast<decltype(driver.name)>(dlsym(library, #name)))
  if (!library || !TFK_FIND(cuInit) || !TFK_FIND(cuGetErrorString) || !TFK_FIND(cuDeviceGet) ||
      !TFK_FIND(cuDevicePrimaryCtxRetain) || !TFK_FIND(cuCtxPushCurrent_v2) ||
      !TFK_FIND(cuCtxPopCurrent_v2) || !TFK_FIND(cuStreamIsCapturing) ||
      !TFK_FIND(cuStreamWaitEvent) || !TFK_FIND(cuStreamSynchronize) || !TFK_FIND(cuEventCreate) ||
      !TFK_FIND(cuEventRecord) || !TFK_FIND(cuEventDestroy_v2) || !TFK_FIND(cuMemAlloc_v2) ||
      !TFK_FIND(cuMemFree_v2)) {
    PyErr_Format(PyExc_RuntimeError, "the CUDA driver is needed but cannot be loaded: %s",
                 dlerror());
    return false;
  }
#undef TFK_FIND
  return driver.open = Check(driver.cuInit(0), "start");
}

// The device's primary context, which every framework uses too.
void* ContextOf(int32_t device) {
  if (!OpenDriver()) return nullptr;
  if (device < 0 || device >= kMaxDevices) {
    return PyErr_Format(PyExc_RuntimeError, "there is no device cuda:%d", device);
  }
  void*& context = driver.contexts[device];
  int handle;
  if (!context && Check(driver.cuDeviceGet(&handle, device), "find the device")) {
    Check(driver.cuDevicePrimaryCtxRetain(&context, handle), "open the device");
  }
  return context;
}

template <class Body>
int InContext(void* context, Body body) {
  int status = driver.cuCtxPushCurrent_v2(context);
  if (status != 0) return status;
  status = body();
  driver.cuCtxPopCurrent_v2(&context);
  return status;
}

// The legacy stream is barred while a blocking stream is captured: any use would spoil the graph.
enum class State { kRunning, kCaptured, kBarred };

State StateOf(void* stream) {
  int captured = 0;
  if (driver.cuStreamIsCapturing(stream, &captured) == kCaptureImplicit) return State::kBarred;
  return captured ? State::kCaptured : State::kRunning;
}

struct DeviceTensor {
  TVMFFIObject header;
  DLTensor tensor;
  void* context;
};

void DeleteDeviceTensor(void* object, int flags) {
  auto* self = static_cast<DeviceTensor*>(object);
  if ((flags & kTVMFFIObjectDeleterFlagBitMaskStrong) && self->tensor.data) {
    InContext(self->context, [&] { return driver.cuMemFree_v2(self->tensor.data); });
  }
  tfk_delete_flat(object, flags);
}

}  // namespace

bool OrderStreams(int32_t device, void* earlier, void* later) {
  if (IsSameStream(earlier, later)) return true;
  void* context = ContextOf(device);
  auto order = [&] {
    if (StateOf(earlier) != StateOf(later)) return 0;
    void* event;
    int status = driver.cuEventCreate(&event, kEventWithoutTiming);
    if (status != 0) return status;
    status = driver.cuEventRecord(event, earlier);
    if (status == 0) status = driver.cuStreamWaitEvent(later, event, 0);
    driver.cuEventDestroy_v2(event);
    return status;
  };
  return context && Check(InContext(context, order), "order two streams");
}

bool CheckJoinsCapture(int32_t device, void* home, void* stream) {
  if (IsSameStream(home, stream)) return true;
  void* context = ContextOf(device);
  bool left_out = false;
  auto ask = [&] {
    left_out = StateOf(home) == State::kCaptured && StateOf(stream) != State::kCaptured;
    return 0;
  };
  if (!context || !Check(InContext(context, ask), "ask about a capture")) return false;
  return !left_out || Refuse(PyExc_RuntimeError,
                             "is from a framework that is capturing a graph, but the kernel would "
                             "run outside it, on another stream; give the capturing stream to "
                             "tvm_ffi_kernels.use_stream");
}

bool WaitForStream(int32_t device, void* stream) {
  void* context = ContextOf(device);
  if (!context) return false;
  PyThreadState* thread = PyEval_SaveThread();
  int status = InContext(context, [&] {
    return StateOf(stream) == State::kRunning ? driver.cuStreamSynchronize(stream) : 0;
  });
  PyEval_RestoreThread(thread);
  return Check(status, "finish the kernel");
}

TVMFFIObject* NewDeviceTensor(const DLTensor& prototype) {
  void* context = ContextOf(prototype.device.device_id);
  if (!context) return nullptr;
  size_t axes = prototype.ndim * sizeof(int64_t);
  auto* self = static_cast<DeviceTensor*>(malloc(sizeof(DeviceTensor) + 2 * axes));
  if (!self) return PyErr_NoMemory(), nullptr;
  tfk_object_init(&self->header, kTVMFFITensor, DeleteDeviceTensor);
  self->context = context;
  int64_t* shape = reinterpret_cast<int64_t*>(self + 1);
  if (axes) memcpy(shape, prototype.shape, axes);
  self->tensor = {
      nullptr, prototype.device, prototype.ndim, prototype.dtype, shape, shape + prototype.ndim, 0};
  tfk_fill_row_major(prototype.ndim, shape, self->tensor.strides);
  size_t bytes = tfk_dense_bytes(&prototype);
  auto allocate = [&] { return driver.cuMemAlloc_v2(&self->tensor.data, bytes); };
  if (!bytes || Check(InContext(context, allocate), "allocate a tensor")) return &self->header;
  free(self);
  return nullptr;
}

}  // namespace tfk::python
