// A Python callable as a function object, which a kernel may keep, and call from any thread.
#pragma once

#include <tfk/detail/function_abi.h>

#include "call.h"

namespace tfk::python {

// Makes `value` own a function object. Gives false, with an exception, on failure.
bool ConvertCallable(Call& call, PyObject* callable, TVMFFIAny& value);

// The callable behind a function object, borrowed. Null if it has none.
PyObject* CallableOf(const TFKFunction& function);

// Why a callable's result could not cross, if `value` stands for one. Borrowed, or else null.
PyObject* ExceptionOf(const TVMFFIAny& value);

// Tells the callbacks that a call has made that it is over.
void DetachCallbacks(Call& call);

}  // namespace tfk::python
