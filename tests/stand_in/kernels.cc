// The driver's modules, libraries and functions, and its launches with their attributes.
#include <elf.h>
#include <string.h>

#include <map>

#include "machine.h"

namespace stand_in {
namespace {

struct Module {
  std::string image;
  bool is_ptx;
  int arch;
  unsigned long long context = 0;  // A library has none.
};

Module Read(const char* image) {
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
  return {{image, size}, is_ptx, arch};
}

void CheckRuns(const Module& module) {
  if (RunsCode(module.arch, module.is_ptx)) return;
  throw Failure{module.is_ptx ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU};
}

Module* Load(const char* image) {
  Module module = Read(image);
  CheckRuns(module);
  CheckSafeDuringCaptures();
  Log("'load', '%s_%d', %d", module.is_ptx ? "compute" : "sm", module.arch, CurrentGpu());
  module.context = ContextId();
  return new Module(module);
}

void CheckHas(const Module& module, const std::string& name) {
  std::string entry = module.is_ptx ? ".entry " + name + "(" : ".text." + name + '\0';
  if (module.image.find(entry) == std::string::npos) throw Failure{CUDA_ERROR_NOT_FOUND};
}

Function* Find(const Module& module, const std::string& name) {
  if (module.context != ContextId()) Forbid(CUDA_ERROR_INVALID_HANDLE, "another context's module");
  CheckHas(module, name);
  return new Function(name);
}

// A kernel of a library. It is loaded on a GPU when it is first used there.
struct LibraryKernel {
  const Module* library;
  std::string name;
  std::map<int, Function> functions = {};

  Function& On(int gpu) {
    if (library->image.empty())
      Forbid(CUDA_ERROR_INVALID_HANDLE, "a kernel of an unloaded library");
    CheckRuns(*library);
    return functions.try_emplace(gpu, name, 0).first->second;
  }
};
auto& library_kernels = *new std::set<const void*>;

CUkernel NewKernel(const Module& library, const char* name) {
  CheckHas(library, name);
  return CUkernel(*library_kernels.insert(new LibraryKernel{&library, name}).first);
}

LibraryKernel& KernelAt(const void* handle) { return *(LibraryKernel*)handle; }

Function& FunctionAt(CUfunction handle) {
  Function* function = FunctionOfKernel(handle);
  return function ? *function : *reinterpret_cast<Function*>(handle);
}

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

Function::Function(const std::string& mangled_name, unsigned long long context)
    : name(mangled_name),
      static_shared(strcasestr(name.c_str(), "hungry") ? 1024 : 0),
      shared_limit(kDefaultShared - static_shared),
      context(context) {}

Function* FunctionOfKernel(const void* handle) {
  if (!library_kernels.count(handle)) return nullptr;
  Function& function = KernelAt(handle).On(CurrentGpu());
  function.context = ContextId();
  return &function;
}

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

DRIVER_ENTRY(cuLibraryLoadData, (CUlibrary* library, const void* image, CUjit_option*, void**,
                                 unsigned, CUlibraryOption*, void**, unsigned),
             *library = CUlibrary(new Module(Read(static_cast<const char*>(image))));
             Log("'load library',"))
DRIVER_ENTRY(cuLibraryUnload, (CUlibrary library),
             reinterpret_cast<Module*>(library)->image.clear(), Log("'unload library',"))
DRIVER_ENTRY(cuLibraryGetKernel, (CUkernel* kernel, CUlibrary library, const char* name),
             *kernel = NewKernel(*reinterpret_cast<Module*>(library), name))
DRIVER_ENTRY(cuKernelGetAttribute, (int* value, CUfunction_attribute which, CUkernel kernel, CUdevice gpu),
             if (which != CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) Forbid(1, "not modelled");
             *value = KernelAt(kernel).On(gpu).static_shared)
DRIVER_ENTRY(cuKernelSetAttribute, (CUfunction_attribute which, int value, CUkernel kernel, CUdevice gpu),
             if (which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) Forbid(1, "not modelled");
             AllowShared(KernelAt(kernel).On(gpu), value))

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
