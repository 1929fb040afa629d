// Most functions return their template arguments, so that a test sees which instance ran.
#include <complex>
#include <concepts>
#include <type_traits>

using namespace tfk::cpu;

enum class Mode { kAdd, kMultiply };

/// Adds or multiplies.
template <class T, int D, class O = T, bool NEGATE = false, Mode M = Mode::kAdd>
void apply(In<T, "n D"> x, Out<O, "n D"> y, float by = 2) {
  static_assert(D != 5, "five is unlucky");
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int j = 0; j < D; ++j) {
      double value = M == Mode::kAdd ? double(x(i, j)) + by : double(x(i, j)) * by;
      y(i, j) = O(NEGATE ? -value : value);
    }
  }
}

template <class T>
const char* type_of(In<T, "n"> x, Optional<In<T, "n">> other = {}) {
  return std::is_same_v<T, int64_t>               ? "int64_t"
         : std::is_same_v<T, long long>           ? "long long"
         : std::is_same_v<T, tfk::f16>            ? "f16"
         : std::is_same_v<T, std::complex<float>> ? "complex"
                                                  : "other";
}

template <int D>
int closed(In<float, "n D"> x) {
  return D;
}

template <int D>
int with_weights(In<float, "n D"> x, In<float, "n"> w, std::vector<In<float, "D">> more = {}) {
  return D + more.size();
}

template <int D>
int single(In<float, "D"> x) {
  return x.size(0);
}

template <class T, bool FLAG = false>
int flagged(In<T, "n"> x) {
  return FLAG;
}

template <int N, int TWICE = 2 * N, unsigned char SMALL = 1>
int untyped(int plus = 0) {
  return N + TWICE + SMALL + plus;
}

template <int N>
int keyed(tvm::ffi::TensorView x) {
  return N;
}

template <int G>
int groups(In<float, "b h*G"> x, In<float, "h"> heads) {
  return G;
}

template <class T>
const char* laid_out(In<T, "n", tfk::aligned<16>> x) {
  return "fast";
}
template <class T>
const char* laid_out(In<T, "n", tfk::strided> x) {
  return "generic";
}

template <std::floating_point T>
const char* constrained(In<T, "n"> x) {
  return "floating";
}
template <std::signed_integral T>
const char* constrained(In<T, "n"> x) {
  return "signed";
}

template <class T>
using Vector = In<T, "n">;
template <class T>
using Sum = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

namespace inner {

template <class U, int K = 3>
void total(Vector<U> x, Out<Sum<U>, ""> sum, U start = U(1));

template <class T, int TIMES>
void total(Vector<T> x, Out<Sum<T>, ""> sum, T start) {
  sum() = start;
  for (int64_t i = 0; i < x.size(0); ++i) sum() += TIMES * x(i);
}

}  // namespace inner
