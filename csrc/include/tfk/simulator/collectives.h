// Barriers, shuffles and votes. Part of cuda.h.
#ifndef TFK_SIMULATOR_COLLECTIVES_H_
#define TFK_SIMULATOR_COLLECTIVES_H_

// The rewriter gives each barrier its `site`, since the compiler may copy or merge the calls.
TFK_ALWAYS_INLINE void __syncthreads(int site = __builtin_LINE()) {
  ::tfk::detail::sim::Barrier(site);
}
TFK_ALWAYS_INLINE int __syncthreads_count(int predicate, int site = __builtin_LINE()) {
  return ::tfk::detail::sim::Barrier(site, predicate);
}
TFK_ALWAYS_INLINE int __syncthreads_or(int predicate, int site = __builtin_LINE()) {
  return __syncthreads_count(predicate, site) != 0;
}
TFK_ALWAYS_INLINE int __syncthreads_and(int predicate, int site = __builtin_LINE()) {
  return __syncthreads_count(!predicate, site) == 0;
}

TFK_ALWAYS_INLINE void __syncwarp(unsigned mask = ~0u) {
  ::tfk::detail::sim::Exchange(::tfk::detail::sim::Collective::kSync, mask);
}
TFK_ALWAYS_INLINE unsigned __activemask(int site = __builtin_LINE()) {
  return ::tfk::detail::sim::ActiveLanes(site);
}
TFK_ALWAYS_INLINE unsigned __ballot_sync(unsigned mask, int predicate) {
  return ::tfk::detail::sim::Exchange(::tfk::detail::sim::Collective::kBallot, mask,
                                      predicate != 0);
}
TFK_ALWAYS_INLINE int __any_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
TFK_ALWAYS_INLINE int __all_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}
TFK_ALWAYS_INLINE int __uni_sync(unsigned mask, int predicate) {
  return __all_sync(mask, predicate) | __all_sync(mask, !predicate);
}

namespace tfk::detail::sim {

TFK_ALWAYS_INLINE int Lane() { return ThreadInBlock() % warpSize; }

template <class Value>
TFK_ALWAYS_INLINE Value FromLane(unsigned mask, Value value, int source) {
  for (size_t at = 0; at < sizeof value; at += 8) {
    size_t bytes = sizeof value - at < 8 ? sizeof value - at : 8;
    uint64_t word = 0;
    __builtin_memcpy(&word, reinterpret_cast<char*>(&value) + at, bytes);
    word = Exchange(Collective::kShuffle, mask, word, source);
    __builtin_memcpy(reinterpret_cast<char*>(&value) + at, &word, bytes);
  }
  return value;
}

// The first lane of this thread's group of `width`.
TFK_ALWAYS_INLINE int FirstLane(int width) {
  if (width < 1 || width > warpSize || (width & (width - 1))) {
    Trap("a shuffle's width is not a power of two up to 32");
  }
  return Lane() & -width;
}

template <class Value>
TFK_ALWAYS_INLINE Value Shuffle(unsigned mask, Value value, int source, int width) {
  return FromLane(mask, value, FirstLane(width) + (source & (width - 1)));
}
template <class Value>
TFK_ALWAYS_INLINE Value ShuffleUp(unsigned mask, Value value, unsigned delta, int width) {
  int source = Lane() - int(delta % warpSize);
  return FromLane(mask, value, source < FirstLane(width) ? Lane() : source);
}
template <class Value>
TFK_ALWAYS_INLINE Value ShuffleDown(unsigned mask, Value value, unsigned delta, int width) {
  int source = Lane() + int(delta % warpSize);
  return FromLane(mask, value, source >= FirstLane(width) + width ? Lane() : source);
}
template <class Value>
TFK_ALWAYS_INLINE Value ShuffleXor(unsigned mask, Value value, int lanes, int width) {
  int source = Lane() ^ (lanes & (warpSize - 1));
  return FromLane(mask, value, source >= FirstLane(width) + width ? Lane() : source);
}

// Combines the values of the lanes in `mask` that are below `end`, in order. Lanes that have
// returned are left out.
template <class Value, class Combine>
TFK_ALWAYS_INLINE Value Fold(unsigned mask, Value value, Combine combine, int end = warpSize) {
  unsigned lanes = __ballot_sync(mask, true);
  Value total = FromLane(mask, value, __builtin_ctz(lanes));
  while (lanes &= lanes - 1) {
    Value next = FromLane(mask, value, __builtin_ctz(lanes));
    if (__builtin_ctz(lanes) < end) total = combine(total, next);
  }
  return total;
}

}  // namespace tfk::detail::sim

// clang-format off
#define TFK_DETAIL_SHUFFLE(name, Engine, Value, Lanes)                                        \
  TFK_ALWAYS_INLINE Value name(unsigned mask, Value value, Lanes lanes, int width = warpSize) { \
    return ::tfk::detail::sim::Engine(mask, value, lanes, width);                             \
  }
#define TFK_DETAIL_SHUFFLES(Value)                                   \
  TFK_DETAIL_SHUFFLE(__shfl_sync, Shuffle, Value, int)               \
  TFK_DETAIL_SHUFFLE(__shfl_up_sync, ShuffleUp, Value, unsigned)     \
  TFK_DETAIL_SHUFFLE(__shfl_down_sync, ShuffleDown, Value, unsigned) \
  TFK_DETAIL_SHUFFLE(__shfl_xor_sync, ShuffleXor, Value, int)
TFK_DETAIL_SHUFFLES(int) TFK_DETAIL_SHUFFLES(unsigned) TFK_DETAIL_SHUFFLES(long)
TFK_DETAIL_SHUFFLES(unsigned long) TFK_DETAIL_SHUFFLES(long long)
TFK_DETAIL_SHUFFLES(unsigned long long) TFK_DETAIL_SHUFFLES(float) TFK_DETAIL_SHUFFLES(double)

#define TFK_DETAIL_REDUCE(name, Value, result)                                          \
  TFK_ALWAYS_INLINE Value __reduce_##name##_sync(unsigned mask, Value value) {          \
    return ::tfk::detail::sim::Fold(mask, value, [](Value a, Value b) { return result; }); \
  }
TFK_DETAIL_REDUCE(add, int, a + b) TFK_DETAIL_REDUCE(add, unsigned, a + b)
TFK_DETAIL_REDUCE(min, int, a < b ? a : b) TFK_DETAIL_REDUCE(min, unsigned, a < b ? a : b)
TFK_DETAIL_REDUCE(max, int, a > b ? a : b) TFK_DETAIL_REDUCE(max, unsigned, a > b ? a : b)
TFK_DETAIL_REDUCE(and, unsigned, a & b) TFK_DETAIL_REDUCE(or, unsigned, a | b)
TFK_DETAIL_REDUCE(xor, unsigned, a ^ b);
#undef TFK_DETAIL_REDUCE
// clang-format on

template <class Value>
TFK_ALWAYS_INLINE unsigned __match_any_sync(unsigned mask, Value value) {
  unsigned equal = 0;
  for (unsigned lanes = __ballot_sync(mask, true); lanes; lanes &= lanes - 1) {
    Value theirs = ::tfk::detail::sim::FromLane(mask, value, __builtin_ctz(lanes));
    if (!__builtin_memcmp(&theirs, &value, sizeof value)) equal |= lanes & -lanes;
  }
  return equal;
}

template <class Value>
TFK_ALWAYS_INLINE unsigned __match_all_sync(unsigned mask, Value value, int* are_equal) {
  unsigned lanes = __ballot_sync(mask, true);
  *are_equal = __match_any_sync(mask, value) == lanes;
  return *are_equal ? mask : 0;
}

#endif  // TFK_SIMULATOR_COLLECTIVES_H_
