// The functions that the compiler calls under -fsanitize=thread and -fsanitize=undefined, in place
// of those sanitizers' own runtimes. A CUDA source's host code calls them too.
#pragma once

#include <math.h>

#include "allocations.h"

namespace tfk::detail::sim {
namespace {

template <Kind kKind>
TFK_ALWAYS_INLINE void Touch(const volatile void* address, size_t bytes, uint32_t site) {
  if (!bytes) return;
  IsOnFiber() ? Check<kKind>(uintptr_t(address), bytes, site)
              : CheckOnHost(uintptr_t(address), site);
}

struct Location {
  const char* file;
  uint32_t line, column;
};
struct Type {
  uint16_t kind, info;  // Of an integer: its sign, and twice the logarithm of its bits.
  char name[1];
};
struct Mismatched {
  Location location;
  const Type* type;
  uint8_t log_alignment, use;
};
struct Indexed {
  Location location;
  const Type *array, *index;
};

void StopIfOnDevice(const Text& what, const char* action, uint32_t site) {
  if (IsOnFiber()) Stop(Finding(what, Step(action, site)));
}

// Host code could not go on.
[[noreturn]] void StopAnywhere(const char* what, uint32_t site) {
  StopIfOnDevice(Text().Format("%s", what), "does so", site);
  fprintf(stderr, "%s, in host code\n", what);
  abort();
}

}  // namespace

// clang-format off
extern "C" {
#define TFK_HOOKS(bytes)                                                                                   \
  void __tsan_read##bytes(void* at) { Touch<kRead>(at, bytes, TFK_SITE); }                                 \
  void __tsan_write##bytes(void* at) { Touch<kWrite>(at, bytes, TFK_SITE); }                               \
  void __tsan_volatile_read##bytes(void* at) { TouchVolatile(at, bytes, false, TFK_SITE); }                \
  void __tsan_volatile_write##bytes(void* at) { TouchVolatile(at, bytes, true, TFK_SITE); }                \
  void __tsan_unaligned_read##bytes(void* at) { TouchRange(at, bytes, false, TFK_SITE); }                  \
  void __tsan_unaligned_write##bytes(void* at) { TouchRange(at, bytes, true, TFK_SITE); }                  \
  void __tsan_unaligned_volatile_read##bytes(void* at) { TouchVolatile(at, bytes, false, TFK_SITE); }      \
  void __tsan_unaligned_volatile_write##bytes(void* at) { TouchVolatile(at, bytes, true, TFK_SITE); }
// clang-format on

__attribute__((noinline)) static void TouchRange(const void* at, size_t bytes, bool writes,
                                                 uint32_t site) {
  writes ? Touch<kWrite>(at, bytes, site) : Touch<kRead>(at, bytes, site);
}
__attribute__((noinline)) static void TouchVolatile(void* at, size_t bytes, bool writes,
                                                    uint32_t site) {
  writes ? Touch<kVolatileWrite>(at, bytes, site) : Touch<kVolatileRead>(at, bytes, site);
}

// clang-format off
TFK_HOOKS(1) TFK_HOOKS(2) TFK_HOOKS(4) TFK_HOOKS(8) TFK_HOOKS(16)
void __tsan_read_range(void* at, size_t bytes) { TouchRange(at, bytes, false, TFK_SITE); }
void __tsan_write_range(void* at, size_t bytes) { TouchRange(at, bytes, true, TFK_SITE); }
void __tsan_init() {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void**) {}
void __tsan_vptr_update(void**, void*) {}

// These replace the compiler's own atomics, which only host code and the guards of statics use.
#define TFK_UPDATE(bits, name, builtin) \
  uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value, int) { return builtin(at, value, __ATOMIC_SEQ_CST); }
#define TFK_SWAP(bits, strength) \
  bool __tsan_atomic##bits##_compare_exchange_##strength(uint##bits##_t* at, uint##bits##_t* expected, uint##bits##_t value, int, int) { \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); }
#define TFK_ATOMICS(bits)                                                                                          \
  uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t* at, int) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); } \
  void __tsan_atomic##bits##_store(uint##bits##_t* at, uint##bits##_t value, int) { __atomic_store_n(at, value, __ATOMIC_SEQ_CST); } \
  uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(uint##bits##_t* at, uint##bits##_t expected, uint##bits##_t value, int, int) { \
    return __sync_val_compare_and_swap(at, expected, value); }                                                     \
  TFK_UPDATE(bits, exchange, __atomic_exchange_n) TFK_UPDATE(bits, fetch_add, __atomic_fetch_add)                  \
  TFK_UPDATE(bits, fetch_sub, __atomic_fetch_sub) TFK_UPDATE(bits, fetch_and, __atomic_fetch_and)                  \
  TFK_UPDATE(bits, fetch_or, __atomic_fetch_or) TFK_UPDATE(bits, fetch_xor, __atomic_fetch_xor)                    \
  TFK_SWAP(bits, strong) TFK_SWAP(bits, weak)
TFK_ATOMICS(8) TFK_ATOMICS(16) TFK_ATOMICS(32) TFK_ATOMICS(64)
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}

void* tfk_plain_memmove(void* to, const void* from, size_t bytes) { return memmove(to, from, bytes); }
void* tfk_plain_memset(void* to, int byte, size_t bytes) { return memset(to, byte, bytes); }
// clang-format on

void* tfk_checked_memmove(void* to, const void* from, size_t bytes) {
  TouchRange(from, bytes, false, TFK_SITE), TouchRange(to, bytes, true, TFK_SITE);
  return memmove(to, from, bytes);
}

void* tfk_checked_memset(void* to, int byte, size_t bytes) {
  return TouchRange(to, bytes, true, TFK_SITE), memset(to, byte, bytes);
}

// clang-format off
// Later versions of clang call these for memcpy and its like.
void* __tsan_memcpy(void*, const void*, size_t) __attribute__((alias("tfk_checked_memmove")));
void* __tsan_memmove(void*, const void*, size_t) __attribute__((alias("tfk_checked_memmove")));
void* __tsan_memset(void*, int, size_t) __attribute__((alias("tfk_checked_memset")));

#define TFK_OUTPUT(at) (TouchRange(at, sizeof *at, true, TFK_SITE), at)
#define TFK_WITH_OUTPUTS(f, Real)                                                                                  \
  void tfk_checked_sincos##f(Real x, Real* sine, Real* cosine) { sincos##f(x, TFK_OUTPUT(sine), TFK_OUTPUT(cosine)); } \
  Real tfk_checked_frexp##f(Real x, int* exponent) { return frexp##f(x, TFK_OUTPUT(exponent)); }                   \
  Real tfk_checked_modf##f(Real x, Real* whole) { return modf##f(x, TFK_OUTPUT(whole)); }                          \
  Real tfk_checked_remquo##f(Real x, Real y, int* quotient) { return remquo##f(x, y, TFK_OUTPUT(quotient)); }
TFK_WITH_OUTPUTS(f, float)
TFK_WITH_OUTPUTS(, double)
// clang-format on

// Its caller's frame may reach past its own stack, into another thread's.
void __tsan_func_entry(void*) {
  auto frame = uintptr_t(__builtin_frame_address(0));
  if (TFK_UNLIKELY(IsOnFiber() && fiber->top - frame > kLocalBytes)) {
    StopIfOnDevice(
        Text().Format("a thread needs more than the 512 KB of local memory that a GPU gives"),
        "enters a function", TFK_SITE);
  }
}

void __ubsan_handle_type_mismatch_v1(const Mismatched* data, uintptr_t address) {
  const size_t alignment = size_t{1} << data->log_alignment;
  if (!IsOnFiber()) return;
  const bool is_local = address - fiber->bottom < kStackBytes;
  // A GPU keeps a small local array in registers, so it need not be aligned.
  if (address % alignment && (!is_local || alignment >= 16)) {
    StopAtMisaligned(address, alignment, data->type->name, TFK_SITE);
  }
  constexpr int kStore = 1;
  if (is_local && address % alignment == 0 && data->use <= kStore) {
    StopAtAccess(Text().Format("an access is outside a local array"), data->use ? kWrite : kRead,
                 TFK_SITE);
  }
}

void __ubsan_handle_alignment_assumption() {}  // The accesses themselves are checked.

// Python finds the array's name from the column.
void __ubsan_handle_out_of_bounds(const Indexed* data, uintptr_t index) {
  const int spare_bits = 64 - (1 << (data->index->info >> 1));
  long value =
      data->index->info & 1 && spare_bits > 0 ? long(index << spare_bits) >> spare_bits : index;
  Text what;
  what.Format("index %ld is outside the array <%u:%u>, which is a %s", value, data->location.line,
              data->location.column, data->array->name);
  StopIfOnDevice(what, "indexes it", TFK_SITE);
}

void __ubsan_handle_divrem_overflow(void*, uintptr_t, uintptr_t) {
  StopIfOnDevice(Text().Format("an integer is divided by zero"), "does so", TFK_SITE);
}
// A GPU shifts every bit out, where this CPU would wrap the count and give another value.
void __ubsan_handle_shift_out_of_bounds(void*, uintptr_t, uintptr_t) {
  StopIfOnDevice(Text().Format("a shift's count is negative, or not less than its type's bits"),
                 "does so", TFK_SITE);
}
void __ubsan_handle_missing_return(void*) {
  StopAnywhere("a function ends with no return", TFK_SITE);
}
void __ubsan_handle_builtin_unreachable(void*) {
  StopAnywhere("unreachable code is reached", TFK_SITE);
}

[[noreturn]] void tfk_assert_fail(const char* condition, const char* file, unsigned line,
                                  const char*) {
  StopIfOnDevice(Text().Format("assert(%s) failed", condition), "asserts it", TFK_SITE);
  fprintf(stderr, "%s:%u: assert(%s) failed\n", file, line, condition);
  abort();
}
}

}  // namespace tfk::detail::sim
