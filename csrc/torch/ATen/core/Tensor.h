// at::Tensor. Its sizes and its memory are read here; views, fills and copies are torch's own.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <ATen/core/TensorAccessor.h>
#include <c10/core/Scalar.h>
#include <c10/core/TensorOptions.h>
#include <tfk_torch/impl.h>
#include <tfk_torch/maybe.h>

namespace at {

// What `Tensor::type()` gives.
class DeprecatedTypeProperties {
 public:
  DeprecatedTypeProperties(DeviceType kind, ScalarType type) : kind_(kind), type_(type) {}

  bool is_cuda() const { return kind_ == kCUDA; }
  DeviceType device_type() const { return kind_; }
  ScalarType scalarType() const { return type_; }
  operator TensorOptions() const { return c10::device(kind_).dtype(type_); }
  bool operator==(const DeprecatedTypeProperties& other) const {
    return kind_ == other.kind_ && type_ == other.type_;
  }
  bool operator!=(const DeprecatedTypeProperties& other) const { return !(*this == other); }

 private:
  DeviceType kind_;
  ScalarType type_;
};

// The tag keeps the linker from taking a function of libtorch's for one of these.
class __attribute__((abi_tag("tfk"))) Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor& other) : impl_(other.impl_) {
    if (impl_) ::tfk::aten::Retain(impl_);
  }
  Tensor(Tensor&& other) noexcept : impl_(other.impl_) { other.impl_ = nullptr; }
  ~Tensor() {
    if (impl_) ::tfk::aten::Release(impl_);
  }

  // Assigning to a temporary, as in `x[0] = y`, writes its elements.
  Tensor& operator=(Tensor other) & noexcept {
    ::tfk::aten::Impl* previous = impl_;
    impl_ = other.impl_, other.impl_ = previous;
    return *this;
  }
  Tensor& operator=(const Tensor& other) &&;
  Tensor& operator=(const Scalar& value) &&;

  bool defined() const { return impl_; }
  void reset() { *this = Tensor(); }

  int64_t dim() const { return descriptor().ndim; }
  int64_t ndimension() const { return dim(); }
  int64_t numel() const { return impl().numel; }
  IntArrayRef sizes() const { return {descriptor().shape, size_t(dim())}; }
  IntArrayRef strides() const { return {defined("strides").strides, size_t(dim())}; }
  int64_t size(int64_t axis) const { return sizes()[Wrapped(axis)]; }
  int64_t stride(int64_t axis) const { return strides()[Wrapped(axis)]; }
  bool is_same_size(const Tensor& other) const { return sizes() == other.sizes(); }
  bool is_contiguous() const { return impl().is_contiguous; }

  ScalarType scalar_type() const { return impl().type; }
  TypeMeta dtype() const { return TypeMeta(scalar_type()); }
  DeprecatedTypeProperties type() const { return {is_cuda() ? kCUDA : kCPU, scalar_type()}; }
  int64_t element_size() const { return elementSize(scalar_type()); }
  size_t itemsize() const { return element_size(); }
  size_t nbytes() const { return numel() * element_size(); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_complex() const { return isComplexType(scalar_type()); }

  Device device() const { return ::tfk::aten::Codec<Device>::From(defined("device").device); }
  DeviceIndex get_device() const { return device().index(); }
  bool is_cpu() const { return descriptor().device.device_type == kDLCPU; }
  bool is_cuda() const { return descriptor().device.device_type == kDLCUDA; }
  Layout layout() const { return kStrided; }
  bool is_sparse() const { return false; }
  TensorOptions options() const { return c10::device(device()).dtype(scalar_type()); }

  void* data_ptr() const {
    void* data = defined("data").data;
    if (C10_UNLIKELY(!data) && impl_->numel) ::tfk::aten::FailNoMemory();
    return data;
  }
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const { return data_ptr(); }
  template <class T>
  T* data_ptr() const {
    constexpr ScalarType kExpected = CppTypeToScalarType<::tfk::aten::Bare<T>>::value;
    if (C10_UNLIKELY(scalar_type() != kExpected)) ::tfk::aten::FailDType(kExpected, scalar_type());
    return static_cast<T*>(data_ptr());
  }
  template <class T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T>
  const T* const_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T>
  T* data() const {
    return data_ptr<T>();
  }

  // An accessor of a temporary would outlive its sizes or its memory.
  template <class T, size_t Rank>
  TensorAccessor<T, Rank> accessor() const& {
    return Accessor<TensorAccessor<T, Rank>, T, Rank>();
  }
  template <class T, size_t Rank>
  void accessor() && = delete;

#define TFK_TORCH_PACKED(name, Index, ...)                                                         \
  template <class T, size_t Rank, template <class> class PtrTraits = DefaultPtrTraits __VA_ARGS__> \
  GenericPackedTensorAccessor<T, Rank, PtrTraits, Index> name() const& {                           \
    if (sizeof(Index) == 4 && numel() > INT32_MAX) {                                               \
      ::tfk::aten::Fail("RuntimeError", "%ld elements need packed_accessor64", numel());           \
    }                                                                                              \
    return Accessor<GenericPackedTensorAccessor<T, Rank, PtrTraits, Index>, T, Rank>();            \
  }                                                                                                \
  template <class T, size_t Rank, template <class> class PtrTraits = DefaultPtrTraits __VA_ARGS__> \
  void name() && = delete;
  TFK_TORCH_PACKED(packed_accessor32, int32_t, )
  TFK_TORCH_PACKED(packed_accessor64, int64_t, )
  TFK_TORCH_PACKED(packed_accessor, Index, , class Index = int64_t)
  TFK_TORCH_PACKED(generic_packed_accessor, Index, , class Index = int64_t)
#undef TFK_TORCH_PACKED

// What the method of this name gives in Python. As templates, only those in use are compiled.
#define TFK_TORCH_METHOD(name, parameters, ...)        \
  template <class Self = Tensor>                       \
  Self name parameters const {                         \
    return ::tfk::aten::Ask<Self>(#name, __VA_ARGS__); \
  }
  TFK_TORCH_METHOD(view, (IntArrayRef sizes), *this, sizes)
  TFK_TORCH_METHOD(view, (ScalarType type), *this, type)
  TFK_TORCH_METHOD(view_as, (const Tensor& other), *this, other)
  TFK_TORCH_METHOD(reshape, (IntArrayRef sizes), *this, sizes)
  TFK_TORCH_METHOD(reshape_as, (const Tensor& other), *this, other)
  TFK_TORCH_METHOD(flatten, (int64_t first = 0, int64_t last = -1), *this, first, last)
  TFK_TORCH_METHOD(expand, (IntArrayRef sizes), *this, sizes)
  TFK_TORCH_METHOD(expand_as, (const Tensor& other), *this, other)
  TFK_TORCH_METHOD(squeeze, (), *this)
  TFK_TORCH_METHOD(squeeze, (int64_t axis), *this, axis)
  TFK_TORCH_METHOD(unsqueeze, (int64_t axis), *this, axis)
  TFK_TORCH_METHOD(t, (), *this)
  TFK_TORCH_METHOD(transpose, (int64_t one, int64_t other), *this, one, other)
  TFK_TORCH_METHOD(permute, (IntArrayRef axes), *this, axes)
  TFK_TORCH_METHOD(select, (int64_t axis, int64_t index), *this, axis, index)
  TFK_TORCH_METHOD(narrow, (int64_t axis, int64_t start, int64_t size), *this, axis, start, size)
  TFK_TORCH_METHOD(slice,
                   (int64_t axis = 0, ::tfk::aten::Maybe<int64_t> start = {},
                    ::tfk::aten::Maybe<int64_t> end = {}, int64_t step = 1),
                   *this, axis, start.value_or(0), end.value_or(INT64_MAX), step)
  TFK_TORCH_METHOD(detach, (), *this)
#undef TFK_TORCH_METHOD

  Tensor operator[](int64_t index) const;

  bool requires_grad() const;
  bool is_pinned() const;
  int64_t storage_offset() const;
  bool is_contiguous(MemoryFormat format) const;
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }

  Tensor contiguous() const;
  Tensor contiguous(MemoryFormat format) const;
  Tensor clone() const;
  Tensor clone(::tfk::aten::Maybe<MemoryFormat> format) const;
  Tensor to(TensorOptions options = {}, bool non_blocking = false, bool copy = false) const;
  Tensor to(Device device, ScalarType type, bool non_blocking = false, bool copy = false) const {
    return to(c10::device(device).dtype(type), non_blocking, copy);
  }
  Tensor to(const Tensor& other, bool non_blocking = false, bool copy = false) const {
    return to(other.options(), non_blocking, copy);
  }
  Tensor toType(ScalarType type) const { return to(type); }
  Tensor type_as(const Tensor& other) const { return to(other); }
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }

  Tensor& copy_(const Tensor& source, bool non_blocking = false) const;
  Tensor& fill_(const Scalar& value) const;
  Tensor& zero_() const;

  Tensor new_empty(IntArrayRef sizes, TensorOptions options = {}) const;
  Tensor new_zeros(IntArrayRef sizes, TensorOptions options = {}) const;
  Tensor new_ones(IntArrayRef sizes, TensorOptions options = {}) const;
  Tensor new_full(IntArrayRef sizes, const Scalar& value, TensorOptions options = {}) const;

 private:
  friend struct ::tfk::aten::Codec<Tensor>;
  friend struct ::tfk::aten::Maker;

  const ::tfk::aten::Impl& impl() const { return impl_ ? *impl_ : ::tfk::aten::kUndefined; }
  const DLTensor& descriptor() const { return impl().tensor; }
  const DLTensor& defined(const char* wanted) const {
    if (C10_UNLIKELY(!impl_)) ::tfk::aten::FailUndefined(wanted);
    return impl_->tensor;
  }

  int64_t Wrapped(int64_t axis) const {
    if (C10_UNLIKELY(axis < -dim() || axis >= dim())) ::tfk::aten::FailAxis(axis, int(dim()));
    return axis < 0 ? axis + dim() : axis;
  }

  template <class Made, class T, size_t Rank>
  Made Accessor() const {
    static_assert(Rank > 0, "tfk: an accessor needs an axis; read a scalar with *data_ptr<T>()");
    if (dim() != Rank) {
      ::tfk::aten::Fail("RuntimeError", "TensorAccessor expected %zu dims but tensor has %ld", Rank,
                        dim());
    }
    return Made(data_ptr<T>(), sizes().data(), strides().data());
  }

  ::tfk::aten::Impl* impl_ = nullptr;
};

using TensorList = ArrayRef<Tensor>;

}  // namespace at

namespace tfk::detail {

template <>
struct Codec<at::Tensor> {
  static constexpr auto kName = Join("Tensor");
  static constexpr auto Fits = IsTensor;
  static at::Tensor Read(const TVMFFIAny& value) {
    at::Tensor tensor;
    tensor.impl_ = aten::ImplOf(value);
    return tensor;
  }
  static TVMFFIAny Write(const at::Tensor& tensor) { return aten::ValueOf(tensor.impl_); }
};

}  // namespace tfk::detail

#include <tfk_torch/methods.h>
