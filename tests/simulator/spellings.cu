// Valid CUDA that is hard to rewrite. Each exported function leaves its results in `y`.
#include <type_traits>
#include <utility>

using Results = tfk::cuda::InOut<int, "3">;

namespace kernels {

template <class Item, int kThreads = 1>
__global__ void __launch_bounds__(kThreads > 32 ? kThreads : 32, 1) Count(int* y) {
  atomicAdd(y, 1);
}

__global__ void Store(int* y, int value) { y[threadIdx.x] = value; }

__global__ void Add(int& sum, const int& __restrict__ other, int more = 7 & 5) {
  sum = other + more;
}

extern __shared__ int words[];
extern __shared__ int words[];

__global__ void Declare(int* y) {
  if (y[0]) goto end;
  __shared__ int items[4];
  switch (y[0]) {
    case 0:
      __shared__ int inner[2];
      inner[0] = std::extent_v<decltype(inner)>;
      y[0] = std::extent_v<decltype(items)>, y[1] = inner[0];
      break;
    default:
      break;
  }
  items[0] = 7, words[0] = items[0];
  y[2] = words[0];
end:;
}

// Only cooperative groups' function of this name, and only wmma, are refused.
namespace mma {
__device__ int memcpy_async(int value) { return value + 1; }
}  // namespace mma
using namespace mma;
__device__ int count(3);
__device__ int (*steps[2])(int);

__global__ void UseVariables(int* y) {
  steps[1] = memcpy_async;
  y[0] = ++count, y[1] = steps[1](0);
}

template <class Body>
__global__ void Run(Body body) {
  body();
}

}  // namespace kernels

static auto Picked(int) { return kernels::Count<int>; }

void callees(Results results) {
  using kernels::Count;
  struct {
    void (*kernels[1])(int*);
  } plan{{Count<int>}}, *pointer = &plan;
  int* y = results.data();
  // clang-format off
  if (y) ::kernels::Count<std::pair<int, int>, (2 > 1)><<<1, 1>>>(y);
  if constexpr (true) (Count<int>)<<<1, 1>>>(y);
  for (int i = 0; i < 1; ++i) pointer->kernels[i]<<<1, 1>>>(y);
  do (*plan.kernels[0])<<<1, 1>>>(y); while (false);
  y ? Count<int, 64><<<1, 1>>>(y) : Count<float><<<1, 2>>>(y);
  switch (1) case 1: Picked(1)<<<1, 1>>>(y);
  [&] { Count<int><<<1, 1>>>(y); }();
  (void)Count<int><<<1, 1>>>(y);
  Count<int, 1 << 3><<<1, 1>>>(y);
  Count<int, 1 < 3><<<1, 1>>>(y);
  Count<int, 3 >= 1><<<1, 1>>>(y);
  return Count<int><<<1, 1>>>(y);
  // clang-format on
}

void sizes_before_arguments(Results y) {
  int threads = 2;
  auto blocks = [&] { return kernels::Store<<<1, 3>>>(y.data(), 3), 1; };
  kernels::Store<<<blocks(), threads>>>(y.data(), --threads);
}

void reference_parameters(Results y) { kernels::Add<<<1, 1>>>(y.data()[0], y.data()[1]); }

void shared_declarations(Results y) { kernels::Declare<<<1, 1, 4>>>(y.data()); }

void device_variables(Results y) { kernels::UseVariables<<<1, 1>>>(y.data()); }

#ifdef __CUDA_ARCH__
#define IS_ON_DEVICE 1
#else
#define IS_ON_DEVICE 0
#endif
void lambda_in_a_host_function(Results results) {
  int *y = results.data(), outside = IS_ON_DEVICE;
  kernels::Run<<<1, 1>>>([=] __device__() { y[0] = IS_ON_DEVICE, y[1] = outside; });
}
