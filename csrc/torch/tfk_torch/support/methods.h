// The bodies of tfk_torch/methods.h.
#pragma once

#include <ATen/core/Tensor.h>

namespace tfk::aten {

TFK_WARM inline at::Tensor Maker::InTorch(const char* name, c10::IntArrayRef sizes,
                                          const Options& options, c10::Scalar fill) {
  return Make(name, sizes, options, fill);
}

TFK_WARM inline at::Tensor Maker::InTorch(const char* name, const Tensor& model,
                                          const Options& options, c10::Scalar fill) {
  return Make(name, model, Like(model, options), fill);
}

TFK_WARM inline at::Tensor Maker::Quickly(c10::IntArrayRef sizes, const Options& options,
                                          bool zeroed) {
  constexpr int64_t kWorthThreads = 1 << 17;
  c10::Device device = options.device_;
  if (!options.has_dtype() || options.has_format_ || options.requires_grad_ || options.pinned_ ||
      (device.is_cuda() && !device.has_index()) || sizes.size() > TFK_MAX_RANK) {
    return {};
  }
  DLTensor prototype = {TFK_SCRATCH,
                        {device.is_cuda() ? kDLCUDA : kDLCPU, device.is_cuda() * device.index()},
                        int32_t(sizes.size()),
                        DTypeOf(options.dtype_).dlpack,
                        const_cast<int64_t*>(sizes.data()),
                        nullptr,
                        0};
  int64_t bytes = tfk_dense_bytes(&prototype);
  Torch("a new tensor");
  bool can_clear = device.is_cpu() ? bytes < kWorthThreads
                                   : tfk_cuda_hooks && tfk_current_call->device == device.index();
  if (bytes <= 0 || (zeroed && !can_clear)) return {};

  TVMFFIObjectHandle object;
  if (tfk_allocate(&prototype, 1, &object) != 0) FailInHost("a tensor could not be allocated");
  Tensor made = Codec<Tensor>::Read(Held(Tagged(kTVMFFITensor, object)).value);
  if (zeroed && device.is_cpu()) {
    memset(made.data_ptr(), 0, bytes);
  } else if (zeroed && tfk_cuda_hooks->clear(tfk_current_call, made.data_ptr(), bytes) != 0) {
    FailInHost("a tensor could not be cleared");
  }
  return made;
}

TFK_WARM inline at::Tensor Maker::Empty(c10::IntArrayRef sizes, const Options& options,
                                        bool zeroed) {
  Tensor made = Quickly(sizes, options, zeroed);
  return made.defined() ? made : InTorch(zeroed ? "zeros" : "empty", sizes, options);
}

TFK_WARM inline at::Tensor Maker::EmptyLike(const Tensor& model, const Options& options,
                                            bool zeroed) {
  // torch keeps the stride of an axis of size 1 too.
  bool is_row_major = true;
  for (int64_t axis = model.dim(), dense = 1; axis--; dense *= model.sizes()[axis]) {
    is_row_major &= model.strides()[axis] == dense;
  }
  Options merged = Like(model, options);
  Tensor made = is_row_major ? Quickly(model.sizes(), merged, zeroed) : Tensor();
  return made.defined() ? made : InTorch(zeroed ? "zeros_like" : "empty_like", model, merged);
}

TFK_WARM inline at::Tensor Maker::Converted(const Tensor& tensor, const Options& options,
                                            bool non_blocking, bool copy) {
  Options merged = Like(tensor, options);
  if (merged.requires_grad_ || merged.pinned_) {
    Fail("RuntimeError", "to() takes neither requires_grad nor pinned_memory");
  }
  if (!copy && !merged.has_format_ && merged.dtype_ == tensor.scalar_type() &&
      merged.device_ == tensor.device()) {
    return tensor;
  }
  return Ask<Tensor>("to", tensor, merged.dtype_, merged.device_, FormatOf(merged), non_blocking,
                     copy);
}

}  // namespace tfk::aten

namespace at {

TFK_WARM inline bool Tensor::requires_grad() const {
  return defined() && ::tfk::aten::Ask<bool>("requires_grad", *this);
}

TFK_WARM inline bool Tensor::is_pinned() const {
  return ::tfk::aten::Ask<bool>("is_pinned", *this);
}

TFK_WARM inline int64_t Tensor::storage_offset() const {
  return ::tfk::aten::Ask<int64_t>("storage_offset", *this);
}

TFK_WARM inline Scalar Tensor::item() const { return ::tfk::aten::Ask<Scalar>("item", *this); }

TFK_WARM inline Tensor Tensor::operator[](int64_t index) const { return select(0, index); }

TFK_WARM inline bool Tensor::is_contiguous(MemoryFormat format) const {
  return ::tfk::aten::Ask<bool>("is_contiguous", *this, ::tfk::aten::Maker::NameOf(format));
}

TFK_WARM inline Tensor Tensor::contiguous() const {
  return is_contiguous() ? *this : contiguous(MemoryFormat::Contiguous);
}

TFK_WARM inline Tensor Tensor::contiguous(MemoryFormat format) const {
  return ::tfk::aten::Ask<Tensor>("contiguous", *this, ::tfk::aten::Maker::NameOf(format));
}

TFK_WARM inline Tensor& Tensor::copy_(const Tensor& source, bool non_blocking) const {
  ::tfk::aten::Ask<void>("copy_", *this, source, non_blocking);
  return const_cast<Tensor&>(*this);
}

TFK_WARM inline Tensor& Tensor::fill_(const Scalar& value) const {
  ::tfk::aten::Ask<void>("fill_", *this, value);
  return const_cast<Tensor&>(*this);
}

TFK_WARM inline Tensor& Tensor::zero_() const {
  ::tfk::aten::Ask<void>("zero_", *this);
  return const_cast<Tensor&>(*this);
}

}  // namespace at
