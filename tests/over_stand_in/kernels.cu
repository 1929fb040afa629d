// Every way to launch. Each kernel takes two pointers and a count, which the stand-in reads.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <tvm/ffi/extra/cuda/device_guard.h>

using namespace tfk::cuda;
using tvm::ffi::Array;
using tvm::ffi::Tensor;
using tvm::ffi::TensorView;

template <class T>
__global__ void Copy(const T* x, T* y, int64_t n) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i];
}

__global__ void Idle(const void*, const void*, int64_t) {}
__global__ void Hungry(const void*, const void*, int64_t) {}

template <class T>
void copy(In<T, "n"> x, Out<T, "n"> y) {
  tfk::launch(Copy<T>, (x.size(0) + 255) / 256, 256)(x.data(), y.data(), x.size(0));
}

// As it would be written for apache-tvm-ffi.
void plain_copy(TensorView x, TensorView y) {
  auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, x.device().device_id));
  Copy<<<3, 128, 0, stream>>>(static_cast<const float*>(x.data_ptr()),
                              static_cast<float*>(y.data_ptr()), x.size(0));
}

void of_list(Array<Tensor> tensors) {
  tfk::launch(Idle, 1, 1)(tensors[0].data_ptr(), nullptr, tensors.size());
}

void of_nothing() { Idle<<<1, 1, 0, tfk::stream()>>>(nullptr, nullptr, 0); }

void make(int64_t n, Out<float, "n"> y) { tfk::launch(Idle, 1, 1)(nullptr, y.data(), n); }

void with_lengths(tfk::cpu::In<int32_t, "m"> lengths, In<float, "n"> x) {
  tfk::launch(Idle, 1, 1)(x.data(), nullptr, lengths(0));
}

// The pointer, the count and the stride, as the kernel gets them in its span.
__global__ void TakeSpan(const void*, tfk::Span<const float, 1, tfk::strided>, int64_t) {}
void pass_span(In<float, "n", tfk::strided> x) { tfk::launch(TakeSpan, 1, 1)(nullptr, x, 0); }

Tensor same(Tensor x) { return x; }

void shaped(TensorView, int64_t x, int64_t y, int64_t z) {
  tfk::launch(Idle, {x, y, z}, dim3(8, 4, 2))(nullptr, nullptr, 0);
}

void hungry(TensorView, int64_t bytes) { tfk::launch(Hungry, 1, 1, bytes)(nullptr, nullptr, 0); }

void twice(TensorView) {
  for (int i = 0; i < 2; ++i) tfk::launch(Idle, 1, 1)(nullptr, nullptr, i);
}

void launch_then_throw(TensorView, TensorView) {
  tfk::launch(Idle, 1, 1)(nullptr, nullptr, 0);
  TVM_FFI_THROW(KeyError) << "thrown after the launch";
}

void guarded(TensorView, int device) {
  {
    tvm::ffi::CUDADeviceGuard guard(device);
    tfk::launch(Idle, 1, 1)(nullptr, nullptr, 0);
  }
  tfk::launch(Idle, 1, 1)(nullptr, nullptr, 0);
}

static void LaunchBy(int way, cudaStream_t stream) {
  const void* none = nullptr;
  int64_t zero = 0;
  void* arguments[] = {&none, &none, &zero};
  cudaLaunchConfig_t how = {};
  how.gridDim = how.blockDim = 1, how.stream = stream;
  if (way == 0) Idle<<<1, 1, 0, stream>>>(none, none, zero);
  if (way == 1) cudaLaunchKernel(Idle, 1, 1, arguments, 0, stream);
  if (way == 2) cudaLaunchCooperativeKernel(Idle, 1, 1, arguments, 0, stream);
  if (way == 3) cudaLaunchKernelEx(&how, Idle, none, none, zero);
}

void launch_by(TensorView, int way) { LaunchBy(way, tfk::stream()); }

// One function for each test, as each warns once.
void forgetful0(TensorView) { LaunchBy(0, nullptr); }
void forgetful1(TensorView) { LaunchBy(1, nullptr); }
void forgetful2(TensorView) { LaunchBy(2, cudaStreamLegacy); }
void forgetful3(TensorView) { LaunchBy(3, cudaStreamPerThread); }
void harmless(TensorView) { LaunchBy(0, nullptr); }

int host_only(int x) { return x + 1; }

bool try_to_allocate(TensorView, size_t bytes) {
  void* memory;
  return cudaMalloc(&memory, bytes) == cudaSuccess;
}

void like_lengths(tfk::cpu::In<int32_t, "m">, Optional<In<float, "m">>, Out<float, "m"> y) {
  tfk::launch(Idle, 1, 1)(nullptr, y.data(), 0);
}

int host_context_device(TensorView);
int context_device(TensorView x) { return host_context_device(x); }

void guard_alone(int device) {
  tvm::ffi::CUDADeviceGuard guard(device);
  tfk::launch(Idle, 1, 1)(nullptr, nullptr, 0);
}

static Tensor Scratch(TensorView like) {
  return Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, like.shape(), like.dtype(), like.device());
}

void with_scratch(TensorView x) {
  for (int i = 0; i < 2; ++i) tfk::launch(Idle, 1, 1)(nullptr, Scratch(x).data_ptr(), 0);
}

static Tensor kept;
void keep(Tensor x, bool scratch) { kept = scratch ? Scratch(x) : x; }
void forget() { kept = Tensor(); }

void make_aligned(int64_t n, Out<float, "n", tfk::aligned<65536>> y) {}

template <class Span>
__global__ void TakeAny(const void*, Span, int64_t) {}

// Each scratch goes out of scope while its launch is pending.
void churn(In<float, "n"> x, int rounds) {
  for (int i = 0; i < rounds; ++i) {
    auto scratch = tfk::empty<float>(x, {x.size(0)});
    if (i % 3 == 0) tfk::launch(TakeSpan, 1, 1)(nullptr, scratch, 0);
    if (i % 3 == 1) TakeSpan<<<1, 1, 0, tfk::stream()>>>(nullptr, scratch, 0);
    if (i % 3 == 2) TakeAny<<<1, 1, 0, tfk::stream()>>>(nullptr, scratch, 0);
  }
}

auto cleared(In<float, "n"> x, int64_t rows, int device) {
  tvm::ffi::CUDADeviceGuard guard(device);
  return tfk::zeros<float>(x, {rows, x.size(0)});
}

// A source that names no launch option may have names like theirs.
constexpr int cluster = 1, dependent = 2;
inline int OwnNames() {
  using namespace tfk;
  return cluster + dependent;
}
