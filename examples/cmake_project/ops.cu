#include <tfk/tfk.h>

using namespace tfk::cuda;

static __global__ void AddOneKernel(const float* x, float* y, int64_t count) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] + 1;
}

static void AddOne(In<float, "..."> x, Out<float, "..."> y) {
  tfk::launch(AddOneKernel, (x.numel() + 255) / 256, 256)(x.data(), y.data(), x.numel());
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_one_cuda, AddOne);
