// The memory of tfk::empty, when a framework has allocated it: when that framework may reuse it.
#pragma once

#include "call.h"

namespace tfk::python {

// Each gives false or null, with an exception, on failure.

// Called before an allocation of `bytes`, so that a loop in a kernel reuses what it has dropped.
bool ReleaseDroppedScratch(Call& call, int64_t bytes);

// Makes a new allocation safe on the call's stream, and gives a reference to its owner.
TVMFFIObject* ShareScratch(Call& call, Slot& slot);

}  // namespace tfk::python
