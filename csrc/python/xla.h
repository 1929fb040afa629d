// The handlers through which XLA calls kernels. A compiled program holds a kernel's name and never
// its address, so one that is cached or exported runs what this process has under that name.
#pragma once

#include "support.h"

namespace tfk::python {

// See _core.pyi for what each takes and gives.
PyObject* XlaHandlers(PyObject* module, PyObject*);
PyObject* NameForXla(PyObject* module, PyObject* args);

}  // namespace tfk::python
