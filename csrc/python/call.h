// The state of one call. It lives on the stack, and is the host that the library sees.
#pragma once

#include "routes.h"

namespace tfk::python {

struct Owner;

// One tensor of a call: an argument, an item of one, or an allocation.
struct Slot {
  DLTensor tensor;  // With its own shape and strides, and no byte offset.
  PyObject* object;
  Adapter* adapter;
  // Whose streams and version counter count: a tfk.Tensor defers to the tensor that it views.
  PyObject* origin_object;
  Adapter* origin;
  const char* unwritable;  // The reason, or null.
  void* managed;           // An export that this call must delete.
  bool managed_is_versioned;
  bool awaits_stream;  // Not exported yet, as its producer must be told the stream.
  bool written;
  DLDeviceType true_device_type;  // Before pinned and managed memory were renamed.
  int32_t argument;               // The position of the argument that it is or is in.
  TVMFFIAny* item;                // Where it goes, if it is in a list.
  Owner* owner;
  Slot* next;
};

struct Callback;
struct Lane;
struct Lendable;

class Call : public TFKHost {
 public:
  Call();
  Call(const Call&) = delete;
  ~Call();

  // Memory that lasts as long as the call. Null, with an exception, on failure.
  template <class T>
  T* Allocate(size_t count = 1) {
    size_t bytes = (count * sizeof(T) + 7) & ~size_t{7};
    if (TFK_UNLIKELY(bytes > room_)) return static_cast<T*>(AllocateChunk(bytes));
    room_ -= bytes;
    next_ += bytes;
    return reinterpret_cast<T*>(next_ - bytes);
  }

  Slot* AddSlot(PyObject* object, Adapter* adapter, int32_t argument) {
    Slot* slot = Allocate<Slot>();
    if (!slot) return nullptr;
    slot->origin_object = slot->object = Py_NewRef(object);
    slot->origin = slot->adapter = adapter;
    slot->unwritable = nullptr;
    slot->managed = nullptr;
    slot->awaits_stream = slot->written = false;
    slot->argument = argument;
    slot->item = nullptr;
    slot->owner = nullptr;
    slot->next = nullptr;
    *last_slot_ = slot;
    last_slot_ = &slot->next;
    return slot;
  }

  // The slot of an argument, or of an item of one. Null for any other tensor.
  Slot* FindSlot(const DLTensor* tensor);

  // Makes `exception` the one to raise, with or without the GIL.
  void SetError(PyObject* exception);

  void ReleaseGil() {
    if (!released) released = PyEval_SaveThread();
  }
  void AcquireGil() {
    if (released) PyEval_RestoreThread(released);
    released = nullptr;
  }

  Slot* slots = nullptr;
  Lane* lanes = nullptr;
  Callback* callbacks = nullptr;
  Lendable* lendable = nullptr;
  PyThreadState* released = nullptr;
  PyObject* name = nullptr;             // The function's, borrowed.
  PyObject* error = nullptr;            // Raised if the library reports a failure.
  PyObject* warning = nullptr;          // A message to give afterwards.
  const TFKLibrary* library = nullptr;  // Its module's, even for an instance built later.
  void* callers_context;                // The CUDA context to go back to, if `on_device`.
  bool on_device = false;
  bool warned = false;          // This function has given its one warning.
  bool failed = false;          // Raise `error` whatever the library reports.
  bool needs_settling = false;  // There is a CUDA tensor, or one in a list.
  bool writes = false;
  bool started = false;       // The kernel may have run.
  bool ignores_grad = false;  // An operator has seen to autograd.
  int8_t in_dual_level = -1;  // torch's forward mode, once asked.

 private:
  __attribute__((cold)) void* AllocateChunk(size_t bytes);

  Slot** last_slot_ = &slots;
  Slot* last_found_ = nullptr;
  void* chunks_ = nullptr;
  char* next_ = first_chunk_;
  size_t room_ = sizeof first_chunk_;
  alignas(16) char first_chunk_[8192];
};

// Null for no host, or for another kind.
Call* AsCall(TFKHost* host);

// Runs the signal handlers during a call, which fails if one raises.
bool IsInterrupted(TFKHost* host);

}  // namespace tfk::python
