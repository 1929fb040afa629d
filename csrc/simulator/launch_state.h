// The launch that is running, and how it ends with a finding. A library runs one at a time.
#pragma once

#include <elf.h>

#include <exception>
#include <optional>

#include "fibers.h"
#include "regions.h"

// Kernels see these as constants.
extern "C" {
uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
}

namespace tfk::detail::sim {
namespace {

Kernel kernel;
Regions regions;
int running;       // The thread, by its number in the block.
Fiber* fiber;      // The one that it is on.
jmp_buf launcher;  // Where the host's stack was left.
std::optional<Text> finding;
std::exception_ptr thrown;

#define TFK_SITE uint32_t(uintptr_t(__builtin_return_address(0)) - uintptr_t(&__ehdr_start))

Text IndexText(uint64_t number, dim3 sizes) {
  unsigned long x = number % sizes.x, y = number / sizes.x % sizes.y,
                z = number / sizes.x / sizes.y;
  if (sizes.y == 1 && sizes.z == 1) return Text().Format("%lu", x);
  return sizes.z == 1 ? Text().Format("(%lu, %lu)", x, y)
                      : Text().Format("(%lu, %lu, %lu)", x, y, z);
}

uint64_t RunningBlock() {
  return (uint64_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

// One line of a finding. Python shows the first of the offsets that is in the user's code.
Text Step(const char* action, uint32_t site, int thread = running,
          uint64_t block = RunningBlock()) {
  Text text;
  text.Format("\n  thread %s of block %s %s at +0x%x", IndexText(thread, blockDim).c_str(),
              IndexText(block, gridDim).c_str(), action, site - 1);
  if (!gpu.checks || thread != running || block != RunningBlock()) return text;
  auto* frame = static_cast<uintptr_t*>(__builtin_frame_address(0));
  for (int depth = 0; depth < 16 && uintptr_t(frame) - fiber->bottom < kStackBytes - 16; ++depth) {
    text.Format("+0x%x", uint32_t(frame[1] - uintptr_t(&__ehdr_start) - 1));
    frame = reinterpret_cast<uintptr_t*>(frame[0]);
  }
  return text;
}

Text Finding(const Text& what, const Text& step, const Text& other_step = {}) {
  return Text().Format("%s, in the kernel %s:%s%s", what.c_str(), kernel.name, step.c_str(),
                       other_step.c_str());
}

// Abandons the launch. The stacks of its threads are not unwound, as a GPU's are not.
[[noreturn]] void Stop(const Text& text) {
  finding.emplace(text);
  Jump(launcher);
}

}  // namespace

bool IsOnDevice() { return IsOnFiber(); }
int ThreadInBlock() { return running; }

}  // namespace tfk::detail::sim
