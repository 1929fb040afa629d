// Switches the thread's GPU, and back, through the driver. Every copy of the runtime follows it.
//
// cudaSetDevice cannot do this for a thread that has no context. The runtime calls that device 0,
// and going back to device 0 would make a context on a GPU that the program may not be allowed.
#ifndef TFK_DETAIL_CONTEXT_H_
#define TFK_DETAIL_CONTEXT_H_

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <tfk/detail/attributes.h>

namespace tfk::detail {

// Found and not linked, so that a library loads with no driver. All are null then.
struct ContextFunctions {
  int (*get_device)(int*);
  int (*get)(void**);
  int (*set)(void*);
  int (*retain_primary)(void**, int);
};

TFK_COLD inline ContextFunctions FindContextFunctions() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  auto* start = reinterpret_cast<int (*)(unsigned)>(driver ? dlsym(driver, "cuInit") : nullptr);
  if (!start || start(0) != 0) return {};
  return {reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuCtxGetDevice")),
          reinterpret_cast<int (*)(void**)>(dlsym(driver, "cuCtxGetCurrent")),
          reinterpret_cast<int (*)(void*)>(dlsym(driver, "cuCtxSetCurrent")),
          reinterpret_cast<int (*)(void**, int)>(dlsym(driver, "cuDevicePrimaryCtxRetain"))};
}

TFK_WARM inline const ContextFunctions& Contexts() {
  static const ContextFunctions functions = FindContextFunctions();
  return functions;
}

// If the thread must switch to be on `device`, this sets `switched`, and `previous` to its context.
// The driver numbers its errors as the runtime does.
TFK_WARM inline cudaError_t SwitchDevice(int device, int& switched, void*& previous) {
  const ContextFunctions& driver = Contexts();
  if (!driver.get) return cudaSetDevice(device);  // It says what is wrong with the driver.
  void* found = nullptr;
  int current = -1;
  if (driver.get(&found) == 0 && found) driver.get_device(&current);
  if (found && current == device) return cudaSuccess;

  constexpr unsigned kMaxDevices = 256;
  static void* primaries[kMaxDevices];
  if (static_cast<unsigned>(device) >= kMaxDevices) return cudaErrorInvalidDevice;
  void* primary = __atomic_load_n(&primaries[device], __ATOMIC_ACQUIRE);
  int status = primary ? 0 : driver.retain_primary(&primary, device);
  if (status == 0) status = driver.set(primary);
  if (status != 0) return static_cast<cudaError_t>(status);
  __atomic_store_n(&primaries[device], primary, __ATOMIC_RELEASE);
  switched = 1, previous = found;
  return cudaSuccess;
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_CONTEXT_H_
