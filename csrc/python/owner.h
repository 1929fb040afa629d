// A tensor object that keeps a Python tensor's memory alive beyond a call.
#pragma once

#include "call.h"

namespace tfk::python {

// Its shape and strides follow it.
struct Owner {
  TVMFFIObject header;
  DLTensor tensor;
  PyObject* object;
  PyObject* storage;  // A torch tensor can be given other storage while we point into this one.
  PyObject* origin_object;
  Adapter* origin;
  void* managed;
  bool managed_is_versioned;
  const Call* call;  // The call that made it, until that ends.
  Owner* next_deferred;
  const char* unwritable;
  void* storage_address;
};

// A new reference to the slot's owner, made at first need. Null, with an exception, on failure.
TVMFFIObject* ShareOwner(Call& call, Slot& slot);

// As `ShareOwner`, for a slot that has no owner yet and will not need one.
TVMFFIObject* NewOwner(Call& call, Slot& slot);

// A new Owner that describes no tensor, and only keeps `object` alive. Null if out of memory.
TVMFFIObject* KeepObject(PyObject* object);

// For an object whose destructor, like a kernel, may wait for a GPU or for a thread that needs the
// GIL.
void ReleaseWithoutGil(TVMFFIObject* object);

// Drops the slot's own reference as its call ends.
void DetachOwner(Slot& slot);

// Null unless `object` is an Owner.
Owner* AsOwner(TVMFFIObject* object);

// Refuses an owner whose torch storage has since been resized, which frees the old memory.
bool CheckStillThere(const Owner& owner);

void DeleteManaged(void* managed, bool versioned);

// Owners whose last reference went on a thread without the GIL wait here for one that has it.
extern Owner* deferred_owners;
int DrainDeferredOwners(void*);
inline void ReleaseDeferredOwners() {
  if (TFK_UNLIKELY(__atomic_load_n(&deferred_owners, __ATOMIC_RELAXED))) {
    DrainDeferredOwners(nullptr);
  }
}

// Asks Python's main thread to run `job`. Any thread may ask, with or without the GIL.
void RunSoon(int (*job)(void*));

// Called at exit. From then on, a thread without the GIL leaves Python alone.
void StopDeferring();

}  // namespace tfk::python
