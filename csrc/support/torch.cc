// The non-template code of csrc/torch. Only a library that uses it links this object.
#define TFK_BUILDING_SUPPORT
#define TFK_PREBUILT_SUPPORT  // The rest is in support.cc.
#include <tfk_torch/support/definition.h>
#include <tfk_torch/support/dtypes.h>
#include <tfk_torch/support/host.h>
#include <tfk_torch/support/impl.h>
#include <tfk_torch/support/methods.h>
#include <tfk_torch/support/module.h>
