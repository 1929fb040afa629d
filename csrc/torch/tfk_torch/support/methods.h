// The bodies of tfk_torch/methods.h.
#pragma once

#include <ATen/core/Tensor.h>

namespace tfk::aten {

// Beyond this, torch's vector loops and threads are quicker.
inline constexpr int64_t kSmallBytes = 1 << 16, kFewElements = 512;

TFK_WARM inline const char* PythonName(c10::MemoryFormat format) {
  static constexpr const char* kNames[] = {"contiguous_format", "preserve_format", "channels_last",
                                           "channels_last_3d"};
  return kNames[static_cast<int>(format)];
}

// Stricter than contiguous: torch's `*_like` keep the stride of an axis of size 1 too.
TFK_WARM inline bool IsRowMajor(const at::Tensor& tensor) {
  c10::IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  int64_t dense = 1;
  for (size_t axis = sizes.size(); axis--; dense *= sizes[axis]) {
    if (strides[axis] != dense) return false;
  }
  return true;
}

template <class T>
bool FillIf(const at::Tensor& tensor, const c10::Scalar& value) {
  if (tensor.scalar_type() != c10::CppTypeToScalarType<T>::value) return false;
  T *data = tensor.data_ptr<T>(), element = value.to<T>();
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) data[i] = element;
  return true;
}

// For a new, contiguous tensor.
TFK_WARM inline void Fill(const at::Tensor& tensor, size_t bytes, const c10::Scalar& value) {
  const bool is_zero =
      Codec<c10::Scalar>::Write(value).v_int64 == 0 && tensor.scalar_type() != c10::kFloat8_e8m0fnu;
  if (tensor.is_cuda()) {
    if (is_zero && tfk_cuda_hooks && tfk_current_call->device == tensor.get_device()) {
      if (tfk_cuda_hooks->clear(tfk_current_call, tensor.data_ptr(), bytes) == 0) return;
      FailInHost("a tensor could not be cleared");
    }
  } else if (is_zero && bytes <= kSmallBytes) {
    memset(tensor.data_ptr(), 0, bytes);
    return;
  } else if (tensor.numel() <= kFewElements &&
             (FillIf<float>(tensor, value) || FillIf<double>(tensor, value) ||
              FillIf<int32_t>(tensor, value) || FillIf<int64_t>(tensor, value))) {
    return;
  }
  is_zero ? tensor.zero_() : tensor.fill_(value);
}

// Copies the axes from `axis` on in row-major order. Gives the end of what it wrote.
template <class Item>
Item* Gather(Item* to, const Item* from, const DLTensor& source, int axis) {
  const int64_t size = source.shape[axis], stride = source.strides[axis];
  for (int64_t i = 0; i < size; ++i, from += stride) {
    if (axis + 1 < source.ndim) {
      to = Gather(to, from, source, axis + 1);
    } else {
      memcpy(to++, from, sizeof(Item));
    }
  }
  return to;
}

template <class Item>
bool GatherIf(const at::Tensor& copy, const DLTensor& source) {
  return copy.itemsize() == sizeof(Item) &&
         Gather(static_cast<Item*>(copy.data_ptr()), static_cast<const Item*>(source.data), source,
                0);
}

TFK_WARM inline c10::TensorOptions Maker::Like(const Tensor& model, const Options& options) {
  return model.options().merge_in(options);
}

TFK_WARM inline const char* Maker::FormatOf(const Options& options) {
  return options.has_format_ ? PythonName(options.format_) : nullptr;
}

// `model` is the sizes, or the tensor to be like.
template <class Model>
at::Tensor Maker::InTorch(const char* name, const Model& model, const Options& options,
                          const c10::Scalar* fill) {
  Torch("a new tensor");  // Or the error would name "make".
  return Ask<Tensor>("make", name, model, fill ? *fill : c10::Scalar(), options.dtype_,
                     options.device_, FormatOf(options), options.requires_grad_, options.pinned_);
}

// From the host's own allocator, if the options leave nothing for torch to decide or to refuse.
TFK_WARM inline at::Tensor Maker::Quickly(c10::IntArrayRef sizes, const Options& options,
                                          const c10::Scalar* fill) {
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
  if (bytes <= 0) return {};
  TVMFFIObjectHandle object;
  if (Torch("a new tensor").allocate(tfk_current_host(), &prototype, &object) != 0) {
    FailInHost("a tensor could not be allocated");
  }
  auto* owner = static_cast<TVMFFIObject*>(object);
  Tensor made;
  made.impl_ = NewImpl(*reinterpret_cast<DLTensor*>(owner + 1), owner);
  if (fill) Fill(made, bytes, *fill);
  return made;
}

// The copy is contiguous.
TFK_WARM inline at::Tensor Maker::QuickCopy(const Tensor& source) {
  if (!source.is_cpu()) return {};
  const bool is_dense = source.is_contiguous();
  const bool is_small = is_dense ? source.nbytes() <= kSmallBytes
                                 : source.numel() <= kFewElements && source.itemsize() <= 8;
  const Held value(Argument(source));
  if (!is_small || !Torch("a copy").is_plain(tfk_current_host(), &value.value)) return {};
  Tensor copy = Quickly(source.sizes(), source.options(), nullptr);
  const DLTensor& from = source.descriptor();
  if (copy.defined() && is_dense) {
    memcpy(copy.data_ptr(), from.data, source.nbytes());
  } else if (copy.defined()) {
    GatherIf<uint32_t>(copy, from) || GatherIf<uint16_t>(copy, from) ||
        GatherIf<uint64_t>(copy, from) || GatherIf<uint8_t>(copy, from);
  }
  return copy;
}

TFK_WARM inline at::Tensor Maker::New(const char* name, c10::IntArrayRef sizes,
                                      const Options& options, const c10::Scalar* fill) {
  Tensor made = Quickly(sizes, options, fill);
  if (!made.defined()) made = InTorch(name, sizes, options, fill);
  return made;
}

TFK_WARM inline at::Tensor Maker::NewLike(const char* name, const Tensor& model,
                                          const Options& options, const c10::Scalar* fill) {
  Options merged = Like(model, options);
  Tensor made = IsRowMajor(model) ? Quickly(model.sizes(), merged, fill) : Tensor();
  if (!made.defined()) made = InTorch(name, model, merged, fill);
  return made;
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
  return ::tfk::aten::Ask<bool>("is_contiguous_as", *this, ::tfk::aten::PythonName(format));
}

TFK_WARM inline Tensor Tensor::contiguous() const {
  Tensor result = is_contiguous() ? *this : ::tfk::aten::Maker::QuickCopy(*this);
  if (defined() && !result.defined()) result = ::tfk::aten::Ask<Tensor>("contiguous", *this);
  return result;
}

TFK_WARM inline Tensor Tensor::clone() const {
  Tensor copy = ::tfk::aten::IsRowMajor(*this) ? ::tfk::aten::Maker::QuickCopy(*this) : Tensor();
  if (!copy.defined()) copy = ::tfk::aten::Ask<Tensor>("clone", *this);
  return copy;
}

TFK_WARM inline Tensor Tensor::contiguous(MemoryFormat format) const {
  return ::tfk::aten::Ask<Tensor>("contiguous_as", *this, ::tfk::aten::PythonName(format));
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
