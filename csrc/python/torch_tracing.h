// torch.jit.trace and make_fx pass real tensors, so only the thread's state shows that they are on.
#pragma once

#include "support.h"

namespace tfk::python {

// Gives false, with an exception, if a tracer would leave this call out of its graph.
bool CheckNotTraced();

}  // namespace tfk::python
