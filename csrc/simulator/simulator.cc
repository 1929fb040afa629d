// The simulator, compiled once when the package is built and linked statically into each simulated
// library. It is one unit, so that the checks of an access are inlined into the compiler's hooks.
//
// Blocks run one after another, and so do the threads of a block, each until it must wait. Races
// are found from what orders two accesses, so they do not depend on this order.
#define TFK_PREBUILT_SUPPORT

#include "calls.h"
#include "hooks.h"
