// What is left out of TVM-FFI. A source may name it, but code that would reach it fails to compile,
// or with an old clang to link.
#ifndef TFK_DETAIL_LEFT_OUT_H_
#define TFK_DETAIL_LEFT_OUT_H_

namespace tfk::detail::left_out {

#define TFK_DETAIL_LEFT_OUT(Name, what) \
  [[noreturn]] __attribute__((error("tfk: " what " is not part of tvm_ffi_kernels"))) void Name()
TFK_DETAIL_LEFT_OUT(RegisteredObject, "a registered object type");
TFK_DETAIL_LEFT_OUT(Reflection, "reflection");
TFK_DETAIL_LEFT_OUT(Module, "a C++ Module");
TFK_DETAIL_LEFT_OUT(GlobalRegistry, "the global registry");
#undef TFK_DETAIL_LEFT_OUT

}  // namespace tfk::detail::left_out
#endif  // TFK_DETAIL_LEFT_OUT_H_
