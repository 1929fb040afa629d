using namespace tfk::cuda;

template <class T, int N = 256>
[[tfk::launch(1, N)]] __global__ void tiled(InOut<T, "n"> x) {
  __shared__ T tile[N];
  tile[threadIdx.x] = x(0);
  __syncthreads();
  x(1) = tile[3];
}

[[tfk::launch(1, 1)]] __global__ void __launch_bounds__(1024, 2) crowded(InOut<float, "n"> x) {
  float kept[64];
#pragma unroll
  for (int i = 0; i < 64; ++i) kept[i] = static_cast<volatile float*>(x.data())[i];
#pragma unroll
  for (int i = 64; i--;) static_cast<volatile float*>(x.data())[i] = kept[i];
}

#ifdef WITH_HOST_CODE
__device__ __noinline__ float halved(float x) { return x / 2; }
namespace {
__global__ void hidden(float* x) { *x = halved(*x); }
}  // namespace
static __global__ void in_table(float* x) { *x = 1; }
__global__ void in_table_too(float* x) { *x = 2; }
__global__ void hidden(int* x) { *x = 3; }
extern "C" __global__ void f() {}

void (*const kTable[])(float*) = {in_table, in_table_too};

void host(Out<float, "n"> y, int which) {
  hidden<<<1, 1>>>(y.data());
  f<<<1, 1>>>();
  tfk::launch(kTable[which], 1, 1)(y.data());
}
#endif
