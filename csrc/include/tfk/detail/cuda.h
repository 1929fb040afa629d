// What a library with CUDA code does round every call: switch device, and report failed launches.
//
// With no driver, cudaGetLastError always fails, and a CPU function must still run. So it is
// asked only after a launch, which the linker lets us see by wrapping the runtime's entry points.
#ifndef TFK_DETAIL_CUDA_H_
#define TFK_DETAIL_CUDA_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <cuda_runtime_api.h>
#include <tfk/detail/context.h>
#include <tfk/detail/launch_rules.h>

#ifndef TFK_CUDA_ARCHS
#define TFK_CUDA_ARCHS nullptr
#endif

#ifdef TFK_SIMULATED_RUNTIME  // The simulator has hooks of its own, one device and one stream.
namespace tfk::detail {
inline int CurrentCudaDevice() { return 0; }
inline cudaStream_t CurrentStream() { return nullptr; }
}  // namespace tfk::detail
#else

namespace tfk::detail {

TFK_COLD inline int RaiseCudaError(const TFKCall& call, const char* action, cudaError_t error) {
  Text text;
  text.Format("%s(): %s: %s (%s)", call.name, action, cudaGetErrorString(error),
              cudaGetErrorName(error));
  int device;
  cudaDeviceProp gpu;
  if ((error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion) &&
      cudaGetDevice(&device) == cudaSuccess &&
      cudaGetDeviceProperties(&gpu, device) == cudaSuccess) {
    AdviseOnArchs(text, gpu.name, gpu.major, gpu.minor, TFK_CUDA_ARCHS);
  }
  tfk_raise("RuntimeError", text.c_str(), nullptr, 0);
  return -1;
}

// After a second switch, the call goes back to where that one found the thread.
TFK_WARM inline int SwitchCuda(TFKCall* call, int device) {
  cudaError_t error = SwitchDevice(device, call->switched, call->previous_context);
  if (error == cudaSuccess) return 0;
  cudaGetLastError();
  return RaiseCudaError(*call, "cannot switch to the tensors' device", error);
}

TFK_WARM inline int EnterCuda(TFKCall* call, const TVMFFIAny* args, int32_t num_args) {
  call->device = FirstCudaDevice(args, num_args);
  return call->device < 0 ? 0 : SwitchCuda(call, call->device);
}

TFK_WARM inline int LeaveCuda(TFKCall* call, int status) {
  // Always read, which clears it. Otherwise another library would find this error later.
  cudaError_t error = call->launched || call->device >= 0 ? cudaGetLastError() : cudaSuccess;
  if (error != cudaSuccess && call->launched && status == 0) {
    status = RaiseCudaError(*call, "launch failed", error);
  }
  if (call->switched) Contexts().set(call->previous_context);
  return status;
}

// With no driver this is 0, and whatever then uses the device reports why it cannot.
TFK_WARM inline int CurrentCudaDevice() {
  int device = 0;
  cudaGetDevice(&device);
  return device;
}

inline cudaStream_t CurrentStream() {
  auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, CurrentCudaDevice()));
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  if (!stream) return cudaStreamLegacy;  // What null means to the caller, but not in this unit.
#endif
  return stream;
}

TFK_WARM inline int ClearOnCuda(TFKCall* call, void* data, size_t bytes) {
  auto stream = static_cast<cudaStream_t>(tfk_stream(kDLCUDA, call->device));
  // The kernel may have switched to another GPU, which has a default stream of its own.
  int switched = 0;
  void* previous = nullptr;
  cudaError_t error = SwitchDevice(call->device, switched, previous);
  if (!error) error = cudaMemsetAsync(data, 0, bytes, stream ? stream : cudaStreamLegacy);
  if (switched) Contexts().set(previous);
  return error ? RaiseCudaError(*call, "cannot clear memory", error) : 0;
}

TFK_COLD inline void WarnOfDefaultStream(const TFKCall& call) {
  Text text;
  text.Format(
      "%s() launched a kernel on the default stream while its caller is on another, so the two "
#ifdef TFK_TORCH_HEADERS
      "race; use <<<grid, block, 0, at::cuda::getCurrentCUDAStream()>>>",
#else
      "race; use tfk::launch, or <<<grid, block, 0, tfk::stream()>>>",
#endif
      call.name);
  static bool printed = false;
  if (call.host && call.host->warn) {
    call.host->warn(call.host, text.c_str());
  } else if (!__atomic_exchange_n(&printed, true, __ATOMIC_RELAXED)) {
    fprintf(stderr, "warning: %s\n", text.c_str());
  }
}

// The legacy and the per-thread default stream wait for each other.
TFK_ALWAYS_INLINE bool IsDefaultStream(cudaStream_t stream) {
  return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

TFK_WARM inline void NoteLaunch(cudaStream_t stream) {
  TFKCall* call = tfk_current_call;
  if (!call) return;
  // The runtime may be shared with a framework, whose old error is not this call's.
  if (!call->launched) cudaGetLastError();
  call->launched = 1;
  if (IsDefaultStream(stream) && !IsDefaultStream(CurrentStream())) WarnOfDefaultStream(*call);
}

inline constexpr TFKCudaHooks kCudaHooks = {EnterCuda,         SwitchCuda,  LeaveCuda,
                                            CurrentCudaDevice, ClearOnCuda, nullptr};
TFK_COLD __attribute__((constructor)) static void InstallCudaHooks() {
  tfk_cuda_hooks = &kCudaHooks;
}

}  // namespace tfk::detail

// `__real_*` is weak so that a build without --wrap links too; it then sees no launches.
#define TFK_DETAIL_WRAP(Result, name, stream, parameters, arguments)    \
  extern "C" __attribute__((weak)) Result __real_##name parameters;     \
  extern "C" TFK_WARM TFK_PER_LIBRARY Result __wrap_##name parameters { \
    ::tfk::detail::NoteLaunch(stream);                                  \
    return __real_##name arguments;                                     \
  }
// clang-format off
TFK_DETAIL_WRAP(unsigned, __cudaPushCallConfiguration, stream,
                (dim3 grid, dim3 block, size_t shared, cudaStream_t stream),
                (grid, block, shared, stream))
#define TFK_DETAIL_WRAP_LAUNCHES(suffix)                                                   \
  TFK_DETAIL_WRAP(cudaError_t, cudaLaunchKernel##suffix, stream,                           \
                  (const void* kernel, dim3 grid, dim3 block, void** args, size_t shared,  \
                   cudaStream_t stream),                                                   \
                  (kernel, grid, block, args, shared, stream))                             \
  TFK_DETAIL_WRAP(cudaError_t, cudaLaunchCooperativeKernel##suffix, stream,                \
                  (const void* kernel, dim3 grid, dim3 block, void** args, size_t shared,  \
                   cudaStream_t stream),                                                   \
                  (kernel, grid, block, args, shared, stream))                             \
  TFK_DETAIL_WRAP(cudaError_t, cudaLaunchKernelExC##suffix, config ? config->stream : 0,   \
                  (const cudaLaunchConfig_t* config, const void* kernel, void** args),     \
                  (config, kernel, args))
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
TFK_DETAIL_WRAP_LAUNCHES(_ptsz)
#endif
TFK_DETAIL_WRAP_LAUNCHES()
// clang-format on
#undef TFK_DETAIL_WRAP_LAUNCHES
#undef TFK_DETAIL_WRAP

#endif  // TFK_SIMULATED_RUNTIME
#endif  // TFK_DETAIL_CUDA_H_
