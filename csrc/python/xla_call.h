// One call of a kernel from XLA. It runs on XLA's threads, and uses nothing of Python.
#pragma once

#include <tfk/abi.h>

#include "candidates.h"
#include "xla_abi.h"

namespace tfk::xla {

__attribute__((format(printf, 3, 4))) Error* NewError(const Frame& frame, int code,
                                                      const char* format, ...);

struct Kernel {
  TVMFFISafeCallType entry;
  Text name;
  const TFKExport* const* overloads;
  size_t num_overloads;
  const Candidate* candidates;  // Null, or one for each overload, to run in place of `entry`.

  int Call(TFKHost* host, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) const {
    if (!candidates) return entry(host, args, num_args, result);
    return BestFitting(candidates, num_overloads, args, num_args)
        .Call(host, args, num_args, result);
  }
};

// Gives null on success. `arguments` is a list, as _operators/jax/xla_arguments.py writes it.
Error* CallKernel(const Frame& frame, DLDeviceType device, const Kernel& kernel, Text arguments);

}  // namespace tfk::xla
