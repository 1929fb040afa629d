// From what a kernel passes a callable to Python values.
#pragma once

#include "call.h"

namespace tfk::python {

// As a result is converted, but for tensors that lie in the memory of `outer`, which may be null.
// One that is an argument there is that Python object again. A part of one is a view that keeps it
// alive. Null, with an exception, on failure.
PyObject* LendArgument(Call& call, Call* outer, const TVMFFIAny& value);

// A CPU tensor that no framework allocates, and so has no slot. The call holds it, so that a view
// of it can be lent, until `ReleaseLendable`. Null, with an exception, on failure.
TVMFFIObject* AllocateLendable(Call& call, const DLTensor& prototype, size_t alignment);
void ReleaseLendable(Call& call);

}  // namespace tfk::python
