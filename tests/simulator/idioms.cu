// Correct kernels, which the simulator must run with no alarm. The GPU tests run them on a card
// too.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cub/cub.cuh>

using namespace tfk::cuda;
namespace cg = cooperative_groups;
#define KERNEL(...) [[tfk::launch(__VA_ARGS__)]] __global__ void

KERNEL(1, 128) return_early(In<float, "n"> x, Out<float, "n"> y) {
  __shared__ float items[128];
  if (threadIdx.x >= x.size(0)) return;
  items[threadIdx.x] = x(threadIdx.x);
  __syncthreads();
  y(threadIdx.x) = items[x.size(0) - 1 - threadIdx.x];
}

KERNEL(2, 64) any_positive(In<float, "128"> x, Out<int, "1", tfk::zeroed> found) {
  __shared__ float limit;
  limit = 0;
  if (x(64 * blockIdx.x + threadIdx.x) > limit) found(0) = 1;
}

KERNEL(4, 32) largest_by_cas(In<float, "128"> x, Out<float, "1", tfk::zeroed> y) {
  float value = x(32 * blockIdx.x + threadIdx.x);
  int* word = reinterpret_cast<int*>(y.data());
  int old = *word;
  while (__int_as_float(old) < value) {
    int expected = old;
    if ((old = atomicCAS(word, expected, __float_as_int(value))) == expected) break;
  }
}

__device__ unsigned finished;

__global__ void SumByLastBlock(const float* x, float* partial, float* total) {
  __shared__ bool is_last;
  float sum = x[32 * blockIdx.x + threadIdx.x];
  for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(&finished, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x == 5) {
    *total = partial[0] + partial[1] + partial[2] + partial[3];
    finished = 0;
  }
}
void sum_by_last_block(In<float, "128"> x, Out<float, "1"> total) {
  auto partial = tfk::empty<float>(x, {4});
  SumByLastBlock<<<4, 32, 0, tfk::stream()>>>(x.data(), partial.data(), total.data());
}

KERNEL(3, 40) count_under_a_lock(Out<int, "2", tfk::zeroed> state) {
  while (atomicCAS(&state(0), 0, 1) != 0) continue;
  __threadfence();
  state(1) += 1;
  __threadfence();
  atomicExch(&state(0), 0);
}

KERNEL(1, 64) wait_for_a_later_warp(Out<int, "1"> y) {
  __shared__ volatile int flag;
  __shared__ int value;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 32) value = 42, __threadfence_block(), flag = 1;
  if (threadIdx.x != 0) return;
  for (;;) {
    if (flag) break;
  }
  __threadfence_block();
  y(0) = value;
}

// Lane 0 overwrites what the others have read, after the shuffles that needed those reads.
KERNEL(1, 32) subtract_first(In<float, "32"> x, Out<float, "32", tfk::inplace> y) {
  float difference = x(threadIdx.x) - x(0);
  y(threadIdx.x) = __shfl_sync(~0u, difference, threadIdx.x);
}

KERNEL(1, 32) sum_with_syncwarp(In<float, "32"> x, Out<float, "1"> y) {
  __shared__ float items[32];
  items[threadIdx.x] = x(threadIdx.x);
  for (unsigned lanes = 16; lanes; lanes /= 2) {
    __syncwarp();
    if (threadIdx.x < lanes) items[threadIdx.x] += items[threadIdx.x + lanes];
  }
  if (threadIdx.x == 0) y(0) = items[0];
}

KERNEL(2, 64, 10 * sizeof(int)) histogram(In<int, "128"> x, Out<int, "10", tfk::zeroed> y) {
  extern __shared__ __align__(16) int bins[];
  if (threadIdx.x < 10) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[x(64 * blockIdx.x + threadIdx.x)], 1);
  __syncthreads();
  if (threadIdx.x < 10) atomicAdd(&y(threadIdx.x), bins[threadIdx.x]);
}

KERNEL(1, 64) neighbouring_bytes(Out<int8_t, "64"> y) { y(threadIdx.x) = threadIdx.x; }

struct Padded {
  double wide;
  char narrow;
};
KERNEL(1, 2) padded_struct(Out<float, "2"> y) {
  static __shared__ Padded items[2];
  items[threadIdx.x].wide = 1, items[threadIdx.x].narrow = threadIdx.x;
  __syncthreads();
  Padded other = items[1 - threadIdx.x];
  y(threadIdx.x) = other.wide + other.narrow;
}

KERNEL(1, 64) warp_functions(Out<int, "64 12"> y) {
  int lane = threadIdx.x % 32, *out = &y(threadIdx.x, 0);
  out[0] = __shfl_sync(~0u, lane, 3, 8);
  out[1] = __shfl_up_sync(~0u, lane, 2, 16);
  out[2] = __shfl_down_sync(~0u, lane, 2, 16);
  out[3] = __shfl_xor_sync(~0u, double(lane), 5);
  out[4] = __ballot_sync(~0u, lane % 3 == 0);
  out[5] = 2 * __any_sync(~0u, lane == 7) + __all_sync(~0u, lane < 31);
  out[6] = lane < 4 ? __shfl_xor_sync(0xf, lane, 1) : -1;
  out[7] = __match_any_sync(~0u, lane / 8);
  out[8] = __reduce_add_sync(~0u, lane);
  out[9] = __syncthreads_count(lane == 1);
  out[10] = 2 * __syncthreads_or(threadIdx.x == 63) + __syncthreads_and(lane);
  out[11] = __popc(__activemask());
}

KERNEL(1, {16, 4}) groups(In<int, "64"> x, Out<int, "64 5"> y) {
  cg::thread_block block = cg::this_thread_block();
  auto tile = cg::tiled_partition<8>(block);
  int value = x(block.thread_rank()), *out = &y(block.thread_rank(), 0);
  out[0] = cg::reduce(tile, value, cg::plus<int>());
  out[1] = cg::inclusive_scan(tile, value);
  out[2] = cg::exclusive_scan(tile, value);
  block.sync();
  out[3] = tile.shfl(value, 2);
  out[4] = 100 * tile.meta_group_rank() + tile.ballot(tile.thread_rank() == 3);
}

struct Running {
  __device__ int operator()(int total) { return (sum += total) - total; }
  int sum;
};
struct Larger {
  __device__ int operator()(int a, int b) const { return max(a, b); }
};
KERNEL(1, 96) with_cub(In<int, "96"> x, Out<int, "96 7"> y, Out<int, "3"> totals) {
  using Reduce = cub::BlockReduce<int, 96>;
  using Scan = cub::BlockScan<int, 96>;
  __shared__ union {
    typename Reduce::TempStorage reduce;
    typename Scan::TempStorage scan;
  } storage;
  __shared__ cub::WarpScan<int>::TempStorage scans[3];
  __shared__ cub::WarpReduce<int>::TempStorage sums[3];
  int value = x(threadIdx.x), *out = &y(threadIdx.x, 0), pair[2] = {value, 1};
  int sum = Reduce(storage.reduce).Sum(value);
  __syncthreads();
  int largest = Reduce(storage.reduce).Reduce(value, Larger(), 40);
  __syncthreads();
  Scan(storage.scan).ExclusiveSum(value, out[0], out[1]);
  __syncthreads();
  Scan(storage.scan).InclusiveSum(pair, pair);
  __syncthreads();
  Running running = {1000};
  Scan(storage.scan).ExclusiveSum(value, out[2], running);
  __syncthreads();
  Scan(storage.scan).ExclusiveScan(value, out[3], 5, Larger());
  cub::WarpScan<int>(scans[threadIdx.x / 32]).InclusiveSum(value, out[4]);
  out[5] = pair[0], out[6] = pair[1];
  int of_warp = cub::WarpReduce<int>(sums[threadIdx.x / 32]).Sum(value);
  if (threadIdx.x == 0) totals(0) = sum, totals(1) = largest;
  if (threadIdx.x == 32) totals(2) = of_warp;
}

KERNEL(1, 32) halves(const __half2* x, __half2* y, __nv_bfloat16* total, tfk::f16* count) {
  __half2 pair = x[threadIdx.x];
  y[threadIdx.x] = __hfma2(pair, __shfl_xor_sync(~0u, pair, 1), __float2half2_rn(1));
  atomicAdd(total, __float2bfloat16(__low2float(pair) > 0));
  atomicAdd(count, 1);
}

KERNEL(1, 1) intrinsics(In<float, "2"> x, Out<double, "16"> y) {
  float a = x(0), tiny = x(1);
  double results[] = {rsqrtf(a),
                      __expf(a),
                      __fdividef(1, a),
                      __saturatef(a),
                      erfinvf(1 / a),
                      __fadd_ru(a, tiny) - a,
                      __fadd_rz(a, -tiny) - a,
                      1. * __float2int_rd(-a - 0.5f),
                      1. * __float2int_rn(a * 1e20f),
                      1. * __clz(int(a)),
                      1. * __brev(a),
                      1. * __byte_perm(0x03020100, 0x07060504, 0x7531),
                      __half2float(__float2half_ru(a + 1e-5f)) - a,
                      sinpif(a + 0.5f),
                      1. * min(unsigned(a), -1),
                      normcdff(0 * a)};
  for (int i = 0; i < 16; ++i) y(i) = results[i];
}

__constant__ float weights[4];
__device__ int calls = 10;

template <class Item, int kScale = 2>
__global__ void Weigh(const Item* x, Item* y, int* count = nullptr) {
  y[threadIdx.x] = kScale * weights[threadIdx.x % 4] * x[threadIdx.x];
  if (count) atomicAdd(&calls, 1);
}
#define LAUNCH(kernel, ...) \
  kernel<<<1, 8, sizeof(tfk::Span<float, 1>), tfk::stream()>>>(__VA_ARGS__)

int runtime_calls(In<float, "8"> x, Out<float, "8"> y) {
  const float on_host[] = {1, 2, 3, 4};
  int count = 0;
  float* between;
  cudaMemcpyToSymbolAsync(weights, on_host, sizeof on_host, 0, cudaMemcpyHostToDevice,
                          tfk::stream());
  cudaMemcpyToSymbolAsync(calls, &count, sizeof count, 0, cudaMemcpyHostToDevice, tfk::stream());
  cudaMallocAsync(&between, 32, tfk::stream());
  LAUNCH(Weigh, x.data(), between, NULL);
  auto* by_address = Weigh<float, (3 > 2)>;
  if (count == 0) LAUNCH(by_address, between, between, &count);
  cudaMemcpyAsync(y.data(), between, 32, cudaMemcpyDeviceToDevice, tfk::stream());
  cudaFreeAsync(between, tfk::stream());
  cudaStreamSynchronize(tfk::stream());
  cudaMemcpyFromSymbol(&count, calls, sizeof count);
  return count;
}

KERNEL(tfk::resident_grid, 32, 60000) large_shared(In<float, "n"> x, Out<float, "n"> y) {
  extern __shared__ float far[];
  for (int i = 32 * blockIdx.x + threadIdx.x; i < x.size(0); i += 32 * gridDim.x) {
    y(i) = far[14000 + threadIdx.x] = x(i);
  }
}

__device__ int SumOf(cg::thread_group group, int* items, int value) {
  for (unsigned half = group.size() / 2, rank = group.thread_rank(); half; half /= 2) {
    items[rank] = value;
    group.sync();
    if (rank < half) value += items[rank + half];
    group.sync();
  }
  return value;
}

KERNEL(1, 64) groups_sized_at_run_time(Out<int, "5"> y) {
  __shared__ int items[64];
  int all = SumOf(cg::this_thread_block(), items, 1);
  int part = SumOf(cg::tiled_partition(cg::this_thread_block(), 16), items + (threadIdx.x & ~15u),
                   threadIdx.x);
  if (threadIdx.x % 16 == 0) y(threadIdx.x / 16) = part;
  if (threadIdx.x == 0) y(4) = all;
}

KERNEL(1, 64) first_largest(In<float, "64"> x, Out<int, "1"> y) {
  using Pair = cub::KeyValuePair<int, float>;
  Pair best = cub::BlockReduce<Pair, 64>().Reduce(Pair(threadIdx.x, x(threadIdx.x)), cub::ArgMax());
  if (threadIdx.x == 0) y(0) = best.key;
}

KERNEL(1, 1) results_by_pointer(float x, Out<float, "3"> y, Out<int, "1"> exponent) {
  sincosf(x - 6, &y(0), &y(1));
  y(2) = frexpf(x, &exponent(0));
}

KERNEL(1, 1) packed(unsigned a, unsigned b, Out<int, "7"> y) {
  half counter = 1.f;
  y(0) = __vadd4(a, b), y(1) = __vsubss4(a, b), y(2) = __vaddus2(a, b), y(3) = __vcmpeq4(a, b);
  y(4) = __hgt2_mask(make_half2(++counter, CUDART_ZERO_FP16), __float2half2_rn(1.5f));
  y(5) = __hisnan(__hmax_nan(counter--, CUDART_NAN_FP16)) + int(counter);
  auto byte = __nv_cvt_float_to_fp8(a, __NV_SATFINITE, __NV_E4M3);
  y(6) = __half2float(__nv_cvt_fp8_to_halfraw(byte, __NV_E4M3));
}

KERNEL(1, 64) flag_with_no_fence(Out<int, "1"> y) {
  __shared__ volatile int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 32) flag = 42;
  if (threadIdx.x != 0) return;
  while (!flag) continue;
  y(0) = flag;
}

KERNEL(1, 8) reverse_vectors(In<float, "32"> x, Out<float, "32"> y) {
  __shared__ float4 items[8];
  items[threadIdx.x] =
      static_cast<const float4*>(__builtin_assume_aligned(x.data(), 16))[threadIdx.x];
  __syncthreads();
  reinterpret_cast<float4*>(y.data())[threadIdx.x] = items[7 - threadIdx.x];
}
