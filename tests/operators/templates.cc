// Templates for the operators of both frameworks.
#include <tfk/tfk.h>

using namespace tfk::cpu;

#define EACH(x)                           \
  for (int64_t i = 0; i < x.size(0); ++i) \
    for (int64_t j = 0; j < x.size(1); ++j)

// The factor shows which instance ran.
template <class T, int D, class O = T, bool NEGATE = false, int K = 1>
void times(In<T, "... D"> x, Out<O, "... D"> y) {
  static_assert(K > 0, "K must be positive");
  EACH(x) y(i, j) = x(i, j) * (NEGATE ? -K : K) * D;
}

// Its own defaults are wrong on purpose.
template <class T, class O, int D, bool NEGATE = true, int K = 100>
void times_backward(In<T, "... D"> x, In<O, "... D"> grad_y, Out<T, "... D"> grad_x) {
  EACH(x) grad_x(i, j) = grad_y(i, j) * (NEGATE ? -K : K) * D;
}

template <int D, int K = 1>
void listed(In<float, "n D"> x, Out<float, "n D"> y, int64_t mark = 10 * D + K) {
  EACH(x) y(i, j) = x(i, j) * K * D;
}

template <int D, int K>
void listed_backward(In<float, "n m"> grad_y, Out<float, "n m"> grad_x) {
  EACH(grad_y) grad_x(i, j) = grad_y(i, j) * K * D;
}

template <int BLOCK>
void blocked(In<float, "n"> x, Out<float, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

template <int BLOCK>
void blocked_backward(In<float, "n"> grad_y, Out<float, "n"> grad_x) {
  blocked<BLOCK>(grad_y, grad_x);
}

template <class T, int K = 2>
void spread(In<T, "n"> x, Out<T, "n K"> y, T plus = 10) {
  EACH(y) y(i, j) = x(i) + plus;
}

template <int K>
void listed_spread(In<float, "n"> x, Out<float, "n K"> y) {
  spread<float, K>(x, y);
}

template <class T, int LANES = 16>
void wide(In<T, "n", tfk::aligned<LANES * sizeof(T)>> x, Out<T, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

template <class T, bool COUNT = false>
auto head(In<T, "n"> x) {
  if constexpr (COUNT) {
    return x.size(0);
  } else {
    auto kept = tfk::empty<T>(x, {int64_t(x(0))});
    for (int64_t i = 0; i < kept.size(0); ++i) kept(i) = x(i);
    return kept;
  }
}
