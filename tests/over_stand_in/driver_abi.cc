// Compiles only if our declarations of the driver agree with the toolkit's cuda.h.
#include <cuda.h>
#include <stddef.h>
#include <tfk/tfk.h>

#include <tfk/support/driver.h>

#include <type_traits>

namespace cu = tfk::detail::cu;

// Our type for each of theirs.
template <class T>
struct Ours : std::type_identity<T> {};
template <class T>
struct Ours<T*> : std::type_identity<typename Ours<T>::type*> {};
template <class Result, class... Parameters>
struct Ours<Result(Parameters...)>
    : std::type_identity<typename Ours<Result>::type(typename Ours<Parameters>::type...)> {};
#define OURS(theirs, ours) \
  template <>              \
  struct Ours<theirs> : std::type_identity<ours> {};
#define SAME_SIZE(theirs, ours) \
  OURS(theirs, ours)            \
  static_assert(sizeof(theirs) == sizeof(ours) && alignof(theirs) == alignof(ours));
SAME_SIZE(CUresult, int)
SAME_SIZE(CUcontext, void*)
SAME_SIZE(CUmodule, void*)
SAME_SIZE(CUfunction, void*)
SAME_SIZE(CUstream, void*)
SAME_SIZE(CUdevice_attribute, cu::DeviceAttribute)
SAME_SIZE(CUfunction_attribute, cu::FunctionAttribute)
SAME_SIZE(CUstreamCaptureMode, cu::StreamCaptureMode)
SAME_SIZE(CUlaunchAttributeID, cu::LaunchAttributeId)
SAME_SIZE(CUlaunchAttribute, cu::LaunchAttribute)
SAME_SIZE(const CUlaunchConfig, const cu::LaunchConfig)

// cuda.h renames a function that has a later version, and dlsym would find the earlier one.
#define TEXT(name) #name
#define FUNCTION(theirs, ours)                                                  \
  static_assert(std::is_same_v<Ours<decltype(&theirs)>::type, decltype(ours)>); \
  static_assert(sizeof TEXT(theirs) == sizeof #theirs);
#define LISTED(name, ...) FUNCTION(cu##name, cu::Functions::name)
TFK_DETAIL_DRIVER_FUNCTIONS(LISTED)
FUNCTION(cuCtxGetDevice, tfk::detail::ContextFunctions::get_device)
FUNCTION(cuCtxGetCurrent, tfk::detail::ContextFunctions::get)
FUNCTION(cuCtxSetCurrent, tfk::detail::ContextFunctions::set)
FUNCTION(cuDevicePrimaryCtxRetain, tfk::detail::ContextFunctions::retain_primary)

#define FIELD(Theirs, theirs, ours) \
  static_assert(offsetof(CUlaunch##Theirs, theirs) == offsetof(cu::Launch##Theirs, ours));
FIELD(Attribute, id, id)
FIELD(Attribute, value.cooperative, value[0])
FIELD(Attribute, value.programmaticStreamSerializationAllowed, value[0])
FIELD(Attribute, value.clusterDim.x, value[0])
FIELD(Attribute, value.clusterDim.z, value[2])
FIELD(Config, gridDimX, grid[0])
FIELD(Config, gridDimZ, grid[2])
FIELD(Config, blockDimX, block[0])
FIELD(Config, blockDimZ, block[2])
FIELD(Config, sharedMemBytes, shared_bytes)
FIELD(Config, hStream, stream)
FIELD(Config, attrs, attributes)
FIELD(Config, numAttrs, num_attributes)

#define VALUE(theirs, ours) static_assert(int(theirs) == int(ours));
VALUE(CUDA_ERROR_INVALID_DEVICE, tfk::detail::kInvalidDevice)
VALUE(CUDA_ERROR_INVALID_IMAGE, cu::kInvalidImage)
VALUE(CUDA_ERROR_NO_BINARY_FOR_GPU, cu::kNoBinaryForGpu)
VALUE(CUDA_ERROR_INVALID_PTX, cu::kInvalidPtx)
VALUE(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, cu::kUnsupportedPtxVersion)
VALUE(CUDA_ERROR_INVALID_SOURCE, cu::kInvalidSource)
VALUE(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, cu::kCooperativeLaunchTooLarge)
VALUE(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, cu::kMultiprocessorCount)
VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, cu::kComputeCapabilityMajor)
VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, cu::kComputeCapabilityMinor)
VALUE(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, cu::kCooperativeLaunch)
VALUE(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, cu::kMaxSharedMemoryPerBlockOptin)
VALUE(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, cu::kClusterLaunch)
VALUE(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, cu::kSharedSizeBytes)
VALUE(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, cu::kMaxDynamicSharedSizeBytes)
VALUE(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, cu::kNonPortableClusterSizeAllowed)
VALUE(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, cu::kCooperative)
VALUE(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cu::kClusterDimension)
VALUE(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, cu::kProgrammaticStreamSerialization)
VALUE(CU_STREAM_CAPTURE_MODE_RELAXED, cu::kRelaxed)
