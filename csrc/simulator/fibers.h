// Stacks for a block's threads, and the jumps between them.
#pragma once

#include <setjmp.h>
#include <sys/mman.h>
#include <tfk/simulator/engine.h>
#include <ucontext.h>

// The compilers' own jumps save three words and make no system call.
#if defined(__clang__) && !defined(__x86_64__)
#define TFK_MARK(point) _setjmp(point)
#define TFK_RETURN_TO(point) _longjmp(point, 1)
#else
#define TFK_MARK(point) __builtin_setjmp(reinterpret_cast<void**>(point))
#define TFK_RETURN_TO(point) __builtin_longjmp(reinterpret_cast<void**>(point), 1)
#endif

namespace tfk::detail::sim {
namespace {

// A GPU gives a thread 512 KB. The odd size keeps the stacks' tops in different cache sets.
constexpr size_t kLocalBytes = 512 << 10, kStackBytes = kLocalBytes + (128 << 10) + 320;
// A frame that is too large is found only once it is there, so the first stack has room below it.
constexpr size_t kSpareBytes = 256 << 20,
                 kAllStacksBytes = kSpareBytes + kMostThreads * kStackBytes;

// One mapping with no guard pages, as a process may have only 65,530 and many libraries.
uintptr_t stacks = -kAllStacksBytes;

TFK_ALWAYS_INLINE bool IsOnFiber() {
  return uintptr_t(__builtin_frame_address(0)) - stacks < kAllStacksBytes;
}

bool MapStacks() {
  if (stacks != -kAllStacksBytes) return true;
  void* mapped = mmap(nullptr, kAllStacksBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapped == MAP_FAILED) return false;
  madvise(mapped, kAllStacksBytes, MADV_NOHUGEPAGE);
  stacks = uintptr_t(mapped);
  return true;
}

[[noreturn]] __attribute__((noinline)) void Jump(jmp_buf point) { TFK_RETURN_TO(point); }

struct Fiber {
  // `entry` must mark `start`, and never return.
  [[noreturn]] void Begin(int index, void (*entry)()) {
    if (bottom) Jump(start);
    bottom = stacks + kSpareBytes + index * kStackBytes;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = reinterpret_cast<void*>(bottom);
    context.uc_stack.ss_size = kStackBytes;
    context.uc_link = nullptr;
    makecontext(&context, entry, 0);
    setcontext(&context);
    __builtin_trap();
  }

  jmp_buf resume, start;
  uintptr_t bottom;
  uintptr_t top;  // Of the part that the kernel's own frames use.
};

}  // namespace
}  // namespace tfk::detail::sim
