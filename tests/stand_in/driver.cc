// Stands in for libcuda.so.1. Every other function of cuda.h is there too, and only logs its name.
#include <dlfcn.h>
#include <string.h>

#include <map>
#include <thread>

#include "machine.h"

using namespace stand_in;

extern "C" __attribute__((weak)) int PyGILState_Check();

extern "C" {
// Set, or read, by the tests.
int stand_in_wait_status, stand_in_live_events;
}

namespace {

// What may block must not hold up Python's other threads.
const char* GilNote() { return PyGILState_Check && PyGILState_Check() ? ", holding the GIL" : ""; }

// Each has one reference, which one graph takes over.
using UserObject = std::function<void()>;
auto& user_objects = *new std::map<CUgraph, std::vector<UserObject*>>;

Event& EventOf(CUevent handle) { return *reinterpret_cast<Event*>(handle); }

int Attribute(int attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return stand_in_arch / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return stand_in_arch % 10;
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
      return 1;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
      return stand_in_arch >= 90;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
      return kDefaultShared;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return kMostShared;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return 1024;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return kMultiprocessors;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
      return 32;
    default:
      return 0;
  }
}

}  // namespace

#define ENTRY DRIVER_ENTRY
#define IN_CONTEXT(name, parameters, ...) ENTRY(name, parameters, CurrentGpu(); __VA_ARGS__)

extern "C" {

void stand_in_log_unmodelled(const char* name) {
  Serve(name, [&] { Log("'unmodelled', '%s'", name); });
}

CUresult cuInit(unsigned) { return started = true, CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) {
  return *text = "stand-in error", CUDA_SUCCESS;
}
CUresult cuGetErrorName(CUresult status, const char** text) {
#define NAME(code) status == code ? #code:
  *text = NAME(CUDA_ERROR_INVALID_VALUE) NAME(CUDA_ERROR_NO_BINARY_FOR_GPU)
      NAME(CUDA_ERROR_OUT_OF_MEMORY) "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult* found) {
  void* self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  // Its second version takes a context; the others' are what cuda.h means by the plain name.
  bool is_renamed = strcmp(name, "cuCtxGetDevice") && strcmp(name, "cuCtxSynchronize");
  *function = is_renamed ? dlsym(self, (name + std::string("_v2")).c_str()) : nullptr;
  if (!*function) *function = dlsym(self, name);
  if (found) *found = CUdriverProcAddressQueryResult(!*function);
  return CUDA_SUCCESS;
}

// Stands for destroying a graph and all its instances, which the functions for that do not model.
void stand_in_drop_user_objects(CUgraph graph) {
  for (UserObject* object : std::exchange(user_objects[graph], {})) {
    std::thread(*object).join();
    delete object;
  }
}

// NVIDIA's own runtime and libraries need these undocumented tables, and give up without them.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

}  // extern "C"

// clang-format off
ENTRY(cuDeviceGetCount, (int* count), *count = kGpus)
ENTRY(cuDeviceGet, (CUdevice* device, int index),
      if (index < 0 || index >= kGpus) throw Failure{CUDA_ERROR_INVALID_DEVICE};
      *device = index)
ENTRY(cuDeviceGetName, (char* name, int size, CUdevice), strncpy(name, "Stand-in", size))
ENTRY(cuDeviceGetAttribute, (int* value, CUdevice_attribute which, CUdevice),
      *value = Attribute(which))
ENTRY(cuDeviceTotalMem, (size_t* bytes, CUdevice), *bytes = kGpuBytes)

ENTRY(cuDevicePrimaryCtxRetain, (CUcontext* context, CUdevice device),
      *context = CUcontext(&OpenGpu(device)))
ENTRY(cuDevicePrimaryCtxGetState, (CUdevice device, unsigned* flags, int* active),
      *flags = 0, *active = gpus[device].has_context)
ENTRY(cuCtxGetCurrent, (CUcontext* context),
      *context = contexts.empty() ? nullptr : CUcontext(contexts.back()))
ENTRY(cuCtxGetDevice, (CUdevice* device), *device = CurrentGpu())
IN_CONTEXT(cuCtxGetId, (CUcontext context, unsigned long long* id),
           if (context) Forbid(1, "not modelled");
           *id = ContextId())
ENTRY(cuCtxPushCurrent, (CUcontext context), contexts.push_back(reinterpret_cast<Gpu*>(context)))
ENTRY(cuCtxSetCurrent, (CUcontext context),
      if (!contexts.empty()) contexts.pop_back();
      if (context) contexts.push_back(reinterpret_cast<Gpu*>(context)))
IN_CONTEXT(cuCtxPopCurrent, (CUcontext* context),
           if (context) *context = CUcontext(contexts.back());
           contexts.pop_back())
IN_CONTEXT(cuCtxSynchronize, (), FinishGpu(); Log("'wait for all%s', %d", GilNote(), CurrentGpu()))

IN_CONTEXT(cuMemGetInfo, (size_t* free, size_t* total),
           *total = kGpuBytes, *free = kGpuBytes - gpus[CurrentGpu()].bytes_allocated)
IN_CONTEXT(cuMemAlloc, (CUdeviceptr* address, size_t bytes),
           *address = CUdeviceptr(Allocate(bytes)))
// It only may wait for the GPU, so here it does not.
IN_CONTEXT(cuMemFree, (CUdeviceptr address),
           Free(reinterpret_cast<void*>(address));
           Log("'free%s', %llu, %d", GilNote(), address, CurrentGpu()))
IN_CONTEXT(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream),
           void* memory = reinterpret_cast<void*>(to);
           Enqueue(stream, {[=] { memset(memory, value, bytes); }, {memory}});
           Log("'memset', %lu, %d", uintptr_t(stream), CurrentGpu()))

IN_CONTEXT(cuStreamCreate, (CUstream* stream, unsigned flags),
           *stream = NewStream(!(flags & CU_STREAM_NON_BLOCKING)))
IN_CONTEXT(cuStreamQuery, (CUstream stream),
           if (!IsDone(stream, false)) throw Failure{CUDA_ERROR_NOT_READY})
IN_CONTEXT(cuStreamSynchronize, (CUstream stream),
           IsDone(stream, true);
           Log("'wait%s', %lu, %d", GilNote(), uintptr_t(stream), CurrentGpu());
           if (stand_in_wait_status) throw Failure{stand_in_wait_status})
IN_CONTEXT(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned),
           WaitFor(stream, EventOf(event)))

IN_CONTEXT(cuEventCreate, (CUevent* event, unsigned),
           ++stand_in_live_events, *event = CUevent(new Event{{}, CurrentGpu(), 0, {}, {}}))
IN_CONTEXT(cuEventRecord, (CUevent event, CUstream stream), Record(EventOf(event), stream))
ENTRY(cuEventQuery, (CUevent event),
      if (!IsDone(EventOf(event), false)) throw Failure{CUDA_ERROR_NOT_READY})
ENTRY(cuEventSynchronize, (CUevent event), IsDone(EventOf(event), true))
ENTRY(cuEventDestroy, (CUevent event), --stand_in_live_events, delete &EventOf(event))

IN_CONTEXT(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
           BeginCapture(stream, mode))
IN_CONTEXT(cuStreamEndCapture, (CUstream stream, CUgraph* graph),
           *graph = nullptr, *graph = CUgraph(EndCapture(stream)))
IN_CONTEXT(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus* status),
           *status = CaptureStatus(stream, nullptr, nullptr))
IN_CONTEXT(cuStreamGetCaptureInfo_v2,
           (CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*, CUgraph* graph,
            const CUgraphNode**, size_t*),
           *status = CaptureStatus(stream, nullptr, reinterpret_cast<Graph**>(graph)))
ENTRY(cuUserObjectCreate, (CUuserObject* object, void* data, CUhostFn destroy, unsigned count,
                           unsigned flags),
      if (count != 1 || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) Forbid(1, "not modelled");
      *object = CUuserObject(new UserObject([=] { destroy(data); })))
ENTRY(cuGraphRetainUserObject, (CUgraph graph, CUuserObject object, unsigned count, unsigned flags),
      if (count != 1 || flags != CU_GRAPH_USER_OBJECT_MOVE) Forbid(1, "not modelled");
      user_objects[graph].push_back(reinterpret_cast<UserObject*>(object)))
ENTRY(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode* mode),
      std::swap(*mode, capture_mode))
IN_CONTEXT(cuGraphLaunch, (CUgraphExec graph, CUstream stream),
           for (const Work& work : *reinterpret_cast<Graph*>(graph)) Enqueue(stream, work);
           Log("'replay', %lu, %d", uintptr_t(stream), CurrentGpu()))
// clang-format on
