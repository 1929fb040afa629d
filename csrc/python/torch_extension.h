// The host's side of a library that was built from a torch extension's sources.
#pragma once

#include <tfk/detail/torch_abi.h>

#include "call.h"

namespace tfk::python {

// What a call to such a library has changed on its thread.
struct ExtensionScope {
  const TFKTorch* lent;
  PyObject* stream_override;
  bool had_turn;
};

// These go round the call. There is no guard object, as Python may end a daemon thread inside it.
ExtensionScope EnterExtension(Call& call, const TFKTorchExtension& extension);
void LeaveExtension(const ExtensionScope& scope, const TFKTorchExtension& extension);

// For a call that has been refused: makes it again if pybind11 would have converted an argument.
PyObject* CallConverted(PyObject* function, PyObject* const* args, Py_ssize_t count,
                        PyObject* keywords);

// As `ConvertResult`, giving what pybind11 would: torch's own objects, and lists.
PyObject* ConvertForTorch(Call& call, const TVMFFIAny& value);

}  // namespace tfk::python
