// The headers' non-template code, compiled once when the package is built. The loader links it
// statically into each library, which so stands alone as if it had compiled the code itself.
#define TFK_BUILDING_SUPPORT
#include <tfk/detail/driver_calls.h>
#include <tfk/detail/templates.h>
#include <tfk/tfk.h>

#include "initialisers.h"
