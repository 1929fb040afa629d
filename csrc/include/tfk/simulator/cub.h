// cub's reductions and scans of a warp and a block, for the simulator. Like cub's own, those of a
// block go through their TempStorage, so using it again without a barrier is a race.
#ifndef TFK_SIMULATOR_CUB_H_
#define TFK_SIMULATOR_CUB_H_

#pragma GCC system_header

#define CUB_VERSION 300000

// clang-format off
#define TFK_DETAIL_FUNCTOR(name, result)                                                 \
  template <class = void> struct name {                                                  \
    template <class Value> Value operator()(Value a, Value b) const { return result; }   \
  };
namespace cuda {
TFK_DETAIL_FUNCTOR(maximum, a < b ? b : a)
TFK_DETAIL_FUNCTOR(minimum, b < a ? b : a)
namespace std { TFK_DETAIL_FUNCTOR(plus, a + b) }
}  // namespace cuda
#undef TFK_DETAIL_FUNCTOR
// clang-format on

namespace cub {

using Sum = ::cuda::std::plus<>;
using Max = ::cuda::maximum<>;
using Min = ::cuda::minimum<>;

template <class Key, class Value>
struct KeyValuePair {
  KeyValuePair() = default;
  KeyValuePair(const Key& its_key, const Value& its_value) : key(its_key), value(its_value) {}

  Key key;
  Value value;
};

// Of equal values, the lower key wins.
struct ArgMax {
  template <class Pair>
  Pair operator()(Pair a, Pair b) const {
    return b.value > a.value || (b.value == a.value && b.key < a.key) ? b : a;
  }
};
struct ArgMin {
  template <class Pair>
  Pair operator()(Pair a, Pair b) const {
    return b.value < a.value || (b.value == a.value && b.key < a.key) ? b : a;
  }
};

enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

namespace detail {

using ::tfk::detail::sim::Fold;
using ::tfk::detail::sim::FromLane;
using ::tfk::detail::sim::Lane;
using ::tfk::detail::sim::ThreadInBlock;

// A team of `kThreads` is a part of a warp.
template <class Value, int kThreads>
struct WarpTeam {
  struct TempStorage {};
  explicit WarpTeam(TempStorage&) {}

  static int First() { return kThreads & (kThreads - 1) ? 0 : Lane() & -kThreads; }
  static int Rank() { return Lane() - First(); }
  static unsigned Mask() { return ~0u >> (32 - kThreads) << First(); }

  // Of the first `count` threads' values, for a count of at least 1.
  template <class Combine>
  TFK_ALWAYS_INLINE Value Total(Value value, Combine combine, int count) {
    return Fold(Mask(), value, combine, First() + count);
  }
  // `before` is of the threads before this one, and means nothing for the first.
  template <class Combine>
  TFK_ALWAYS_INLINE void Prefix(Value value, Combine combine, Value& before, Value& total) {
    before = Total(value, combine, Rank());
    total = Total(value, combine, kThreads);
  }
  TFK_ALWAYS_INLINE Value Broadcast(Value value, int rank) {
    return FromLane(Mask(), value, First() + rank);
  }
};

template <class Value, int kThreads>
struct BlockTeam {
  static constexpr int kWarps = (kThreads + 31) / 32;
  struct TempStorage {
    Value warps[kWarps], prefix;
  };
  TFK_ALWAYS_INLINE explicit BlockTeam(TempStorage& given) : storage(given) {}
  TFK_ALWAYS_INLINE BlockTeam() : storage(Own()) {}

  static TempStorage& Own() {
    __shared__ TempStorage cub_storage;
    return cub_storage;
  }
  static int Rank() { return ThreadInBlock(); }

  TFK_ALWAYS_INLINE void Share(Value of_warp) {
    if (blockDim.x * blockDim.y * blockDim.z < kThreads && Rank() == 0 && !is_partial) {
      ::tfk::detail::sim::Trap("the block has fewer threads than its cub class was told");
    }
    if (Lane() == 0) storage.warps[Rank() / 32] = of_warp;
    __syncthreads();
  }
  template <class Combine>
  TFK_ALWAYS_INLINE Value Total(Value value, Combine combine, int count) {
    is_partial = count < kThreads;
    Share(value = Fold(~0u, value, combine, count - Rank() / 32 * 32));
    for (int warp = 1; Rank() == 0 && warp < kWarps && warp * 32 < count; ++warp) {
      value = combine(value, Value(storage.warps[warp]));
    }
    return value;
  }
  template <class Combine>
  TFK_ALWAYS_INLINE void Prefix(Value value, Combine combine, Value& before, Value& total) {
    before = Fold(~0u, value, combine, Lane());
    Share(Fold(~0u, value, combine));
    total = storage.warps[0];
    for (int warp = 1; warp < kWarps; ++warp) {
      if (warp == Rank() / 32) before = Lane() ? combine(total, before) : total;
      total = combine(total, Value(storage.warps[warp]));
    }
  }

  TempStorage& storage;
  bool is_partial = false;
};

// Only the first thread gets the result. The others get their own value back, so that a kernel
// which relies on more is wrong here too.
template <class Value, int kThreads, class Team>
struct Reductions : Team {
  using Team::Team;

  template <class Combine>
  TFK_ALWAYS_INLINE Value Reduce(Value value, Combine combine, int count = kThreads) {
    Value total = this->Total(value, combine, count);
    return Team::Rank() ? value : total;
  }
  template <int kItems, class Combine>
  TFK_ALWAYS_INLINE Value Reduce(Value (&items)[kItems], Combine combine) {
    Value value = items[0];
    for (int i = 1; i < kItems; ++i) value = combine(value, items[i]);
    return Reduce(value, combine);
  }
  TFK_ALWAYS_INLINE Value Sum(Value value, int count = kThreads) {
    return Reduce(value, cub::Sum(), count);
  }
  template <int kItems>
  TFK_ALWAYS_INLINE Value Sum(Value (&items)[kItems]) {
    return Reduce(items, cub::Sum());
  }
};

// Each scan takes one item or an array, and last a place for the total, or a function from the
// total to the block's prefix.
template <class Value, class Team>
struct Scans : Team {
  using Team::Team;

  // clang-format off
  template <class In, class Out, class Combine, class... Last>
  TFK_ALWAYS_INLINE void InclusiveScan(const In& in, Out& out, Combine combine, Last&... last) { Run<true>(in, out, nullptr, combine, last...); }
  template <class In, class Out, class Combine, class... Last>
  TFK_ALWAYS_INLINE auto ExclusiveScan(const In& in, Out& out, Value first, Combine combine, Last&... last) -> decltype(void(combine(first, first))) { Run<false>(in, out, &first, combine, last...); }
  template <class In, class Out, class Combine, class... Last>
  TFK_ALWAYS_INLINE auto ExclusiveScan(const In& in, Out& out, Combine combine, Last&... last) -> decltype(void(combine(Value(), Value()))) { Run<false>(in, out, nullptr, combine, last...); }
  template <class In, class Out, class... Last>
  TFK_ALWAYS_INLINE void InclusiveSum(const In& in, Out& out, Last&... last) { InclusiveScan(in, out, cub::Sum(), last...); }
  template <class In, class Out, class... Last>
  TFK_ALWAYS_INLINE void ExclusiveSum(const In& in, Out& out, Last&... last) { ExclusiveScan(in, out, Value(), cub::Sum(), last...); }
  // clang-format on

 private:
  template <bool kInclusive, class In, class Out, class Combine, class... Last>
  TFK_ALWAYS_INLINE void Run(const In& in, Out& out, const Value* first, Combine combine,
                             Last&... last) {
    constexpr int kItems = ::tfk::detail::CArray<Out>::kRank ? sizeof out / sizeof(Value) : 1;
    Value items[kItems], before, total, start = first ? *first : Value();
    for (int i = 0; i < kItems; ++i) items[i] = At(in, i);
    Value own = items[0];
    for (int i = 1; i < kItems; ++i) own = combine(own, items[i]);
    this->Prefix(own, combine, before, total);
    bool has_start = (Finish(total, start, last) || ... || first), has_before = Team::Rank();
    if (has_start) before = has_before ? combine(start, before) : start, has_before = true;
    for (int i = 0; i < kItems; ++i, has_before = true) {
      Value through = has_before ? combine(before, items[i]) : items[i];
      At(out, i) = kInclusive ? through : before;
      before = through;
    }
  }

  template <class Items>
  static TFK_ALWAYS_INLINE auto& At(Items& items, int index) {
    if constexpr (::tfk::detail::CArray<Items>::kRank != 0) {
      return items[index];
    } else {
      return items;
    }
  }

  TFK_ALWAYS_INLINE bool Finish(Value total, Value&, Value& place) { return place = total, false; }
  template <class Callback>
  TFK_ALWAYS_INLINE bool Finish(Value total, Value& start, Callback& prefix_of) {
    if (Team::Rank() < 32) start = prefix_of(total);
    if (Team::Rank() == 0) this->storage.prefix = start;
    __syncthreads();
    return start = this->storage.prefix, true;
  }
};

}  // namespace detail

// clang-format off
#define TFK_DETAIL_CLASS(name, ...) struct name : __VA_ARGS__ { using Base = __VA_ARGS__; using Base::Base; };
template <class Value, int kThreads = 32>
TFK_DETAIL_CLASS(WarpReduce, detail::Reductions<Value, kThreads, detail::WarpTeam<Value, kThreads>>)
template <class Value, int kThreads = 32>
TFK_DETAIL_CLASS(WarpScan, detail::Scans<Value, detail::WarpTeam<Value, kThreads>>)
template <class Value, int kX, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int kY = 1, int kZ = 1>
TFK_DETAIL_CLASS(BlockReduce, detail::Reductions<Value, kX * kY * kZ, detail::BlockTeam<Value, kX * kY * kZ>>)
template <class Value, int kX, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int kY = 1, int kZ = 1>
TFK_DETAIL_CLASS(BlockScan, detail::Scans<Value, detail::BlockTeam<Value, kX * kY * kZ>>)
#undef TFK_DETAIL_CLASS
// clang-format on

}  // namespace cub
#endif  // TFK_SIMULATOR_CUB_H_
