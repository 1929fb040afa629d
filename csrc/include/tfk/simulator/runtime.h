// The common calls of the CUDA runtime, for one simulated GPU on which all work ends at once.
// C++ sources of a simulated module get this as cuda_runtime.h too.
#ifndef TFK_SIMULATOR_RUNTIME_H_
#define TFK_SIMULATOR_RUNTIME_H_

#pragma GCC system_header

#include <string.h>
#include <tfk/simulator/engine.h>
#include <time.h>

#ifndef __CUDACC__
#define __host__
#define __device__
#define __global__
#endif
#define __forceinline__ TFK_ALWAYS_INLINE
#define __align__(bytes) __attribute__((aligned(bytes)))
#define TFK_SIMULATED_RUNTIME
#define CUDART_VERSION 13000
#define CUDA_VERSION 13000

// clang-format off
#define TFK_DETAIL_MAKERS(name, Item)                                                         \
  constexpr name##1 make_##name##1(Item x) { return {x}; }                                    \
  constexpr name##2 make_##name##2(Item x, Item y) { return {x, y}; }                         \
  constexpr name##3 make_##name##3(Item x, Item y, Item z) { return {x, y, z}; }              \
  constexpr name##4 make_##name##4(Item x, Item y, Item z, Item w) { return {x, y, z, w}; }
TFK_DETAIL_MAKERS(char, signed char) TFK_DETAIL_MAKERS(uchar, unsigned char)
TFK_DETAIL_MAKERS(short, short) TFK_DETAIL_MAKERS(ushort, unsigned short)
TFK_DETAIL_MAKERS(int, int) TFK_DETAIL_MAKERS(uint, unsigned)
TFK_DETAIL_MAKERS(long, long) TFK_DETAIL_MAKERS(ulong, unsigned long)
TFK_DETAIL_MAKERS(longlong, long long) TFK_DETAIL_MAKERS(ulonglong, unsigned long long)
TFK_DETAIL_MAKERS(float, float) TFK_DETAIL_MAKERS(double, double)
#undef TFK_DETAIL_MAKERS

#define TFK_DETAIL_ERRORS(ERROR)                                                                \
  ERROR(cudaSuccess, 0, "no error")                                                             \
  ERROR(cudaErrorInvalidValue, 1, "invalid argument")                                           \
  ERROR(cudaErrorMemoryAllocation, 2, "out of memory")                                          \
  ERROR(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                     \
  ERROR(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                  \
  ERROR(cudaErrorNotReady, 600, "device not ready")                                             \
  ERROR(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")               \
  ERROR(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")          \
  ERROR(cudaErrorLaunchFailure, 719, "unspecified launch failure")                              \
  ERROR(cudaErrorNotSupported, 801, "operation not supported")                                  \
  ERROR(cudaErrorUnknown, 999, "unknown error")
#define TFK_DETAIL_NUMBER(name, number, text) name = number,
#define TFK_DETAIL_NAME(name, number, text) error == name ? #name :
#define TFK_DETAIL_TEXT(name, number, text) error == name ? text :
enum cudaError : int { TFK_DETAIL_ERRORS(TFK_DETAIL_NUMBER) };
using cudaError_t = cudaError;
inline const char* cudaGetErrorName(cudaError_t error) { return TFK_DETAIL_ERRORS(TFK_DETAIL_NAME) "unrecognized error code"; }
inline const char* cudaGetErrorString(cudaError_t error) { return TFK_DETAIL_ERRORS(TFK_DETAIL_TEXT) "unrecognized error code"; }
#undef TFK_DETAIL_TEXT
#undef TFK_DETAIL_NAME
#undef TFK_DETAIL_NUMBER
#undef TFK_DETAIL_ERRORS

enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
enum cudaSharedCarveout { cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxL1, cudaSharedmemCarveoutMaxShared = 100 };
enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock = 1, cudaDevAttrMaxGridDimX = 5, cudaDevAttrMaxSharedMemoryPerBlock = 8,
  cudaDevAttrWarpSize = 10, cudaDevAttrMultiProcessorCount = 16, cudaDevAttrL2CacheSize = 38,
  cudaDevAttrMaxThreadsPerMultiProcessor = 39,
  cudaDevAttrComputeCapabilityMajor = 75, cudaDevAttrComputeCapabilityMinor = 76,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81, cudaDevAttrMaxSharedMemoryPerBlockOptin = 97
};
// clang-format on

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
struct CUevent_st {
  timespec time;
};
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaEventDefault 0
#define cudaEventDisableTiming 2
#define cudaHostAllocDefault 0

struct cudaDeviceProp {
  char name[256] = "simulator";
  int major = ::tfk::detail::sim::gpu.arch / 100, minor = ::tfk::detail::sim::gpu.arch / 10 % 10;
  int multiProcessorCount = ::tfk::detail::sim::kMultiprocessors, warpSize = 32;
  int maxThreadsPerBlock = 1024, maxThreadsPerMultiProcessor = 2048, regsPerBlock = 65536;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {INT32_MAX, 65535, 65535};
  int maxBlocksPerMultiProcessor = 32, regsPerMultiprocessor = 65536;
  int l2CacheSize = 1 << 20, memoryBusWidth = 64;
  size_t totalGlobalMem = size_t{16} << 30, totalConstMem = 65536;
  size_t sharedMemPerBlock = ::tfk::detail::sim::kUsualSharedBytes;
  size_t sharedMemPerBlockOptin = ::tfk::detail::sim::gpu.SharedBytes();
  size_t sharedMemPerMultiprocessor = sharedMemPerBlockOptin + 1024;
};

inline cudaError_t cudaPeekAtLastError() { return cudaError_t(::tfk::detail::sim::LastError()); }
inline cudaError_t cudaGetLastError() {
  cudaError_t error = cudaPeekAtLastError();
  return ::tfk::detail::sim::LastError() = 0, error;
}

namespace tfk::detail::sim {

inline cudaError_t Unless(bool is_fine, cudaError_t error = cudaErrorInvalidValue) {
  return is_fine ? cudaSuccess : cudaError_t(LastError() = error);
}

template <class Item>
cudaError_t Give(Item** address, size_t bytes, Space space) {
  *address = bytes ? static_cast<Item*>(Allocate(bytes, space)) : nullptr;
  return Unless(*address || !bytes, cudaErrorMemoryAllocation);
}

// Under other names, so that the checks do not take them for the user's host code.
void* Move(void* to, const void* from, size_t bytes) __asm__("tfk_plain_memmove");
void* Fill(void* to, int byte, size_t bytes) __asm__("tfk_plain_memset");

template <class Symbol>
char* Within(const Symbol& symbol, size_t bytes, size_t offset) {
  return bytes <= sizeof symbol && offset <= sizeof symbol - bytes ? (char*)&symbol + offset
                                                                   : nullptr;
}

}  // namespace tfk::detail::sim

// clang-format off
template <class Item> cudaError_t cudaMalloc(Item** address, size_t bytes) { return Give(address, bytes, ::tfk::detail::sim::Space::kDevice); }
template <class Item> cudaError_t cudaMallocAsync(Item** address, size_t bytes, cudaStream_t) { return cudaMalloc(address, bytes); }
template <class Item> cudaError_t cudaMallocPitch(Item** address, size_t* pitch, size_t width, size_t height) { return cudaMalloc(address, (*pitch = (width + 511) & -512) * height); }
template <class Item> cudaError_t cudaMallocManaged(Item** address, size_t bytes, unsigned = 1) { return Give(address, bytes, ::tfk::detail::sim::Space::kHost); }
template <class Item> cudaError_t cudaMallocHost(Item** address, size_t bytes, unsigned = 0) { return cudaMallocManaged(address, bytes); }
template <class Item> cudaError_t cudaHostAlloc(Item** address, size_t bytes, unsigned) { return cudaMallocManaged(address, bytes); }
inline cudaError_t cudaFree(void* address) { return ::tfk::detail::sim::Unless(!address || ::tfk::detail::sim::Free(address)); }
inline cudaError_t cudaFreeAsync(void* address, cudaStream_t) { return cudaFree(address); }
inline cudaError_t cudaFreeHost(void* address) { return cudaFree(address); }
// clang-format on

TFK_ALWAYS_INLINE cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                                              cudaMemcpyKind kind = cudaMemcpyDefault,
                                              cudaStream_t = 0) {
  namespace sim = ::tfk::detail::sim;
  return sim::Unless(!bytes || (sim::Transfer(from, bytes, false, kind & cudaMemcpyDeviceToHost) &&
                                sim::Transfer(to, bytes, true, kind & cudaMemcpyHostToDevice) &&
                                sim::Move(to, from, bytes)));
}
TFK_ALWAYS_INLINE cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes,
                                         cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind);
}
TFK_ALWAYS_INLINE cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from,
                                                size_t from_pitch, size_t width, size_t height,
                                                cudaMemcpyKind kind, cudaStream_t = 0) {
  cudaError_t error = ::tfk::detail::sim::Unless(width <= to_pitch && width <= from_pitch);
  for (size_t row = 0; row < height && !error; ++row) {
    error = cudaMemcpyAsync((char*)to + row * to_pitch, (const char*)from + row * from_pitch, width,
                            kind);
  }
  return error;
}
#define cudaMemcpy2D cudaMemcpy2DAsync
TFK_ALWAYS_INLINE cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t = 0) {
  namespace sim = ::tfk::detail::sim;
  return sim::Unless(!bytes ||
                     (sim::Transfer(to, bytes, true, true) && sim::Fill(to, byte, bytes)));
}
TFK_ALWAYS_INLINE cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return cudaMemsetAsync(to, byte, bytes);
}

template <class Symbol>
TFK_ALWAYS_INLINE cudaError_t cudaMemcpyToSymbolAsync(const Symbol& symbol, const void* from,
                                                      size_t bytes, size_t offset = 0,
                                                      cudaMemcpyKind = {}, cudaStream_t = 0) {
  return cudaMemcpyAsync(::tfk::detail::sim::Within(symbol, bytes, offset), from, bytes,
                         cudaMemcpyHostToDevice);
}
template <class Symbol>
TFK_ALWAYS_INLINE cudaError_t cudaMemcpyFromSymbolAsync(void* to, const Symbol& symbol,
                                                        size_t bytes, size_t offset = 0,
                                                        cudaMemcpyKind = {}, cudaStream_t = 0) {
  return cudaMemcpyAsync(to, ::tfk::detail::sim::Within(symbol, bytes, offset), bytes,
                         cudaMemcpyDeviceToHost);
}
#define cudaMemcpyToSymbol cudaMemcpyToSymbolAsync
#define cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync
template <class Symbol>
cudaError_t cudaGetSymbolAddress(void** address, const Symbol& symbol) {
  return *address = (void*)&symbol, cudaSuccess;
}

// clang-format off
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaDeviceSetLimit(cudaLimit, size_t) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }
inline cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
inline cudaError_t cudaMemGetInfo(size_t* spare, size_t* all) { return *spare = *all = cudaDeviceProp().totalGlobalMem, cudaSuccess; }
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaSetDevice(int device) { return ::tfk::detail::sim::Unless(device == 0, cudaErrorInvalidDevice); }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* gpu, int device) { return *gpu = {}, cudaSetDevice(device); }

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return *stream = cudaStreamPerThread, cudaSuccess; }
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) { return cudaStreamCreate(stream); }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0) { return cudaSuccess; }
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned = 0) { return *event = new CUevent_st(), cudaSuccess; }
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return cudaEventCreate(event); }
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = 0) { return clock_gettime(CLOCK_MONOTONIC, &event->time), cudaSuccess; }
inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
// clang-format on
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = 1e3 * (end->time.tv_sec - start->time.tv_sec) +
                  1e-6 * (end->time.tv_nsec - start->time.tv_nsec);
  return cudaSuccess;
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  cudaDeviceProp gpu;
  // clang-format off
  switch (attribute) {
    case cudaDevAttrMaxThreadsPerBlock: *value = gpu.maxThreadsPerBlock; break;
    case cudaDevAttrMaxGridDimX: *value = gpu.maxGridSize[0]; break;
    case cudaDevAttrMaxSharedMemoryPerBlock: *value = gpu.sharedMemPerBlock; break;
    case cudaDevAttrWarpSize: *value = gpu.warpSize; break;
    case cudaDevAttrMultiProcessorCount: *value = gpu.multiProcessorCount; break;
    case cudaDevAttrL2CacheSize: *value = gpu.l2CacheSize; break;
    case cudaDevAttrMaxThreadsPerMultiProcessor: *value = gpu.maxThreadsPerMultiProcessor; break;
    case cudaDevAttrComputeCapabilityMajor: *value = gpu.major; break;
    case cudaDevAttrComputeCapabilityMinor: *value = gpu.minor; break;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: *value = gpu.sharedMemPerMultiprocessor; break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = gpu.sharedMemPerBlockOptin; break;
    default: return ::tfk::detail::sim::Unless(false);
  }
  // clang-format on
  return cudaSetDevice(device);
}

template <class Function>
cudaError_t cudaFuncSetAttribute(Function* kernel, cudaFuncAttribute attribute, int value) {
  namespace sim = ::tfk::detail::sim;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (size_t(value) > sim::gpu.SharedBytes()) return sim::Unless(false);
  return sim::AllowedSharedBytes((const void*)kernel) = value, cudaSuccess;
}
struct cudaFuncAttributes {
  size_t sharedSizeBytes = 0, localSizeBytes = 0;
  int maxThreadsPerBlock = 1024, numRegs = 32, maxDynamicSharedSizeBytes = 0;
};
// The static share is known only as the kernel runs. With none allowed, tfk::launch always asks.
template <class Function>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Function*) {
  return *attributes = {}, cudaSuccess;
}
template <class Function>
cudaError_t cudaFuncSetCacheConfig(Function*, cudaFuncCache) {
  return cudaSuccess;
}
template <class Function>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Function, int, size_t) {
  return *blocks = 1, cudaSuccess;
}
template <class Function>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Function, size_t = 0,
                                               int limit = 0) {
  *blocks = ::tfk::detail::sim::kMultiprocessors, *threads = limit && limit < 256 ? limit : 256;
  return cudaSuccess;
}

#endif  // TFK_SIMULATOR_RUNTIME_H_
