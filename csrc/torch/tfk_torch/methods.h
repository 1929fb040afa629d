// The members of at::Tensor that ask torch, and the making of new tensors. Part of Tensor.h.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

namespace tfk::aten {

struct Maker {
  using Tensor = at::Tensor;
  using Options = c10::TensorOptions;

  static const char* NameOf(c10::MemoryFormat format) {
    static constexpr const char* kNames[] = {"contiguous_format", "preserve_format",
                                             "channels_last", "channels_last_3d"};
    return kNames[static_cast<int>(format)];
  }
  static const char* FormatOf(const Options& options) {
    return options.has_format_ ? NameOf(options.format_) : nullptr;
  }

  // By the function of that name in Python. `model` is the sizes, or the tensor to be like.
  template <class Model>
  static Tensor Make(const char* name, const Model& model, const Options& options,
                     c10::Scalar fill) {
    return Ask<Tensor>("make", name, model, fill, options.dtype_, options.device_,
                       FormatOf(options), options.requires_grad_, options.pinned_);
  }
  static Tensor InTorch(const char* name, c10::IntArrayRef sizes, const Options& options,
                        c10::Scalar fill = {});
  static Tensor InTorch(const char* name, const Tensor& model, const Options& options,
                        c10::Scalar fill = {});

  // The host's own allocator is quicker than a call by name. It gives an undefined tensor unless
  // the options leave nothing for torch to decide or to refuse.
  static Tensor Quickly(c10::IntArrayRef sizes, const Options& options, bool zeroed);

  static Tensor Empty(c10::IntArrayRef sizes, const Options& options, bool zeroed);

  // Those of `model`, but for what `options` sets.
  static Options Like(const Tensor& model, const Options& options) {
    return model.options().merge_in(options);
  }

  static Tensor EmptyLike(const Tensor& model, const Options& options, bool zeroed);

  static Tensor Converted(const Tensor& tensor, const Options& options, bool non_blocking,
                          bool copy);
};

}  // namespace tfk::aten

namespace at {

inline Tensor Tensor::clone(MemoryFormat format) const { return to(format, false, true); }
inline Tensor Tensor::to(TensorOptions options, bool non_blocking, bool copy) const {
  return ::tfk::aten::Maker::Converted(*this, options, non_blocking, copy);
}

inline Tensor& Tensor::operator=(const Tensor& other) && { return copy_(other); }
inline Tensor& Tensor::operator=(const Scalar& value) && { return fill_(value); }

inline Tensor empty(IntArrayRef sizes, TensorOptions options = {}) {
  return ::tfk::aten::Maker::Empty(sizes, options, false);
}
inline Tensor zeros(IntArrayRef sizes, TensorOptions options = {}) {
  return ::tfk::aten::Maker::Empty(sizes, options, true);
}
inline Tensor ones(IntArrayRef sizes, TensorOptions options = {}) {
  return ::tfk::aten::Maker::InTorch("ones", sizes, options);
}
inline Tensor full(IntArrayRef sizes, const Scalar& value, TensorOptions options = {}) {
  return ::tfk::aten::Maker::InTorch("full", sizes, options, value);
}

inline Tensor empty_like(const Tensor& model, TensorOptions options = {}) {
  return ::tfk::aten::Maker::EmptyLike(model, options, false);
}
inline Tensor zeros_like(const Tensor& model, TensorOptions options = {}) {
  return ::tfk::aten::Maker::EmptyLike(model, options, true);
}
inline Tensor ones_like(const Tensor& model, TensorOptions options = {}) {
  return ::tfk::aten::Maker::InTorch("ones_like", model, options);
}
inline Tensor full_like(const Tensor& model, const Scalar& value, TensorOptions options = {}) {
  return ::tfk::aten::Maker::InTorch("full_like", model, options, value);
}
inline Tensor empty_like(const Tensor& model, TensorOptions options, MemoryFormat format) {
  return empty_like(model, options.memory_format(format));
}
inline Tensor zeros_like(const Tensor& model, TensorOptions options, MemoryFormat format) {
  return zeros_like(model, options.memory_format(format));
}

inline Tensor Tensor::new_empty(IntArrayRef sizes, TensorOptions options) const {
  return empty(sizes, ::tfk::aten::Maker::Like(*this, options));
}
inline Tensor Tensor::new_zeros(IntArrayRef sizes, TensorOptions options) const {
  return zeros(sizes, ::tfk::aten::Maker::Like(*this, options));
}
inline Tensor Tensor::new_ones(IntArrayRef sizes, TensorOptions options) const {
  return ones(sizes, ::tfk::aten::Maker::Like(*this, options));
}
inline Tensor Tensor::new_full(IntArrayRef sizes, const Scalar& value,
                               TensorOptions options) const {
  return full(sizes, value, ::tfk::aten::Maker::Like(*this, options));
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
