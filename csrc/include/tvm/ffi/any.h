// A value of any type that crosses the ABI: Any owns it, and AnyView borrows it.
#ifndef TVM_FFI_ANY_H_
#define TVM_FFI_ANY_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/codec.h>

namespace tfk::detail {

class AnyBase {
 public:
  int32_t type_index() const { return tfk_is_map(&value_) ? kTVMFFIMap : value_.type_index; }
  bool operator==(std::nullptr_t) const { return value_.type_index == kTVMFFINone; }
  bool operator!=(std::nullptr_t) const { return value_.type_index != kTVMFFINone; }
  const TVMFFIAny& raw() const { return value_; }

  /// The value as a T, with the conversions of a parameter; a TypeError if there is none.
  template <class T>
  T cast() const {
    Mismatch why;
    if (!Codec<T>::Fits(value_, why)) FailMismatch("the value", why);
    return Codec<T>::Read(value_);
  }

  template <class T>
  ::tvm::ffi::Optional<T> try_cast() const {
    Mismatch why;
    if (!Codec<T>::Fits(value_, why)) return {};
    return ::tvm::ffi::Optional<T>(Codec<T>::Read(value_));
  }

  /// Like try_cast, but a number or a dtype must be one already.
  template <class T>
  ::tvm::ffi::Optional<T> as() const {
    if constexpr (kIsArithmetic<T> || __is_enum(T) || kSame<T, DLDataType>) {
      if (value_.type_index != Codec<T>::Write(T()).type_index) return {};
    }
    return try_cast<T>();
  }

 protected:
  AnyBase() = default;
  explicit AnyBase(TVMFFIAny value) : value_(value) {}

  TVMFFIAny value_ = Tagged(kTVMFFINone);
};

}  // namespace tfk::detail

namespace tvm::ffi {

class AnyView : public ::tfk::detail::AnyBase {
 public:
  AnyView() = default;
  AnyView(const AnyBase& other) : AnyBase(other) {}
  AnyView(const std::nullopt_t&) {}
  AnyView(const char* text) : AnyBase(::tfk::detail::Tagged(kTVMFFIRawStr, text)) {}
  AnyView(const DLTensor* tensor) : AnyBase(::tfk::detail::Tagged(kTVMFFIDLTensorPtr, tensor)) {}
  AnyView(std::nullptr_t) {}
  AnyView(const String& text) : AnyView(text.defined() ? Borrow(text.get()) : text.c_str()) {}
  AnyView(const ObjectRef& object) : AnyView(Borrow(object.get())) {}

  template <class View, class = typename View::BorrowsDLTensor>
  AnyView(const View& view) : AnyView(view.GetDLTensorPtr()) {}
  template <class S, ::tfk::detail::Require<::tfk::detail::kOwnsString<S>> = 0>
  AnyView(const S& text) : AnyView(text.c_str()) {}
  template <class T,
            ::tfk::detail::Require<
                ::tfk::detail::kIsArithmetic<T> || __is_enum(T) || ::tfk::detail::kSame<T, void*> ||
                ::tfk::detail::kSame<T, DLDataType> || ::tfk::detail::kSame<T, DLDevice>> = 0>
  AnyView(T value) : AnyBase(::tfk::detail::Codec<T>::Write(value)) {}

  static AnyView CopyFromTVMFFIAny(TVMFFIAny value) {
    AnyView view;
    view.value_ = value;
    return view;
  }
  TVMFFIAny CopyToTVMFFIAny() const { return value_; }

 private:
  static AnyView Borrow(const Object* object) {
    return object ? CopyFromTVMFFIAny(::tfk::detail::Tagged(object->type_index, object))
                  : AnyView();
  }
};

class Any : public ::tfk::detail::AnyBase {
 public:
  Any() = default;
  Any(const std::nullopt_t&) {}
  Any(const Any& other) : AnyBase(::tfk::detail::OwnedCopy(other.value_)) {}
  Any(const AnyView& view) : AnyBase(::tfk::detail::OwnedCopy(view.raw())) {}
  Any(Any&& other) noexcept : AnyBase(other.value_) { other.value_ = {}; }
  Any(const char* text) : AnyBase(::tfk::detail::Codec<const char*>::Write(text)) {}

  template <class T, ::tfk::detail::Require<!__is_base_of(AnyBase, T)> = 0,
            ::tfk::detail::Require<::tfk::detail::kWritable<T>> = 0>
  Any(const T& value) : AnyBase(::tfk::detail::Codec<T>::Write(value)) {}

  Any& operator=(Any other) noexcept {
    TVMFFIAny previous = value_;
    value_ = other.value_;
    other.value_ = previous;
    return *this;
  }
  ~Any() { tfk_value_release(&value_); }

  void reset() { *this = Any(); }
};

}  // namespace tvm::ffi

namespace tfk::detail {

template <class T>
struct Codec<T, EnableIf<kSame<T, ::tvm::ffi::Any> || kSame<T, ::tvm::ffi::AnyView>>> {
  static constexpr auto kName = Join("Any");
  static bool Fits(const TVMFFIAny&, Mismatch&) { return true; }
  static T Read(const TVMFFIAny& value) { return ::tvm::ffi::AnyView::CopyFromTVMFFIAny(value); }
  static TVMFFIAny Write(const T& value) { return OwnedCopy(value.raw()); }
};

}  // namespace tfk::detail
#endif  // TVM_FFI_ANY_H_
