#include "driver.h"

#include <dlfcn.h>

namespace tfk::python {

Driver driver;

namespace {

constexpr int kCaptureImplicit = 906;  // The legacy stream was used while another is captured.
constexpr unsigned kEventWithoutTiming = 2;

bool OpenDriver() {
  if (driver.open) return true;
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
#define TFK_FIND(name, ...) \
  &&(driver.name = reinterpret_cast<decltype(driver.name)>(dlsym(library, #name)))
  if (!(library TFK_DRIVER_FUNCTIONS(TFK_FIND))) {
    PyErr_Format(PyExc_RuntimeError, "the CUDA driver is needed but cannot be loaded: %s",
                 dlerror());
    return false;
  }
#undef TFK_FIND
  return driver.open = CheckDriver(driver.cuInit(0), "start");
}

// The legacy stream is barred while a blocking stream is captured: any use would spoil the graph.
enum class State { kRunning, kCaptured, kBarred };

State StateOf(void* stream) {
  int captured = 0;
  if (driver.cuStreamIsCapturing(stream, &captured) == kCaptureImplicit) return State::kBarred;
  return captured ? State::kCaptured : State::kRunning;
}

}  // namespace

bool CheckDriver(int status, const char* action) {
  if (status == 0) return true;
  const char* reason = nullptr;
  driver.cuGetErrorString(status, &reason);
  PyErr_Format(status == kOutOfMemory ? PyExc_MemoryError : PyExc_RuntimeError,
               "CUDA could not %s: %s (%d)", action, reason ? reason : "unknown error", status);
  return false;
}

void* ContextOf(int32_t device) {
  static void* contexts[kMaxDevices];
  if (!OpenDriver()) return nullptr;
  if (device < 0 || device >= kMaxDevices) {
    return PyErr_Format(PyExc_RuntimeError, "there is no device cuda:%d", device);
  }
  void*& context = contexts[device];
  int handle;
  if (!context && CheckDriver(driver.cuDeviceGet(&handle, device), "find the device")) {
    CheckDriver(driver.cuDevicePrimaryCtxRetain(&context, handle), "open the device");
  }
  return context;
}

bool NoteCapture(int32_t device, void* stream, bool& captured) {
  void* context = ContextOf(device);
  auto ask = [&] {
    captured |= StateOf(stream) != State::kRunning;
    return 0;
  };
  return context && CheckDriver(InContext(context, ask), "ask about a capture");
}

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
  return context && CheckDriver(InContext(context, order), "order two streams");
}

bool CheckJoinsCapture(int32_t device, void* home, void* stream) {
  if (IsSameStream(home, stream)) return true;
  void* context = ContextOf(device);
  bool left_out = false;
  auto ask = [&] {
    left_out = StateOf(home) == State::kCaptured && StateOf(stream) != State::kCaptured;
    return 0;
  };
  if (!context || !CheckDriver(InContext(context, ask), "ask about a capture")) return false;
  return !left_out || Refuse(PyExc_RuntimeError,
                             "is from a framework that is capturing a graph, but the kernel would "
                             "run outside it, on another stream; give the capturing stream to "
                             "tvm_ffi_kernels.use_stream");
}

bool KeepForGraph(int32_t device, void* stream, TVMFFIObject* object) {
  constexpr unsigned kNoDestructorSync = 1, kMoveReference = 1;
  void* context = ContextOf(device);
  auto keep = [&] {
    if (StateOf(stream) != State::kCaptured) return 0;
    int state;
    void *graph = nullptr, *holder;
    int status =
        driver.cuStreamGetCaptureInfo_v2(stream, &state, nullptr, &graph, nullptr, nullptr);
    if (status != 0 || !graph) return status;  // A spoilt capture has no graph.
    // CUDA calls this on a thread of its own, once the graph and its instances are gone.
    auto release = [](void* kept) { tfk_object_release(static_cast<TVMFFIObject*>(kept)); };
    status = driver.cuUserObjectCreate(&holder, object, release, 1, kNoDestructorSync);
    if (status != 0) return status;
    tfk_object_retain(object);
    return driver.cuGraphRetainUserObject(graph, holder, 1, kMoveReference);
  };
  return context && CheckDriver(InContext(context, keep), "keep memory for a graph");
}

bool WaitForStream(int32_t device, void* stream) {
  void* context = ContextOf(device);
  auto wait = [&] {
    return StateOf(stream) == State::kRunning ? driver.cuStreamSynchronize(stream) : 0;
  };
  return context && CheckDriver(InContextWithoutGil(context, wait), "finish the kernel");
}

}  // namespace tfk::python
