// Opens kernel libraries, which are never closed, and reads their tables.
#pragma once

#include "support.h"

namespace tfk::python {

// See _core.pyi for what each takes and gives.
PyObject* OpenLibrary(PyObject* module, PyObject* path);
PyObject* FunctionOf(PyObject* module, PyObject* args);
PyObject* DefaultOf(PyObject* module, PyObject* args);

}  // namespace tfk::python
