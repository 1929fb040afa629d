// Counted references. Only tensors, strings, shapes, containers and functions are objects. A type
// of the user's can be declared as for TVM-FFI's registry, but not used.
#ifndef TVM_FFI_OBJECT_H_
#define TVM_FFI_OBJECT_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/failure.h>

#define TVM_FFI_INLINE TFK_ALWAYS_INLINE
#define TVM_FFI_NO_INLINE __attribute__((noinline))
#define TVM_FFI_UNREACHABLE() __builtin_unreachable()
#define TVM_FFI_PREDICT_FALSE(condition) TFK_UNLIKELY(condition)
#define TVM_FFI_PREDICT_TRUE(condition) __builtin_expect(!!(condition), 1)

// tfk/detail/registered.h has what these name.
#define TVM_FFI_DECLARE_OBJECT_INFO(key, Type, Parent) static constexpr const char* _type_key = key
#define TVM_FFI_DECLARE_OBJECT_INFO_FINAL TVM_FFI_DECLARE_OBJECT_INFO
#define TVM_FFI_DECLARE_OBJECT_INFO_STATIC TVM_FFI_DECLARE_OBJECT_INFO
#define TVM_FFI_DECLARE_OBJECT_INFO_PREDEFINED_TYPE_KEY(Type, Parent)
#define TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(Ref, Parent, Type) \
  explicit Ref(::tvm::ffi::UnsafeInit tag) : Parent(tag) {}              \
  TFK_ALWAYS_INLINE Type* get() const { ::tfk::detail::Use<Type>(); }    \
  TFK_ALWAYS_INLINE Type* operator->() const { return get(); }           \
  static inline ::tvm::ffi::ObjectPtr<::tvm::ffi::Object> data_;         \
  using IsRegistered = void;                                             \
  using ContainerType = Type
#define TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Ref, Parent, Type)    \
  Ref() = default;                                                       \
  explicit Ref(::tvm::ffi::ObjectPtr<Type> pointer) : Parent(pointer) {} \
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(Ref, Parent, Type)
#define TVM_FFI_STATIC_INIT_BLOCK() \
  _Pragma("GCC error \"tfk: TVM_FFI_STATIC_INIT_BLOCK is not part of tvm_ffi_kernels\"")

namespace tfk::detail {

// Passes one reference to a constructor.
struct Adopted {
  TVMFFIObject* object;
};

TFK_ALWAYS_INLINE Adopted Shared(const TVMFFIObject* object) {
  if (object) tfk_object_retain(const_cast<TVMFFIObject*>(object));
  return {const_cast<TVMFFIObject*>(object)};
}

}  // namespace tfk::detail

namespace tvm::ffi {

using TypeIndex = TVMFFITypeIndex;

struct Object : TVMFFIObject {
  uint32_t use_count() const {
    return static_cast<uint32_t>(__atomic_load_n(&combined_ref_count, __ATOMIC_ACQUIRE));
  }
};

class ObjectRef {
 public:
  ObjectRef() = default;
  explicit ObjectRef(::tfk::detail::Adopted adopted) : object_(adopted.object) {}
  ObjectRef(const ObjectRef& other) : ObjectRef(::tfk::detail::Shared(other.object_)) {}
  ObjectRef(ObjectRef&& other) noexcept : object_(other.object_) { other.object_ = nullptr; }
  ObjectRef& operator=(ObjectRef other) noexcept {
    TVMFFIObject* previous = object_;
    object_ = other.object_;
    other.object_ = previous;
    return *this;
  }
  ~ObjectRef() {
    if (object_) tfk_object_release(object_);
  }

  const Object* get() const { return static_cast<const Object*>(object_); }
  bool defined() const { return object_ != nullptr; }
  bool same_as(const ObjectRef& other) const { return object_ == other.object_; }
  int use_count() const { return object_ ? static_cast<int>(get()->use_count()) : 0; }
  bool unique() const { return use_count() == 1; }

 protected:
  TVMFFIObject* object_ = nullptr;
};

/// A new reference to an object: `GetRef<Tensor>(tensor.get())`.
template <class Ref>
Ref GetRef(decltype(::tfk::detail::Declval<const Ref&>().get()) object) {
  return Ref(::tfk::detail::Shared(object));
}

}  // namespace tvm::ffi
#endif  // TVM_FFI_OBJECT_H_
