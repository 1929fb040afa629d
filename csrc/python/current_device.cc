#include "current_device.h"

namespace tfk::python {
namespace {

// What `torch.cuda.current_device()` gives under `context`.
long TorchDevice(const Adapter& torch, void* context) {
  driver.cuCtxSetCurrent(context);
  Ref index = PyObject_CallMethodNoArgs(torch.python, TFK_NAME("device"));
  return index ? PyLong_AsLong(index) : -1;
}

}  // namespace

void EnterDevice(Call& call, int32_t device) {
  if (call.on_device) return;
  void* primary = ContextOf(device);
  if (!primary) return PyErr_Clear();
  call.on_device = true;
  call.callers_context = CurrentContext();
  if (call.callers_context == primary) return;
  // The caller may have chosen another context of that GPU.
  int current;
  if (driver.cuCtxGetDevice(&current) != 0 || current != device) driver.cuCtxSetCurrent(primary);
}

AsCaller::AsCaller(Call& call, const Adapter& framework, DLDevice device) : call_(call) {
  if (framework.route != Route::kTorch || tfk_device_kind(device.device_type) != kDLCUDA) return;
  if (!ContextOf(device.device_id)) {
    PyErr_Clear();  // torch will say it.
    return;
  }
  torch_ = &framework;
  kernels_context_ = CurrentContext();
  callers_context_ = call.on_device ? call.callers_context : kernels_context_;
  if (callers_context_ != kernels_context_) driver.cuCtxSetCurrent(callers_context_);
}

AsCaller::~AsCaller() {
  if (!torch_) return;
  void* left = CurrentContext();
  if (left == callers_context_ && left == kernels_context_) return;
  if (left != callers_context_) {
    PyObject* raised = PyErr_Occurred() ? TakeException() : nullptr;
    long wanted = TorchDevice(*torch_, left);
    if (wanted >= 0 && wanted != TorchDevice(*torch_, callers_context_)) {
      call_.on_device = true;
      call_.callers_context = left;
    }
    PyErr_Clear();
    if (raised) RaiseException(raised);
  }
  driver.cuCtxSetCurrent(kernels_context_);
}

}  // namespace tfk::python
