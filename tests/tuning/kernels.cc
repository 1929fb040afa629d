#include <unistd.h>

#include <algorithm>
#include <memory>

using namespace tfk::cpu;
using tvm::ffi::Array;
using tvm::ffi::TensorView;

// Only a `pace` of 0 is quick, so no test depends on a fine difference in time.
static void Dawdle(int pace) {
  if (pace) usleep(300 * pace);
}

// With a STEP above 1 it misses the tail, and a STEP of 3 does not build.
template <class T, int STEP = 1, bool NEGATE = false>
void twice(In<T, "n"> x, Out<T, "n"> y) {
  static_assert(STEP != 3, "three is no step");
  Dawdle(8 / STEP - 1);
  for (int64_t i = 0; i < x.size(0) / STEP * STEP; ++i) y(i) = NEGATE ? -2 * x(i) : 2 * x(i);
}

// Says which candidate ran, in a result that a reference leaves unchecked.
template <int WIDTH = 1>
int wide(In<float, "n*WIDTH", tfk::aligned<4 * WIDTH>> x, Out<float, "n*WIDTH"> y) {
  Dawdle(4 / WIDTH - 1);
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
  return WIDTH;
}

template <int PARTS>
void parts(In<float, "n"> x, Out<float, "PARTS"> y) {}

int copy(In<float, "... n"> x, Out<float, "... n"> y, int pace = 0, double by = 1,
         const char* mode = "") {
  if (pace < 0 || (pace == 0 && x.size(1) == 7)) TVM_FFI_THROW(ValueError) << "not at this pace";
  Dawdle(pace);
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t j = 0; j < x.size(1); ++j) y(i, j) = x(i, j) * by;
  }
  return pace;
}

void scale(In<float, "n"> x, int pace, Out<float, "n"> y, double by = 2) {
  Dawdle(pace);
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) * by;
}

void bump(InOut<float, "n", tfk::strided> x, int pace = 0) {
  Dawdle(pace);
  for (int64_t i = 0; i < x.size(0); ++i) x(i) += 1;
  if (pace == 0 && x.size(0) == 7) TVM_FFI_THROW(ValueError) << "too late";
}

void bump_all(Array<InOut<float, "n", tfk::strided>> xs, int pace = 0) {
  for (auto x : xs) bump(x, pace);
}

void negate(In<float, "n"> x, Out<float, "n", tfk::inplace> y, int pace = 0) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = -x(i);
}

void truncate_to(In<float, "n"> x, Out<int32_t, "n", tfk::inplace> y, int pace = 0) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

void unnamed(In<float, "_ 1"> x, Array<int64_t> axes, Out<float, "1"> y, int pace = 0) {
  y(0) = x.size(0);
}

// With a `pace` of 0 it misses the last element.
void fill_from(TensorView y, TensorView x, int pace = 0) {
  Dawdle(pace);
  std::copy_n(static_cast<float*>(x.data_ptr()), x.size(0) - !pace,
              static_cast<float*>(y.data_ptr()));
}

void iota(int64_t n, Out<float, "n"> y, Array<int64_t> tile = {}) {
  for (int64_t i = 0; i < n; ++i) y(i) = i * tile[0];
}

void split(In<float, "n"> x, Out<float, "n"> same, Out<float, "n"> negated, int pace = 0) {
  for (int64_t i = 0; i < x.size(0); ++i) same(i) = x(i), negated(i) = -x(i);
}

void grouped(In<float, "h*g"> q, In<float, "h"> k, Out<float, "h*g"> y, int pace = 0) {
  for (int64_t i = 0; i < q.size(0); ++i) y(i) = q(i);
}

// Each sum runs on into the next, if `y` is `x` moved on by one.
void add_to(TensorView x, TensorView y, int pace = 0) {
  auto *from = static_cast<float*>(x.data_ptr()), *to = static_cast<float*>(y.data_ptr());
  for (int64_t i = 0; i < x.size(0); ++i) to[i] += from[i];
}

std::shared_ptr<int> new_counter() { return std::make_shared<int>(0); }
int count_of(std::shared_ptr<int> counter) { return *counter; }
void counted(In<float, "n"> x, Out<float, "n"> y, std::shared_ptr<int> counter, int pace = 0) {
  ++*counter;
  scale(x, pace, y);
}
