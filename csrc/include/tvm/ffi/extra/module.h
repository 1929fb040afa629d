// C++ modules are left out. A source may include this and declare one, but not make or load one.
#ifndef TVM_FFI_EXTRA_MODULE_H_
#define TVM_FFI_EXTRA_MODULE_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/function.h>
#include <tfk/detail/registered.h>

namespace tvm::ffi {

class ModuleObj : public Object {
 public:
  virtual const char* kind() const = 0;
  virtual Optional<Function> GetFunction(const String& name) = 0;
  virtual int GetPropertyMask() const { return 0; }
  static constexpr bool _type_mutable = true;
};

class Module : public ObjectRef {
 public:
  enum ModulePropertyMask { kBinarySerializable = 1, kRunnable = 2, kCompilationExportable = 4 };

  TFK_ALWAYS_INLINE static Module LoadFromFile(const String&) { ::tfk::detail::left_out::Module(); }
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Module, ObjectRef, ModuleObj);
};

}  // namespace tvm::ffi
#endif  // TVM_FFI_EXTRA_MODULE_H_
