// The AT_DISPATCH macros: each calls a lambda with `scalar_t` set to a dtype's element type.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <ATen/core/Tensor.h>

namespace tfk::aten {

inline c10::ScalarType Dispatched(c10::ScalarType type) { return type; }
inline c10::ScalarType Dispatched(const at::DeprecatedTypeProperties& type) {
  return type.scalarType();
}

[[noreturn]] TFK_COLD inline void FailDispatch(const char* name, c10::ScalarType type) {
  Fail("NotImplementedError", "\"%s\" not implemented for '%s'", name, toString(type));
}

}  // namespace tfk::aten

#define AT_DISPATCH_SWITCH(type, name, ...)                               \
  [&] {                                                                   \
    switch (::c10::ScalarType tfk_type = ::tfk::aten::Dispatched(type)) { \
      __VA_ARGS__                                                         \
      default:                                                            \
        ::tfk::aten::FailDispatch(name, tfk_type);                        \
    }                                                                     \
  }()

#define TFK_TORCH_CASE(alias, type, ...)                                    \
  case type: {                                                              \
    using alias [[maybe_unused]] = ::c10::impl::ScalarTypeToCPPTypeT<type>; \
    return __VA_ARGS__();                                                   \
  }
#define AT_DISPATCH_CASE(type, ...) TFK_TORCH_CASE(scalar_t, type, __VA_ARGS__)

#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::c10::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_FLOATING_TYPES_AND_HALF(...) \
  AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(::c10::kHalf, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::c10::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kBFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)   \
  AT_DISPATCH_CASE(::c10::kByte, __VA_ARGS__)  \
  AT_DISPATCH_CASE(::c10::kChar, __VA_ARGS__)  \
  AT_DISPATCH_CASE(::c10::kShort, __VA_ARGS__) \
  AT_DISPATCH_CASE(::c10::kInt, __VA_ARGS__)   \
  AT_DISPATCH_CASE(::c10::kLong, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
  AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

// A family of cases, with none to three more dtypes.
#define TFK_TORCH_DISPATCH(family, type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##family(__VA_ARGS__))
#define TFK_TORCH_DISPATCH1(family, a, type, name, ...) \
  AT_DISPATCH_SWITCH(type, name,                        \
                     AT_DISPATCH_CASE_##family(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define TFK_TORCH_DISPATCH2(family, a, b, type, name, ...)                                   \
  AT_DISPATCH_SWITCH(type, name,                                                             \
                     AT_DISPATCH_CASE_##family(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__) \
                         AT_DISPATCH_CASE(b, __VA_ARGS__))
#define TFK_TORCH_DISPATCH3(family, a, b, c, type, name, ...)                                \
  AT_DISPATCH_SWITCH(type, name,                                                             \
                     AT_DISPATCH_CASE_##family(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__) \
                         AT_DISPATCH_CASE(b, __VA_ARGS__) AT_DISPATCH_CASE(c, __VA_ARGS__))

#define AT_DISPATCH_FLOATING_TYPES(...) TFK_TORCH_DISPATCH(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) TFK_TORCH_DISPATCH1(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) TFK_TORCH_DISPATCH2(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(...) TFK_TORCH_DISPATCH3(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) \
  TFK_TORCH_DISPATCH(FLOATING_TYPES_AND_HALF, __VA_ARGS__)
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) \
  TFK_TORCH_DISPATCH(REDUCED_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) TFK_TORCH_DISPATCH(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(...) TFK_TORCH_DISPATCH1(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) TFK_TORCH_DISPATCH(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) TFK_TORCH_DISPATCH1(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) TFK_TORCH_DISPATCH2(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(...) TFK_TORCH_DISPATCH3(ALL_TYPES, __VA_ARGS__)

#define AT_DISPATCH_INDEX_TYPES(type, name, ...)                       \
  AT_DISPATCH_SWITCH(type, name,                                       \
                     TFK_TORCH_CASE(index_t, ::c10::kInt, __VA_ARGS__) \
                         TFK_TORCH_CASE(index_t, ::c10::kLong, __VA_ARGS__))
