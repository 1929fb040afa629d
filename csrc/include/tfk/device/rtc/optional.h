// The part of tvm::ffi::Optional that device code can call, with the same layout.
#ifndef TFK_DEVICE_RTC_OPTIONAL_H_
#define TFK_DEVICE_RTC_OPTIONAL_H_

namespace tvm::ffi {

template <class T>
class Optional {
  static_assert(__is_trivially_copyable(T), "tfk: in device code, an Optional holds a plain value");

 public:
  using value_type = T;

  Optional() : nothing_() {}

  bool has_value() const { return full_; }
  explicit operator bool() const { return full_; }
  const T& operator*() const { return value_; }
  T& operator*() { return value_; }
  const T* operator->() const { return &value_; }
  T* operator->() { return &value_; }

 private:
  union {
    char nothing_;
    T value_;
  };
  bool full_ = false;
};

}  // namespace tvm::ffi
#endif  // TFK_DEVICE_RTC_OPTIONAL_H_
