// From Python arguments to ABI values.
#pragma once

#include "call.h"

namespace tfk::python {

// Converts the argument at `position`. Whatever happens, `value` must be released afterwards.
bool ConvertArgument(Call& call, PyObject* object, int32_t position, TVMFFIAny& value,
                     int depth = 0);

// Does what had to wait until every argument was seen. On failure, gives the slot to blame.
Slot* SettleArguments(Call& call);

}  // namespace tfk::python
