// Softmax on the GPU. Build it with functions="softmax".
#include <float.h>

using namespace tfk::cuda;

namespace {

constexpr int kWarp = 32, kMaxThreads = 256;

// N elements that move in one access.
template <int N>
struct alignas(N * sizeof(float)) Pack {
  float at[N];
};

// The sum of e^(x - largest) over some elements, so that one pass finds both numbers.
struct Partial {
  float largest, sum;
};

// Finite, so that a stretch of -inf, as a mask leaves, adds 0 and not NaN.
__device__ Partial Empty() { return {-FLT_MAX, 0}; }

__device__ Partial Merge(Partial a, Partial b) {
  float largest = fmaxf(a.largest, b.largest);
  return {largest, a.sum * expf(a.largest - largest) + b.sum * expf(b.largest - largest)};
}

__device__ Partial WarpMerge(Partial mine) {
  for (int lanes = kWarp / 2; lanes; lanes /= 2) {
    float largest = __shfl_xor_sync(~0u, mine.largest, lanes);
    mine = Merge(mine, {largest, __shfl_xor_sync(~0u, mine.sum, lanes)});
  }
  return mine;
}

// Gives every thread the block's result. The block is a whole number of warps.
__device__ Partial BlockMerge(Partial mine) {
  __shared__ Partial warps[kMaxThreads / kWarp];
  unsigned lane = threadIdx.x % kWarp;
  mine = WarpMerge(mine);
  if (lane == 0) warps[threadIdx.x / kWarp] = mine;
  __syncthreads();
  return WarpMerge(lane < blockDim.x / kWarp ? warps[lane] : Empty());
}

// One block for each row. The second pass finds the row in the cache.
template <int N>
__global__ void Softmax(const Pack<N>* __restrict__ x, Pack<N>* __restrict__ y, int64_t packs) {
  x += blockIdx.x * packs;
  y += blockIdx.x * packs;
  Partial mine = Empty();
  for (int64_t j = threadIdx.x; j < packs; j += blockDim.x) {
    Pack<N> in = x[j];
    float largest = mine.largest;
    for (int k = 0; k < N; ++k) largest = fmaxf(largest, in.at[k]);
    mine = {largest, mine.sum * expf(mine.largest - largest)};
    for (int k = 0; k < N; ++k) mine.sum += expf(in.at[k] - largest);
  }
  Partial row = BlockMerge(mine);
  float scale = 1 / row.sum;
  for (int64_t j = threadIdx.x; j < packs; j += blockDim.x) {
    Pack<N> in = x[j], out;
    for (int k = 0; k < N; ++k) out.at[k] = expf(in.at[k] - row.largest) * scale;
    y[j] = out;
  }
}

template <int N>
void Launch(const float* x, float* y, int64_t rows, int64_t cols) {
  int64_t packs = cols / N;
  int64_t threads = packs < kMaxThreads ? (packs + kWarp - 1) / kWarp * kWarp : kMaxThreads;
  tfk::launch(Softmax<N>, rows, threads)(reinterpret_cast<const Pack<N>*>(x),
                                         reinterpret_cast<Pack<N>*>(y), packs);
}

bool IsAligned(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % 16 == 0; }

}  // namespace

/// Softmax over the last axis.
void softmax(In<float, "... cols"> x, Out<float, "... cols"> y) {
  int64_t rows = x.size(0), cols = x.size(1);
  if (cols == 0) return;
  if (cols % 4 == 0 && IsAligned(x.data()) && IsAligned(y.data())) {
    Launch<4>(x.data(), y.data(), rows, cols);
  } else {
    Launch<1>(x.data(), y.data(), rows, cols);
  }
}
