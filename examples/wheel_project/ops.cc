#include "step.h"

using namespace tfk::cpu;

/// Adds one to each element.
void add_one(In<float, "..."> x, Out<float, "..."> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) + kStep;
}
