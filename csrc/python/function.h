// The callable that stands for one exported name.
#pragma once

#include <tfk/detail/torch_abi.h>

#include "call.h"

namespace tfk::python {

extern PyTypeObject function_type;
bool ReadyFunctionType();

// As an argument, it leaves that argument out, even one that has no name to skip it by.
extern PyObject* omitted;

// `keywords` has each parameter's name or None. It is None itself for a hand-written export,
// which is called through `library`.
PyObject* NewFunction(const TFKLibrary* library, TVMFFISafeCallType entry, PyObject* name,
                      PyObject* keywords);

// For a new function of a library that was built from a torch extension's sources.
void CallAsExtension(PyObject* function, const TFKTorchExtension* extension);

// Calls a function as vectorcall does, in a new `Call` that the caller can look at afterwards.
PyObject* CallIn(Call& call, PyObject* function, PyObject* const* args, Py_ssize_t count,
                 PyObject* keywords);

// The address of a function's entry point, as an int.
PyObject* EntryOf(PyObject* module, PyObject* function);

}  // namespace tfk::python
