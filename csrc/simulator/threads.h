// Runs the threads of one block, and makes them wait for each other.
//
// A fiber takes one thread after another until one must wait, so a kernel with no barrier costs a
// function call for each thread.
#pragma once

#include "races.h"

namespace tfk::detail::sim {

int budget;

namespace {

constexpr int kSlice = 500 * kWaitingTurn, kMostWaitingTurns = 50'000'000;

enum class Waits { kForNothing, kAtBarrier, kInWarp, kForActiveLanes };

struct Thread {
  uint3 index;
  Waits waits;
  Fiber* fiber;
  uint32_t site;
  int label;  // Of a barrier or __activemask(), or the lane that a shuffle reads.
  Collective kind;
  unsigned mask;
  uint64_t value, result;
};

Thread threads[kMostThreads];
Fiber fibers[kMostThreads];

struct {
  int size, started, live, fibers_used;
  int at_barrier, first_at_barrier, votes;
  int slices;  // Used up since a thread last ended.
  unsigned live_lanes[kMostThreads / 32], waiting_lanes[kMostThreads / 32];
  unsigned head, tail;
  uint16_t ready[kMostThreads];
} block;

void MakeReady(int thread) {
  threads[thread].waits = Waits::kForNothing;
  block.ready[block.tail++ % kMostThreads] = thread;
}

Text WaitText(int thread) {
  const Thread& self = threads[thread];
  Text action;
  if (self.waits == Waits::kAtBarrier) return Step("waits at the barrier", self.site, thread);
  return Step(action.Format("waits for the lanes 0x%08x", self.mask).c_str(), self.site, thread);
}

// Some thread waits in its warp, as a barrier alone cannot be stuck.
[[noreturn]] void StopAtDeadlock() {
  int warp = 0;
  while (!block.waiting_lanes[warp]) ++warp;
  int first = 32 * warp + __builtin_ctz(block.waiting_lanes[warp]), other = first;
  for (unsigned lanes = threads[first].mask & block.live_lanes[warp]; lanes; lanes &= lanes - 1) {
    other = 32 * warp + __builtin_ctz(lanes);
    const Thread &a = threads[first], &b = threads[other];
    if (a.waits != b.waits || a.mask != b.mask || a.kind != b.kind) break;
  }
  Stop(Finding(Text().Format("threads wait for each other for ever"), WaitText(first),
               WaitText(other)));
}

void TakeThreads();

// Goes on with another thread, or on the host's stack once the block has ended.
[[noreturn]] void RunNext() {
  if (block.started < block.size) {
    fiber = &fibers[block.fibers_used];
    fiber->Begin(block.fibers_used++, TakeThreads);
  }
  if (block.head == block.tail) block.live ? StopAtDeadlock() : Jump(launcher);
  running = block.ready[block.head++ % kMostThreads];
  threadIdx = threads[running].index, fiber = threads[running].fiber;
  Jump(fiber->resume);
}

// Returns once the thread has been made ready, and its turn has come.
__attribute__((noinline)) void Pause(bool visits_host = false) {
  if (!overwrites.empty()) SettleOverwrites();
  threads[running].fiber = fiber;
  if (!TFK_MARK(fiber->resume)) visits_host ? Jump(launcher) : RunNext();
}

void OpenBarrier() {
  if (!block.at_barrier || block.at_barrier < block.live) return;
  order.Barrier();
  for (int thread = 0; thread < block.size; ++thread) {
    if (threads[thread].waits == Waits::kAtBarrier)
      threads[thread].result = block.votes, MakeReady(thread);
  }
  block.at_barrier = block.votes = 0;
}

// Ends the collective that `thread` waits in, if all its lanes have come or returned.
void OpenCollective(int thread) {
  const int warp = thread / 32;
  Thread* const lanes = threads + 32 * warp;
  const unsigned mask = threads[thread].mask, present = mask & block.live_lanes[warp];
  const Collective kind = threads[thread].kind;
  if (present & ~block.waiting_lanes[warp]) return;
  unsigned ballot = 0;
  for (unsigned rest = present; rest; rest &= rest - 1) {
    const Thread& each = lanes[__builtin_ctz(rest)];
    if (each.mask != mask || each.kind != kind) return;
    if (each.value) ballot |= rest & -rest;
  }
  if (gpu.checks) order.Meet(warp, mask, kind == Collective::kSync);
  block.waiting_lanes[warp] &= ~present;
  for (unsigned rest = present; rest; rest &= rest - 1) {
    int lane = __builtin_ctz(rest), source = lanes[lane].label;
    if (kind == Collective::kShuffle && gpu.checks && !(present >> source & 1)) {
      Text what;
      what.Format("a shuffle reads lane %d, which ", source);
      if (!(mask >> source & 1)) {
        what.Format("is outside its mask 0x%08x", mask);
      } else {
        what.Format(32 * warp + source < block.size ? "has returned" : "the block does not have");
      }
      Stop(Finding(what, Step("shuffles", lanes[lane].site, 32 * warp + lane)));
    }
    lanes[lane].result = kind == Collective::kShuffle ? lanes[source].value : ballot;
    MakeReady(32 * warp + lane);
  }
}

// It saves every register above `top`, where no overrun of a local array may reach them.
__attribute__((noinline)) bool RunThread() {
  __builtin_unwind_init();
  char lowest;
  fiber->top = uintptr_t(&lowest);
  try {
    kernel.run(kernel.body);
    return true;
  } catch (...) {
    thrown = std::current_exception();
    return false;
  }
}

__attribute__((noinline)) void RunThreads() {
  while (block.started < block.size) {
    running = block.started++;
    threadIdx = threads[running].index;
    if (!RunThread()) Jump(launcher);
    if (TFK_UNLIKELY(!overwrites.empty())) SettleOverwrites();
    const int warp = running / 32;
    --block.live, block.slices = 0, block.live_lanes[warp] &= ~(1u << running % 32);
    if (block.at_barrier) OpenBarrier();
    for (unsigned rest = block.waiting_lanes[warp]; rest;
         rest &= (rest - 1) & block.waiting_lanes[warp]) {
      OpenCollective(32 * warp + __builtin_ctz(rest));
    }
  }
  RunNext();
}

void TakeThreads() {
  TFK_MARK(fiber->start);
  RunThreads();
}

void ResetThreads(dim3 sizes) {
  block.size = 0, budget = kSlice;
  for (unsigned z = 0; z < sizes.z; ++z) {
    for (unsigned y = 0; y < sizes.y; ++y) {
      for (unsigned x = 0; x < sizes.x; ++x) {
        threads[block.size].index = {x, y, z}, threads[block.size++].waits = Waits::kForNothing;
      }
    }
  }
}

void BeginBlock() {
  block.live = block.size;
  block.started = block.fibers_used = block.at_barrier = block.votes = block.slices = 0;
  block.head = block.tail = 0;
  for (int first = 0; first < block.size; first += 32) {
    block.live_lanes[first / 32] = ~0u >> std::max(0, first + 32 - block.size);
    block.waiting_lanes[first / 32] = 0;
  }
}

// Returns when the block has ended or stopped, or a slice is used up.
__attribute__((noinline)) void RunSlice() {
  if (!TFK_MARK(launcher)) RunNext();
}

}  // namespace

int Barrier(int label, bool predicate) {
  Thread& self = threads[running];
  self.waits = Waits::kAtBarrier, self.label = label, self.site = TFK_SITE;
  if (!block.at_barrier++) block.first_at_barrier = running;
  if (gpu.checks && threads[block.first_at_barrier].label != label) {
    Stop(Finding(Text().Format("threads wait at different barriers"),
                 WaitText(block.first_at_barrier), WaitText(running)));
  }
  block.votes += predicate;
  OpenBarrier();
  Pause();
  return threads[running].result;
}

uint64_t Exchange(Collective kind, unsigned mask, uint64_t value, int source) {
  const unsigned lane = 1u << running % 32;
  if (!(mask & lane)) {
    Stop(Finding(Text().Format("lane %d is outside its own mask 0x%08x", running % 32, mask),
                 Step("passes that mask", TFK_SITE)));
  }
  Thread& self = threads[running];
  self.waits = Waits::kInWarp, self.site = TFK_SITE;
  self.kind = kind, self.mask = mask, self.value = value, self.label = source;
  block.waiting_lanes[running / 32] |= lane;
  OpenCollective(running);
  Pause();
  return threads[running].result;
}

// The lanes that get here before they must wait for anything else. One in a long loop is left out.
unsigned ActiveLanes(int label) {
  const int warp = running / 32;
  Thread* const lanes = threads + 32 * warp;
  threads[running].result = 0, threads[running].label = label;
  for (int tries = 0; !threads[running].result; ++tries) {
    MakeReady(running), threads[running].waits = Waits::kForActiveLanes;
    Pause();
    unsigned here = 0, coming = 0;
    for (unsigned rest = block.live_lanes[warp]; rest; rest &= rest - 1) {
      const Thread& each = lanes[__builtin_ctz(rest)];
      if (each.waits == Waits::kForActiveLanes && each.label == label && !each.result)
        here |= rest & -rest;
      if (each.waits == Waits::kForNothing) coming |= rest & -rest;
    }
    if (threads[running].result || (coming && tries < 1000)) continue;
    for (unsigned rest = here; rest; rest &= rest - 1) lanes[__builtin_ctz(rest)].result = here;
  }
  threads[running].waits = Waits::kForNothing;
  return threads[running].result;
}

void Spend(int cost) {
  if (!IsOnFiber()) return;
  if (cost == kWaitingTurn) order.Turn(running);
  if ((budget -= cost) >= 0) return;
  budget = kSlice;
  if (++block.slices > kMostWaitingTurns / (kSlice / kWaitingTurn)) {
    Text what;
    what.Format(
        "a loop has reached the limit of %d million turns (ten times that for a counted one) "
        "with no thread ending; note that a later block starts only when this one ends",
        kMostWaitingTurns / 1'000'000);
    Stop(Finding(what, Step("is in a loop", TFK_SITE)));
  }
  MakeReady(running);
  Pause(true);
}

void Fence(bool is_for_other_blocks) { order.Fence(running, is_for_other_blocks); }

}  // namespace tfk::detail::sim
