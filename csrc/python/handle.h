// The Python object of a std::shared_ptr that a kernel has returned.
#pragma once

#include "call.h"

namespace tfk::python {

extern PyTypeObject handle_type;
bool ReadyHandleType();

// Notes the module's name for messages. Gives false, with an exception, on failure.
bool NameLibrary(const TFKLibrary* library, const char* name);

// Null, with an exception, on failure.
PyObject* NewHandle(const Call& call, TFKHandle& handle);

// Makes `value` own the handle. Gives false, with an exception, if it is another module's.
bool ConvertHandle(const Call& call, PyObject* object, TVMFFIAny& value);

}  // namespace tfk::python
