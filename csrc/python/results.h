// From ABI values to Python results, and the allocation of result tensors.
#pragma once

#include "call.h"

namespace tfk::python {

// These give null, with an exception, on failure.
PyObject* ConvertResult(Call& call, const TVMFFIAny& value);
TVMFFIObject* AllocateResult(Call& call, const DLTensor& prototype, size_t alignment);

}  // namespace tfk::python
