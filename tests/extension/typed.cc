// Kernels with typed parameters, shared by the tests of their checks.
#include <cmath>
#include <complex>

using namespace tfk::cpu;
using tfk::strided;

/// Root-mean-square norm over the last axis.
void rms_norm(In<float, "... cols"> x, In<float, "cols"> w, Out<float, "... cols"> y,
              float eps = 1e-6f) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    float sum = 0;
    for (int64_t j = 0; j < x.size(1); ++j) sum += x(i, j) * x(i, j);
    float scale = 1 / std::sqrt(sum / x.size(1) + eps);
    for (int64_t j = 0; j < x.size(1); ++j) y(i, j) = x(i, j) * scale * w(j);
  }
}

void add(In<float, "n"> a, In<float, "n"> b, Out<float, "n"> c) {
  for (int64_t i = 0; i < a.size(0); ++i) c(i) = a(i) + b(i);
}

void scale(InOut<float, "m n"> x, float by = 2) {
  for (int64_t i = 0; i < x.numel(); ++i) x.data()[i] *= by;
}

void scale_rows(InOut<float, "... n", tfk::rows> x) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t j = 0; j < x.size(-1); ++j) x(i, j) *= 2;
  }
}

void gather(In<int16_t, "... n", strided> x, Out<int16_t, "... n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t j = 0; j < x.size(1); ++j) y(i, j) = x(i, j);
  }
}

// Only the checks matter in these.
void copy3(In<int16_t, "_ _ _", strided>, Out<int16_t, "_ _ _", strided> y) {}
void aligned_copy(In<float, "m n", tfk::rows, tfk::aligned<16>> x,
                  Out<float, "m n", tfk::aligned<256>> y) {}
void gated(In<float, "... 2*d"> x, Out<float, "... d"> y, Out<int32_t, "d+1"> offsets) {}
void fixed(In<float, "3 _"> x, In<double, ""> scalar) {}
void needs_out(In<float, "n"> x, Out<float, "k"> y, Out<float, "k n"> z, int count) {}
void zero_with(Out<float, "n"> y, tvm::ffi::Array<tvm::ffi::Tensor> others) {}

void copy_inplace(In<float, "n", strided> x, Out<float, "n", strided, tfk::inplace> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) + 1;
}

template <class T>
void twice(In<T, "..."> x, Out<T, "..."> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) + x(i);
}

void arange(int64_t n, Out<int64_t, "n"> y) {
  for (int64_t i = 0; i < n; ++i) y(i) = i;
}

void repeat_last(In<float, "n"> x, int times = 2, Out<float, "n times"> y = {}) {
  for (int64_t i = 0; i < y.numel(); ++i) y.data()[i] = x(i / times);
}

int64_t stats(In<float, "n"> x, Out<float, ""> low, Out<float, ""> high) {
  low() = high() = x(0);
  for (int64_t i = 0; i < x.size(0); ++i) {
    low() = std::fmin(low(), x(i));
    high() = std::fmax(high(), x(i));
  }
  return x.size(0);
}

void maybe(In<float, "n"> x, Optional<In<float, "n">> bias, Out<float, "n"> y,
           Optional<Out<float, "n">> copy) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    y(i) = x(i) + (bias ? (*bias)(i) : 0);
    if (copy) copy.value()(i) = x(i);
  }
}

tvm::ffi::Array<int64_t> batch_layout(In<float, "... n", strided> x) {
  return {x.size(0), x.size(1), x.stride(0), x.stride(1)};
}

float block_sum(In<float, "m n", strided> x, int row, int col, int height, int width) {
  auto block = x.slice({row, col}, {height, width});
  float sum = 0;
  for (int64_t i = 0; i < block.size(0); ++i) {
    for (int64_t j = 0; j < block.size(1); ++j) sum += block(i, j);
  }
  return sum;
}

// Through a 3 x 4 tile: from (row, col) of x, to (to_row, to_col) of y.
void tile_copy(In<float, "_ _", strided> x, int row, int col, InOut<float, "_ _", strided> y,
               int to_row, int to_col) {
  double tile[3][4];
  tfk::load_tile(tile, x, {row, col}, -1);
  tfk::store_tile(y, {to_row, to_col}, tile);
}

// Counts visits, notes the start of the range that made each, and fails at one item.
void visit(InOut<int32_t, "n"> visits, InOut<int32_t, "n"> starts, int64_t grain,
           int64_t fail_at = -1) {
  tfk::parallel_for(0, visits.size(0), grain, [&](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) {
      TVM_FFI_CHECK_NE(i, fail_at, KeyError);
      ++visits(i), starts(i) = from;
    }
  });
}

int ranked(In<float, "n"> x) { return 1; }
int ranked(In<float, "m n"> x) { return 2; }
int ranked(In<float, "m n", strided> x) { return 3; }

int exact(In<float, "n 3"> x, float k) { return 1; }
int exact(In<float, "n 3"> x, int64_t k) { return 2; }
int exact(In<float, "n 4"> x, float k) { return 3; }

bool null_defaults(const char* text = nullptr, DLTensor* tensor = nullptr) {
  return !text && !tensor;
}

double keyword_named(In<float, "n"> in, double lambda = 0.5, const char* mode = "a,b") {
  return lambda + strlen(mode);
}

template <class T>
void to_float(In<T, "n"> x, Out<float, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

template <class T>
void from_float(In<float, "n"> x, Out<T, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

template <class T>
void same(In<T, "n"> x, Out<T, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

int peek(In<uint8_t, "m n"> x, int64_t i, int64_t j) { return x(i, j); }
