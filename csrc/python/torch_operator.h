// The direct call of a torch operator. _core.pyi says what each function does.
#pragma once

#include "support.h"

namespace tfk::python {

PyObject* NewDirectCall(PyObject* module, PyObject* plan);
PyObject* CallOperatorsNatively(PyObject* module, PyObject* args);
PyObject* IsTorchUnobserved(PyObject* module, PyObject*);

}  // namespace tfk::python
