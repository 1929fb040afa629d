// Kernels with one fault each. A comment such as `// @name` marks a line that a report must give.
#include <assert.h>

#include <cub/cub.cuh>

using namespace tfk::cuda;
#define KERNEL(blocks, threads) [[tfk::launch(blocks, threads)]] __global__ void
#define TILE 4

KERNEL(1, 64) no_barrier(In<float, "64"> x, Out<float, "64"> y) {
  __shared__ float items[64];
  items[threadIdx.x] = 0;
  __syncthreads();
  items[threadIdx.x] = x(threadIdx.x);       // @stored
  y(threadIdx.x) = items[63 - threadIdx.x];  // @loaded
}

KERNEL(1, 32) in_step(InOut<float, "64"> x) {
  __shared__ volatile float items[64];
  items[threadIdx.x] = x(threadIdx.x);
  items[threadIdx.x + 32] = 0;
  __syncwarp();
  for (int lanes = 16; lanes; lanes /= 2)
    items[threadIdx.x] = items[threadIdx.x] + items[threadIdx.x + lanes];
  x(threadIdx.x) = items[0];
}

KERNEL(1, 32) shuffle_is_no_barrier(InOut<float, "64"> x) {
  x(threadIdx.x) = 1;
  float other = __shfl_xor_sync(~0u, 1.f, 1);
  x(32 + threadIdx.x) = other + x(threadIdx.x ^ 1);
}

KERNEL(2, 1) between_blocks(InOut<float, "64"> x) { x(5) += 1; }

KERNEL(1, 64) two_values(InOut<float, "64"> x) { x(0) = threadIdx.x / 32; }

KERNEL(4, 1) no_fence(InOut<int, "64"> x) {
  x(1 + blockIdx.x) = 1;
  if (atomicAdd(&x(0), 1) == 3) x(9) = x(1) + x(2) + x(3);
}

KERNEL(2, 4) no_grid_barrier(InOut<float, "64"> x) {
  atomicAdd(&x(0), 1);
  __syncthreads();
  x(1 + 4 * blockIdx.x + threadIdx.x) = x(0);
}

KERNEL(1, 64) early_total(InOut<int, "64"> x) {
  __shared__ int largest;
  if (threadIdx.x == 0) largest = 0;
  __syncthreads();
  atomicMax(&largest, x(threadIdx.x));
  x(threadIdx.x) = largest;
}

KERNEL(1, 64) storage_used_again(InOut<float, "64"> x) {
  using Reduce = cub::BlockReduce<float, 64>;
  __shared__ Reduce::TempStorage storage;
  float sum = Reduce(storage).Sum(x(threadIdx.x));  // @first_sum
  x(threadIdx.x) = Reduce(storage).Sum(sum);        // @second_sum
}

KERNEL(1, 1) read_at(In<float, "rows cols", tfk::strided> x, int row, int col, Out<float, ""> y) {
  y() = x(row, col);  // @read_at
}

KERNEL(1, 1) write_at(float* x, int64_t index) { x[index] = 7; }

KERNEL(1, 1) copy_bytes(float* x, int bytes) { memcpy(x, x + 1, bytes); }

KERNEL(1, 1) shared_at(InOut<float, "64"> x, int col) {
  __shared__ float tile[TILE][TILE];
  tile[TILE - 3][col] = x(0);  // @shared_at
  x(1) = tile[1][col];
}

KERNEL(1, 1) shared_by_pointer(InOut<float, "64"> x, int index) {
  __shared__ float first[32][32], second[32][32];
  float* items = x(0) < 100 ? first[0] : second[0];
  items[index] = 1;
}

KERNEL(1, 1) local_at(InOut<float, "64"> x, int index) {
  float mine[4] = {};
  mine[index] = 1;
  x(0) = mine[0];
}

__device__ __attribute__((noinline)) void Clear(float* items, int count) {
  for (int i = 0; i < count; ++i) items[i] = 0;
}
KERNEL(1, 1) local_by_pointer(InOut<float, "64"> x, int count) {
  float mine[4];
  Clear(mine, count);
  x(0) = mine[0];
}

[[tfk::launch(1, 8, bytes)]] __global__ void dynamic(InOut<float, "64"> x, int bytes) {
  extern __shared__ float row[];
  row[threadIdx.x] = x(threadIdx.x);
}

KERNEL(1, 1) vector_at(const float* x, int index, float* y) {
  *y = reinterpret_cast<const float4*>(x + index)->w;
}

KERNEL(1, 1) write_an_in(In<float, "64"> x) { const_cast<float&>(x(3)) = 0; }

KERNEL(2, 2) stale_shared(InOut<float, "64"> x) {
  __shared__ float items[2];
  if (blockIdx.x == 0 || threadIdx.x == 0) items[threadIdx.x] = 1;
  __syncthreads();
  x(2 * blockIdx.x + threadIdx.x) = items[1];
}

KERNEL(1, 64) add_into(In<float, "64"> x, Out<float, "64"> y) { y(threadIdx.x) += x(threadIdx.x); }

KERNEL(1, 60) skip_some(In<float, "64"> x, Out<float, "64", tfk::strided> y) { y(threadIdx.x) = 1; }

__global__ void Copy(const float* from, float* to) { *to = *from; }

void stale_scratch(InOut<float, "64"> x) {
  auto scratch = tfk::empty<float>(x, {8});
  Copy<<<1, 1>>>(x.data(), scratch.data());
  Copy<<<1, 1>>>(scratch.data() + 1, x.data());
}

void host_pointer(InOut<float, "64"> x) {
  float on_host = 1;
  Copy<<<1, 1>>>(&on_host, x.data());
}

void freed(InOut<float, "64"> x) {
  float* memory;
  cudaMalloc(&memory, 4), cudaMemset(memory, 0, 4), cudaFree(memory);
  Copy<<<1, 1>>>(memory, x.data());
}

float read_on_host(In<float, "64"> x) {
  return x(2);  // @on_host
}

void long_memset(InOut<float, "64"> x) { cudaMemsetAsync(x.data(), 0, 260); }

void caught(InOut<float, "64"> x) {
  try {
    Copy<<<1, 1>>>(x.data() + 64, x.data());
  } catch (...) {
  }
}

#ifdef TFK_SIMULATE  // nvcc refuses it.
void no_launch(InOut<float, "64"> x) { Copy(x.data(), x.data()); }
#endif

KERNEL(1, 64) two_barriers(InOut<float, "64"> x) {
  if (threadIdx.x < 32) {
    __syncthreads();  // @one_barrier
  } else {
    __syncthreads();  // @other_barrier
  }
}

KERNEL(1, 32) shuffle(InOut<float, "64"> x, unsigned mask, unsigned lanes) {
  if (threadIdx.x < lanes) x(threadIdx.x) = __shfl_down_sync(mask, x(threadIdx.x), 1);
}

KERNEL(1, 32) deadlock(InOut<float, "64"> x) {
  if (threadIdx.x) __syncwarp();
  __syncthreads();
}

KERNEL(2, 1) wait_for_later_block(volatile int* flag) {
  if (blockIdx.x) *flag = 1;
  while (!*flag) continue;  // @spin
}

// No block waits for long enough to reach the limit.
KERNEL(10000, 1) wait_for_the_host(volatile int* flags) {
  flags[1] = 1;
  for (int i = 0; i < 1000000 && !flags[0]; ++i) continue;
}

KERNEL(1, 1) count_for_ever(InOut<float, "64"> x, int step) {
  for (int i = 0; i < 10; i += step) x(0) = sinf(x(0));
}

KERNEL(1, 4) asserts(InOut<float, "64"> x) { assert(threadIdx.x != 2); }

KERNEL(1, 1) divide(InOut<int, "64"> x) { x(0) /= x(1); }

__device__ int Deep(int depth) {
  volatile int frame[64] = {depth};
  return depth ? Deep(depth - 1) + frame[0] : 0;
}
KERNEL(1, 1) recurse(InOut<int, "64"> x, int depth) { x(0) = Deep(depth); }

__global__ void __launch_bounds__(512) Nothing() {}

int launch(unsigned blocks_y, unsigned threads, int bytes, bool asks) {
  Nothing<<<dim3(1, blocks_y), threads, bytes>>>();
  return asks ? cudaGetLastError() : 0;
}

__global__ void Large(float* x) {
  __shared__ float items[10000];
  items[0] = 1;
  *x = items[0];
}
void too_much_shared(InOut<float, "64"> x) { Large<<<1, 1, 10000>>>(x.data()); }

KERNEL(1, 64) volatile_for_a_barrier(InOut<float, "64"> x) {
  __shared__ volatile float items[64];
  items[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x >= 32) items[threadIdx.x] = 2;
  if (threadIdx.x < 32) x(threadIdx.x) = items[threadIdx.x + 32];
}

KERNEL(1, 1) builtin_copy(InOut<float, "64"> x, int bytes) {
  __builtin_memcpy(&x(60), &x(0), bytes);
}

struct Row {
  float items[16];
};
KERNEL(1, 1) struct_copy(InOut<float, "64"> x, int to) {
  Row* rows = reinterpret_cast<Row*>(x.data());
  rows[to] = rows[0];
}

KERNEL(1, 1) sine_at(InOut<float, "64"> x, int at) { sincosf(x(0), x.data() + at, &x(1)); }

KERNEL(1, 1) lanes_below(InOut<int, "64"> x, int count) { x(0) = (1u << count) - 1; }

void memset_behind(InOut<float, "64"> x) { cudaMemset(x.data() + 64, 0, 1 << 20); }

__constant__ float scales[2];
void address_of_symbol(const float first) { cudaMemcpyToSymbol(&scales, &first, sizeof first); }

__global__ void ByReference(float* x, const float& value) { *x = value; }
void host_reference(InOut<float, "64"> x) { ByReference<<<1, 1>>>(x.data(), 1.f); }
