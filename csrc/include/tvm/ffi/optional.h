#ifndef TVM_FFI_OPTIONAL_H_
#define TVM_FFI_OPTIONAL_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/failure.h>

#include <new>

// <optional> takes as long to read as all of these headers together, and only this name is needed.
#ifdef __GLIBCXX__
namespace std {
struct nullopt_t;
}
#else
#include <optional>
#endif

namespace tfk::detail {

// A null Tensor is None, so it makes an empty Optional.
template <class T, class = typename T::NullIsNone>
bool IsNone(const T& value, int) {
  return !value.defined();
}
template <class T>
bool IsNone(const T&, long) {
  return false;
}

// Trivially copyable if T is, so that an optional span can be passed to a __global__ function.
template <class T, bool = __is_trivially_copyable(T)>
struct OptionalStorage {
  TFK_HOST_DEVICE OptionalStorage() : nothing_() {}
  explicit OptionalStorage(T&& value) : value_(value), full_(true) {}

  union {
    char nothing_;
    T value_;
  };
  bool full_ = false;
};

template <class T>
struct OptionalStorage<T, false> {
  OptionalStorage() : nothing_() {}
  explicit OptionalStorage(T&& value) : value_(static_cast<T&&>(value)), full_(true) {}
  OptionalStorage(const OptionalStorage& other) : nothing_() {
    if (other.full_) Fill(other.value_);
  }
  OptionalStorage(OptionalStorage&& other) noexcept : nothing_() {
    if (other.full_) Fill(static_cast<T&&>(other.value_));
  }
  OptionalStorage& operator=(OptionalStorage other) {
    if (full_) value_.~T();
    full_ = false;
    if (other.full_) Fill(static_cast<T&&>(other.value_));
    return *this;
  }
  ~OptionalStorage() {
    if (full_) value_.~T();
  }

  template <class Value>
  void Fill(Value&& value) {
    new (&value_) T(static_cast<Value&&>(value));
    full_ = true;
  }

  union {
    char nothing_;
    T value_;
  };
  bool full_ = false;
};

}  // namespace tfk::detail

namespace tvm::ffi {

/// A T, or Python's None.
template <class T>
class Optional : ::tfk::detail::OptionalStorage<T> {
  using Storage = ::tfk::detail::OptionalStorage<T>;

 public:
  using value_type = T;

  Optional() = default;
  Optional(const std::nullopt_t&) {}
  Optional(std::nullptr_t) {}
  Optional(T value)
      : Storage(::tfk::detail::IsNone(value, 0) ? Storage() : Storage(static_cast<T&&>(value))) {}

  template <class U,
            ::tfk::detail::Require<!::tfk::detail::kSame<::tfk::detail::Bare<U>, T> &&
                                   !::tfk::detail::kIsOptionalLike<::tfk::detail::Bare<U>> &&
                                   !::tfk::detail::kIsNull<::tfk::detail::Bare<U>> &&
                                   ::tfk::detail::kConvertible<U, T>> = 0>
  Optional(U&& value) : Optional(T(static_cast<U&&>(value))) {}

  // From a std::optional, and from an Optional of another type: an owner to a view, say.
  template <
      class O, ::tfk::detail::Require<::tfk::detail::kIsOptionalLike<O>> = 0,
      ::tfk::detail::Require<::tfk::detail::kConvertible<const typename O::value_type&, T>> = 0>
  Optional(const O& other) : Storage(other.has_value() ? Storage(T(*other)) : Storage()) {}

  TFK_HOST_DEVICE bool has_value() const { return this->full_; }
  TFK_HOST_DEVICE explicit operator bool() const { return this->full_; }
  TFK_HOST_DEVICE const T& operator*() const { return this->value_; }
  TFK_HOST_DEVICE T& operator*() { return this->value_; }
  TFK_HOST_DEVICE const T* operator->() const { return &this->value_; }
  TFK_HOST_DEVICE T* operator->() { return &this->value_; }
  bool defined() const { return this->full_; }
  void reset() { *this = Optional(); }

  const T& value() const& { return Checked().value_; }
  T& value() & { return const_cast<T&>(Checked().value_); }
  T value() && { return static_cast<T&&>(value()); }

  template <class U = T>
  T value_or(U&& fallback) const {
    return this->full_ ? this->value_ : static_cast<T>(static_cast<U&&>(fallback));
  }

  template <class U>
  bool operator==(const U& other) const {
    if constexpr (::tfk::detail::kSame<U, std::nullopt_t> || ::tfk::detail::kIsNull<U>) {
      return !this->full_;
    } else if constexpr (::tfk::detail::kIsOptionalLike<U>) {
      return other.has_value() ? *this == *other : !this->full_;
    } else {
      return this->full_ && this->value_ == other;
    }
  }
  template <class U>
  bool operator!=(const U& other) const {
    return !(*this == other);
  }

 private:
  const Storage& Checked() const {
    if (!this->full_) ::tfk::detail::Fail("RuntimeError", "value() of an empty Optional");
    return *this;
  }
};

}  // namespace tvm::ffi
#endif  // TVM_FFI_OPTIONAL_H_
