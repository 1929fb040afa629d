// Reflection is left out. A source may include this, and hold a registration that it never calls.
#ifndef TVM_FFI_REFLECTION_REGISTRY_H_
#define TVM_FFI_REFLECTION_REGISTRY_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/function.h>
#include <tfk/detail/registered.h>

namespace tfk::detail {

struct Reflected {
  template <class... Args>
  TFK_ALWAYS_INLINE explicit Reflected(Args&&...) {
    left_out::Reflection();
  }

#define TFK_DETAIL_DEFINER(name) \
  template <class... Args>       \
  Reflected& name(Args&&...) {   \
    return *this;                \
  }
  TFK_DETAIL_DEFINER(def)
  TFK_DETAIL_DEFINER(def_ro)
  TFK_DETAIL_DEFINER(def_rw)
  TFK_DETAIL_DEFINER(def_static)
  TFK_DETAIL_DEFINER(def_method)
  TFK_DETAIL_DEFINER(def_packed)
  TFK_DETAIL_DEFINER(attr)
#undef TFK_DETAIL_DEFINER
};

}  // namespace tfk::detail

namespace tvm::ffi::reflection {

using GlobalDef = ::tfk::detail::Reflected;
using DefaultValue = ::tfk::detail::Reflected;
template <class>
using ObjectDef = ::tfk::detail::Reflected;
template <class>
using TypeAttrDef = ::tfk::detail::Reflected;
template <class...>
using init = ::tfk::detail::Reflected;

}  // namespace tvm::ffi::reflection
#endif  // TVM_FFI_REFLECTION_REGISTRY_H_
