// Decode attention with grouped heads on the CPU. Build it with functions="attention" and
// openmp=True. Each dtype and head size is compiled at its first call.
#include <float.h>

using namespace tfk::cpu;

namespace {

// A compiler may not reorder one sum of floats, but it does vectorise many separate ones.
constexpr int kLanes = 16;

template <int D, class T>
float Dot(const float* a, const T* b) {
  float sums[kLanes] = {}, sum = 0;
  int d = 0;
  for (; d + kLanes <= D; d += kLanes) {
    for (int k = 0; k < kLanes; ++k) sums[k] += a[d + k] * float(b[d + k]);
  }
  for (; d < D; ++d) sum += a[d] * float(b[d]);
  for (float each : sums) sum += each;
  return sum;
}

// One pass over the keys: what has been summed so far is rescaled when a larger score turns up.
template <int D, class T>
void Attend(const T* q, const T* k, const T* v, int64_t length, float scale, T* o) {
  float query[D], mixed[D] = {}, largest = -FLT_MAX, sum = 0;
  for (int d = 0; d < D; ++d) query[d] = float(q[d]) * scale;
  for (int64_t j = 0; j < length; ++j) {
    float score = Dot<D>(query, k + j * D);
    if (score > largest) {
      float shrink = __builtin_expf(largest - score);
      for (float& each : mixed) each *= shrink;
      sum *= shrink, largest = score;
    }
    float weight = __builtin_expf(score - largest);
    for (int d = 0; d < D; ++d) mixed[d] += weight * float(v[j * D + d]);
    sum += weight;
  }
  for (int d = 0; d < D; ++d) o[d] = sum == 0 ? 0 : mixed[d] / sum;
}

}  // namespace

/// Attention of one new token over a cache, in which `g` query heads share each key and value head.
///
/// Sequence `i` attends to its first `lengths[i]` keys, at most `s`. With none, it gets zeros.
template <class T, int D>
void attention(In<T, "b hk*g D"> q, In<T, "b hk s D"> k, In<T, "b hk s D"> v,
               In<int32_t, "b"> lengths, Out<T, "b hk*g D"> o,
               float scale = 1 / __builtin_sqrtf(D)) {
  int64_t heads = q.size(1), s = k.size(2);
  tfk::parallel_for(0, q.size(0) * heads, (1 << 14) / (s * D + 1), [=](int64_t from, int64_t to) {
    for (int64_t row = from; row < to; ++row) {
      int64_t cache = row / (heads / k.size(1)) * s * D, length = lengths(row / heads);
      Attend<D>(q.data() + row * D, k.data() + cache, v.data() + cache, length < s ? length : s,
                scale, o.data() + row * D);
    }
  });
}
