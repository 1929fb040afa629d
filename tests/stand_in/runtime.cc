// Stands in for libcudart, on top of the driver's stand-in, as much as our kernels and torch ask.
// Every other function of the real one is there too, and only logs its name.
#include <cuda_runtime_api.h>
#include <string.h>

#include <map>

#include "machine.h"

using namespace stand_in;

namespace {

thread_local cudaError_t last_error;
thread_local Configuration pushed;

// Made at first use, since libraries register their kernels as they load.
struct Tables {
  std::map<const void*, const char*> names;
  std::map<const void*, const char*> images;  // Each kernel's fat binary.
  std::map<std::pair<const void*, unsigned long long>, Function> functions;  // For each context.
  std::map<uintptr_t, size_t> pinned;
};
Tables& tables() {
  static Tables& all = *new Tables;
  return all;
}

// The two libraries number their statuses alike.
void Try(CUresult status) {
  if (status) throw Failure{status};
}

// With no context, the real one goes by what this thread last told it.
thread_local int last_set;
int Device() { return contexts.empty() ? last_set : CurrentGpu(); }
void SetDevice(int index) { Try(cuCtxSetCurrent(CUcontext(&OpenGpu(index)))), last_set = index; }

Configuration Configure(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  return {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared, stream};
}

template <class T>
T At(const char* bytes, size_t offset) {
  return *reinterpret_cast<const T*>(bytes + offset);
}

// Whether a fat binary has PTX that the GPU can compile, or machine code for it.
bool HasCode(const char* image) {
  const char* entry = image + At<uint16_t>(image, 6);
  for (const char* end = entry + At<uint64_t>(image, 8); entry < end;) {
    bool is_ptx = At<uint16_t>(entry, 0) == 1;
    if (RunsCode(At<uint32_t>(entry, 28), is_ptx)) return true;
    entry += At<uint32_t>(entry, 4) + At<uint64_t>(entry, 8);
  }
  return false;
}

Function& FunctionOf(const void* kernel) {
  if (Function* loaded = FunctionOfKernel(kernel)) return *loaded;
  if (!HasCode(tables().images.at(kernel))) throw Failure{cudaErrorNoKernelImageForDevice};
  return tables()
      .functions.try_emplace({kernel, ContextId()}, tables().names.at(kernel))
      .first->second;
}

void LaunchKernel(const void* kernel, Configuration how, void** arguments, bool per_thread) {
  if (per_thread && !how.stream) how.stream = cudaStreamPerThread;
  LaunchFunction(FunctionOf(kernel), how, arguments);
}

bool IsPinned(const void* address) {
  auto next = tables().pinned.upper_bound(uintptr_t(address));
  return next != tables().pinned.begin() &&
         (--next, uintptr_t(address) - next->first < next->second);
}

// Pageable memory is read at once, and written before the call returns.
void Copy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  auto is_pageable = [](const void* address) { return OwnerOf(address) < 0 && !IsPinned(address); };
  auto staged = std::make_shared<std::string>();
  if (is_pageable(from)) from = staged->assign(static_cast<const char*>(from), bytes).data();
  Enqueue(stream, {[to, from, bytes, staged] { memmove(to, from, bytes); }, {to, from}});
  if (is_pageable(to)) IsDone(stream, true);
}

void Describe(cudaDeviceProp& gpu) {
  gpu = {};
  strcpy(gpu.name, "Stand-in");
  gpu.major = stand_in_arch / 10, gpu.minor = stand_in_arch % 10, gpu.totalGlobalMem = kGpuBytes;
  gpu.multiProcessorCount = kMultiprocessors, gpu.warpSize = 32, gpu.regsPerMultiprocessor = 65536;
  gpu.maxThreadsPerBlock = 1024, gpu.maxThreadsPerMultiProcessor = 2048;
  gpu.maxBlocksPerMultiProcessor = 32, gpu.l2CacheSize = 40 << 20;
  gpu.maxThreadsDim[0] = gpu.maxThreadsDim[1] = 1024, gpu.maxThreadsDim[2] = 64;
  gpu.maxGridSize[0] = INT32_MAX, gpu.maxGridSize[1] = gpu.maxGridSize[2] = 65535;
  gpu.sharedMemPerBlock = kDefaultShared;
  gpu.sharedMemPerBlockOptin = gpu.sharedMemPerMultiprocessor = kMostShared;
}

void Locate(cudaPointerAttributes& found, const void* address) {
  found = {};
  found.device = std::max(OwnerOf(address), 0);
  found.type = OwnerOf(address) >= 0 ? cudaMemoryTypeDevice
               : IsPinned(address)   ? cudaMemoryTypeHost
                                     : cudaMemoryTypeUnregistered;
  found.devicePointer = found.type ? const_cast<void*>(address) : nullptr;
}

template <class Body>
cudaError_t Run(const char* name, Body body) {
  cuInit(0);
  auto status = cudaError_t(Serve(name, body));
  if (status && status != cudaErrorNotReady) last_error = status;
  return status;
}

}  // namespace

#define ENTRY(name, parameters, ...)            \
  extern "C" cudaError_t name parameters {      \
    return Run(__func__, [&] { __VA_ARGS__; }); \
  }
// On a thread with no context, these make one.
#define IN_CONTEXT(name, parameters, ...) \
  ENTRY(name, parameters, if (contexts.empty()) SetDevice(last_set); __VA_ARGS__)

extern "C" {

void stand_in_leave_error(cudaError_t error) { last_error = error; }

cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t) { return "stand-in error"; }

const char* cudaGetErrorName(cudaError_t error) {
#define NAME(code) \
  if (error == code) return #code;
  NAME(cudaErrorInvalidValue)
  NAME(cudaErrorInvalidConfiguration)
  NAME(cudaErrorInvalidDevice)
  NAME(cudaErrorNoKernelImageForDevice)
  return "cudaErrorUnknown";
}

void** __cudaRegisterFatBinary(void* binary) { return static_cast<void**>(binary); }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar() {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterFunction(char* binary, const void* kernel, char*, const char* name) {
  std::lock_guard lock(mutex);
  tables().names[kernel] = name;
  tables().images[kernel] = At<const char*>(binary, 8);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  return pushed = Configure(grid, block, shared, stream), 0;
}

int __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  *grid = {pushed.grid[0], pushed.grid[1], pushed.grid[2]};
  *block = {pushed.block[0], pushed.block[1], pushed.block[2]};
  return *shared = pushed.shared, *stream = pushed.stream, 0;
}

int __cudaGetKernel(const void** handle, const void* kernel) { return *handle = kernel, 0; }

}  // extern "C"

// clang-format off
#define LAUNCHER(name, per_thread)                                                          \
  IN_CONTEXT(name, (const void* kernel, dim3 grid, dim3 block, void** args, size_t shared,  \
                    cudaStream_t stream),                                                   \
             LaunchKernel(kernel, Configure(grid, block, shared, stream), args, per_thread))
#define LAUNCHERS(suffix, per_thread)                                                            \
  LAUNCHER(__cudaLaunchKernel##suffix, per_thread)                                               \
  LAUNCHER(cudaLaunchKernel##suffix, per_thread)                                                 \
  LAUNCHER(cudaLaunchCooperativeKernel##suffix, per_thread)                                      \
  IN_CONTEXT(cudaLaunchKernelExC##suffix,                                                        \
             (const cudaLaunchConfig_t* how, const void* kernel, void** args),                   \
             LaunchKernel(kernel, Configure(how->gridDim, how->blockDim, how->dynamicSmemBytes,  \
                                            how->stream), args, per_thread))
LAUNCHERS(, false)
LAUNCHERS(_ptsz, true)

IN_CONTEXT(cudaFuncGetAttributes, (cudaFuncAttributes* has, const void* kernel),
           Log("'read attributes',");
           *has = {}, has->maxThreadsPerBlock = 1024;
           has->sharedSizeBytes = FunctionOf(kernel).static_shared;
           has->maxDynamicSharedSizeBytes = FunctionOf(kernel).shared_limit)
IN_CONTEXT(cudaFuncSetAttribute, (const void* kernel, cudaFuncAttribute attribute, int bytes),
           if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return;
           AllowShared(FunctionOf(kernel), bytes))
IN_CONTEXT(cudaGetFuncBySymbol, (cudaFunction_t* function, const void* kernel),
           *function = cudaFunction_t(&FunctionOf(kernel)))
IN_CONTEXT(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
           (int* blocks, const void*, int, size_t, unsigned), *blocks = 1)

#if CUDA_VERSION >= 12080
ENTRY(cudaLibraryLoadData, (cudaLibrary_t* library, const void* image, cudaJitOption*, void**,
                            unsigned, cudaLibraryOption*, void**, unsigned),
      Try(cuLibraryLoadData(library, image, 0, 0, 0, 0, 0, 0)))
ENTRY(cudaLibraryUnload, (cudaLibrary_t library), Try(cuLibraryUnload(library)))
ENTRY(cudaLibraryGetKernel, (cudaKernel_t* kernel, cudaLibrary_t library, const char* name),
      Try(cuLibraryGetKernel(kernel, library, name)))
ENTRY(cudaKernelSetAttributeForDevice, (cudaKernel_t kernel, cudaFuncAttribute which, int value, int index),
      Try(cuKernelSetAttribute(CUfunction_attribute(which), value, kernel, index)))
#endif

ENTRY(cudaDriverGetVersion, (int* version), *version = CUDA_VERSION)
ENTRY(cudaRuntimeGetVersion, (int* version), *version = CUDA_VERSION)
#if CUDA_VERSION >= 12050
ENTRY(cudaGetDriverEntryPointByVersion,
      (const char* name, void** function, unsigned, unsigned long long,
       cudaDriverEntryPointQueryResult* found),
      cuGetProcAddress(name, function, 0, 0, reinterpret_cast<CUdriverProcAddressQueryResult*>(found)))
#endif

ENTRY(cudaGetDeviceCount, (int* count), *count = kGpus)
ENTRY(cudaGetDevice, (int* index), *index = Device())
ENTRY(cudaSetDevice, (int index), SetDevice(index))
ENTRY(cudaGetDeviceProperties, (cudaDeviceProp* gpu, int), Describe(*gpu))
ENTRY(cudaDeviceGetAttribute, (int* value, cudaDeviceAttr which, int index),
      Try(cuDeviceGetAttribute(value, CUdevice_attribute(which), index)))
ENTRY(cudaDeviceCanAccessPeer, (int* can, int, int), *can = 0)
IN_CONTEXT(cudaDeviceGetStreamPriorityRange, (int* least, int* most), *least = 0, *most = -5)
IN_CONTEXT(cudaDeviceSynchronize, (), FinishGpu())

IN_CONTEXT(cudaMemGetInfo, (size_t* free, size_t* total), Try(cuMemGetInfo(free, total)))
IN_CONTEXT(cudaMalloc, (void** address, size_t bytes), *address = bytes ? Allocate(bytes) : nullptr)
IN_CONTEXT(cudaFree, (void* address), if (address) FinishGpu(), Free(address))
IN_CONTEXT(cudaHostAlloc, (void** address, size_t bytes, unsigned),
           CheckSafeDuringCaptures();
           tables().pinned[uintptr_t(*address = aligned_alloc(4096, (bytes | 4095) + 1))] = bytes)
ENTRY(cudaPointerGetAttributes, (cudaPointerAttributes* found, const void* address),
      Locate(*found, address))
IN_CONTEXT(cudaMemcpyAsync,
           (void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t stream),
           Copy(to, from, bytes, stream))
IN_CONTEXT(cudaMemcpy, (void* to, const void* from, size_t bytes, cudaMemcpyKind),
           Copy(to, from, bytes, nullptr); IsDone(CUstream(nullptr), true))
IN_CONTEXT(cudaMemsetAsync, (void* to, int value, size_t bytes, cudaStream_t stream),
           Enqueue(stream, {[=] { memset(to, value, bytes); }, {to}});
           Log("'memset', %lu, %d", uintptr_t(stream), CurrentGpu()))

IN_CONTEXT(cudaStreamCreateWithFlags, (cudaStream_t* stream, unsigned flags),
           Try(cuStreamCreate(stream, flags)))
IN_CONTEXT(cudaStreamCreateWithPriority, (cudaStream_t* stream, unsigned flags, int),
           Try(cuStreamCreate(stream, flags)))
IN_CONTEXT(cudaStreamQuery, (cudaStream_t stream), Try(cuStreamQuery(stream)))
IN_CONTEXT(cudaStreamSynchronize, (cudaStream_t stream), IsDone(stream, true))
IN_CONTEXT(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
           Try(cuStreamWaitEvent(stream, event, flags)))

IN_CONTEXT(cudaEventCreateWithFlags, (cudaEvent_t* event, unsigned flags),
           Try(cuEventCreate(event, flags)))
IN_CONTEXT(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream),
           Try(cuEventRecord(event, stream)))
IN_CONTEXT(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned),
           Try(cuEventRecord(event, stream)))
ENTRY(cudaEventQuery, (cudaEvent_t event), Try(cuEventQuery(event)))
ENTRY(cudaEventSynchronize, (cudaEvent_t event), Try(cuEventSynchronize(event)))
ENTRY(cudaEventDestroy, (cudaEvent_t event), Try(cuEventDestroy(event)))

ENTRY(cudaThreadExchangeStreamCaptureMode, (cudaStreamCaptureMode* mode),
      Try(cuThreadExchangeStreamCaptureMode(reinterpret_cast<CUstreamCaptureMode*>(mode))))
IN_CONTEXT(cudaStreamBeginCapture, (cudaStream_t stream, cudaStreamCaptureMode mode),
           BeginCapture(stream, CUstreamCaptureMode(mode)))
IN_CONTEXT(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t* graph),
           Try(cuStreamEndCapture(stream, graph)))
IN_CONTEXT(cudaStreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus* status),
           *status = cudaStreamCaptureStatus(CaptureStatus(stream, nullptr, nullptr)))
#if CUDA_VERSION >= 13000
IN_CONTEXT(cudaStreamGetCaptureInfo,
           (cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
            cudaGraph_t* graph, const cudaGraphNode_t**, const cudaGraphEdgeData**, size_t* count),
           if (count) *count = 0;
           *status = cudaStreamCaptureStatus(
               CaptureStatus(stream, id, reinterpret_cast<Graph**>(graph))))
#endif
// A graph is never destroyed, and is its own executable.
ENTRY(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t*, size_t* count),
      *count = reinterpret_cast<Graph*>(graph)->size())
ENTRY(cudaGraphInstantiate, (cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long),
      *ready = cudaGraphExec_t(graph))
ENTRY(cudaGraphInstantiateWithFlags, (cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long),
      *ready = cudaGraphExec_t(graph))
IN_CONTEXT(cudaGraphLaunch, (cudaGraphExec_t graph, cudaStream_t stream),
           Try(cuGraphLaunch(graph, stream)))
// clang-format on
