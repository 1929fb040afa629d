// RMS norm on the CPU. Build it with openmp=True and
// functions=["rms_norm<float>", "rms_norm<tfk::f16>", "rms_norm<tfk::bf16>"].
using namespace tfk::cpu;

namespace {

// A compiler may not reorder one sum of floats, but it does vectorise many separate ones.
constexpr int kLanes = 32;

template <class T>
float SumOfSquares(const T* row, int64_t cols) {
  float sums[kLanes] = {}, sum = 0;
  int64_t j = 0;
  for (; j + kLanes <= cols; j += kLanes) {
    for (int k = 0; k < kLanes; ++k) sums[k] += float(row[j + k]) * float(row[j + k]);
  }
  for (; j < cols; ++j) sum += float(row[j]) * float(row[j]);
  for (float each : sums) sum += each;
  return sum;
}

}  // namespace

/// Root-mean-square norm over the last axis, computed in float32.
template <class T>
void rms_norm(In<T, "... cols"> x, In<T, "cols"> w, Out<T, "... cols"> y, float eps = 1e-6f) {
  int64_t cols = x.size(1);
  if (cols == 0) return;
  tfk::parallel_for(0, x.size(0), (1 << 15) / cols, [=](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) {
      // The built-in spares the build <cmath>, which takes longer to compile than this file.
      float scale = 1 / __builtin_sqrtf(SumOfSquares(&x(i, 0), cols) / cols + eps);
      for (int64_t j = 0; j < cols; ++j) y(i, j) = float(x(i, j)) * scale * float(w(j));
    }
  });
}
