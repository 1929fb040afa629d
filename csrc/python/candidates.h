// The implementations of a template function that a call may run, in any number of libraries.
// It uses nothing of Python.
#pragma once

#include <tfk/detail/template_abi.h>

namespace tfk {

struct Candidate {
  int Call(TFKHost* host, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) const {
    return library->call(entry, host, args, num_args, result);
  }

  const TFKTemplates* library;
  const TFKExport* entry;
  bool is_built;  // If not, `entry` is a pattern.
};

// The first of those that fit best, as a library chooses among overloads. There is at least one.
inline Candidate BestFitting(const Candidate* candidates, size_t count, const TVMFFIAny* args,
                             int32_t num_args) {
  size_t best = 0;
  int best_fit = kTFKOtherKinds;
  for (size_t i = 0; count > 1 && i < count && best_fit != kTFKExact; ++i) {
    int fit = candidates[i].library->fit(candidates[i].entry, args, num_args);
    if (fit > best_fit) best = i, best_fit = fit;
  }
  return candidates[best];
}

}  // namespace tfk
