// Remembers who last touched each part of memory, and finds the accesses that race.
//
// A cell is as large as the smallest access to its page. It has the last write, and two of the
// reads or atomics since: the last, and the one whose thread is furthest from that.
#pragma once

#include <map>
#include <unordered_map>

#include "launch_state.h"
#include "order.h"

namespace tfk::detail::sim {
namespace {

constexpr size_t kPageBytes = 1024;

struct Readers {
  Access last, other;
};

struct Page {
  int shift = 4;
  std::vector<Access> writes;  // Each of these is empty until it is needed.
  std::vector<Readers> reads;
};

// The compiler's hook comes before the store, so its value is seen only later.
struct Overwrite {
  const Region* region;
  uintptr_t address;
  size_t bytes;
  char old[16];
  Access earlier, later;
};

// A plain read beside atomics is the start of a CAS loop if any thread follows it with one.
struct AtomicRead {
  bool is_retried = false;
  std::optional<Text> race;
};

std::unordered_map<uintptr_t, Page> pages;
std::vector<Overwrite> overwrites;
std::map<uint32_t, AtomicRead> atomic_reads;  // By their sites.
// Of two warps on volatile shared memory. It is a flag instead if the launch polls.
std::optional<Text> volatile_race;

const char* Verb(Kind kind) {
  return kind == kAtomic ? "updates it atomically" : kind >= kWrite ? "writes it" : "reads it";
}

Text RaceText(const Region& region, uintptr_t address, Access earlier, Access later) {
  auto step = [](Access access) {
    return Step(Verb(access.kind), access.site, order.ThreadOf(access), order.BlockOf(access));
  };
  const char* between[] = {"", "two threads of a warp, with no barrier between them",
                           "two threads, with no __syncthreads() between them", "two blocks"};
  Text what;
  what.Format("a race on %s%s by %s", region.space == Space::kShared ? "shared " : "",
              region.Place(address).c_str(), between[order.Distance(earlier, later)]);
  return Finding(what, step(earlier), step(later));
}

// Writes of one value are no race.
__attribute__((noinline)) void SettleOverwrites() {
  for (const Overwrite& each : overwrites) {
    if (memcmp(reinterpret_cast<void*>(each.address), each.old, each.bytes) == 0) continue;
    Stop(RaceText(*each.region, each.address, each.earlier, each.later));
  }
  overwrites.clear();
}

bool IsVolatile(Access access) {
  return access.kind == kVolatileRead || access.kind == kVolatileWrite;
}

// Returns only if the two may yet prove harmless.
__attribute__((noinline)) void Race(const Region& region, uintptr_t address, size_t bytes,
                                    Access earlier, Access later) {
  if (earlier.kind >= kWrite && later.kind >= kWrite) {
    overwrites.push_back({&region, address, bytes, {}, earlier, later});
    memcpy(overwrites.back().old, reinterpret_cast<void*>(address), bytes);
  } else if (earlier.kind + later.kind == kRead + kAtomic) {
    AtomicRead& read = atomic_reads[earlier.kind == kRead ? earlier.site : later.site];
    if (!read.is_retried && !read.race)
      read.race.emplace(RaceText(region, address, earlier, later));
  } else if (IsVolatile(earlier) && IsVolatile(later) && order.Distance(earlier, later) > 1) {
    if (!volatile_race) volatile_race.emplace(RaceText(region, address, earlier, later));
  } else {
    Stop(RaceText(region, address, earlier, later));
  }
}

template <class Cell>
void Split(std::vector<Cell>& cells, int bits) {
  size_t count = cells.size() << bits;
  cells.resize(count);
  while (count--) cells[count] = cells[count >> bits];
}

__attribute__((noinline)) void Prepare(Page& page, int shift, bool is_write) {
  if (shift < page.shift) {
    Split(page.writes, page.shift - shift), Split(page.reads, page.shift - shift);
    page.shift = shift;
  }
  if (is_write) page.writes.resize(kPageBytes >> page.shift);
  if (!is_write) page.reads.resize(kPageBytes >> page.shift);
}

// The bytes lie within `page`.
template <Kind kKind>
TFK_ALWAYS_INLINE void Record(Page& page, const Region& region, uintptr_t address, size_t bytes,
                              uint32_t site, bool is_retry) {
  constexpr bool kIsWrite = kKind >= kWrite;
  int shift = __builtin_ctzl(address | bytes);
  if (TFK_UNLIKELY(shift < page.shift || (kIsWrite ? page.writes.empty() : page.reads.empty()))) {
    Prepare(page, shift, kIsWrite);
  }
  const Access access = order.Stamp(running, site, kKind);
  const size_t step = size_t{1} << page.shift;
  // Each block has its own shared memory.
  auto is_open = [&](Access earlier) __attribute__((always_inline)) {
    return earlier.site && !order.IsBefore(earlier, access) &&
           (region.space != Space::kShared || order.Distance(earlier, access) < 3);
  };
  auto races = [&](Access earlier) __attribute__((always_inline)) {
    if (!earlier.site || !order.Conflict(earlier, access, region.space) || !is_open(earlier))
      return false;
    return Race(region, address, step, earlier, access), true;
  };
  for (const uintptr_t stop = address + bytes; address < stop; address += step) {
    size_t cell = address % kPageBytes >> page.shift;
    bool may_repeat_a_value = !page.writes.empty() && races(page.writes[cell]);
    if (kIsWrite) page.writes[cell] = access;
    if (page.reads.empty()) continue;
    auto& [last, other] = page.reads[cell];
    if (is_retry && last.site && last.kind == kRead && last.thread == access.thread) {
      atomic_reads[last.site].is_retried = true;
    }
    if (!may_repeat_a_value) races(last), races(other);
    if (kIsWrite) {
      last.site = other.site = 0;
      continue;
    }
    if (is_open(last) &&
        (!is_open(other) || order.Distance(last, access) > order.Distance(other, access))) {
      other = last;
    }
    last = access;
  }
}

const Text* RaceLeftAtTheEnd() {
  for (const auto& [site, read] : atomic_reads) {
    if (read.race && !read.is_retried) return &*read.race;
  }
  return volatile_race && !order.HasPolled() ? &*volatile_race : nullptr;
}

}  // namespace
}  // namespace tfk::detail::sim
