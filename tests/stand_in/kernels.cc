// The driver's modules and functions, and its launches with their attributes.
#include <elf.h>
#include <string.h>

#include "machine.h"

namespace stand_in {
namespace {

struct Module {
  std::string image;
  bool is_ptx;
  unsigned long long context;
};

Module* Load(const char* image) {
  bool is_ptx = memcmp(image, ELFMAG, SELFMAG);
  int arch;
  size_t size;
  if (is_ptx) {
    const char* target = strstr(image, ".target sm_");
    if (!target) throw Failure{CUDA_ERROR_INVALID_IMAGE};
    arch = atoi(target + strlen(".target sm_")), size = strlen(image);
  } else {
    if (uintptr_t(image) % 8) Forbid(CUDA_ERROR_INVALID_IMAGE, "a cubin is not aligned to 8 bytes");
    auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
    arch = (header.e_ident[EI_ABIVERSION] < 8 ? header.e_flags : header.e_flags >> 8) & 0xff;
    size = header.e_shoff;  // The names come before that.
  }
  if (!RunsCode(arch, is_ptx)) {
    throw Failure{is_ptx ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU};
  }
  CheckSafeDuringCaptures();
  Log("'load', '%s_%d', %d", is_ptx ? "compute" : "sm", arch, CurrentGpu());
  return new Module{{image, size}, is_ptx, ContextId()};
}

Function* Find(const Module& module, const std::string& name) {
  if (module.context != ContextId()) Forbid(CUDA_ERROR_INVALID_HANDLE, "another context's module");
  std::string entry = module.is_ptx ? ".entry " + name + "(" : ".text." + name + '\0';
  if (module.image.find(entry) == std::string::npos) throw Failure{CUDA_ERROR_NOT_FOUND};
  return new Function(name);
}

Function& FunctionAt(CUfunction handle) { return *reinterpret_cast<Function*>(handle); }

int BlocksPerMultiprocessor(const Function& function, int threads, size_t shared) {
  if (threads < 1) throw Failure{CUDA_ERROR_INVALID_VALUE};
  if (threads > 1024 || shared > size_t(function.shared_limit)) return 0;
  int bytes = std::max(int(shared) + function.static_shared, 1);
  return std::min({32, 2048 / threads, kMostShared / bytes});
}

int ResidentBlocks(const Function& function, const CUlaunchConfig& how) {
  int threads = how.blockDimX * how.blockDimY * how.blockDimZ;
  return kMultiprocessors * BlocksPerMultiprocessor(function, threads, how.sharedMemBytes);
}

// Gives the number of blocks in a cluster.
int CheckCluster(const Function& function, const CUlaunchConfig& how,
                 const CUlaunchAttribute& one) {
  auto [x, y, z] = one.value.clusterDim;
  if (one.id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) Forbid(1, "not modelled");
  if (stand_in_arch < 90) Forbid(CUDA_ERROR_NOT_SUPPORTED, "this GPU has no clusters");
  if (!x || !y || !z || how.gridDimX % x || how.gridDimY % y || how.gridDimZ % z) {
    Forbid(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the cluster does not divide the grid");
  }
  if (x * y * z > (function.allows_large_clusters ? 16 : 8)) {
    throw Failure{CUDA_ERROR_INVALID_CLUSTER_SIZE};
  }
  return x * y * z;
}

std::string OptionText(const Function& function, const CUlaunchConfig& how,
                       const CUlaunchAttribute& one) {
  if (one.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && one.value.cooperative == 1) {
    if (1.0 * how.gridDimX * how.gridDimY * how.gridDimZ > ResidentBlocks(function, how)) {
      throw Failure{CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE};
    }
    return "'cooperative', ";
  }
  if (one.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
      one.value.programmaticStreamSerializationAllowed == 1) {
    if (stand_in_arch < 90) Forbid(CUDA_ERROR_NOT_SUPPORTED, "this GPU has no dependent launch");
    return "'dependent', ";
  }
  CheckCluster(function, how, one);
  auto [x, y, z] = one.value.clusterDim;
  using std::to_string;
  return "('cluster', " + to_string(x) + ", " + to_string(y) + ", " + to_string(z) + "), ";
}

void LaunchAsConfigured(const CUlaunchConfig& how, const Function& function, void** arguments) {
  Configuration ours = {{how.gridDimX, how.gridDimY, how.gridDimZ},
                        {how.blockDimX, how.blockDimY, how.blockDimZ},
                        how.sharedMemBytes,
                        how.hStream};
  for (unsigned i = 0; i < how.numAttrs; ++i)
    ours.options += OptionText(function, how, how.attrs[i]);
  LaunchFunction(function, ours, arguments);
}

}  // namespace

Function::Function(const std::string& mangled_name)
    : name(mangled_name),
      static_shared(strcasestr(name.c_str(), "hungry") ? 1024 : 0),
      shared_limit(kDefaultShared - static_shared),
      context(ContextId()) {}

bool RunsCode(int arch, bool is_ptx) {
  return arch <= stand_in_arch && (is_ptx || arch / 10 == stand_in_arch / 10);
}

void AllowShared(Function& function, int bytes) {
  if (bytes + function.static_shared > kMostShared) throw Failure{CUDA_ERROR_INVALID_VALUE};
  Log("'allow shared memory', %d", function.shared_limit = bytes);
}

void LaunchFunction(const Function& function, const Configuration& how, void** arguments) {
  if (function.context != ContextId())
    Forbid(CUDA_ERROR_INVALID_HANDLE, "another context's kernel");
  if (how.shared > size_t(function.shared_limit)) throw Failure{CUDA_ERROR_INVALID_VALUE};
  Launch(function.name.c_str(), how, arguments);
}

// clang-format off
#define IN_CONTEXT(name, parameters, ...) DRIVER_ENTRY(name, parameters, CurrentGpu(); __VA_ARGS__)
IN_CONTEXT(cuModuleLoadData, (CUmodule* module, const void* image),
           *module = CUmodule(Load(static_cast<const char*>(image))))
IN_CONTEXT(cuModuleGetFunction, (CUfunction* function, CUmodule module, const char* name),
           *function = CUfunction(Find(*reinterpret_cast<Module*>(module), name)))

IN_CONTEXT(cuFuncGetAttribute, (int* value, CUfunction_attribute which, CUfunction handle),
           const Function& function = FunctionAt(handle);
           *value = which == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES ? function.static_shared
                    : which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? function.shared_limit
                    : 0)
IN_CONTEXT(cuFuncSetAttribute, (CUfunction handle, CUfunction_attribute which, int value),
           if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
             AllowShared(FunctionAt(handle), value);
           } else if (which == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
             FunctionAt(handle).allows_large_clusters = value;
           })
IN_CONTEXT(cuOccupancyMaxActiveBlocksPerMultiprocessor,
           (int* count, CUfunction handle, int threads, size_t shared),
           *count = BlocksPerMultiprocessor(FunctionAt(handle), threads, shared))
IN_CONTEXT(cuOccupancyMaxActiveClusters, (int* count, CUfunction handle, const CUlaunchConfig* how),
           if (how->numAttrs != 1) Forbid(1, "not modelled");
           const Function& function = FunctionAt(handle);
           *count = ResidentBlocks(function, *how) / CheckCluster(function, *how, how->attrs[0]))

IN_CONTEXT(cuLaunchKernelEx, (const CUlaunchConfig* how, CUfunction handle, void** arguments, void**),
           LaunchAsConfigured(*how, FunctionAt(handle), arguments))
IN_CONTEXT(cuLaunchKernel,
           (CUfunction handle, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j,
            unsigned k, unsigned shared, CUstream stream, void** arguments, void**),
           LaunchFunction(FunctionAt(handle), {{x, y, z}, {i, j, k}, shared, stream}, arguments))
// clang-format on

}  // namespace stand_in
