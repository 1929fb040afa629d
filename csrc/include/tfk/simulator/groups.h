// Cooperative groups for the simulator: the block, its tiles, and the grid's indices.
#ifndef TFK_SIMULATOR_GROUPS_H_
#define TFK_SIMULATOR_GROUPS_H_

#pragma GCC system_header

namespace cooperative_groups {

class thread_block {
 public:
  static TFK_ALWAYS_INLINE void sync(int site = __builtin_LINE()) { __syncthreads(site); }
  static unsigned thread_rank() { return ::tfk::detail::sim::ThreadInBlock(); }
  static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};
inline thread_block this_thread_block() { return {}; }

class grid_group {
 public:
  __attribute__((error("tfk: the simulator does not run grid sync"))) static void sync(int = 0);
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
};
inline grid_group this_grid() { return {}; }

template <unsigned kSize, class Parent = void>
class thread_block_tile {
  static_assert(kSize <= 32 && !(kSize & (kSize - 1)),
                "tfk: the simulator runs tiles of 1, 2, 4, 8, 16 or 32 threads");

 public:
  explicit thread_block_tile(unsigned parent_size) : parent_size_(parent_size) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<kSize, Other>& other)
      : parent_size_(other.meta_group_size() * kSize) {}

  static constexpr unsigned num_threads() { return kSize; }
  static constexpr unsigned size() { return kSize; }
  static unsigned thread_rank() { return thread_block::thread_rank() % kSize; }
  unsigned meta_group_size() const { return (parent_size_ + kSize - 1) / kSize; }
  unsigned meta_group_rank() const { return thread_block::thread_rank() % parent_size_ / kSize; }

  static unsigned tfk_first() { return ::tfk::detail::sim::Lane() & -kSize; }
  static unsigned tfk_mask() { return ~0u >> (32 - kSize) << tfk_first(); }

  // clang-format off
  static TFK_ALWAYS_INLINE void sync(int = 0) { __syncwarp(tfk_mask()); }
  static TFK_ALWAYS_INLINE int any(int predicate) { return __any_sync(tfk_mask(), predicate); }
  static TFK_ALWAYS_INLINE int all(int predicate) { return __all_sync(tfk_mask(), predicate); }
  static TFK_ALWAYS_INLINE unsigned ballot(int predicate) { return __ballot_sync(tfk_mask(), predicate) >> tfk_first(); }
#define TFK_DETAIL_MEMBER(name, Engine)                                      \
  template <class Value>                                                     \
  static TFK_ALWAYS_INLINE Value name(Value value, int lanes) {              \
    return ::tfk::detail::sim::Engine(tfk_mask(), value, lanes, kSize);      \
  }
  TFK_DETAIL_MEMBER(shfl, Shuffle) TFK_DETAIL_MEMBER(shfl_up, ShuffleUp)
  TFK_DETAIL_MEMBER(shfl_down, ShuffleDown) TFK_DETAIL_MEMBER(shfl_xor, ShuffleXor)
#undef TFK_DETAIL_MEMBER
  template <class Value>
  static TFK_ALWAYS_INLINE unsigned match_any(Value value) { return __match_any_sync(tfk_mask(), value) >> tfk_first(); }
  // clang-format on

 private:
  unsigned parent_size_;
};

// The block or a tile, known only at run time.
class thread_group {
 public:
  thread_group(thread_block) : size_(thread_block::size()), is_block_(true) {}
  template <unsigned kSize, class Parent>
  thread_group(thread_block_tile<kSize, Parent>) : size_(kSize) {}

  unsigned num_threads() const { return size_; }
  unsigned size() const { return size_; }
  unsigned thread_rank() const { return thread_block::thread_rank() % size_; }
  TFK_ALWAYS_INLINE void sync(int site = __builtin_LINE()) const {
    if (is_block_) return __syncthreads(site);
    int first = ::tfk::detail::sim::FirstLane(size_);
    __syncwarp(~0u >> (32 - size_) << first);
  }

 private:
  friend thread_group tiled_partition(thread_group, unsigned);

  unsigned size_;
  bool is_block_ = false;
};

inline thread_group tiled_partition(thread_group group, unsigned size) {
  return group.size_ = size, group.is_block_ = false, group;
}

template <unsigned kSize, class Parent>
thread_block_tile<kSize, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<kSize, Parent>(parent.size());
}

template <class Group>
TFK_ALWAYS_INLINE void sync(const Group& group, int site = __builtin_LINE()) {
  group.sync(site);
}

// clang-format off
#define TFK_DETAIL_FUNCTOR(name, result) \
  template <class Value> struct name { Value operator()(Value a, Value b) const { return result; } };
TFK_DETAIL_FUNCTOR(plus, a + b) TFK_DETAIL_FUNCTOR(less, b < a ? b : a)
TFK_DETAIL_FUNCTOR(greater, a < b ? b : a) TFK_DETAIL_FUNCTOR(bit_and, a & b)
TFK_DETAIL_FUNCTOR(bit_or, a | b) TFK_DETAIL_FUNCTOR(bit_xor, a ^ b);
#undef TFK_DETAIL_FUNCTOR
// clang-format on

template <class Tile, class Value, class Combine>
TFK_ALWAYS_INLINE Value reduce(const Tile& tile, Value value, Combine combine) {
  for (unsigned lanes = tile.size() / 2; lanes; lanes /= 2) {
    value = combine(value, tile.shfl_xor(value, lanes));
  }
  return value;
}

template <class Tile, class Value, class Combine = plus<Value>>
TFK_ALWAYS_INLINE Value inclusive_scan(const Tile& tile, Value value, Combine combine = {}) {
  return ::tfk::detail::sim::Fold(tile.tfk_mask(), value, combine, ::tfk::detail::sim::Lane() + 1);
}

template <class Tile, class Value, class Combine = plus<Value>>
TFK_ALWAYS_INLINE Value exclusive_scan(const Tile& tile, Value value, Combine combine = {}) {
  value = tile.shfl_up(inclusive_scan(tile, value, combine), 1);
  return tile.thread_rank() ? value : Value{};
}

}  // namespace cooperative_groups
#endif  // TFK_SIMULATOR_GROUPS_H_
