// The host's side of device memory: cudaMalloc, copies, and accesses that a GPU would not allow.
#pragma once

#include "launches.h"

namespace tfk::detail::sim {
namespace {

constexpr char kAllocation[] = "an allocation of bytes";

void FaultOnHost(const Region& region, uintptr_t address, const char* what, uint32_t site) {
  Fault(Text().Format("%s %s:\n  host code accesses it at +0x%x", region.Place(address).c_str(),
                      what, site - 1));
}

__attribute__((noinline)) void CheckOnHost(uintptr_t address, uint32_t site) {
  if (!visit) return;
  for (const auto& each : visit->device_only) {
    if (each->Holds(address, 1)) return FaultOnHost(*each, address, "is the device's memory", site);
  }
}

}  // namespace

void* Allocate(size_t bytes, Space space) {
  // The spare bytes keep an overrun from looking like an access to the next allocation.
  void* memory = bytes < PTRDIFF_MAX ? aligned_alloc(256, (bytes + 511) & -256) : nullptr;
  if (!memory) return nullptr;
  auto region = NewBytes(space, kAllocation, uintptr_t(memory), bytes);
  if (gpu.checks && space == Space::kDevice) {
    region->Forget();
    if (visit) visit->device_only.push_back(region);
  }
  Registry::Get().Add(std::move(region));
  return memory;
}

bool Free(void* address) {
  auto is_it = [=](const Region& each) {
    return each.begin == uintptr_t(address) && !strcmp(each.name.c_str(), kAllocation);
  };
  if (!Registry::Get().RemoveIf(is_it)) return false;
  if (visit) std::erase_if(visit->device_only, [&](auto& each) { return is_it(*each); });
  return free(address), true;
}

bool Transfer(const void* start, size_t bytes, bool is_written, bool must_be_on_device) {
  const auto address = uintptr_t(start);
  if (!address || !gpu.checks) return address;
  const Region* blamed = nullptr;
  bool is_allowed = false;
  for (const auto& each : Registry::Get().VisibleTo(visit)) {
    if (!each->Holds(address, 1)) continue;
    blamed = each.get();
    if (!each->Holds(address, bytes)) continue;
    is_allowed |= each->is_writable || !is_written || each->space == Space::kConstant;
    if (is_written && each->written) memset(each->written + (address - each->begin), 1, bytes);
  }
  if (blamed ? is_allowed : !must_be_on_device) return true;
  if (!blamed) {
    Fault(Text().Format("%s:\n  host code passes it at +0x%x", UnknownText(address).c_str(),
                        TFK_SITE - 1));
  } else if (blamed->Holds(address, bytes)) {
    FaultOnHost(*blamed, address, "may only be read", TFK_SITE);
  } else {
    Text what;
    what.Format("starts %zu bytes that run outside %s, which %s", bytes, blamed->name.c_str(),
                blamed->Extent().c_str());
    FaultOnHost(*blamed, address, what.c_str(), TFK_SITE);
  }
  if (visit) RaiseIfFailed();
  return false;
}

}  // namespace tfk::detail::sim
