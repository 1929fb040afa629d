// Launches kernels that were compiled elsewhere: a cubin, a fatbin, or PTX.
#ifndef TVM_FFI_EXTRA_CUDA_CUBIN_LAUNCHER_H_
#define TVM_FFI_EXTRA_CUDA_CUBIN_LAUNCHER_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tvm/ffi/extra/cuda/internal/unified_api.h>

/// Declares the image that `embed_cubin` has under this name. It is loaded at first use.
#define TVM_FFI_EMBED_CUBIN(name)                                                   \
  extern "C" const char __tvm_ffi__cubin_##name[], __tvm_ffi__cubin_##name##_end[]; \
  TVM_FFI_EMBED_CUBIN_FROM_BYTES(name, __tvm_ffi__cubin_##name)

/// The same, for an image in an array. Published sources name this struct and its members.
#define TVM_FFI_EMBED_CUBIN_FROM_BYTES(name, image)                        \
  namespace {                                                              \
  struct EmbedCubinModule_##name {                                         \
    static EmbedCubinModule_##name* Global() {                             \
      return ::tfk::detail::cubin::Loaded<EmbedCubinModule_##name>(image); \
    }                                                                      \
    ::tvm::ffi::CubinModule mod;                                           \
  };                                                                       \
  }

#define TVM_FFI_EMBED_CUBIN_GET_KERNEL(name, kernel) \
  (EmbedCubinModule_##name::Global()->mod[kernel])

namespace tfk::detail::cubin {

// It is never destroyed, as CUDA may be gone by then. In this namespace, an instance that is built
// at a call may have its own.
template <class Embedded, class Image>
Embedded* Loaded(const Image& image) {
  static auto* loaded = new Embedded{decltype(Embedded::mod)(image)};
  return loaded;
}

}  // namespace tfk::detail::cubin

namespace tvm::ffi {
inline namespace TFK_DETAIL_CUDA_API {

/// It runs on any device, and is valid while its module is.
class CubinKernel {
 public:
  CubinKernel(cuda_api::LibraryHandle library, const char* name) {
    if (cuda_api::ResultType error = cuda_api::GetKernel(&kernel_, library, name)) {
      ::tfk::detail::cubin::Check(
          error,
          ::tfk::detail::Text().Format("cannot get the kernel %s from its cubin", name).c_str());
    }
  }

  /// `args` has the address of each argument.
  cuda_api::ResultType Launch(void** args, dim3 grid, dim3 block, cuda_api::StreamHandle stream,
                              uint32_t shared_bytes = 0) const {
    return cuda_api::LaunchKernel(kernel_, args, grid, block, stream, shared_bytes);
  }
  cuda_api::ResultType LaunchEx(void** args, const cuda_api::LaunchConfig& config) const {
    return cuda_api::LaunchKernelEx(kernel_, args, config);
  }

  cuda_api::KernelHandle GetHandle() const { return kernel_; }

 private:
  cuda_api::KernelHandle kernel_ = nullptr;
};

class CubinModule {
 public:
  explicit CubinModule(const char* image) {
    ::tfk::detail::cubin::Check(cuda_api::LoadLibrary(&library_, image), "cannot load the cubin");
  }
  explicit CubinModule(const unsigned char* image)
      : CubinModule(reinterpret_cast<const char*>(image)) {}
  explicit CubinModule(const Bytes& image) : CubinModule(image.data()) {}
  CubinModule(CubinModule&& other) noexcept : library_(other.library_) { other.library_ = nullptr; }
  CubinModule& operator=(CubinModule other) noexcept {
    cuda_api::LibraryHandle previous = library_;
    library_ = other.library_;
    other.library_ = previous;
    return *this;
  }
  ~CubinModule() {
    if (library_) cuda_api::UnloadLibrary(library_);
  }

  CubinKernel GetKernel(const char* name) const { return {library_, name}; }
  CubinKernel operator[](const char* name) const { return GetKernel(name); }

  /// Allows that much on each device that can have it. With -1, it is what the kernel's own shared
  /// memory leaves of the usual limit of a block.
  CubinKernel GetKernelWithMaxDynamicSharedMemory(const char* name, int64_t bytes = -1) const {
    using namespace ::tfk::detail::cubin;
    CubinKernel kernel = GetKernel(name);
    int devices = 0, refusals = 0;
    Check(cuda_api::GetDeviceCount(&devices), "cannot count the GPUs");
    for (int device = 0; device < devices; ++device) {
      cuda_api::ResultType error = AllowSharedMemory(kernel.GetHandle(), bytes, device);
      if (error && ++refusals == devices)
        Check(error, "no GPU allows the kernel that much shared memory");
      if (error) Forget(error);
    }
    return kernel;
  }

  cuda_api::LibraryHandle GetHandle() const { return library_; }

 private:
  static cuda_api::ResultType AllowSharedMemory(cuda_api::KernelHandle kernel, int64_t bytes,
                                                int device) {
    if (bytes == -1) {
      int limit, own;
      auto attribute = cuda_api::DeviceAttrType(cudaDevAttrMaxSharedMemoryPerBlock);
      if (auto error = cuda_api::GetDeviceAttribute(&limit, attribute, device)) return error;
      if (auto error = cuda_api::GetKernelSharedMem(kernel, own, device)) return error;
      bytes = limit > own ? limit - own : 0;
    }
    return cuda_api::SetKernelMaxDynamicSharedMem(
        kernel, bytes < INT32_MAX ? int(bytes) : INT32_MAX, device);
  }

  cuda_api::LibraryHandle library_ = nullptr;
};

}  // namespace TFK_DETAIL_CUDA_API
}  // namespace tvm::ffi
#endif  // TVM_FFI_EXTRA_CUDA_CUBIN_LAUNCHER_H_
