// The gradients of rms_norm.cu. Build the two together, with
// functions=["rms_norm<float>", "rms_norm_backward<float>"], and likewise for other types.
using namespace tfk::cuda;

namespace {

constexpr int kWarp = 32, kRowThreads = 256, kColumnThreads = 32;

// Gives every thread the block's totals of two values.
__device__ void BlockSums(float& a, float& b) {
  __shared__ float warp_sums[2][kRowThreads / kWarp];
  for (int lanes = kWarp / 2; lanes; lanes /= 2) {
    a += __shfl_xor_sync(~0u, a, lanes);
    b += __shfl_xor_sync(~0u, b, lanes);
  }
  unsigned own = threadIdx.x / kWarp;
  if (threadIdx.x % kWarp == 0) warp_sums[0][own] = a, warp_sums[1][own] = b;
  __syncthreads();
  a = b = 0;
  for (int warp = 0; warp < kRowThreads / kWarp; ++warp) {
    a += warp_sums[0][warp];
    b += warp_sums[1][warp];
  }
}

// One block for each row. It leaves the row's scale for the second kernel.
template <class T>
__global__ void InputGradient(tfk::Span<const T, 2> x, tfk::Span<const T, 1> w,
                              tfk::Span<const T, 2> grad_y, tfk::Span<T, 2> grad_x, float* scales,
                              float eps) {
  int64_t i = blockIdx.x, cols = x.size(1);
  float squares = 0, along_x = 0;
  for (int64_t j = threadIdx.x; j < cols; j += kRowThreads) {
    squares += float(x(i, j)) * float(x(i, j));
    along_x += float(grad_y(i, j)) * float(w(j)) * float(x(i, j));
  }
  BlockSums(squares, along_x);
  float scale = rsqrtf(squares / cols + eps), pull = along_x * scale * scale / cols;
  if (threadIdx.x == 0) scales[i] = scale;
  for (int64_t j = threadIdx.x; j < cols; j += kRowThreads) {
    grad_x(i, j) = scale * (float(grad_y(i, j)) * float(w(j)) - pull * float(x(i, j)));
  }
}

// One block for each warp's width of columns. With no atomics, every run gives the same bits.
template <class T>
__global__ void __launch_bounds__(kWarp* kColumnThreads)
    WeightGradient(tfk::Span<const T, 2> x, tfk::Span<const T, 2> grad_y, const float* scales,
                   tfk::Span<T, 1> grad_w) {
  __shared__ float sums[kColumnThreads][kWarp];
  int64_t j = int64_t{blockIdx.x} * kWarp + threadIdx.x;
  bool inside = j < x.size(1);
  float sum = 0;
  for (int64_t i = threadIdx.y; inside && i < x.size(0); i += kColumnThreads) {
    sum += float(grad_y(i, j)) * float(x(i, j)) * scales[i];
  }
  sums[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  if (!inside || threadIdx.y != 0) return;
  for (int part = 1; part < kColumnThreads; ++part) sum += sums[part][threadIdx.x];
  grad_w(j) = sum;
}

}  // namespace

/// The gradients of rms_norm, computed in float32.
template <class T>
void rms_norm_backward(In<T, "... cols"> x, In<T, "cols"> w, In<T, "... cols"> grad_y,
                       Out<T, "... cols"> grad_x, Out<T, "cols"> grad_w, float eps = 1e-6f) {
  int64_t rows = x.size(0), cols = x.size(1);
  if (cols == 0) return;
  // The framework's allocator follows the stream, so this may be freed while the kernels run.
  DLDevice device = {kDLCUDA, 0};
  cudaGetDevice(&device.device_id);
  auto scratch =
      tvm::ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, {rows}, {kDLFloat, 32, 1}, device);
  float* scales = static_cast<float*>(scratch.data_ptr());
  tfk::launch(InputGradient<T>, rows, kRowThreads)(x, w, grad_y, grad_x, scales, eps);
  tfk::launch(WeightGradient<T>, (cols + kWarp - 1) / kWarp, {kWarp, kColumnThreads})(
      x, grad_y, scales, grad_w);
}
