// Stands in for libcudart. It runs no device code: it reports what it is asked, and can fail.
#include <cuda_runtime_api.h>
#include <string.h>

#include <map>

namespace {

constexpr int kDevices = 4, kDefaultShared = 48 * 1024, kStaticShared = 1024, kMostShared = 101376;

struct Configuration {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
};

thread_local int device;
thread_local cudaError_t last_error;
thread_local Configuration pushed;

std::map<const void*, const char*> names;
std::map<std::pair<const void*, int>, int> shared_limits;  // By kernel and device.

int& SharedLimit(const void* kernel) {
  return shared_limits.try_emplace({kernel, device}, kDefaultShared - kStaticShared).first->second;
}

cudaError_t Note(cudaError_t error) { return error ? last_error = error : error; }

}  // namespace

extern "C" {

// Set by the tests.
void (*on_event)(const char* name, long first, long second, long third);
int (*on_launch)(const char* kernel, const Configuration*, int device, void** arguments);
void leave_error(cudaError_t error) { last_error = error; }

static cudaError_t Launch(const void* kernel, Configuration how, void** arguments) {
  if (how.shared > size_t(SharedLimit(kernel))) return Note(cudaErrorInvalidValue);
  return Note(cudaError_t(on_launch(names.at(kernel), &how, device, arguments)));
}

static cudaStream_t PerThread(cudaStream_t stream) { return stream ? stream : cudaStreamPerThread; }

void** __cudaRegisterFatBinary(void* binary) { return static_cast<void**>(binary); }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar() {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterFunction(void**, const void* kernel, char*, const char* name) {
  names[kernel] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  pushed = {grid, block, shared, stream};
  return 0;
}

int __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  *grid = pushed.grid, *block = pushed.block, *shared = pushed.shared, *stream = pushed.stream;
  return 0;
}

int __cudaGetKernel(const void** handle, const void* kernel) {
  *handle = kernel;
  return 0;
}

#define LAUNCHER(name, STREAM)                                                                 \
  cudaError_t name(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, \
                   cudaStream_t stream) {                                                      \
    return Launch(kernel, {grid, block, shared, STREAM}, arguments);                           \
  }
LAUNCHER(__cudaLaunchKernel, stream)
LAUNCHER(cudaLaunchKernel, stream)
LAUNCHER(cudaLaunchCooperativeKernel, stream)
LAUNCHER(__cudaLaunchKernel_ptsz, PerThread(stream))
LAUNCHER(cudaLaunchKernel_ptsz, PerThread(stream))
LAUNCHER(cudaLaunchCooperativeKernel_ptsz, PerThread(stream))

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* kernel, void** args) {
  return Launch(kernel, {how->gridDim, how->blockDim, how->dynamicSmemBytes, how->stream}, args);
}

cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t* how, const void* kernel,
                                     void** args) {
  return cudaLaunchKernel_ptsz(kernel, how->gridDim, how->blockDim, args, how->dynamicSmemBytes,
                               how->stream);
}

cudaError_t cudaGetDevice(int* current) {
  *current = device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int wanted) {
  if (wanted < 0 || wanted >= kDevices) return Note(cudaErrorInvalidDevice);
  on_event("set device", device = wanted, -1, -1);
  return cudaSuccess;
}

cudaError_t cudaGetLastError() {
  cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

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

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* gpu, int) {
  strcpy(gpu->name, "Stand-in");
  gpu->major = 7, gpu->minor = 5;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  if (attribute != cudaDevAttrMaxSharedMemoryPerBlockOptin) return Note(cudaErrorInvalidValue);
  *value = kMostShared;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  on_event("read attributes", -1, -1, -1);
  attributes->sharedSizeBytes = kStaticShared;
  attributes->maxDynamicSharedSizeBytes = SharedLimit(kernel);
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize ||
      value + kStaticShared > kMostShared) {
    return Note(cudaErrorInvalidValue);
  }
  on_event("allow shared memory", SharedLimit(kernel) = value, -1, -1);
  return cudaSuccess;
}

}  // extern "C"
