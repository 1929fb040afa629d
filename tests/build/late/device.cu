// `refused` reaches many kinds of variable, and through `uses_constants` what must not be named.
#include <cstdio>

using namespace tfk::cuda;

__device__ int counter;
__managed__ int managed;
static __device__ int static_device = 1;
static __constant__ float static_constant = 1;
const __constant__ float filled_by_host[2] = {};
__constant__ float only_copied_to[2];
__device__ int behind_pointer, only_on_newer, unrelated;
template <class T>
__device__ T of_type;
static int on_host = 1;

namespace ns {
__constant__ float table[] = {1, 2};
namespace {
__device__ int anonymous;
template <class T>
__global__ void anonymous_kernel(T* out) {
  *out = anonymous;
}
}  // namespace
}  // namespace ns

__device__ __noinline__ int next_seed() {
  static int state;
  return ++state;
}

__device__ int* settings() {
  static int values[] = {1, 2, 7};
  return values;
}

__device__ int step() { return behind_pointer; }
__device__ int (*const step_pointer)() = step;

static __global__ void static_kernel(float* out) { *out = static_device; }

template <class T>
__global__ void uses_state(T* __restrict__ out, int i, int (*function)()) {
  *out = counter + managed + static_constant + filled_by_host[i] + of_type<T> + ns::table[i] +
         next_seed() + settings()[i] + function();
#if __CUDA_ARCH__ >= 900
  *out += only_on_newer;
#endif
}

__global__ void of_the_module() { ++unrelated; }

const __constant__ float const_table[] = {1, 2};
constexpr __device__ float constexpr_table[] = {3, 4};

__device__ float look_up(int i) {
  static constexpr float levels[] = {1, 2, 3, 5};
  static const __constant__ float steps[] = {2, 3, 5, 8};
  return levels[i] + steps[i];
}

template <class T>
__global__ void uses_constants(T* out, int i) {
  __shared__ T tile[2];
  tile[threadIdx.x] = const_table[i] + constexpr_table[i] + look_up(i);
  __syncthreads();
  printf("%f", *out = tile[i]);
}

template <class T>
void refused(Out<T, "n"> y) {
  int (*function)();
  cudaMemcpyFromSymbol(&function, step_pointer, sizeof function);
  cudaMemcpyToSymbol(only_copied_to, y.data(), 8);
  uses_state<<<on_host, 1>>>(y.data(), 0, function);
  static_kernel<<<1, 1>>>(y.data());
  ns::anonymous_kernel<<<1, 1>>>(y.data());
  tfk::launch(uses_constants<T>, 1, 2)(y.data(), 0);
}
