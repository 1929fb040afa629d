// torch.jit.trace and make_fx pass real tensors, so only the thread's state shows that they are on.
#pragma once

#include "support.h"

namespace tfk::python {

// Gives false, with an exception, if a tracer would leave this call out of its graph.
bool CheckNotTraced();

// The dispatch keys in which this thread differs from a new one.
struct ThreadKeys {
  uint64_t included, excluded;
};

// Null if they cannot be read, or until a call has checked that they can.
const ThreadKeys* KnownThreadKeys();

// Null if torch's core library has no such symbol.
void* SymbolOfC10(const char* name);

}  // namespace tfk::python
