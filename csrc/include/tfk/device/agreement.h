// Proves that a launcher and a kernel from different compilers agree on layouts and constants.
//
// Each side computes the same list of facts, and spells it into a symbol's name. The library
// defines only NVRTC's, so it links only if the host's is the same.
#ifndef TFK_DEVICE_AGREEMENT_H_
#define TFK_DEVICE_AGREEMENT_H_

#include <tfk/device/base.h>

#ifdef __CUDACC_RTC__
template <unsigned long long... Facts>
__device__ char tfk_agreed;
#else
template <unsigned long long... Facts>
extern __attribute__((visibility("hidden"))) char tfk_agreed;

// In place of a class member's `__device__` body. Nothing defines it.
[[noreturn]] void tfk_runs_on_the_gpu_only();
#endif

namespace tfk::detail {

template <class Type>
constexpr unsigned long long Fact() {
  if constexpr (requires { sizeof(Type); } && !kSame<Type, void>) {
    return sizeof(Type) << 16 | alignof(Type);
  } else {
    return 0;
  }
}

template <auto Value>
constexpr unsigned long long Fact() {
  if constexpr (kSame<decltype(Value), float> || kSame<decltype(Value), double>) {
    return __builtin_bit_cast(unsigned long long, double(Value));
  } else if constexpr (requires { static_cast<unsigned long long>(Value); }) {
    return static_cast<unsigned long long>(Value);
  } else {
    return Fact<decltype(Value)>();
  }
}

template <class Parameter>
inline constexpr unsigned long long kParameterFact = Fact<Parameter>();
template <class Pointee>
inline constexpr unsigned long long kParameterFact<Pointee*> = ~Fact<Pointee>();

template <class Kernel>
inline constexpr unsigned long long kLayoutFact = 0;
template <class First, class... Rest>
inline constexpr unsigned long long kLayoutFact<void(First, Rest...)> =
    kLayoutFact<void(Rest...)> * 0x100000001b3 + kParameterFact<First>;

#ifndef __CUDACC_RTC__
inline void LinkTo(const char* symbol) { asm volatile("" : : "r"(symbol)); }
#endif

}  // namespace tfk::detail
#endif  // TFK_DEVICE_AGREEMENT_H_
