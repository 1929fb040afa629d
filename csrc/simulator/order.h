// What orders two threads' accesses. Time counts a block's barriers, fences and the like.
//
// A hand-over through a fence and an atomic is followed for each block, not for each address. That
// may miss a race in a kernel that has one, but reports none that is not there.
#pragma once

#include <string.h>
#include <tfk/simulator/engine.h>

#include <algorithm>
#include <vector>

namespace tfk::detail::sim {
namespace {

enum Kind : uint32_t { kRead, kVolatileRead, kAtomic, kWrite, kVolatileWrite };

struct Access {
  uint32_t thread;  // The block's number, shifted, and the thread's in it.
  uint32_t time;
  uint32_t site : 29;  // An offset in the library. It is 0 for no access.
  Kind kind : 3;
};

class Order {
 public:
  void BeginLaunch(int shift) { shift_ = shift, has_polled_ = false, released_.clear(); }

  void BeginBlock(uint32_t block, int threads) {
    block_ = block;
    if (has_clocks_) memset(warp_clocks_, 0, threads_ * sizeof *warp_clocks_);
    if (fence_) memset(fenced_, 0, sizeof fenced_), memset(published_, 0, sizeof published_);
    now_ = 1, barrier_ = fence_ = device_fence_ = 0;
    has_clocks_ = has_acquired_ = false;
    last_turn_ = last_acquire_ = 0;
    threads_ = (threads + 31) & -32;
  }

  TFK_ALWAYS_INLINE Access Stamp(int thread, uint32_t site, Kind kind) const {
    return {block_ << shift_ | thread, now_, site, kind};
  }
  uint32_t BlockOf(Access access) const { return access.thread >> shift_; }
  int ThreadOf(Access access) const { return access.thread & ((1 << shift_) - 1); }

  void Barrier() { barrier_ = ++now_; }

  // A shuffle or a vote orders no write. It does wait for what was read before it.
  void Meet(int warp, unsigned mask, bool orders_writes) {
    has_clocks_ = true, ++now_;
    for (int writes = 0; writes <= orders_writes; ++writes) {
      uint32_t known[32] = {};
      for (unsigned lanes = mask; lanes && ~mask; lanes &= lanes - 1) {
        uint32_t* own = warp_clocks_[32 * warp + __builtin_ctz(lanes)][writes];
        for (int lane = 0; lane < 32; ++lane) known[lane] = std::max(known[lane], own[lane]);
      }
      for (unsigned lanes = mask; lanes; lanes &= lanes - 1) known[__builtin_ctz(lanes)] = now_;
      for (unsigned lanes = mask; lanes; lanes &= lanes - 1) {
        memcpy(warp_clocks_[32 * warp + __builtin_ctz(lanes)][writes], known, sizeof known);
      }
    }
  }

  void Fence(int thread, bool is_for_other_blocks) {
    fenced_[thread] = fence_ = ++now_;
    if (is_for_other_blocks) device_fence_ = now_;
  }

  // Each comes with an atomic or volatile access.
  void Acquire(int thread) {
    has_acquired_ = true;
    has_polled_ |= (last_acquire_ = Moment(thread)) == last_turn_;
  }
  void Release(int thread) {
    published_[thread] = fenced_[thread];
    if (released_.size() <= block_) released_.resize(block_ + 1);
    released_[block_] = {device_fence_, ++now_};
  }

  // A launch polls if such an access comes right before or after a turn of a loop that may wait.
  void Turn(int thread) { has_polled_ |= (last_turn_ = Moment(thread)) == last_acquire_; }
  bool HasPolled() const { return has_polled_; }

  // 0 for one thread, 1 for one warp, 2 for one block, and else 3.
  TFK_ALWAYS_INLINE int Distance(Access a, Access b) const {
    uint32_t difference = a.thread ^ b.thread;
    return difference >> shift_ ? 3 : difference >> 5 ? 2 : difference != 0;
  }

  // `later` is the running thread's.
  TFK_ALWAYS_INLINE bool IsBefore(Access earlier, Access later) const {
    int distance = Distance(earlier, later), thread = ThreadOf(earlier);
    if (distance == 0) return true;
    if (distance == 3) return has_acquired_ && WasReleased(earlier, later.kind);
    if (earlier.time < barrier_) return true;
    bool is_write = earlier.kind >= kAtomic;
    if (distance == 1 && earlier.time < warp_clocks_[ThreadOf(later)][is_write][thread % 32]) {
      return true;
    }
    return has_acquired_ && (earlier.kind == kAtomic ? 0 : earlier.time) < published_[thread];
  }

  // Whether it matters which of the two comes first.
  TFK_ALWAYS_INLINE bool Conflict(Access a, Access b, Space space) const {
    if (a.kind <= kVolatileRead && b.kind <= kVolatileRead) return false;
    if (a.kind == kRead || a.kind == kWrite || b.kind == kRead || b.kind == kWrite) return true;
    if (a.kind == kAtomic || b.kind == kAtomic) return false;
    if (fenced_[ThreadOf(a.kind == kVolatileWrite ? a : b)]) return false;
    // With no fence, this is code that expects a warp to run in step or lacks a barrier, not a
    // flag.
    return Distance(a, b) == 1 || (space == Space::kShared && a.kind != b.kind);
  }

 private:
  struct Released {
    uint32_t writes, reads;  // The times before which other blocks may rely on them.
  };

  uint64_t Moment(int thread) const { return uint64_t{now_} * kMostThreads + thread; }

  bool WasReleased(Access earlier, Kind later) const {
    if (BlockOf(earlier) >= released_.size()) return false;
    Released released = released_[BlockOf(earlier)];
    // The last block may reset a counter, but only after a fence may it read a sum.
    if (earlier.kind == kAtomic) return later >= kWrite || released.writes;
    return earlier.time < (earlier.kind >= kWrite ? released.writes : released.reads);
  }

  int shift_, threads_;
  uint32_t block_, now_, barrier_, fence_, device_fence_;
  uint64_t last_turn_, last_acquire_;
  bool has_clocks_, has_acquired_, has_polled_;
  // For each thread: when it last met each lane of its warp, for reads and for writes.
  uint32_t warp_clocks_[kMostThreads][2][32];
  uint32_t fenced_[kMostThreads], published_[kMostThreads];
  std::vector<Released> released_;
};

Order order;

}  // namespace
}  // namespace tfk::detail::sim
