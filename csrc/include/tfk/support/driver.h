// As much of the CUDA driver's interface as a launch needs. The names are cuda.h's, less their
// prefixes, and a test checks each against it.
#ifndef TFK_SUPPORT_DRIVER_H_
#define TFK_SUPPORT_DRIVER_H_

#include <tfk/detail/failure.h>
#include <tfk/detail/primary_context.h>

namespace tfk::detail::cu {

enum Status {
  kInvalidImage = 200,
  kNoBinaryForGpu = 209,
  kInvalidPtx = 218,
  kUnsupportedPtxVersion = 222,
  kInvalidSource = 300,
  kCooperativeLaunchTooLarge = 720,
};

enum DeviceAttribute {
  kMultiprocessorCount = 16,
  kComputeCapabilityMajor = 75,
  kComputeCapabilityMinor = 76,
  kCooperativeLaunch = 95,
  kMaxSharedMemoryPerBlockOptin = 97,
  kClusterLaunch = 120,
};

enum FunctionAttribute {
  kSharedSizeBytes = 1,
  kMaxDynamicSharedSizeBytes = 8,
  kNonPortableClusterSizeAllowed = 14,
};

enum LaunchAttributeId {
  kCooperative = 2,
  kClusterDimension = 4,
  kProgrammaticStreamSerialization = 6,
};

enum StreamCaptureMode : int { kRelaxed = 2 };

struct LaunchAttribute {
  LaunchAttributeId id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3];
  unsigned shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  unsigned num_attributes;
};

// Every driver from CUDA 12.0 on has them all.
#define TFK_DETAIL_DRIVER_FUNCTIONS(X)                                   \
  X(GetErrorName, int, const char**)                                     \
  X(GetErrorString, int, const char**)                                   \
  X(DeviceGetName, char*, int, int)                                      \
  X(DeviceGetAttribute, int*, DeviceAttribute, int)                      \
  X(CtxGetId, void*, unsigned long long*)                                \
  X(ThreadExchangeStreamCaptureMode, StreamCaptureMode*)                 \
  X(MemsetD8Async, unsigned long long, unsigned char, size_t, void*)     \
  X(ModuleLoadData, void**, const void*)                                 \
  X(ModuleGetFunction, void**, void*, const char*)                       \
  X(FuncGetAttribute, int*, FunctionAttribute, void*)                    \
  X(FuncSetAttribute, void*, FunctionAttribute, int)                     \
  X(OccupancyMaxActiveBlocksPerMultiprocessor, int*, void*, int, size_t) \
  X(OccupancyMaxActiveClusters, int*, void*, const LaunchConfig*)        \
  X(LaunchKernelEx, const LaunchConfig*, void*, void**, void**)

struct Functions {
#define TFK_DETAIL_MEMBER(name, ...) int (*name)(__VA_ARGS__);
  TFK_DETAIL_DRIVER_FUNCTIONS(TFK_DETAIL_MEMBER)
#undef TFK_DETAIL_MEMBER
};

TFK_COLD inline Functions FindFunctions() {
  void* driver = Contexts().get ? dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (!driver) Fail("RuntimeError", "this needs an NVIDIA GPU and its driver, and none was found");
  Functions found;
#define TFK_DETAIL_FIND(name, ...)                                                \
  found.name = reinterpret_cast<decltype(found.name)>(dlsym(driver, "cu" #name)); \
  if (!found.name) Fail("RuntimeError", "the NVIDIA driver has no %s; upgrade it", "cu" #name);
  TFK_DETAIL_DRIVER_FUNCTIONS(TFK_DETAIL_FIND)
#undef TFK_DETAIL_FIND
  return found;
}

// Throws if there is no driver.
TFK_WARM inline const Functions& Driver() {
  static const Functions functions = FindFunctions();
  return functions;
}

TFK_COLD inline Text ErrorText(const char* action, int status) {
  const char *name = nullptr, *reason = nullptr;
  Driver().GetErrorName(status, &name);
  Driver().GetErrorString(status, &reason);
  return Text().Format("%s: %s (%s)", action, reason ? reason : "unknown error", name ? name : "?");
}

TFK_ALWAYS_INLINE void Check(const char* action, int status) {
  if (TFK_UNLIKELY(status)) Fail("RuntimeError", "%s", ErrorText(action, status).c_str());
}

TFK_WARM inline int AttributeOf(int device, DeviceAttribute attribute) {
  int value = 0;
  Check("cannot ask about the GPU", Driver().DeviceGetAttribute(&value, attribute, device));
  return value;
}

// With no context or no driver this is 0, as it is for the runtime.
TFK_WARM inline int CurrentDevice() {
  void* context = nullptr;
  int device = 0;
  if (Contexts().get && Contexts().get(&context) == 0 && context) Contexts().get_device(&device);
  return device;
}

}  // namespace tfk::detail::cu
#endif  // TFK_SUPPORT_DRIVER_H_
