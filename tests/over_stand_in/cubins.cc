// Launches the image that the tests embed as `copy`, by the runtime or by the driver.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/cuda/cubin_launcher.h>
#include <tvm/ffi/function.h>

using namespace tvm::ffi;

TVM_FFI_EMBED_CUBIN(copy);

static const char kCopy[] = "_Z4CopyPKfPfl";

static cuda_api::StreamHandle StreamOf(TensorView x) {
  return static_cast<cuda_api::StreamHandle>(TVMFFIEnvGetStream(kDLCUDA, x.device().device_id));
}

static void Launch(const CubinKernel& kernel, TensorView x, TensorView y, uint32_t shared) {
  void *from = x.data_ptr(), *to = y.data_ptr();
  int64_t count = x.size(0);
  void* args[] = {&from, &to, &count};
  tvm::ffi::dim3 grid((count + 255) / 256);
  TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(
      kernel.Launch(args, grid, dim3(256), StreamOf(x), shared));
}

void copy(TensorView x, TensorView y) {
  static auto kernel = TVM_FFI_EMBED_CUBIN_GET_KERNEL(copy, kCopy);
  Launch(kernel, x, y, 0);
}

void copy_with_shared(TensorView x, int64_t allowed, uint32_t used) {
  CubinModule& module = EmbedCubinModule_copy::Global()->mod;
  Launch(module.GetKernelWithMaxDynamicSharedMemory(kCopy, allowed), x, x, used);
}

void copy_from_bytes(Bytes image, String name, TensorView x) {
  CubinModule first(image), second = std::move(first);
  Launch(second[name.c_str()], x, x, 0);
}

void copy_in_clusters(TensorView x, int blocks) {
  CubinKernel kernel = TVM_FFI_EMBED_CUBIN_GET_KERNEL(copy, kCopy);
  void* data = x.data_ptr();
  int64_t count = x.size(0);
  void* args[] = {&data, &data, &count};
  cuda_api::LaunchConfig config;
  cuda_api::LaunchAttrType attribute;
  cuda_api::ConstructLaunchConfig(kernel.GetHandle(), StreamOf(x), 16, dim3(4, 2), dim3(32, 1, 2),
                                  blocks, config, attribute);
  TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(kernel.LaunchEx(args, config));
}

Bytes embedded() {
  return Bytes(__tvm_ffi__cubin_copy, __tvm_ffi__cubin_copy_end - __tvm_ffi__cubin_copy);
}
