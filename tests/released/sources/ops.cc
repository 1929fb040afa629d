#include <step.h>

using namespace tfk::cpu;

/// Multiplies, then adds a step.
void scale(In<float, "n"> x, Out<float, "n"> y, float by = 3) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) * by + STEP + EXTRA;
}

void scale_backward(In<float, "n"> grad_y, Out<float, "n"> grad_x, float by) {
  for (int64_t i = 0; i < grad_y.size(0); ++i) grad_x(i) = grad_y(i) * by;
}

tvm::ffi::Tuple<DLDataType, DLDevice> kind(tvm::ffi::TensorView x) {
  return {x.dtype(), x.device()};
}

void refuse(int code = (throw 0, 0)) { TVM_FFI_THROW(ValueError) << "code " << code; }
