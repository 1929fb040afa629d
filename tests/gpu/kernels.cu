#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <dlfcn.h>

#include "simple_kernels.cuh"

using namespace tfk::cuda;
using tvm::ffi::Tensor;
using tvm::ffi::TensorView;

// Takes about a quarter of a second, so that work which does not wait for it goes first.
__global__ void Spin() {
  for (long long start = clock64(); clock64() - start < 400'000'000;) continue;
}

void fill_late(InOut<float, "n"> x, float value) {
  tfk::launch(Spin, 1, 1)();
  tfk::launch(Fill, 1, 32)(x.data(), x.size(0), value);
}

// These two stand for a framework's own work: the loader sees no tensor, so it orders nothing.
void spin_on(uint64_t stream) { Spin<<<1, 1, 0, cudaStream_t(stream)>>>(); }

void add_on(uint64_t stream, uint64_t x, uint64_t y, int64_t n, float value) {
  Add<<<1, 32, 0, cudaStream_t(stream)>>>(reinterpret_cast<float*>(x), reinterpret_cast<float*>(y),
                                          n, value);
}

template <class From, class To>
void convert(In<From, "n", tfk::strided> x, Out<To, "n"> y) {
  tfk::launch(Convert<From, To>, (x.size(0) + 255) / 256, 256)(x, y);
}

template <class T>
void widen_cuda_type(In<T, "n"> x, Out<float, "n"> y) {
  tfk::launch(Convert<T, float>, (x.size(0) + 255) / 256, 256)(x, y);
}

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

void arange(int64_t n, Out<float, "n"> y) { tfk::launch(Count, 1, 256)(y.data(), n); }

void filled(int64_t n, float value, Out<float, "n"> y) {
  tfk::launch(Fill, 1, 32)(y.data(), n, value);
}

void blank([[maybe_unused]] int64_t n, Out<float, "n">) {}

void first_of(tvm::ffi::Array<Tensor> tensors, int64_t n, Out<float, "n"> y) {
  tfk::launch(Add, 1, 32)(static_cast<float*>(tensors[0].data_ptr()), y.data(), n, 0);
}

// The GPU of the context that a driver call would find, or -1.
int context_device(Optional<TensorView> = {}) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context = nullptr;
  int device = -1;
  reinterpret_cast<int (*)(void**)>(dlsym(driver, "cuCtxGetCurrent"))(&context);
  if (context) reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuCtxGetDevice"))(&device);
  return device;
}

int runtimes_device() {
  int device = -1;
  cudaGetDevice(&device);
  return device;
}

int device_after_allocating(In<float, "n"> x, Out<float, "n"> y) {
  tfk::launch(Add, 1, 32)(x.data(), y.data(), x.size(0), 0);
  return context_device();
}

// As it would be written for apache-tvm-ffi.
Tensor arange_like(TensorView x) {
  Tensor y = Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, x.shape(), {kDLFloat, 32, 1}, x.device());
  auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, x.device().device_id));
  Count<<<1, 256, 0, stream>>>(static_cast<float*>(y.data_ptr()), y.numel());
  return y;
}

void forgetful(TensorView) { Count<<<1, 1>>>(nullptr, 0); }

uint64_t stream_of(TensorView) { return reinterpret_cast<uint64_t>(tfk::stream()); }

template <class T>
__global__ void AddOnes(T* counts) {
  atomicAdd(&counts[threadIdx.x % 4], 1.0f);
}

template <class T>
void add_ones(InOut<T, "4"> counts, int threads) {
  tfk::launch(AddOnes<T>, 1, threads)(counts.data());
}

// Adds 1 in each round, by way of scratch that is dropped while its work is still queued.
auto add_in_rounds(In<float, "n"> x, int rounds, bool late) {
  int64_t n = x.size(0);
  if (late) tfk::launch(Spin, 1, 1)();
  auto sum = tfk::empty<float>(x, {n});
  tfk::launch(Add, 1, 32)(x.data(), sum.data(), n, 0);
  for (int i = 0; i < rounds; ++i) {
    auto next = tfk::empty<float>(x, {n});
    tfk::launch(Add, 1, 32)(sum.data(), next.data(), n, 1);
    sum = next;
  }
  return sum;
}

auto zeros_like(In<float, "n"> x) { return tfk::zeros<float>(x, {x.size(0)}); }

__global__ void Requantise(tfk::Span<const float, 2> x, tfk::Span<float, 2> y) {
  for (int64_t i = threadIdx.x; i < x.size(0); i += blockDim.x) {
    tfk::f4_e2m1fn_x2 pair(x(i, 0), x(i, 1));
    y(i, 0) = pair[0], y(i, 1) = pair[1], y(i, 2) = tfk::f8_e8m0fnu(x(i, 2));
  }
}

void requantise(In<float, "n 3"> x, Out<float, "n 3"> y) { tfk::launch(Requantise, 1, 256)(x, y); }
