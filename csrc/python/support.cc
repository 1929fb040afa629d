#include "support.h"

namespace tfk::python {

PyObject* CallHelper(const char* module, const char* function, const char* format, ...) {
  va_list values;
  va_start(values, format);
  Ref arguments = Py_VaBuildValue(format, values);
  va_end(values);
  if (!arguments) return nullptr;
  Ref name = PyUnicode_FromFormat("tvm_ffi_kernels.%s", module);
  if (!name) return nullptr;
  Ref imported = PyImport_GetModule(name);
  if (!imported || !PyObject_HasAttrString(imported, function)) imported = PyImport_Import(name);
  Ref helper = imported ? PyObject_GetAttrString(imported, function) : nullptr;
  return helper ? PyObject_CallObject(helper, arguments) : nullptr;
}

bool Refuse(PyObject* kind, const char* format, ...) {
  char reason[400];
  va_list values;
  va_start(values, format);
  vsnprintf(reason, sizeof reason, format, values);
  va_end(values);
  RaiseReturned(CallHelper("_errors", "Refusal", "(ON)", kind,
                           PyUnicode_DecodeUTF8(reason, strlen(reason), "replace")));
  return false;
}

PyObject* TakeException() {
  PyObject *type, *exception, *traceback;
  PyErr_Fetch(&type, &exception, &traceback);
  PyErr_NormalizeException(&type, &exception, &traceback);
  if (traceback) PyException_SetTraceback(exception, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return exception;
}

void RaiseException(PyObject* exception) {
  PyErr_Restore(Py_NewRef(Py_TYPE(exception)), exception, PyException_GetTraceback(exception));
}

void RaiseReturned(PyObject* exception) {
  if (exception) RaiseException(exception);
}

PyObject* TupleOf(const int64_t* values, int32_t count) {
  Ref tuple = PyTuple_New(count);
  for (int32_t i = 0; tuple && i < count; ++i) {
    PyObject* number = PyLong_FromLongLong(values[i]);
    if (!number) return nullptr;
    PyTuple_SET_ITEM(tuple.get(), i, number);
  }
  return tuple.release();
}

PyObject* NewDType(DLDataType dtype) {
  return CallHelper("_values", "DType", "(s)", detail::NameOf(dtype).text);
}

PyObject* NewDevice(DLDevice device) {
  return CallHelper("_values", "Device", "(s)", detail::NameOf(device).text);
}

}  // namespace tfk::python
