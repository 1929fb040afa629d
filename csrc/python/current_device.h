// Which GPU the calling thread is on: the tensors' during a call, and the caller's after it.
//
// It is kept as the driver's current context, which every copy of the runtime follows. A new thread
// has none, and must get none back: going back to device 0 would make a context on that GPU.
#pragma once

#include "call.h"
#include "driver.h"

namespace tfk::python {

// Null if there is none, or if no call has needed the driver yet.
inline void* CurrentContext() {
  void* context = nullptr;
  if (driver.open) driver.cuCtxGetCurrent(&context);
  return context;
}

// Makes `device` current until the call ends, unless the call has one already. A device that
// cannot be had is left for the kernel's library to report, as the function may not need it.
void EnterDevice(Call& call, int32_t device);

inline void LeaveDevice(Call& call) {
  if (TFK_UNLIKELY(call.on_device)) driver.cuCtxSetCurrent(call.callers_context);
}

// Surrounds a call into torch, and keeps torch's own idea of the caller's device.
//
// torch does not switch back to a GPU that has no context. It notes the wish, and acts on it in
// some later operation, which may be one of ours. That switch belongs to the caller, so it takes
// effect when the call ends.
class TorchDeviceScope {
 public:
  TorchDeviceScope(Call& call, const Adapter& framework, DLDevice device);
  TorchDeviceScope(const TorchDeviceScope&) = delete;
  ~TorchDeviceScope();

 private:
  long CallersDevice() const;

  Call& call_;
  const Adapter* torch_ = nullptr;  // Null for any other framework or kind of device.
  void* kernels_context_ = nullptr;
  long callers_device_ = -1;  // Asked only if the caller's context is not the kernel's.
};

}  // namespace tfk::python
