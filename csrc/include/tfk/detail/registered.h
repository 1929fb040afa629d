// Registered object types are left out. These let a header declare one, and name what is missing
// wherever code that uses one would be generated.
#ifndef TFK_DETAIL_REGISTERED_H_
#define TFK_DETAIL_REGISTERED_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/hide_letters.h>

#include <tfk/detail/codec.h>
#include <tfk/detail/left_out.h>

namespace tvm::ffi {
class ModuleObj;
}

namespace tfk::detail {

template <class T>
[[noreturn]] TFK_ALWAYS_INLINE void Use() {
  if constexpr (kConvertible<T*, ::tvm::ffi::ModuleObj*>) {
    left_out::Module();
  } else {
    left_out::RegisteredObject();
  }
}

}  // namespace tfk::detail

namespace tvm::ffi {

struct UnsafeInit {
  operator ::tfk::detail::Adopted() const { return {}; }
};

template <class T>
class ObjectPtr {
 public:
  ObjectPtr() = default;
  ObjectPtr(std::nullptr_t) {}
  template <class U>
  ObjectPtr(const ObjectPtr<U>&) {}

  TFK_ALWAYS_INLINE T* get() const { ::tfk::detail::Use<T>(); }
  TFK_ALWAYS_INLINE T* operator->() const { return get(); }
  TFK_ALWAYS_INLINE T& operator*() const { return *get(); }
  explicit operator bool() const { return get(); }
  bool operator==(std::nullptr_t) const { return !get(); }
  bool operator!=(std::nullptr_t) const { return get(); }
  TFK_ALWAYS_INLINE operator ::tfk::detail::Adopted() const { ::tfk::detail::Use<T>(); }
};

template <class T, class... Args>
TFK_ALWAYS_INLINE ObjectPtr<T> make_object(Args&&...) {
  ::tfk::detail::Use<T>();
}

}  // namespace tvm::ffi

namespace tfk::detail {

template <class T>
struct Codec<T, typename T::IsRegistered> {
  static constexpr auto kName = Join("Object");
  static bool Fits(const TVMFFIAny&, Mismatch&) {
    static_assert(kNever<T>, "tfk: a registered object type is not part of tvm_ffi_kernels");
    return false;
  }
  static T Read(const TVMFFIAny&) { Use<typename T::ContainerType>(); }
  // It can only be null, as making one is an error, and one at the user's own line.
  static TVMFFIAny Write(const T&) { return Tagged(kTVMFFINone); }
};

}  // namespace tfk::detail

#include <tfk/detail/restore_letters.h>

#endif  // TFK_DETAIL_REGISTERED_H_
