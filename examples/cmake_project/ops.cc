// In a build of your own, a source includes the headers and exports its functions itself.
#include <tfk/tfk.h>

using namespace tfk::cpu;

static void AddOne(In<float, "..."> x, Out<float, "..."> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) + 1;
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_one, AddOne);
