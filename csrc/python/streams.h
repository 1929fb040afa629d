// Which CUDA stream a call runs on, and how the other streams of its tensors are ordered with it.
//
// The stream is use_stream's, or else the current one of the first tensor's framework that has
// such a thing, or else the default stream. Another framework's current stream is ordered before
// and after the call, and so is the default stream for a tfk.Tensor that we allocated. A producer
// whose stream cannot be known (jax, a capsule) is safe only once the kernel has finished, so the
// call waits for that.
#pragma once

#include "call.h"

namespace tfk::python {

// A call's work on one device.
struct Lane {
  struct Peer {
    const Adapter* adapter;
    void* stream;
    Peer* next;
  };

  // Of our own memory. Held so that it is not reused before the streams are ordered.
  struct Allocation {
    TVMFFIObject* object;
    uint32_t times_returned;
    Allocation* next;
  };

  int32_t device;
  void* stream;
  const Adapter* source;  // Whose current stream it is, if anyone's.
  bool overridden, must_finish;
  Peer* peers;
  Allocation* allocations;
  Lane* next;
};

inline Lane* FindLane(const Call& call, int32_t device) {
  Lane* lane = call.lanes;
  while (lane && lane->device != device) lane = lane->next;
  return lane;
}

inline const Lane::Peer* FindPeer(const Lane& lane, const Adapter* origin) {
  const Lane::Peer* peer = lane.peers;
  while (peer && peer->adapter != origin) peer = peer->next;
  return peer;
}

// These give null or false, with an exception, on failure.
Lane* OpenLane(Call& call, int32_t device);

// Orders a CUDA tensor's pending work before the call's, exporting it if that had to wait.
bool JoinLane(Call& call, Slot& slot);

// A tensor object in our own device memory, for use on the call's stream.
TVMFFIObject* AllocateOnLane(Call& call, const DLTensor& prototype, size_t alignment);

// Orders every joined stream after the call.
bool CloseLanes(Call& call);

// Orders the stream that a result will be used on after the call, once the lanes are closed.
bool HandOver(Call& call, TVMFFIObject* result, int32_t device);

void ReleaseAllocations(Call& call);

// Like NoteCapture, for use_stream's stream and the current one of each imported framework.
bool NoteCurrentCaptures(int32_t device, bool& captured);

// The stream that the tensors of `origin` are used on: the default one if it has none.
bool HomeStream(const Adapter* origin, int32_t device, void*& stream);

// Sets this thread's stream to a handle, or with None to each framework's. Gives the previous.
PyObject* OverrideStream(PyObject* handle);

}  // namespace tfk::python
