// A machine with four GPUs, for the stand-ins of libcuda and libcudart. It is strict: a call that
// CUDA's documentation forbids fails, and is also recorded, in case the caller ignores the status.
//
// Device memory is host memory. Work runs as soon as it may, but for a kernel named "spin", which
// holds its stream back until the host waits for it. So a missing wait gives a wrong value.
#pragma once

#include <cuda.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace stand_in {

constexpr int kGpus = 4;

// Each GPU has a range of addresses. The upper half is never allocated, so tests can make some up.
constexpr uintptr_t kFirstAddress = uintptr_t{1} << 44, kGpuAddresses = uintptr_t{1} << 42;
constexpr size_t kGpuBytes = size_t{16} << 30;

// Its address is the handle of its primary context.
struct Gpu {
  bool has_context;
  bool is_taken;  // By another process, exclusively.
  size_t bytes_allocated;
  uintptr_t addresses_used;
};

// Ends an entry point with a status.
struct Failure {
  int status;
};

extern std::recursive_mutex& mutex;
extern bool started;  // By cuInit.
extern Gpu gpus[kGpus];
extern thread_local std::vector<Gpu*> contexts;
extern thread_local const char* entry_point;
extern "C" int stand_in_arch;  // Of every GPU: 80, unless a test sets it.

template <class Body>
int Serve(const char* name, Body body) {
  std::lock_guard lock(mutex);
  entry_point = name;
  try {
    body();
    return 0;
  } catch (Failure failure) {
    return failure.status;
  }
}

// One line of the log that the tests read: a Python tuple, less its brackets.
__attribute__((format(printf, 1, 2))) void Log(const char* format, ...);
[[noreturn]] void Forbid(int status, const std::string& reason);

// machine.cc: contexts and memory.
Gpu& OpenGpu(int index);
int CurrentGpu();
unsigned long long ContextId();
int OwnerOf(const void* address);  // -1 for the host.
bool IsFreed(const void* address);
void* Allocate(size_t bytes);
size_t SizeOf(const void* allocation);
void Free(void* allocation);

// streams.cc: streams, events and captures. A handle belongs to the GPU `handle % kGpus`.
struct Stream;
struct Point {
  Stream* stream;
  uint64_t count;  // Of the stream's work so far.
};
struct Work {
  std::function<void()> run;
  std::vector<const void*> touches = {};
  bool holds_back = false;
  std::vector<Point> after = {};
};
struct Capture;
using Graph = std::vector<Work>;

struct Event {
  Point point;
  int gpu;
  uintptr_t handle;  // Of the stream, as it was given.
  std::shared_ptr<Capture> capture;
  std::set<size_t> nodes;
};

CUstream NewStream(bool blocking);
void Enqueue(CUstream handle, Work work);
void Record(Event& event, CUstream handle);
void WaitFor(CUstream handle, const Event& event);
bool IsDone(CUstream handle, bool wait);
bool IsDone(const Event& event, bool wait);
void FinishGpu();
bool IsInUse(const void* allocation);

void BeginCapture(CUstream handle, CUstreamCaptureMode mode);
Graph* EndCapture(CUstream handle);
CUstreamCaptureStatus CaptureStatus(CUstream handle, unsigned long long* id, Graph** graph);
void CheckSafeDuringCaptures();
extern thread_local CUstreamCaptureMode capture_mode;

// launches.cc
struct Configuration {
  unsigned grid[3], block[3];
  size_t shared;
  CUstream stream;
  std::string options = {};  // Items of a Python tuple.
};
void Launch(const char* mangled_name, const Configuration& how, void** arguments);

// kernels.cc: images, and the kernels in them. A CUfunction is the address of a Function.
constexpr int kDefaultShared = 48 * 1024, kMostShared = 101376, kMultiprocessors = 108;
struct Function {
  explicit Function(const std::string& mangled_name, unsigned long long context = ContextId());

  std::string name;
  int static_shared, shared_limit;
  unsigned long long context;
  bool allows_large_clusters = false;
};
// A CUkernel is no address of a Function, but may stand for one: that of the current context.
Function* FunctionOfKernel(const void* handle);  // Null if it is no CUkernel.
bool RunsCode(int arch, bool is_ptx);
void AllowShared(Function& function, int bytes);
void LaunchFunction(const Function& function, const Configuration& how, void** arguments);

}  // namespace stand_in

// cuda.h renames some functions, such as cuMemAlloc to cuMemAlloc_v2.
#define DRIVER_ENTRY(name, parameters, ...)                 \
  extern "C" CUresult name parameters {                     \
    if (!started) return CUDA_ERROR_NOT_INITIALIZED;        \
    return CUresult(Serve(__func__, [&] { __VA_ARGS__; })); \
  }
