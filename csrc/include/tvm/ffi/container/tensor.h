// Tensor owns its memory, or a share of it. TensorView only describes memory.
#ifndef TVM_FFI_CONTAINER_TENSOR_H_
#define TVM_FFI_CONTAINER_TENSOR_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/tensor_access.h>
#include <tvm/ffi/error.h>

namespace tvm::ffi {

/// The heap object behind a Tensor. Its strides always exist.
struct TensorObj : Object, DLTensor {};

}  // namespace tvm::ffi

namespace tfk::detail {

// A tensor object with a Holder, whose Release(DLTensor*) gives the memory back. The shape and
// strides follow it in the same block.
template <class Holder>
struct HeldTensor : ::tvm::ffi::TensorObj {
  explicit HeldTensor(Holder&& holder) : holder(static_cast<Holder&&>(holder)) {}

  static HeldTensor* New(const DLTensor& prototype, Holder holder) {
    if (prototype.ndim < 0 || tfk_dense_bytes(&prototype) < 0) {
      Fail("ValueError", "a tensor cannot have a negative or overflowing size");
    }
    size_t bytes = prototype.ndim * sizeof(int64_t);
    auto* self = new (Allocated(malloc(sizeof(HeldTensor) + 2 * bytes)))
        HeldTensor(static_cast<Holder&&>(holder));
    tfk_object_init(self, kTVMFFITensor, Delete);
    static_cast<DLTensor&>(*self) = prototype;
    self->shape = reinterpret_cast<int64_t*>(self + 1);
    self->strides = self->shape + self->ndim;
    if (bytes) memcpy(self->shape, prototype.shape, bytes);
    if (bytes && prototype.strides) {
      memcpy(self->strides, prototype.strides, bytes);
    } else {
      tfk_fill_row_major(self->ndim, self->shape, self->strides);
    }
    return self;
  }

  static void Delete(void* object, int flags) {
    auto* self = static_cast<HeldTensor*>(object);
    if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) {
      self->holder.Release(self);
      self->holder.~Holder();
    }
    tfk_delete_flat(object, flags);
  }

  Holder holder;
};

template <class Allocator>
struct AllocatorHolder {
  void Release(DLTensor* tensor) {
    if (allocated) allocator.FreeData(tensor);
  }
  Allocator allocator;
  bool allocated;
};

template <class Managed>
struct DLPackHolder {
  void Release(DLTensor*) {
    if (managed->deleter) managed->deleter(managed);
  }
  Managed* managed;
};

}  // namespace tfk::detail

namespace tvm::ffi {

class Tensor : public ObjectRef, public ::tfk::detail::TensorAccess<Tensor> {
 public:
  using NullIsNone = void;

  using ObjectRef::ObjectRef;
  Tensor() = default;
  Tensor(std::nullptr_t) {}

  const TensorObj* get() const { return static_cast<const TensorObj*>(object_); }
  const TensorObj* operator->() const { return &descriptor(); }
  const DLTensor* GetDLTensorPtr() const { return get(); }

  /// A contiguous, uninitialised tensor from the caller's framework: pass TVMFFIEnvTensorAlloc.
  static Tensor FromEnvAlloc(int (*allocate)(DLTensor*, TVMFFIObjectHandle*), ShapeView shape,
                             DLDataType dtype, DLDevice device) {
    DLTensor prototype = Prototype(shape, nullptr, dtype, device);
    TVMFFIObjectHandle object;
    if (allocate(&prototype, &object) != 0) ::tfk::detail::FailAsRaised();
    return Tensor(::tfk::detail::Adopted{static_cast<TVMFFIObject*>(object)});
  }

  /// A tensor whose `data` is set by `allocator.AllocData(DLTensor*, extra...)`, and given back
  /// by `allocator.FreeData(DLTensor*)`.
  template <class Allocator, class... Extra>
  static Tensor FromNDAlloc(Allocator allocator, ShapeView shape, DLDataType dtype, DLDevice device,
                            Extra&&... extra) {
    return Allocate(static_cast<Allocator&&>(allocator), Prototype(shape, nullptr, dtype, device),
                    static_cast<Extra&&>(extra)...);
  }

  template <class Allocator, class... Extra>
  static Tensor FromNDAllocStrided(Allocator allocator, ShapeView shape, ShapeView strides,
                                   DLDataType dtype, DLDevice device, Extra&&... extra) {
    if (strides.size() != shape.size()) {
      ::tfk::detail::Fail("ValueError", "%zu strides for %zu axes", strides.size(), shape.size());
    }
    return Allocate(static_cast<Allocator&&>(allocator),
                    Prototype(shape, strides.data(), dtype, device),
                    static_cast<Extra&&>(extra)...);
  }

  /// Takes `managed` over, unless it throws.
  template <class Managed = DLManagedTensor>
  static Tensor FromDLPack(::tfk::detail::Identity<Managed>* managed, size_t alignment = 0,
                           bool contiguous = false) {
    if (alignment && !ffi::IsAligned(managed->dl_tensor, alignment)) {
      ::tfk::detail::Fail("RuntimeError", "the tensor is not aligned to %zu bytes", alignment);
    }
    if (contiguous && !ffi::IsContiguous(managed->dl_tensor)) {
      ::tfk::detail::Fail("RuntimeError", "the tensor is not contiguous");
    }
    using Held = ::tfk::detail::HeldTensor<::tfk::detail::DLPackHolder<Managed>>;
    return Tensor(::tfk::detail::Adopted{Held::New(managed->dl_tensor, {managed})});
  }

  template <class Managed = DLManagedTensorVersioned>
  static Tensor FromDLPackVersioned(::tfk::detail::Identity<Managed>* managed, size_t alignment = 0,
                                    bool contiguous = false) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      ::tfk::detail::Fail("BufferError", "unknown DLPack major version %u", managed->version.major);
    }
    if (managed->flags & 4 /* padded sub-byte items: a 1.0 header has no name for it */) {
      ::tfk::detail::Fail("BufferError", "a Tensor cannot describe padded sub-byte items");
    }
    return FromDLPack<Managed>(managed, alignment, contiguous);
  }

  DLManagedTensor* ToDLPack() const { return Export<DLManagedTensor>(); }
  DLManagedTensorVersioned* ToDLPackVersioned() const {
    auto* managed = Export<DLManagedTensorVersioned>();
    managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    return managed;
  }

  bool operator==(std::nullptr_t) const { return !defined(); }
  bool operator!=(std::nullptr_t) const { return defined(); }

 private:
  friend class ::tfk::detail::TensorAccess<Tensor>;

  const TensorObj& descriptor() const {
    if (!object_) ::tfk::detail::Fail("ValueError", "the Tensor is null");
    return *get();
  }

  static DLTensor Prototype(ShapeView shape, const int64_t* strides, DLDataType dtype,
                            DLDevice device) {
    return {nullptr,
            device,
            static_cast<int32_t>(shape.size()),
            dtype,
            const_cast<int64_t*>(shape.data()),
            const_cast<int64_t*>(strides),
            0};
  }

  template <class Allocator, class... Extra>
  static Tensor Allocate(Allocator allocator, const DLTensor& prototype, Extra&&... extra) {
    auto* held = ::tfk::detail::HeldTensor<::tfk::detail::AllocatorHolder<Allocator>>::New(
        prototype, {static_cast<Allocator&&>(allocator), false});
    Tensor tensor(::tfk::detail::Adopted{held});
    held->holder.allocator.AllocData(static_cast<DLTensor*>(held), static_cast<Extra&&>(extra)...);
    held->holder.allocated = true;
    return tensor;
  }

  template <class Managed>
  Managed* Export() const {
    const DLTensor& tensor = descriptor();
    auto* managed = static_cast<Managed*>(::tfk::detail::Allocated(calloc(1, sizeof(Managed))));
    managed->dl_tensor = tensor;
    managed->manager_ctx = ::tfk::detail::Shared(object_).object;
    managed->deleter = [](Managed* self) {
      tfk_object_release(static_cast<TVMFFIObject*>(self->manager_ctx));
      free(self);
    };
    return managed;
  }
};

/// Valid while its source is: an argument, until the call returns.
class TensorView : public ::tfk::detail::TensorAccess<TensorView> {
 public:
  using BorrowsDLTensor = void;

  TensorView(const DLTensor* tensor) : tensor_(*tensor) {}
  TensorView(const Tensor& tensor) : tensor_(*tensor.operator->()) {}
  TensorView(Tensor&&) = delete;

  const DLTensor* operator->() const { return &tensor_; }
  const DLTensor* GetDLTensorPtr() const { return &tensor_; }

 private:
  friend class ::tfk::detail::TensorAccess<TensorView>;
  const DLTensor& descriptor() const { return tensor_; }

  DLTensor tensor_;
};

}  // namespace tvm::ffi

namespace tfk::detail {

template <class T>
struct Codec<T, EnableIf<kViewsTensor<T>>> {
  static constexpr auto kName = Join("Tensor");
  static constexpr auto Fits = IsTensor;
  static T Read(const TVMFFIAny& value) { return tfk_tensor_of(&value); }
};

template <class T>
struct Codec<T, EnableIf<kSame<T, ::tvm::ffi::Tensor>>> {
  static constexpr auto kName = Join("Tensor");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    if (!IsTensor(value, why)) return false;
    return Read(value).defined() || why.Reject(value, "an owning tensor (a view cannot be kept)");
  }
  static T Read(const TVMFFIAny& value) {
    return T(value.type_index == kTVMFFITensor ? Shared(value.v_obj)
                                               : Adopted{RetainArgument(value)});
  }
  static TVMFFIAny Write(const T& tensor) { return SharedValue(tensor.get()); }
};

}  // namespace tfk::detail
#endif  // TVM_FFI_CONTAINER_TENSOR_H_
