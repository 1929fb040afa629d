#include "streams.h"

#include "current_device.h"
#include "device_memory.h"
#include "owner.h"
#include "producers.h"
#include "tensor.h"

namespace tfk::python {
namespace {

struct Override {
  bool set;
  void* stream;
};
thread_local Override stream_override;

// A CPU tensor's framework counts only if no tensor on the device has a stream to offer.
const Adapter* StreamSource(const Call& call, int32_t device) {
  const Adapter* elsewhere = nullptr;
  for (const Slot* slot = call.slots; slot; slot = slot->next) {
    if (!slot->origin->has_streams) continue;
    const DLDevice& place = slot->tensor.device;
    if (place.device_type == kDLCUDA && place.device_id == device) return slot->origin;
    // Of a bare exchange table, we know that it has CUDA streams only if it has shown a CUDA
    // tensor.
    bool has_cuda = place.device_type == kDLCUDA || slot->origin->route != Route::kExchange;
    if (!elsewhere && has_cuda) elsewhere = slot->origin;
  }
  return elsewhere;
}

bool AddPeer(Call& call, Lane& lane, const Adapter* origin) {
  if (FindPeer(lane, origin)) return true;
  auto* peer = call.Allocate<Lane::Peer>();
  if (!peer || !HomeStream(origin, lane.device, peer->stream)) return false;
  peer->adapter = origin;
  peer->next = lane.peers;
  lane.peers = peer;
  return CheckJoinsCapture(lane.device, peer->stream, lane.stream) &&
         OrderStreams(lane.device, peer->stream, lane.stream);
}

bool ExportOnto(Call& call, Slot& slot, const Lane& lane) {
  // A producer makes the stream that it is told wait, which a captured one may not. Told none,
  // jax waits on the host. The value for "no wait", -1, it would take for a handle.
  bool captured = false;
  if (lane.stream && !NoteCapture(lane.device, lane.stream, captured)) return false;
  // To `__dlpack__`, the default stream is 1.
  Ref stream = lane.stream ? PyLong_FromVoidPtr(lane.stream) : PyLong_FromLong(1);
  if (!stream || !ImportDLPack(call, slot, captured ? Py_None : stream.get())) return false;
  const DLDevice& device = slot.tensor.device;
  return (device.device_type == kDLCUDA && device.device_id == lane.device) ||
         Refuse(PyExc_BufferError, "is on %s, though its __dlpack_device__ says cuda:%d",
                detail::NameOf(device).text, lane.device);
}

// A capture keeps a use of our own memory from being ordered with the default stream.
bool JoinOwn(Call& call, Lane& lane, const Slot& slot) {
  bool captured = false;
  if (lane.stream && !(NoteCapture(lane.device, lane.stream, captured) &&
                       NoteCapture(lane.device, nullptr, captured))) {
    return false;
  }
  if (captured) NoteExport(reinterpret_cast<Tensor*>(slot.object)->object);
  return AddPeer(call, lane, nullptr);
}

// Lets go of the allocations that the kernel has dropped, so that a loop in it can reuse them.
bool ReleaseScratch(Lane& lane) {
  for (Lane::Allocation** link = &lane.allocations; Lane::Allocation* each = *link;) {
    if (ReferencesTo(each->object) > 1) {
      link = &each->next;
      continue;
    }
    if (!OrderStreams(lane.device, lane.stream, nullptr)) return false;
    tfk_object_release(each->object);
    *link = each->next;
  }
  return true;
}

}  // namespace

bool HomeStream(const Adapter* origin, int32_t device, void*& stream) {
  stream = nullptr;
  if (!origin || !origin->has_streams) return true;
  if (origin->exchange && origin->exchange->current_work_stream) {
    if (origin->exchange->current_work_stream(kDLCUDA, device, &stream) == 0) return true;
    return !PyErr_Occurred() && Refuse(PyExc_BufferError, "has no current stream");
  }
  Ref index = PyLong_FromLong(device);
  Ref handle =
      index ? PyObject_CallMethodOneArg(origin->python, TFK_NAME("stream"), index) : nullptr;
  if (handle) stream = PyLong_AsVoidPtr(handle);
  return !PyErr_Occurred();
}

bool NoteCurrentCaptures(int32_t device, bool& captured) {
  auto note = [&](void* stream) { return !stream || NoteCapture(device, stream, captured); };
  Ref handles = CallHelper("_runtime.producers", "current_streams", "(i)", device);
  bool known = handles && note(stream_override.stream);
  for (Py_ssize_t i = 0; known && i < PyList_GET_SIZE(handles.get()); ++i) {
    known = note(PyLong_AsVoidPtr(PyList_GET_ITEM(handles.get(), i)));
  }
  return known;
}

Lane* OpenLane(Call& call, int32_t device) {
  if (Lane* lane = FindLane(call, device)) return lane;
  Lane* lane = call.Allocate<Lane>();
  if (!lane) return nullptr;
  Override chosen = stream_override;
  *lane = {device, chosen.stream, nullptr, chosen.set, false, nullptr, nullptr, call.lanes};
  if (!chosen.set) {
    lane->source = StreamSource(call, device);
    if (!HomeStream(lane->source, device, lane->stream)) return nullptr;
    bool missed = false;
    if (!lane->source && !NoteCurrentCaptures(device, missed)) return nullptr;
    if (missed) {
      Refuse(PyExc_RuntimeError,
             "would be used outside the graph that this thread is capturing; pass a torch or cupy "
             "tensor, or give the capturing stream to tvm_ffi_kernels.use_stream");
      return nullptr;
    }
  }
  return call.lanes = lane;
}

bool JoinLane(Call& call, Slot& slot) {
  Lane* lane = OpenLane(call, slot.tensor.device.device_id);
  if (!lane) return false;
  const Adapter* origin = slot.origin;
  if (origin == lane->source) return true;
  if (origin->has_streams) {
    // Under use_stream, ordering the arguments is the user's business, as it is in torch. Not so
    // for an allocation, whose memory may still be in use on the framework's own stream.
    return (lane->overridden && slot.argument >= 0) || AddPeer(call, *lane, origin);
  }
  lane->must_finish |= origin->route != Route::kOwn;
  if (slot.awaits_stream) return ExportOnto(call, slot, *lane);
  return slot.adapter->route != Route::kOwn || JoinOwn(call, *lane, slot);
}

TVMFFIObject* AllocateOnLane(Call& call, const DLTensor& prototype, size_t alignment) {
  Lane* lane = OpenLane(call, prototype.device.device_id);
  auto* held = lane && ReleaseScratch(*lane) ? call.Allocate<Lane::Allocation>() : nullptr;
  TVMFFIObject* object = held ? NewDeviceTensor(prototype, alignment, lane->stream) : nullptr;
  if (!object) return nullptr;
  tfk_object_retain(object);
  *held = {object, 0, lane->allocations};
  lane->allocations = held;
  return object;
}

bool CloseLanes(Call& call) {
  for (Lane* lane = call.lanes; lane; lane = lane->next) {
    for (Lane::Peer* peer = lane->peers; peer; peer = peer->next) {
      if (!OrderStreams(lane->device, lane->stream, peer->stream)) return false;
    }
    if (lane->allocations && !OrderStreams(lane->device, lane->stream, nullptr)) return false;
    if (lane->must_finish && !WaitForStream(lane->device, lane->stream)) return false;
  }
  EmptyFullPools();
  return true;
}

bool HandOver(Call& call, TVMFFIObject* result, int32_t device) {
  EnterDevice(call, device);
  Lane* lane = OpenLane(call, device);
  if (!lane) return false;
  for (Lane::Allocation* each = lane->allocations; each; each = each->next) {
    if (each->object == result) return ++each->times_returned;
  }
  const Owner* owner = AsOwner(result);
  void* home;
  return HomeStream(owner ? owner->origin : nullptr, device, home) &&
         OrderStreams(device, lane->stream, home);
}

void ReleaseAllocations(Call& call) {
  for (Lane* lane = call.lanes; lane; lane = lane->next) {
    for (Lane::Allocation* each = lane->allocations; each; each = each->next) {
      // A kernel that keeps a tensor may use it in any later call.
      if (ReferencesTo(each->object) > 1 + each->times_returned) NoteExport(each->object);
      tfk_object_release(each->object);
    }
  }
}

PyObject* OverrideStream(PyObject* handle) {
  Override next = {handle != Py_None, handle == Py_None ? nullptr : PyLong_AsVoidPtr(handle)};
  if (PyErr_Occurred()) return nullptr;
  Override previous = stream_override;
  stream_override = next;
  return previous.set ? PyLong_FromVoidPtr(previous.stream) : Py_NewRef(Py_None);
}

}  // namespace tfk::python
