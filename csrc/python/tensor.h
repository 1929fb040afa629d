// tfk.Tensor: a tensor object as Python sees it.
#pragma once

#include "support.h"

namespace tfk::python {

// Room for its strides follows it.
struct Tensor {
  PyObject_VAR_HEAD TVMFFIObject* object;
  DLTensor view;  // The object's descriptor, with strides and with no byte offset.
  const char* unwritable;
  PyObject* weak_references;
};

extern PyTypeObject tensor_type;
bool ReadyTensorType();

// These give null, with an exception, on failure.
PyObject* NewTensor(TVMFFIObject* object, const char* unwritable);
PyObject* FromDLPack(PyObject* source);
DLManagedTensorVersioned* ExportVersioned(const Tensor& tensor);

}  // namespace tfk::python
