// The members of at::Tensor that ask torch, and the making of new tensors. Part of Tensor.h.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

namespace tfk::aten {

// Small jobs on the CPU are done here, as asking torch takes longer than they do.
struct Maker {
  using Tensor = at::Tensor;
  using Options = c10::TensorOptions;

  // `name` is torch's function. Those that do not fill pass a null `fill`.
  static Tensor New(const char* name, c10::IntArrayRef sizes, const Options& options,
                    const c10::Scalar* fill);
  static Tensor NewLike(const char* name, const Tensor& model, const Options& options,
                        const c10::Scalar* fill);
  static Tensor Converted(const Tensor& tensor, const Options& options, bool non_blocking,
                          bool copy);

  // Those of `model`, but for what `options` sets.
  static Options Like(const Tensor& model, const Options& options);

  // These give an undefined tensor if they leave the job to torch.
  static Tensor Quickly(c10::IntArrayRef sizes, const Options& options, const c10::Scalar* fill);
  static Tensor QuickCopy(const Tensor& source);

  template <class Model>
  static Tensor InTorch(const char* name, const Model& model, const Options& options,
                        const c10::Scalar* fill);
  static const char* FormatOf(const Options& options);
};

}  // namespace tfk::aten

namespace at {

inline Tensor Tensor::clone(::tfk::aten::Maybe<MemoryFormat> format) const {
  return format ? to(TensorOptions().memory_format(format), false, true) : clone();
}
inline Tensor Tensor::to(TensorOptions options, bool non_blocking, bool copy) const {
  return ::tfk::aten::Maker::Converted(*this, options, non_blocking, copy);
}

inline Tensor& Tensor::operator=(const Tensor& other) && { return copy_(other); }
inline Tensor& Tensor::operator=(const Scalar& value) && { return fill_(value); }

inline Tensor empty(IntArrayRef sizes, TensorOptions options = {}) {
  return ::tfk::aten::Maker::New("empty", sizes, options, nullptr);
}
inline Tensor zeros(IntArrayRef sizes, TensorOptions options = {}) {
  const Scalar zero = 0;
  return ::tfk::aten::Maker::New("zeros", sizes, options, &zero);
}
inline Tensor ones(IntArrayRef sizes, TensorOptions options = {}) {
  const Scalar one = 1;
  return ::tfk::aten::Maker::New("ones", sizes, options, &one);
}
inline Tensor full(IntArrayRef sizes, const Scalar& value, TensorOptions options = {}) {
  return ::tfk::aten::Maker::New("full", sizes, options, &value);
}

inline Tensor empty_like(const Tensor& model, TensorOptions options = {}) {
  return ::tfk::aten::Maker::NewLike("empty_like", model, options, nullptr);
}
inline Tensor full_like(const Tensor& model, const Scalar& value, TensorOptions options = {}) {
  return ::tfk::aten::Maker::NewLike("full_like", model, options, &value);
}
inline Tensor zeros_like(const Tensor& model, TensorOptions options = {}) {
  const Scalar zero = 0;
  return ::tfk::aten::Maker::NewLike("zeros_like", model, options, &zero);
}
inline Tensor ones_like(const Tensor& model, TensorOptions options = {}) {
  return full_like(model, 1, options);
}

inline Tensor empty(IntArrayRef sizes, TensorOptions options,
                    ::tfk::aten::Maybe<MemoryFormat> format) {
  return empty(sizes, format ? options.memory_format(format) : options);
}
inline Tensor empty_like(const Tensor& model, TensorOptions options,
                         ::tfk::aten::Maybe<MemoryFormat> format) {
  return empty_like(model, format ? options.memory_format(format) : options);
}
inline Tensor zeros_like(const Tensor& model, TensorOptions options,
                         ::tfk::aten::Maybe<MemoryFormat> format) {
  return zeros_like(model, format ? options.memory_format(format) : options);
}

// Under torch these ignore `requires_grad`.
inline Tensor Tensor::new_empty(IntArrayRef sizes, TensorOptions options) const {
  return empty(sizes, ::tfk::aten::Maker::Like(*this, options).requires_grad(false));
}
inline Tensor Tensor::new_zeros(IntArrayRef sizes, TensorOptions options) const {
  return zeros(sizes, ::tfk::aten::Maker::Like(*this, options).requires_grad(false));
}
inline Tensor Tensor::new_ones(IntArrayRef sizes, TensorOptions options) const {
  return ones(sizes, ::tfk::aten::Maker::Like(*this, options).requires_grad(false));
}
inline Tensor Tensor::new_full(IntArrayRef sizes, const Scalar& value,
                               TensorOptions options) const {
  return full(sizes, value, ::tfk::aten::Maker::Like(*this, options).requires_grad(false));
}

// Arithmetic is libtorch's. These exist to say so, as a compiler's own error would not name it.
#define TFK_TORCH_OPERATOR(op)                                                                   \
  template <class Left, class Right,                                                             \
            ::tfk::aten::Require<::tfk::aten::kIsOneOf<Tensor, Left, Right>> = 0>                \
  Tensor operator op(const Left&, const Right&) {                                                \
    static_assert(::tfk::aten::kNever<Left>, "tfk: operator" #op " of a Tensor needs libtorch"); \
    return {};                                                                                   \
  }
TFK_TORCH_OPERATOR(+)
TFK_TORCH_OPERATOR(-)
TFK_TORCH_OPERATOR(*)
TFK_TORCH_OPERATOR(/)
TFK_TORCH_OPERATOR(%)
TFK_TORCH_OPERATOR(+=)
TFK_TORCH_OPERATOR(-=)
TFK_TORCH_OPERATOR(*=)
TFK_TORCH_OPERATOR(/=)
TFK_TORCH_OPERATOR(<)
TFK_TORCH_OPERATOR(<=)
TFK_TORCH_OPERATOR(>)
TFK_TORCH_OPERATOR(>=)
TFK_TORCH_OPERATOR(==)
TFK_TORCH_OPERATOR(!=)
TFK_TORCH_OPERATOR(&)
TFK_TORCH_OPERATOR(|)
TFK_TORCH_OPERATOR(^)
#undef TFK_TORCH_OPERATOR

}  // namespace at

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk_torch/support/methods.h>
#endif
