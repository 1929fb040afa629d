#include "step.h"

using namespace tfk::cuda;

namespace {

constexpr int kThreads = 256;

__global__ void AddOne(const float* x, float* y, int64_t count) {
  int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < count) y[i] = x[i] + kStep;
}

}  // namespace

/// Adds one to each element.
void add_one(In<float, "..."> x, Out<float, "..."> y) {
  int64_t blocks = (x.numel() + kThreads - 1) / kThreads;
  tfk::launch(AddOne, blocks, kThreads)(x.data(), y.data(), x.numel());
}
