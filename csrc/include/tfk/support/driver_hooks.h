// What tfk/detail/cuda.h does round every call, for a library with no CUDA runtime. A launch
// through the driver reports its own failure.
#ifndef TFK_SUPPORT_DRIVER_HOOKS_H_
#define TFK_SUPPORT_DRIVER_HOOKS_H_

#include <tfk/support/driver.h>

namespace tfk::detail {

// A hook raises where other code throws.
template <class Body>
TFK_ALWAYS_INLINE int AsHook(const TFKCall* call, Body body) {
  try {
    body();
    return 0;
  } catch (...) {
    ReportException(call->name, nullptr, 0);
    return -1;
  }
}

TFK_WARM inline int SwitchByDriver(TFKCall* call, int device) {
  return AsHook(call, [&] {
    cu::Driver();  // It throws if there is none.
    cu::Check("cannot switch to the tensors' device",
              SwitchContext(device, call->switched, call->previous_context));
  });
}

TFK_WARM inline int EnterByDriver(TFKCall* call, const TVMFFIAny* args, int32_t num_args) {
  call->device = FirstCudaDevice(args, num_args);
  return call->device < 0 ? 0 : SwitchByDriver(call, call->device);
}

TFK_WARM inline int LeaveByDriver(TFKCall* call, int status) {
  if (call->switched) Contexts().set(call->previous_context);
  return status;
}

TFK_WARM inline int ClearByDriver(TFKCall* call, void* data, size_t bytes) {
  return AsHook(call, [&] {
    const cu::Functions& driver = cu::Driver();
    void *stream = tfk_stream(kDLCUDA, call->device), *previous = nullptr;
    int switched = 0;
    int status = SwitchContext(call->device, switched, previous);
    if (!status) status = driver.MemsetD8Async(reinterpret_cast<uintptr_t>(data), 0, bytes, stream);
    if (switched) Contexts().set(previous);
    cu::Check("cannot clear memory", status);
  });
}

// Those of a unit that nvcc compiled come first, as they also report the runtime's errors.
TFK_COLD inline void InstallDriverHooks() {
  static constexpr TFKCudaHooks kHooks = {EnterByDriver,     SwitchByDriver, LeaveByDriver,
                                          cu::CurrentDevice, ClearByDriver,  nullptr};
  if (!tfk_cuda_hooks) tfk_cuda_hooks = &kHooks;
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_DRIVER_HOOKS_H_
