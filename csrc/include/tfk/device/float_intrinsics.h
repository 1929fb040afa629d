// CUDA's functions for the small floats. Part of floats.h.
//
// They are found through their arguments' namespace, and are templates, so that a user's own
// overload for one of these types wins.
#ifndef TFK_DEVICE_FLOAT_INTRINSICS_H_
#define TFK_DEVICE_FLOAT_INTRINSICS_H_

namespace tfk::detail {

template <int Exponent, int Mantissa, bool Finite>
__device__ TFK_ALWAYS_INLINE SmallFloat<Exponent, Mantissa, Finite> atomicAdd(
    SmallFloat<Exponent, Mantissa, Finite>* address,
    Identity<SmallFloat<Exponent, Mantissa, Finite>> value) {
  using Small = SmallFloat<Exponent, Mantissa, Finite>;
#ifdef TFK_SIMULATE
  return sim::Atomically(address, false, [=](Small old) { return Small(old + value); });
#else
  Small before;
#ifdef __CUDA_ARCH__
  if constexpr (Mantissa == 10 && __CUDA_ARCH__ >= 700) {
    asm volatile("atom.add.noftz.f16 %0, [%1], %2;"
                 : "=h"(before.bits)
                 : "l"(address), "h"(value.bits)
                 : "memory");
  } else if constexpr (Mantissa == 7 && __CUDA_ARCH__ >= 900) {
    asm volatile("atom.add.noftz.bf16 %0, [%1], %2;"
                 : "=h"(before.bits)
                 : "l"(address), "h"(value.bits)
                 : "memory");
  } else
#endif
  {
    // Swaps the whole word that holds it, until no other thread has come between.
    unsigned offset = reinterpret_cast<uintptr_t>(address) % 4, shift = 8 * offset;
    auto* word = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(address) - offset);
    unsigned seen = *word, expected;
    do {
      expected = seen;
      before.bits = static_cast<typename Small::Bits>(seen >> shift);
      unsigned change = before.bits ^ Small(float(before) + float(value)).bits;
      seen = ::atomicCAS(word, expected, expected ^ change << shift);
    } while (seen != expected);
  }
  return before;
#endif
}

template <int Exponent, int Mantissa, bool Finite>
__device__ TFK_ALWAYS_INLINE SmallFloat<Exponent, Mantissa, Finite> atomicAdd(
    typename SmallFloat<Exponent, Mantissa, Finite>::Twin* address,
    SmallFloat<Exponent, Mantissa, Finite> value) {
  return atomicAdd(reinterpret_cast<decltype(value)*>(address), value);
}

template <int Exponent, int Mantissa, bool Finite>
__device__ TFK_ALWAYS_INLINE SmallFloat<Exponent, Mantissa, Finite> __ldg(
    const SmallFloat<Exponent, Mantissa, Finite>* address) {
  return BitCast<SmallFloat<Exponent, Mantissa, Finite>>(::__ldg(&address->bits));
}

// Otherwise this would be CUDA's average of two integers.
template <int Exponent, int Mantissa, bool Finite>
__device__ SmallFloat<Exponent, Mantissa, Finite> __hadd(SmallFloat<Exponent, Mantissa, Finite> a,
                                                         SmallFloat<Exponent, Mantissa, Finite> b) {
  return float(a) + float(b);
}

}  // namespace tfk::detail
#endif  // TFK_DEVICE_FLOAT_INTRINSICS_H_
