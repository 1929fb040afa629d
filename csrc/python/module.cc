// The extension's entry point. _core.pyi says what each function does.
#include "function.h"
#include "handle.h"
#include "library.h"
#include "owner.h"
#include "producers.h"
#include "streams.h"
#include "tensor.h"
#include "torch_operator.h"
#include "xla.h"

namespace tfk::python {
namespace {

PyObject* ParseDType(PyObject*, PyObject* name) {
  Py_ssize_t size;
  const char* text = PyUnicode_AsUTF8AndSize(name, &size);
  if (!text) return nullptr;
  DLDataType dtype;
  if (!detail::ParseDType(text, size, &dtype)) Py_RETURN_NONE;
  return PyLong_FromLong(PackDType(dtype));
}

PyMethodDef functions[] = {
    {"open_library", OpenLibrary, METH_O, nullptr},
    {"function_of", FunctionOf, METH_VARARGS, nullptr},
    {"default_of", DefaultOf, METH_VARARGS, nullptr},
    {"entry_of", EntryOf, METH_O, nullptr},
    {"xla_handlers", XlaHandlers, METH_NOARGS, nullptr},
    {"name_for_xla", NameForXla, METH_VARARGS, nullptr},
    {"parse_dtype", ParseDType, METH_O, nullptr},
    {"from_dlpack", [](PyObject*, PyObject* source) { return FromDLPack(source); }, METH_O,
     "from_dlpack($module, source, /)\n--\n\n"
     "View any DLPack tensor or capsule as a Tensor, without a copy."},
    {"override_stream", [](PyObject*, PyObject* handle) { return OverrideStream(handle); }, METH_O,
     nullptr},
    {"is_exchange_table",
     [](PyObject*, PyObject* capsule) {
       return PyBool_FromLong(ExchangeTableOf(capsule) != nullptr);
     },
     METH_O, nullptr},
    {"use_torch_shortcut",
     [](PyObject*, PyObject* on) { return PyLong_FromLong(UseTorchShortcut(on == Py_True)); },
     METH_O, nullptr},
    {"call_operators_natively", CallOperatorsNatively, METH_VARARGS, nullptr},
    {"direct_call", NewDirectCall, METH_O, nullptr},
    {"is_torch_unobserved", IsTorchUnobserved, METH_NOARGS, nullptr},
    {}};

PyMethodDef at_exit = {"stop_deferring",
                       [](PyObject*, PyObject*) {
                         StopDeferring();
                         return Py_NewRef(Py_None);
                       },
                       METH_NOARGS, nullptr};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "tvm_ffi_kernels._core", nullptr, -1, functions, {}, {}, {}, {}};

}  // namespace
}  // namespace tfk::python

PyMODINIT_FUNC PyInit__core() {
  using namespace tfk::python;
  if (!ReadyTensorType() || !ReadyHandleType() || !ReadyFunctionType()) return nullptr;
  Ref atexit = PyImport_ImportModule("atexit");
  if (!atexit ||
      !Ref(PyObject_CallMethod(atexit, "register", "N", PyCFunction_New(&at_exit, nullptr)))) {
    return nullptr;
  }
  Ref module = PyModule_Create(&definition);
  omitted = PyObject_CallNoArgs(reinterpret_cast<PyObject*>(&PyBaseObject_Type));
  if (!module || PyModule_AddObjectRef(module, "OMITTED", omitted) != 0 ||
      PyModule_AddType(module, &tensor_type) != 0 || PyModule_AddType(module, &handle_type) != 0 ||
      PyModule_AddType(module, &function_type) != 0) {
    return nullptr;
  }
  return module.release();
}
