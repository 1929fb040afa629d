// Kernels with no launcher of their own, which either CUDA compiler can build.
#include <cuda_fp16.h>

using namespace tfk::cuda;

#define THREADS 64
constexpr int kPadding = 16;

/// Multiplies.
template <class T, int BLOCK = 256>
[[tfk::launch((x.size(0) + BLOCK - 1) / BLOCK, BLOCK, BLOCK * sizeof(T) + kPadding)]]
__global__ void scale(In<T, "n"> x, Out<T, "n"> y, float by = 2) {
  int64_t i = blockIdx.x * int64_t{BLOCK} + threadIdx.x;
  if (i < x.size(0)) y(i) = float(x(i)) * by;
}

namespace inner {
[[tfk::launch({rows, 2}, THREADS)]] static __global__ void declared(float* out, int rows = 3);
static __global__ void declared(float* to, int count) { *to = count; }
}  // namespace inner

extern "C" __global__ void raw(const float* __restrict__ x, half2* y, int grid, double by) {
  y[grid].x = *x * by;
}

template <class T>
__global__ void raw_template(const T* x, T y[], T by) {
  *y = *x * by;
}

template <int N>
  requires(N < 10)
[[tfk::launch(1, N)]] __global__ void constrained(In<float, "N">) {}
template <int N>
  requires(N >= 10)
[[tfk::launch(2, N)]] __global__ void constrained(In<float, "N">) {}
