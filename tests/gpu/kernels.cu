#include <cuda_bf16.h>
#include <cuda_fp16.h>

using namespace tfk::cuda;
using tvm::ffi::Tensor;
using tvm::ffi::TensorView;

// Takes about a quarter of a second, so that work which does not wait for it goes first.
__global__ void FillLate(tfk::Span<float, 1> x, float value) {
  for (long long start = clock64(); clock64() - start < 400'000'000;) continue;
  for (int64_t i = threadIdx.x; i < x.size(0); i += blockDim.x) x(i) = value;
}

void fill_late(InOut<float, "n"> x, float value) { tfk::launch(FillLate, 1, 32)(x, value); }

template <class From, class To>
__global__ void Convert(tfk::Span<const From, 1, tfk::strided> x, tfk::Span<To, 1> y) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < x.size(0)) y(i) = To(x(i));
}

template <class From, class To>
void convert(In<From, "n", tfk::strided> x, Out<To, "n"> y) {
  tfk::launch(Convert<From, To>, (x.size(0) + 255) / 256, 256)(x, y);
}

template <class T>
void widen_cuda_type(In<T, "n"> x, Out<float, "n"> y) {
  tfk::launch(Convert<T, float>, (x.size(0) + 255) / 256, 256)(x, y);
}

__global__ void Read(tfk::Span<const float, 1> x, int64_t index, float* y) { *y = x(index); }

void read_at(In<float, "n"> x, int64_t index, Out<float, ""> y, int threads = 1) {
  tfk::launch(Read, 1, threads)(x, index, y.data());
}

__global__ void Reverse(tfk::Span<const float, 1> x, tfk::Span<float, 1> y) {
  extern __shared__ float items[];
  int64_t n = x.size(0);
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x) items[i] = x(i);
  __syncthreads();
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x) y(i) = items[n - 1 - i];
}

void reverse(In<float, "n"> x, Out<float, "n"> y) {
  tfk::launch(Reverse, 1, 256, x.size(0) * sizeof(float))(x, y);
}

__global__ void Count(float* y, int64_t n) {
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x) y[i] = i;
}

void arange(int64_t n, Out<float, "n"> y) { tfk::launch(Count, 1, 256)(y.data(), n); }

// As it would be written for apache-tvm-ffi.
Tensor arange_like(TensorView x) {
  Tensor y = Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, x.shape(), {kDLFloat, 32, 1}, x.device());
  auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, x.device().device_id));
  Count<<<1, 256, 0, stream>>>(static_cast<float*>(y.data_ptr()), y.numel());
  return y;
}

void forgetful(TensorView) { Count<<<1, 1>>>(nullptr, 0); }

uint64_t stream_of(TensorView) { return reinterpret_cast<uint64_t>(tfk::stream()); }
