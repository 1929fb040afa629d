// One set of names for CUDA's runtime and its driver, as the cubin launcher may use either.
#ifndef TVM_FFI_EXTRA_CUDA_INTERNAL_UNIFIED_API_H_
#define TVM_FFI_EXTRA_CUDA_INTERNAL_UNIFIED_API_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <cuda.h>
#include <tvm/ffi/extra/cuda/base.h>

// The runtime can load a cubin from CUDA 12.8 on.
#ifndef TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
#define TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API (CUDART_VERSION < 12080)
#elif !TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API && CUDART_VERSION < 12080
#error "tfk: before CUDA 12.8, the cubin launcher needs TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API=1"
#endif

/// Throws a RuntimeError unless a function of cuda_api, or a launch, succeeds.
#define TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(call) \
  ::tfk::detail::cubin::Check(call, #call " failed", __FILE__, __LINE__)

// Units of one library may choose differently, so each choice has symbols of its own.
#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
#define TFK_DETAIL_CUDA_API driver_api
#define TFK_DETAIL_EITHER(driver, runtime) driver
#else
#define TFK_DETAIL_CUDA_API runtime_api
#define TFK_DETAIL_EITHER(driver, runtime) runtime
#endif

namespace tvm::ffi::cuda_api {
inline namespace TFK_DETAIL_CUDA_API {

using StreamHandle = cudaStream_t;  // CUstream is the same type.
using DeviceHandle = int;           // So is CUdevice.
using LibraryHandle = CUlibrary;
using KernelHandle = CUkernel;
using ResultType = TFK_DETAIL_EITHER(CUresult, cudaError_t);
using LaunchConfig = TFK_DETAIL_EITHER(CUlaunchConfig, cudaLaunchConfig_t);
using LaunchAttrType = TFK_DETAIL_EITHER(CUlaunchAttribute, cudaLaunchAttribute);
using DeviceAttrType = TFK_DETAIL_EITHER(CUdevice_attribute, cudaDeviceAttr);

constexpr ResultType kSuccess = {};

inline void GetErrorString(ResultType error, const char** name, const char** text) {
#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
  if (cuGetErrorName(error, name) || cuGetErrorString(error, text)) *name = *text = "unknown error";
#else
  *name = cudaGetErrorName(error), *text = cudaGetErrorString(error);
#endif
}

inline ResultType LoadLibrary(LibraryHandle* library, const void* image) {
#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
  if (CUresult error = cuInit(0)) return error;
#endif
  return TFK_DETAIL_EITHER(cuLibraryLoadData, cudaLibraryLoadData)(library, image, nullptr, nullptr,
                                                                   0, nullptr, nullptr, 0);
}

inline ResultType UnloadLibrary(LibraryHandle library) {
  return TFK_DETAIL_EITHER(cuLibraryUnload, cudaLibraryUnload)(library);
}

inline ResultType GetKernel(KernelHandle* kernel, LibraryHandle library, const char* name) {
  return TFK_DETAIL_EITHER(cuLibraryGetKernel, cudaLibraryGetKernel)(kernel, library, name);
}

inline ResultType GetDeviceCount(int* count) {
  return TFK_DETAIL_EITHER(cuDeviceGetCount, cudaGetDeviceCount)(count);
}

inline DeviceHandle GetDeviceHandle(int device_id) { return device_id; }

inline ResultType GetDeviceAttribute(int* value, DeviceAttrType attribute, DeviceHandle device) {
  return TFK_DETAIL_EITHER(cuDeviceGetAttribute, cudaDeviceGetAttribute)(value, attribute, device);
}

/// Its static shared memory, in bytes. The runtime answers for the current device.
inline ResultType GetKernelSharedMem(KernelHandle kernel, int& bytes,
                                     [[maybe_unused]] DeviceHandle device) {
#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
  return cuKernelGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel, device);
#else
  cudaFuncAttributes attributes;
  cudaError_t error = cudaFuncGetAttributes(&attributes, static_cast<const void*>(kernel));
  if (!error) bytes = static_cast<int>(attributes.sharedSizeBytes);
  return error;
#endif
}

inline ResultType SetKernelMaxDynamicSharedMem(KernelHandle kernel, int bytes,
                                               DeviceHandle device) {
#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
  return cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes, kernel,
                              device);
#else
  return cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes,
                                         device);
#endif
}

inline ResultType LaunchKernel(KernelHandle kernel, void** args, dim3 grid, dim3 block,
                               StreamHandle stream, uint32_t shared_bytes = 0) {
#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
  return cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), grid.x, grid.y, grid.z, block.x,
                        block.y, block.z, shared_bytes, stream, args, nullptr);
#else
  return cudaLaunchKernel(static_cast<const void*>(kernel), grid, block, args, shared_bytes,
                          stream);
#endif
}

inline ResultType LaunchKernelEx(KernelHandle kernel, void** args, const LaunchConfig& config) {
#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
  return cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel), args, nullptr);
#else
  return cudaLaunchKernelExC(&config, kernel, args);
#endif
}

/// `config` points to `attribute` if a cluster has more than one block.
inline ResultType ConstructLaunchConfig(KernelHandle, StreamHandle stream, uint32_t shared_bytes,
                                        dim3 grid, dim3 block, int cluster_blocks,
                                        LaunchConfig& config, LaunchAttrType& attribute) {
  unsigned count = cluster_blocks > 1;
  LaunchAttrType* list = count ? &attribute : nullptr;
  if (count) {
    attribute.id = TFK_DETAIL_EITHER(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                     cudaLaunchAttributeClusterDimension);
    attribute.TFK_DETAIL_EITHER(value, val).clusterDim = {unsigned(cluster_blocks), 1, 1};
  }
#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
  config = {grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, stream, list, count};
#else
  config = {grid, block, shared_bytes, stream, list, count};
#endif
  return kSuccess;
}

}  // namespace TFK_DETAIL_CUDA_API
}  // namespace tvm::ffi::cuda_api

namespace tfk::detail::cubin {

// The runtime also keeps an error for whoever asks next, which may be another library.
inline void Forget(::tvm::ffi::cuda_api::ResultType) { TFK_DETAIL_EITHER(, cudaGetLastError();) }

inline void Check(::tvm::ffi::cuda_api::ResultType error, const char* action,
                  const char* file = nullptr, int line = 0) {
  if (!error) return;
  const char *name, *text;
  ::tvm::ffi::cuda_api::GetErrorString(error, &name, &text);
  Forget(error);
  FailAt("RuntimeError", Text().Format("%s: %s (%s)", action, text, name).c_str(), file, line);
}

}  // namespace tfk::detail::cubin

#undef TFK_DETAIL_EITHER
#endif  // TVM_FFI_EXTRA_CUDA_INTERNAL_UNIFIED_API_H_
