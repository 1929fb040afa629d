// A CUDA program for torch's builder. The simulator runs it, and so does a GPU.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

#include <ATen/cuda/Atomic.cuh>

#define CHECK_INPUT(x)                                   \
  TORCH_CHECK(x.is_cuda(), #x " must be a CUDA tensor"); \
  TORCH_CHECK(x.is_contiguous(), #x " must be contiguous")

template <class scalar_t>
__global__ void axpy_kernel(const scalar_t* __restrict__ x, scalar_t* y, scalar_t a, int64_t n) {
  int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * __ldg(x + i);
}

// It launches on the default stream, as most programs do.
torch::Tensor axpy(double a, torch::Tensor x, torch::Tensor y) {
  x = x.contiguous();
  CHECK_INPUT(x);
  CHECK_INPUT(y);
  auto out = y.clone();
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.type(), "axpy", ([&] {
                                    axpy_kernel<scalar_t><<<(x.numel() + 127) / 128, 128>>>(
                                        x.data_ptr<scalar_t>(), out.data<scalar_t>(), a, x.numel());
                                  }));
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

template <class scalar_t>
__global__ void row_sums_kernel(
    const torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits> x, scalar_t* sums) {
  if (threadIdx.x < x.size(1)) gpuAtomicAdd(&sums[blockIdx.x], x[blockIdx.x][threadIdx.x]);
}

torch::Tensor row_sums(torch::Tensor x, c10::optional<double> start) {
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  auto sums = start ? torch::full({x.size(0)}, *start, x.options())
                    : torch::zeros({x.size(0)}, x.options());
  cudaStream_t stream = at::cuda::getCurrentCUDAStream();
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "row_sums", [&] {
    row_sums_kernel<<<x.size(0), 64, 0, stream>>>(
        x.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>(), sums.data_ptr<scalar_t>());
  });
  AT_CUDA_CHECK(cudaGetLastError());
  return sums;
}

__global__ void widen_kernel(const at::Half* x, float* y) {
  __half own = x[threadIdx.x];
  at::Half back = own;
  auto coarse = static_cast<__nv_bfloat16>(at::BFloat16(back));
  y[threadIdx.x] = __half2float(own) + at::BFloat16(coarse);
}

std::vector<torch::Tensor> widen_twice(torch::Tensor x) {
  const c10::DeviceGuard guard(x.device());
  auto y = torch::empty(x.sizes(), x.options().dtype(torch::kFloat), at::MemoryFormat::Contiguous);
  widen_kernel<<<1, x.numel(), 0, c10::cuda::getCurrentCUDAStream().stream()>>>(
      x.data_ptr<at::Half>(), y.data_ptr<float>());
  return {y, y.cpu()};
}

// Whether each is on the GPU, and then the values of the last.
auto places(torch::Tensor x) {
  auto host = torch::ones({2}), moved = host.to(x.device());
  auto made = torch::zeros({2}, torch::kCUDA).copy_(moved);
  std::vector<bool> on_gpu = {
      x.is_cuda(),     x.view({-1}).is_cuda(), x.cpu().is_cuda(),
      host.is_cuda(),  host.clone().is_cuda(), torch::zeros_like(host).is_cuda(),
      moved.is_cuda(), host.cuda().is_cuda(),  made.is_cuda()};
  return std::make_tuple(on_gpu, made);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("axpy", &axpy);
  m.def("row_sums", &row_sums, py::arg("x"), py::arg("start") = c10::nullopt);
  m.def("widen_twice", &widen_twice);
  m.def("places", &places);
  m.def("stream",
        [] { return reinterpret_cast<int64_t>(at::cuda::getCurrentCUDAStream().stream()); });
  m.def("zeros_on", [](int index) {
    c10::cuda::CUDAGuard guard(index);
    return torch::zeros({2}, torch::dtype(torch::kInt).device(torch::kCUDA));
  });
  m.def("multiprocessors",
        [] { return at::cuda::getCurrentDeviceProperties()->multiProcessorCount; });
}
