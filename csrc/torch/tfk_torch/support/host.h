// The bodies of tfk_torch/host.h.
#pragma once

#include <tfk_torch/host.h>

namespace tfk::aten {

TFK_COLD inline void FailInHost(const char* message) { throw HostError(message); }

TFK_WARM inline void ReleaseObject(TVMFFIObject* object) { tfk_object_release(object); }

TFK_WARM inline void Run(const char* name, const Held* args, int count, Held* result) {
  Held ignored;
  TVMFFIAny* out = &(result ? result : &ignored)->value;
  // Importing a tensor that nobody wants would cost as much as a small fill.
  if (!result) out->zero_padding = kTFKOmitted;
  if (Torch(name).run(tfk_current_host(), name, &args->value, count, out) != 0) {
    FailInHost(IsStr(*out) ? tfk_bytes_of(out).data : "torch raised an error");
  }
}

}  // namespace tfk::aten
