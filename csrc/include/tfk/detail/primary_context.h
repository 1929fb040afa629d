// Switches the thread's GPU, and back, through the driver. Every copy of the runtime follows it.
//
// cudaSetDevice cannot do this for a thread that has no context. The runtime calls that device 0,
// and going back to device 0 would make a context on a GPU that the program may not be allowed.
#ifndef TFK_DETAIL_PRIMARY_CONTEXT_H_
#define TFK_DETAIL_PRIMARY_CONTEXT_H_

#include <dlfcn.h>
#include <tfk/detail/objects.h>

namespace tfk::detail {

inline constexpr int kNoDriver = -1, kInvalidDevice = 101;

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
// Gives the driver's status, or kNoDriver.
TFK_WARM inline int SwitchContext(int device, int& switched, void*& previous) {
  const ContextFunctions& driver = Contexts();
  if (!driver.get) return kNoDriver;
  void* found = nullptr;
  int current = -1;
  if (driver.get(&found) == 0 && found) driver.get_device(&current);
  if (found && current == device) return 0;

  constexpr unsigned kMaxDevices = 256;
  static void* primaries[kMaxDevices];
  if (static_cast<unsigned>(device) >= kMaxDevices) return kInvalidDevice;
  void* primary = __atomic_load_n(&primaries[device], __ATOMIC_ACQUIRE);
  int status = primary ? 0 : driver.retain_primary(&primary, device);
  if (status == 0) status = driver.set(primary);
  if (status != 0) return status;
  __atomic_store_n(&primaries[device], primary, __ATOMIC_RELEASE);
  switched = 1, previous = found;
  return 0;
}

TFK_WARM inline int FirstCudaDevice(const TVMFFIAny* values, int64_t count) {
  for (const TVMFFIAny* value = values; value != values + count; ++value) {
    if (const DLTensor* tensor = tfk_tensor_of(value)) {
      if (tfk_device_kind(tensor->device.device_type) == kDLCUDA) return tensor->device.device_id;
    } else if (value->type_index == kTVMFFIArray) {
      const TVMFFIObject* array = value->v_obj;
      int device = FirstCudaDevice(tfk_array_items(array), tfk_array_cell(array)->size);
      if (device >= 0) return device;
    }
  }
  return -1;
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_PRIMARY_CONTEXT_H_
