// The gradients of rms_norm.cc. Build the two together, with openmp=True and
// functions=["rms_norm<float>", "rms_norm_backward<float>"], and likewise for other types.
using namespace tfk::cpu;

namespace {

// As in the forward: many separate sums vectorise, and one does not.
constexpr int kLanes = 32;

template <class Term>
float SumOver(int64_t count, const Term& term) {
  float sums[kLanes] = {}, sum = 0;
  int64_t j = 0;
  for (; j + kLanes <= count; j += kLanes) {
    for (int k = 0; k < kLanes; ++k) sums[k] += term(j + k);
  }
  for (; j < count; ++j) sum += term(j);
  for (float each : sums) sum += each;
  return sum;
}

}  // namespace

/// The gradients of rms_norm, computed in float32.
template <class T>
void rms_norm_backward(In<T, "... cols"> x, In<T, "cols"> w, In<T, "... cols"> grad_y,
                       Out<T, "... cols"> grad_x, Out<T, "cols"> grad_w, float eps = 1e-6f) {
  int64_t rows = x.size(0), cols = x.size(1);
  if (cols == 0) return;
  auto scratch =
      tvm::ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, {rows}, {kDLFloat, 32, 1}, {kDLCPU, 0});
  float* scales = static_cast<float*>(scratch.data_ptr());

  tfk::parallel_for(0, rows, (1 << 14) / cols, [=](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) {
      auto weighted = [=](int64_t j) { return float(grad_y(i, j)) * float(w(j)); };
      float squares = SumOver(cols, [=](int64_t j) { return float(x(i, j)) * float(x(i, j)); });
      float along_x = SumOver(cols, [=](int64_t j) { return weighted(j) * float(x(i, j)); });
      float scale = scales[i] = 1 / __builtin_sqrtf(squares / cols + eps);
      float pull = along_x * scale * scale / cols;
      for (int64_t j = 0; j < cols; ++j) {
        grad_x(i, j) = scale * (weighted(j) - pull * float(x(i, j)));
      }
    }
  });

  // Each thread owns whole columns, so the result does not depend on how many threads there are.
  constexpr int64_t kStrip = 256;
  int64_t strips = (cols + kStrip - 1) / kStrip;
  tfk::parallel_for(0, strips, 128 / (rows + 1), [=](int64_t from, int64_t to) {
    for (int64_t first = from * kStrip; first < to * kStrip; first += kStrip) {
      int64_t width = cols - first < kStrip ? cols - first : kStrip;
      float sums[kStrip] = {};
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t k = 0; k < width; ++k) {
          sums[k] += float(grad_y(i, first + k)) * float(x(i, first + k)) * scales[i];
        }
      }
      for (int64_t k = 0; k < width; ++k) grad_w(first + k) = sums[k];
    }
  });
}
