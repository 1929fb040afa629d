// The Python object of a function that a kernel has made.
#pragma once

#include <tfk/detail/function_abi.h>

#include "call.h"

namespace tfk::python {

// Null, with an exception, on failure.
PyObject* NewClosure(const Call& call, TFKFunction& function);

// Makes `value` own the function behind `object`. Gives false if that is no closure.
bool ConvertClosure(PyObject* object, TVMFFIAny& value);

}  // namespace tfk::python
