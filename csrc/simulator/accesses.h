// Checks one access of a kernel, before it happens.
#pragma once

#include "threads.h"

namespace tfk::detail::sim {
namespace {

// Where each site went last. It nearly always goes there again.
struct Recent {
  Region* region;
  uintptr_t page_number;
  Page* page;
  uint32_t site;
};
constexpr size_t kRecentSites = 512;
Recent recent[kRecentSites];

[[noreturn]] void StopAtAccess(const Text& what, Kind kind, uint32_t site) {
  Stop(Finding(what, Step(Verb(kind), site)));
}

Region* RegionAt(uintptr_t address, size_t bytes, bool must_be_writable = false) {
  for (const auto& each : regions) {
    if (each->Holds(address, bytes) && (each->is_writable || !must_be_writable)) return each.get();
  }
  return nullptr;
}

Text UnknownText(uintptr_t address) {
  return Text().Format("the address %p is in no tensor, allocation or variable of the device",
                       reinterpret_cast<void*>(address));
}

// The region that the site last used, or else one that is near.
Text OutsideText(uintptr_t address, size_t bytes, const Region* blamed) {
  uintptr_t least = 1 << 16;
  for (const auto& each : blamed ? Regions() : regions) {
    uintptr_t gap =
        address < each->begin ? each->begin - address : address - std::min(address, each->end);
    if (each->name.size() && gap < least) blamed = each.get(), least = gap;
  }
  if (!blamed || !blamed->name.size()) return UnknownText(address);
  for (; bytes > 1 && blamed->Holds(address, 1); --bytes) ++address;
  return Text().Format("%s is outside %s, which %s", blamed->Place(address).c_str(),
                       blamed->name.c_str(), blamed->Extent().c_str());
}

__attribute__((noinline)) void Locate(Recent& last, uintptr_t address, size_t bytes, Kind kind,
                                      uint32_t site) {
  Region* region = RegionAt(address, bytes, kind >= kAtomic);
  if (region) {
    last.region = region, last.site = site;
  } else if ((region = RegionAt(address, bytes)) && region->name.size()) {
    StopAtAccess(Text().Format("%s may only be read", region->Place(address).c_str()), kind, site);
  } else {
    StopAtAccess(OutsideText(address, bytes, last.site == site ? last.region : nullptr), kind,
                 site);
  }
}

// A struct may have padding, so up to 7 bytes after the first may be unwritten.
__attribute__((noinline)) void CheckWritten(const Region& region, uintptr_t address, size_t bytes,
                                            Kind kind, uint32_t site) {
  const uint8_t* written = region.written + (address - region.begin);
  for (size_t at = 0, run = 0; at < bytes; ++at) {
    run = written[at] ? 0 : run + 1;
    if (run < 8 && (at || !run)) continue;
    Text what;
    what.Format("%s%s is read before anything has written it",
                region.space == Space::kShared ? "shared " : "",
                region.Place(address + at + 1 - run).c_str());
    StopAtAccess(what, kind, site);
  }
}

// A thread's stack has no map, but what a function returns by is known from the frame pointers.
__attribute__((noinline)) void CheckLocalWrite(uintptr_t address, size_t bytes, uint32_t site) {
  auto frame = uintptr_t(__builtin_frame_address(0));
  bool is_outside = address < frame || address + bytes > fiber->top;
  for (; frame < address + bytes && !is_outside; frame = *reinterpret_cast<uintptr_t*>(frame)) {
    is_outside = address < frame + 2 * sizeof frame;
  }
  if (is_outside) StopAtAccess(Text().Format("an access is outside a local array"), kWrite, site);
}

template <Kind kKind>
TFK_ALWAYS_INLINE void Check(uintptr_t address, size_t bytes, uint32_t site,
                             bool is_retry = false) {
  if (kKind >= kAtomic && TFK_UNLIKELY(!overwrites.empty())) SettleOverwrites();
  if (address - fiber->bottom < kStackBytes) {
    if (kKind >= kAtomic) CheckLocalWrite(address, bytes, site);
    return;
  }
  Recent& last = recent[site % kRecentSites];
  if (TFK_UNLIKELY(!last.region || !last.region->Holds(address, bytes) ||
                   (kKind >= kAtomic && !last.region->is_writable))) {
    Locate(last, address, bytes, kKind, site);
  }
  const Region& region = *last.region;
  if (!region.may_race) return;
  if (kKind == kVolatileRead || kKind == kAtomic) order.Acquire(running);
  for (uintptr_t at = address, stop = address + bytes, size; at < stop; at += size) {
    size = std::min(stop - at, kPageBytes - at % kPageBytes);
    if (TFK_UNLIKELY(last.page_number != at / kPageBytes)) {
      last.page = &pages[last.page_number = at / kPageBytes];
    }
    Record<kKind>(*last.page, region, at, size, site, is_retry);
  }
  if (kKind == kVolatileWrite || kKind == kAtomic) order.Release(running);
  if (!region.written) return;
  uint8_t* written = region.written + (address - region.begin);
  if (kKind >= kWrite) {
    memset(written, 1, bytes);
  } else if (bytes > 16 || memcmp(written, "\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1", bytes) != 0) {
    CheckWritten(region, address, bytes, kKind, site);
  }
}

[[noreturn]] void StopAtMisaligned(uintptr_t address, size_t alignment, const char* type,
                                   uint32_t site) {
  const Region* region = RegionAt(address, 1);
  Text what = region && region->name.size() ? region->Place(address) : Text().Format("a local");
  what.Format(" is misaligned for %s, which needs a multiple of %zu bytes", type, alignment);
  Stop(Finding(what, Step("accesses it", site)));
}

}  // namespace

uint64_t BeginAtomic(const void* address, size_t bytes, bool is_retry) {
  if (gpu.checks && IsOnFiber()) {
    if (uintptr_t(address) % bytes)
      StopAtMisaligned(uintptr_t(address), bytes, "an atomic", TFK_SITE);
    Check<kAtomic>(uintptr_t(address), bytes, TFK_SITE, is_retry);
  }
  uint64_t bits = 0;
  return memcpy(&bits, address, bytes), bits;
}

void EndAtomic(void* address, size_t bytes, uint64_t bits) { memcpy(address, &bits, bytes); }

}  // namespace tfk::detail::sim
