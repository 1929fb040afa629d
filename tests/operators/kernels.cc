// Tiny kernels, one for each thing that an operator must cope with.
#include <tfk/tfk.h>

#include <memory>

using namespace tfk::cpu;
using tvm::ffi::Array;
using tvm::ffi::String;
using tvm::ffi::Tensor;
using tvm::ffi::TensorView;

#define EACH(x)                           \
  for (int64_t i = 0; i < x.size(0); ++i) \
    for (int64_t j = 0; j < x.size(1); ++j)

/// Weighs each column.
template <class T>
void scale(In<T, "... n"> x, In<T, "n"> w, Out<T, "... n"> y, double by = 2) {
  EACH(x) y(i, j) = x(i, j) * w(j) * by;
}

template <class T>
void scale_backward(In<T, "... n"> grad_y, double by, In<T, "n"> w, In<T, "... n"> x,
                    Optional<Out<T, "n">> grad_w, Out<T, "... n"> grad_x) {
  EACH(x) grad_x(i, j) = grad_y(i, j) * w(j) * by;
  if (!grad_w) return;
  for (int64_t j = 0; j < w.size(0); ++j) (*grad_w)(j) = 0;
  EACH(x) (*grad_w)(j) += grad_y(i, j) * x(i, j) * by;
}

void scale_accumulating(In<float, "... n"> grad_y, double by, In<float, "... n"> x,
                        InOut<float, "n"> grad_w) {
  EACH(x) grad_w(j) += grad_y(i, j) * x(i, j) * by;
}

// Mixes its rows, so it must never see two examples at once.
void total(In<float, "..."> x, Out<float, ""> sum) {
  sum() = 0;
  for (int64_t i = 0; i < x.size(0); ++i) sum() += x(i);
}

// Nothing that it reads gives the shape of its output.
void total_backward(In<float, ""> grad_sum, Out<float, "..."> grad_x) {
  for (int64_t i = 0; i < grad_x.size(0); ++i) grad_x(i) = grad_sum();
}

void count_rows(In<float, "... n"> x, In<float, "... n"> other, Out<float, "... n"> y) {
  EACH(x) y(i, j) = x.size(0) + other(i, j);
}

void square_and_cube(In<float, "n"> x, Out<float, "n"> square, Optional<Out<float, "n">> cube) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    square(i) = x(i) * x(i);
    if (cube) (*cube)(i) = square(i) * x(i);
  }
}

void axpy(float a, In<float, "..."> x, InOut<float, "..."> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) += a * x(i);
}

void axpy_backward(float a, InOut<float, "..."> grad_y, Out<float, "..."> grad_x) {
  for (int64_t i = 0; i < grad_y.size(0); ++i) grad_x(i) = a * grad_y(i);
}

void counted_copy(In<float, "n"> x, InOut<float, ""> calls, Out<float, "n"> y) {
  calls() += 1;
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

void count_and_throw(In<float, "n">, InOut<float, ""> calls) {
  calls() += 1;
  TVM_FFI_THROW(BufferError) << "full";
}

// A rotation of each pair, as RoPE makes of q and k.
void rotate(InOut<float, "n", tfk::strided> q, InOut<float, "n", tfk::strided> k,
            Out<float, "n"> product) {
  for (int64_t i = 0; i < q.size(0); ++i) {
    float old_q = q(i);
    q(i) = -2 * k(i), k(i) = 3 * old_q, product(i) = q(i) * k(i);
  }
}

void gather(In<int32_t, "k"> at, In<float, "n"> table, Optional<In<float, "">> bias,
            Out<float, "k"> y) {
  for (int64_t i = 0; i < at.size(0); ++i) {
    if (at(i) >= table.size(0)) TVM_FFI_THROW(IndexError) << "no entry " << at(i);
    y(i) = table(at(i)) + (bias ? (*bias)() : 0);
  }
}

void resize(In<float, "rows 2*half 3"> x, int64_t extra, Out<int32_t, "half+1 extra rows"> y) {
  for (int64_t i = 0; i < y.numel(); ++i) y.data()[i] = x.size(1);
}

void iota(int64_t n, Out<float, "n"> y) {
  for (int64_t i = 0; i < n; ++i) y(i) = i;
}

void fill(float value, Out<float, "_"> y) {
  for (int64_t i = 0; i < y.size(0); ++i) y(i) = value;
}

void widen(In<float, "n"> x, Out<double, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

// Tells whether it was given the caller's own memory.
void strides_of(In<float, "... n", tfk::rows> rows, In<float, "n", tfk::strided> any,
                Out<int32_t, "2"> seen) {
  seen(0) = rows.stride(0), seen(1) = any.stride(0);
}

using Page = tfk::aligned<4096>;
void on_pages(In<float, "n", Page> x, Out<float, "n", Page> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) + 1;
}

void echo(In<float, "_"> x, Out<float, "8"> seen, bool flag, int64_t number, float real,
          String text, Array<int64_t> list, DLDataType dtype, Optional<double> maybe = {}) {
  float values[] = {float(flag),
                    float(number),
                    real,
                    float(text.size()),
                    float(text.at(1)),
                    float(list[list.size() - 1]),
                    float(dtype.bits),
                    float(maybe.value_or(-x(0)))};
  for (int i = 0; i < 8; ++i) seen(i) = values[i];
}

float* Floats(TensorView x) { return static_cast<float*>(x.data_ptr()); }

void plain_double(TensorView x, TensorView y) {
  for (int64_t i = 0; i < x.numel(); ++i) Floats(y)[i] = 2 * Floats(x)[i];
}

void plain_double_backward(TensorView grad_y, TensorView grad_x) { plain_double(grad_y, grad_x); }

void add_each(Array<Tensor> steps, Array<Tensor> totals) {
  for (int64_t i = 0; i < int64_t(steps.size()); ++i) Floats(totals[i])[0] += Floats(steps[i])[0];
}

void keep(Tensor x, TensorView) { static Tensor* kept = new Tensor(x); }

// Writes where it runs: the device's type and number, the stream, and its scratch memory.
void whereabouts(TensorView x, TensorView seen) {
  DLDevice device = x.device();
  Tensor scratch = Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, {5}, x.dtype(), device);
  auto* out = static_cast<int64_t*>(seen.data_ptr());
  out[0] = device.device_type, out[1] = device.device_id;
  out[2] = reinterpret_cast<int64_t>(TVMFFIEnvGetStream(device.device_type, device.device_id));
  out[3] = reinterpret_cast<int64_t>(scratch.data_ptr());
}

int64_t length(TensorView x) { return x.numel(); }

Tensor plain_result(Tensor x) { return x; }

auto positives(In<float, "n"> x) {
  int64_t count = 0;
  for (int64_t i = 0; i < x.size(0); ++i) count += x(i) > 0;
  auto kept = tfk::empty<float>(x, {count});
  for (int64_t i = 0, at = 0; i < x.size(0); ++i) {
    if (x(i) > 0) kept(at++) = x(i);
  }
  return kept;
}

void positives_backward(In<float, "n"> x, In<float, "k"> grad_result, Out<float, "n"> grad_x) {
  for (int64_t i = 0, at = 0; i < x.size(0); ++i) grad_x(i) = x(i) > 0 ? grad_result(at++) : 0;
}

auto kept_table(In<float, "n"> x) {
  static auto table = positives(x);
  return table;
}

auto kept_pair(In<float, "n"> x, Out<float, "0">) {
  static auto pair = tvm::ffi::Tuple(positives(x), positives(x));
  return pair;
}

auto same_twice(In<float, "n"> x) {
  auto result = positives(x);
  return tvm::ffi::Tuple(result, result);
}

auto own_address(In<float, "n"> x) {
  auto result = tfk::empty<int64_t>(x, {});
  result() = reinterpret_cast<int64_t>(result.data());
  return result;
}

auto null_result(In<float, "n"> x) { return decltype(positives(x))(); }
auto null_item(In<float, "n"> x) { return tvm::ffi::Tuple(positives(x), null_result(x)); }

// The places and values of the positive items, and x without them.
auto split_signs(In<float, "n"> x, Out<float, "n"> rest) {
  auto values = positives(x);
  auto places = tfk::empty<int64_t>(x, {values.size(0)});
  for (int64_t i = 0, at = 0; i < x.size(0); ++i) {
    rest(i) = x(i) > 0 ? 0 : x(i);
    if (x(i) > 0) places(at++) = i;
  }
  return tvm::ffi::Tuple(places, values);
}

// Its overloads differ only in what they return.
auto by_layout(In<float, "n"> x) { return tfk::zeros<float>(x, {1}); }
auto by_layout(In<float, "n", tfk::strided> x) { return tfk::zeros<int32_t>(x, {1, 2}); }

// An optimiser's step. Each overload leaves its own mark.
void step(Array<InOut<float, "...">> params, Array<In<float, "...">> grads, float rate) {
  for (size_t k = 0; k < params.size(); ++k) axpy(-rate, grads[k], params[k]);
}
void step(Array<InOut<int32_t, "...">> params, Array<In<int32_t, "...">> grads, float) {
  for (size_t k = 0; k < params.size(); ++k) params[k](0) = grads[k](0);
}

void negate_each(Array<In<float, "n">> xs, Array<Out<float, "n">> ys, Out<float, ""> count) {
  count() = xs.size();
  for (size_t k = 0; k < xs.size(); ++k) {
    for (int64_t i = 0; i < xs[k].size(0); ++i) ys[k](i) = -xs[k](i);
  }
}

void count_more(Array<In<float, "n">> xs, Out<float, ""> count, Array<In<float, "n">> more = {},
                int scale = 1) {
  count() = scale * (xs.size() + more.size());
}

void nibbles(In<tfk::f4_e2m1fn_x2, "n"> x, Out<tfk::f4_e2m1fn_x2, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(x.size(0) - 1 - i);
}

struct Plan {};
std::shared_ptr<Plan> make_plan() { return std::make_shared<Plan>(); }
void use_plan(std::shared_ptr<Plan> plan, Out<float, "1">) {}

void takes_pointer(void*, TensorView) {}
