// Decode attention with grouped heads on the GPU. Build it with functions="attention". Each dtype
// and head size is compiled at its first call.
#include <float.h>

using namespace tfk::cuda;

namespace {

constexpr int kWarp = 32, kWarps = 8;

__device__ float WarpSum(float value) {
  for (int lanes = kWarp / 2; lanes; lanes /= 2) value += __shfl_xor_sync(~0u, value, lanes);
  return value;
}

// One block for each query head. Its warps take the keys in turn, and a warp's lanes share out a
// key's elements. What a warp has summed so far is rescaled when a larger score turns up.
template <class T, int D>
__global__ void Attend(const T* __restrict__ q, const T* __restrict__ k, const T* __restrict__ v,
                       const int32_t* __restrict__ lengths, T* __restrict__ o, unsigned heads,
                       unsigned group, int64_t s, float scale) {
  constexpr int kEach = (D + kWarp - 1) / kWarp;
  int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  int64_t row = int64_t{blockIdx.x} * D, cache = blockIdx.x / group * s * D;
  int64_t length = lengths[blockIdx.x / heads];
  auto element = [=](const T* vector, int i) {
    return i * kWarp + lane < D ? float(vector[i * kWarp + lane]) : 0.f;
  };

  // `largest` starts finite, so that a warp with no keys adds 0 and not NaN.
  float query[kEach], mixed[kEach] = {}, largest = -FLT_MAX, sum = 0;
  for (int i = 0; i < kEach; ++i) query[i] = element(q + row, i) * scale;
  for (int64_t j = warp; j < length && j < s; j += kWarps) {
    float score = 0, value[kEach];
    for (int i = 0; i < kEach; ++i) {
      score += query[i] * element(k + cache + j * D, i);
      value[i] = element(v + cache + j * D, i);
    }
    score = WarpSum(score);
    float larger = fmaxf(largest, score);
    float shrink = expf(largest - larger), weight = expf(score - larger);
    for (int i = 0; i < kEach; ++i) mixed[i] = mixed[i] * shrink + weight * value[i];
    sum = sum * shrink + weight, largest = larger;
  }

  __shared__ float all_largest[kWarps], all_sums[kWarps], all_mixed[kWarps][kEach * kWarp];
  if (lane == 0) all_largest[warp] = largest, all_sums[warp] = sum;
  for (int i = 0; i < kEach; ++i) all_mixed[warp][i * kWarp + lane] = mixed[i];
  __syncthreads();
  for (float each : all_largest) largest = fmaxf(largest, each);
  for (int d = threadIdx.x; d < D; d += kWarps * kWarp) {
    float total = 0, result = 0;
    for (int w = 0; w < kWarps; ++w) {
      float shrink = expf(all_largest[w] - largest);
      total += shrink * all_sums[w], result += shrink * all_mixed[w][d];
    }
    o[row + d] = total == 0 ? 0 : result / total;
  }
}

}  // namespace

/// Attention of one new token over a cache, in which `g` query heads share each key and value head.
///
/// Sequence `i` attends to its first `lengths[i]` keys, at most `s`. With none, it gets zeros.
template <class T, int D>
void attention(In<T, "b hk*g D"> q, In<T, "b hk s D"> k, In<T, "b hk s D"> v,
               In<int32_t, "b"> lengths, Out<T, "b hk*g D"> o,
               float scale = 1 / __builtin_sqrtf(D)) {
  int64_t heads = q.size(1);
  if (heads == 0) return;
  tfk::launch(Attend<T, D>, q.size(0) * heads, kWarps * kWarp)(q.data(), k.data(), v.data(),
                                                               lengths.data(), o.data(), heads,
                                                               heads / k.size(1), k.size(2), scale);
}
