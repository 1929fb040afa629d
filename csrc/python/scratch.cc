#include "scratch.h"

#include "driver.h"
#include "owner.h"
#include "streams.h"

namespace tfk::python {
namespace {

constexpr int32_t kScratchArgument = -2;  // As a slot's `argument`.

// A search visits every tensor of the call. It waits until this much has been allocated for each
// that the last one passed over, so that many small allocations do not take quadratic time.
constexpr int64_t kBytesPerSlot = 4096, kSmallestAllocation = 256;
int64_t bytes_until_search;

// The framework reuses memory in the order of its own stream, which may not be the call's.
bool OrderBeforeReuse(Call& call, const Slot& slot) {
  const DLDevice& device = slot.tensor.device;
  Lane* lane = device.device_type == kDLCUDA ? FindLane(call, device.device_id) : nullptr;
  const Lane::Peer* peer = lane ? FindPeer(*lane, slot.origin) : nullptr;
  return !peer || OrderStreams(lane->device, lane->stream, peer->stream);
}

}  // namespace

bool ReleaseDroppedScratch(Call& call, int64_t bytes) {
  bytes_until_search -= bytes + kSmallestAllocation;
  if (bytes_until_search > 0) return true;
  bytes_until_search = 0;
  for (Slot** link = &call.slots; Slot* slot = *link;) {
    if (slot->argument == kScratchArgument && slot->owner &&
        ReferencesTo(&slot->owner->header) == 1) {
      if (!OrderBeforeReuse(call, *slot)) return false;
      DetachOwner(*slot);
      slot->owner = nullptr;
      Py_SETREF(slot->object, Py_NewRef(Py_None));
    }
    // The last slot stays in the list, as the next one is linked to it.
    if (slot->argument == kScratchArgument && !slot->owner && slot->next) {
      *link = slot->next;
      Py_DECREF(slot->object);
    } else {
      link = &slot->next;
      bytes_until_search += kBytesPerSlot;
    }
  }
  return true;
}

TVMFFIObject* ShareScratch(Call& call, Slot& slot) {
  slot.argument = kScratchArgument;
  if (slot.tensor.device.device_type != kDLCUDA) return ShareOwner(call, slot);
  Lane* lane = OpenLane(call, slot.tensor.device.device_id);
  if (!lane) return nullptr;
  // Since the streams were first ordered, another thread may have used and freed this memory.
  const Lane::Peer* peer = FindPeer(*lane, slot.origin);
  if (!(peer ? OrderStreams(lane->device, peer->stream, lane->stream) : JoinLane(call, slot))) {
    return nullptr;
  }
  // In its own capture, torch sets the memory aside for the graph. cupy would hand it out again.
  bool is_set_aside = slot.origin->route == Route::kTorch;
  if (is_set_aside && (peer = FindPeer(*lane, slot.origin))) {
    is_set_aside = false;
    if (peer->stream && !NoteCapture(lane->device, peer->stream, is_set_aside)) return nullptr;
  }
  TVMFFIObject* owner = ShareOwner(call, slot);
  if (!owner || is_set_aside || KeepForGraph(lane->device, lane->stream, owner)) return owner;
  tfk_object_release(owner);
  return nullptr;
}

}  // namespace tfk::python
