#include "current_device.h"

namespace tfk::python {

void EnterDevice(Call& call, int32_t device) {
  if (call.on_device) return;
  void* primary = ContextOf(device);
  if (!primary) return PyErr_Clear();
  call.on_device = true;
  call.callers_context = CurrentContext();
  if (call.callers_context == primary) return;
  // The caller may have chosen another context of that GPU.
  int current = -1;
  if (call.callers_context) driver.cuCtxGetDevice(&current);
  if (current != device) driver.cuCtxSetCurrent(primary);
}

TorchDeviceScope::TorchDeviceScope(Call& call, const Adapter& framework, DLDevice device)
    : call_(call) {
  if (framework.route != Route::kTorch || tfk_device_kind(device.device_type) != kDLCUDA) return;
  if (!ContextOf(device.device_id)) {
    PyErr_Clear();  // torch will say it.
    return;
  }
  torch_ = &framework;
  kernels_context_ = CurrentContext();
  if (call.on_device && call.callers_context != kernels_context_) callers_device_ = CallersDevice();
}

TorchDeviceScope::~TorchDeviceScope() {
  if (!torch_) return;
  if (callers_device_ >= 0) {
    PyObject* raised = PyErr_Occurred() ? TakeException() : nullptr;
    if (CallersDevice() != callers_device_) call_.callers_context = ContextOf(callers_device_);
    PyErr_Clear();
    if (raised) RaiseException(raised);
  } else if (void* left = CurrentContext(); kernels_context_ && left != kernels_context_) {
    call_.on_device = true;
    call_.callers_context = left;
    driver.cuCtxSetCurrent(kernels_context_);
  }
}

// What `torch.cuda.current_device()` would give if the call ended now, or -1.
long TorchDeviceScope::CallersDevice() const {
  driver.cuCtxSetCurrent(call_.callers_context);
  Ref index = PyObject_CallMethodNoArgs(torch_->python, TFK_NAME("device"));
  driver.cuCtxSetCurrent(kernels_context_);
  return index ? PyLong_AsLong(index) : (PyErr_Clear(), -1);
}

}  // namespace tfk::python
