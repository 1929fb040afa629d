// Softmax on the CPU. Build it with functions="softmax" and openmp=True.
#include <bit>

using namespace tfk::cpu;

namespace {

// A compiler may not reorder one sum or maximum of floats, but it vectorises many separate ones.
constexpr int kLanes = 32;

// e^x for x <= 0, to 3e-7 of itself, and 0 below e^-87. Unlike std::exp, it vectorises.
// With x = n ln 2 + r, it is 2^n e^r, and r is small enough for a short series.
inline float Exp(float x) {
  constexpr float kRound = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
  float rounded = x * 1.44269504f + kRound, n = rounded - kRound;
  float r = (x - n * 0.693359375f) + n * 2.12194440e-4f;  // ln 2 in two parts, the first exact.
  float tail = 1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720)));
  float series = 1 + r * (1 + r * (0.5f + r * tail));
  float power = std::bit_cast<float>((std::bit_cast<uint32_t>(rounded) + 127) << 23);
  uint32_t keep = x < -87 ? 0 : ~0u;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(series * power) & keep);
}

// Folds `item(0)` to `item(count - 1)` together, in no fixed order.
template <class Item, class Combine>
float Reduce(int64_t count, float start, Item item, Combine combine) {
  float lanes[kLanes], result = start;
  for (float& lane : lanes) lane = start;
  int64_t j = 0;
  for (; j + kLanes <= count; j += kLanes) {
#pragma GCC unroll 1  // Unrolled first, it would not be vectorised.
    for (int k = 0; k < kLanes; ++k) lanes[k] = combine(lanes[k], item(j + k));
  }
  for (; j < count; ++j) result = combine(result, item(j));
  for (float lane : lanes) result = combine(result, lane);
  return result;
}

// The row is read from memory once; the later passes find it in the cache.
void SoftmaxOfRow(const float* __restrict x, float* __restrict y, int64_t cols) {
  auto larger = [](float a, float b) { return a > b ? a : b; };
  auto plus = [](float a, float b) { return a + b; };
  float largest = Reduce(cols, x[0], [&](int64_t j) { return x[j]; }, larger);
  int64_t j = 0;
  for (; j + kLanes <= cols; j += kLanes) {
    // Memory would be idle in this pass, so it fetches the next row. A prefetch cannot fault.
    __builtin_prefetch(x + cols + j);
    __builtin_prefetch(x + cols + j + kLanes / 2);
    for (int k = 0; k < kLanes; ++k) y[j + k] = Exp(x[j + k] - largest);
  }
  for (; j < cols; ++j) y[j] = Exp(x[j] - largest);
  float scale = 1 / Reduce(cols, 0, [&](int64_t j) { return y[j]; }, plus);
  for (j = 0; j < cols; ++j) y[j] *= scale;
}

}  // namespace

/// Softmax over the last axis.
void softmax(In<float, "... cols"> x, Out<float, "... cols"> y) {
  int64_t cols = x.size(1);
  if (cols == 0) return;
  tfk::parallel_for(0, x.size(0), (1 << 14) / cols, [=](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) SoftmaxOfRow(&x(i, 0), &y(i, 0), cols);
  });
}
