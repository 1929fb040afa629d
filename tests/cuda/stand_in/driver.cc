// Stands in for libcuda.so.1, as far as csrc/python/driver.cc uses it. Like the real one, it
// refuses work before cuInit, outside a context, or across the edge of a graph capture.
#include <stddef.h>

#include <vector>

namespace {

constexpr int kDevices = 4;
enum { kInvalid = 1, kNoMemory = 2, kNotStarted = 3, kNoDevice = 101, kNoContext = 201 };
enum { kNotWhileCapturing = 900, kCaptureIsolation = 905, kCaptureImplicit = 906 };

bool started;
int contexts[kDevices];
thread_local std::vector<int*> current;
long next_address = 0x7d0000000000;

long Device() { return current.back() - contexts; }

}  // namespace

extern "C" {

int PyGILState_Check();

// Set, or read, by the tests.
void (*on_event)(const char* name, long first, long second, long third);
long captured[2] = {-1, -1};
int capture_bars_default_stream, synchronize_status, calls, live_events;
int pushed_contexts() { return current.size(); }

static bool IsCaptured(long stream) { return stream == captured[0] || stream == captured[1]; }
static bool IsBarred(long stream) { return capture_bars_default_stream && stream <= 1; }

#define NEEDS_CONTEXT \
  if (++calls; current.empty()) return kNoContext

int cuInit(unsigned) {
  ++calls, started = true;
  return 0;
}

int cuGetErrorString(int, const char** text) {
  *text = "stand-in error";
  return 0;
}

int cuDeviceGet(int* handle, int ordinal) {
  if (!started) return kNotStarted;
  *handle = ordinal;
  return ordinal < kDevices ? 0 : kNoDevice;
}

int cuDevicePrimaryCtxRetain(int** context, int handle) {
  *context = &contexts[handle];
  return 0;
}

int cuCtxPushCurrent_v2(int* context) {
  ++calls, current.push_back(context);
  return 0;
}

int cuCtxPopCurrent_v2(int** context) {
  NEEDS_CONTEXT;
  *context = current.back();
  current.pop_back();
  return 0;
}

int cuStreamIsCapturing(long stream, int* status) {
  NEEDS_CONTEXT;
  if (IsBarred(stream)) return kCaptureImplicit;
  *status = IsCaptured(stream);
  return 0;
}

// An event is the stream that it was recorded on.
int cuEventCreate(long** event, unsigned) {
  NEEDS_CONTEXT;
  ++live_events, *event = new long(-1);
  return 0;
}

int cuEventRecord(long* event, long stream) {
  NEEDS_CONTEXT;
  *event = stream;
  return IsBarred(stream) ? kCaptureImplicit : 0;
}

int cuStreamWaitEvent(long stream, long* event, unsigned) {
  NEEDS_CONTEXT;
  if (*event < 0) return kInvalid;
  if (IsBarred(stream)) return kCaptureImplicit;
  if (IsCaptured(stream) != IsCaptured(*event)) return kCaptureIsolation;
  on_event("order", *event, stream, Device());
  return 0;
}

int cuEventDestroy_v2(long* event) {
  --live_events, delete event;
  return 0;
}

int cuStreamSynchronize(long stream) {
  NEEDS_CONTEXT;
  if (IsCaptured(stream) || IsBarred(stream)) return kNotWhileCapturing;
  on_event(PyGILState_Check() ? "wait, holding the GIL" : "wait", stream, Device(), -1);
  return synchronize_status;
}

int cuMemAlloc_v2(long* address, size_t bytes) {
  NEEDS_CONTEXT;
  if (bytes == 0) return kInvalid;
  if (bytes > size_t{1} << 36) return kNoMemory;
  *address = next_address;
  next_address += (bytes + 255) / 256 * 256;
  on_event("allocate", *address, bytes, Device());
  return 0;
}

int cuMemFree_v2(long address) {
  NEEDS_CONTEXT;
  on_event("free", address, Device(), -1);
  return 0;
}

}  // extern "C"
