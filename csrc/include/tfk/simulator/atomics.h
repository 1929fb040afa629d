// Atomics and fences. Part of cuda.h.
#ifndef TFK_SIMULATOR_ATOMICS_H_
#define TFK_SIMULATOR_ATOMICS_H_

namespace tfk::detail::sim {

// Only one thread runs at a time, and none gives way between these two calls.
template <class Value, class Update>
TFK_ALWAYS_INLINE Value Atomically(Value* address, bool is_retry, Update update) {
  union Word {
    TFK_ALWAYS_INLINE Word(uint64_t all) : bits(all) {}
    uint64_t bits;
    Value value;
  } word = BeginAtomic(address, sizeof(Value), is_retry);
  Value old = word.value;
  word.value = update(old);
  EndAtomic(address, sizeof(Value), word.bits);
  return old;
}

}  // namespace tfk::detail::sim

// clang-format off
#define TFK_DETAIL_IN_SCOPE(name, Value, is_retry, result, ...)                               \
  TFK_ALWAYS_INLINE Value name(Value* address, ##__VA_ARGS__, Value value) {                  \
    return ::tfk::detail::sim::Atomically(address, is_retry, [=](Value old) -> Value {        \
      return (void)old, result;                                                               \
    });                                                                                       \
  }
#define TFK_DETAIL_ATOMIC(name, ...)              \
  TFK_DETAIL_IN_SCOPE(name, __VA_ARGS__)          \
  TFK_DETAIL_IN_SCOPE(name##_block, __VA_ARGS__)  \
  TFK_DETAIL_IN_SCOPE(name##_system, __VA_ARGS__)
#define TFK_DETAIL_ORDER_ATOMICS(Value)                                \
  TFK_DETAIL_ATOMIC(atomicMin, Value, true, value < old ? value : old) \
  TFK_DETAIL_ATOMIC(atomicMax, Value, true, value > old ? value : old) \
  TFK_DETAIL_ATOMIC(atomicAnd, Value, true, old & value)               \
  TFK_DETAIL_ATOMIC(atomicOr, Value, true, old | value)                \
  TFK_DETAIL_ATOMIC(atomicXor, Value, false, old ^ value)
#define TFK_DETAIL_INTEGER_ATOMICS(Value)                 \
  TFK_DETAIL_ORDER_ATOMICS(Value)                         \
  TFK_DETAIL_ATOMIC(atomicAdd, Value, false, old + value) \
  TFK_DETAIL_ATOMIC(atomicExch, Value, true, value)       \
  TFK_DETAIL_ATOMIC(atomicCAS, Value, true, old == expected ? value : old, Value expected)
TFK_DETAIL_INTEGER_ATOMICS(int)
TFK_DETAIL_INTEGER_ATOMICS(unsigned)
TFK_DETAIL_INTEGER_ATOMICS(unsigned long long)
TFK_DETAIL_ORDER_ATOMICS(long long)
TFK_DETAIL_IN_SCOPE(atomicCAS, unsigned short, true, old == expected ? value : old, unsigned short expected)
TFK_DETAIL_ATOMIC(atomicSub, int, false, old - value)
TFK_DETAIL_ATOMIC(atomicSub, unsigned, false, old - value)
TFK_DETAIL_ATOMIC(atomicInc, unsigned, false, old >= value ? 0 : old + 1)
TFK_DETAIL_ATOMIC(atomicDec, unsigned, false, old == 0 || old > value ? value : old - 1)
TFK_DETAIL_ATOMIC(atomicExch, float, true, value)
TFK_DETAIL_ATOMIC(atomicAdd, float, false, old + value)
TFK_DETAIL_ATOMIC(atomicAdd, double, false, old + value)
#undef TFK_DETAIL_INTEGER_ATOMICS
#undef TFK_DETAIL_ORDER_ATOMICS
#undef TFK_DETAIL_ATOMIC
// clang-format on

#if TFK_SIMULATED_ARCH >= 900
TFK_ALWAYS_INLINE float2 atomicAdd(float2* address, float2 value) {
  return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)};
}
TFK_ALWAYS_INLINE float4 atomicAdd(float4* address, float4 value) {
  return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y),
          atomicAdd(&address->z, value.z), atomicAdd(&address->w, value.w)};
}
#endif

TFK_ALWAYS_INLINE void __threadfence_block() { ::tfk::detail::sim::Fence(false); }
TFK_ALWAYS_INLINE void __threadfence() { ::tfk::detail::sim::Fence(true); }
TFK_ALWAYS_INLINE void __threadfence_system() { __threadfence(); }

#endif  // TFK_SIMULATOR_ATOMICS_H_
