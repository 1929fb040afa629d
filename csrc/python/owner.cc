#include "owner.h"

#include <sched.h>

#include "device_memory.h"
#include "producers.h"
#include "tensor.h"

namespace tfk::python {

Owner* deferred_owners = nullptr;

namespace {

bool exiting = false;
int threads_deferring = 0;

bool HoldsGil() {
#if PY_VERSION_HEX >= 0x030D0000
  PyThreadState* holder = PyThreadState_GetUnchecked();
#else
  PyThreadState* holder = _PyThreadState_UncheckedGet();
#endif
  return holder && Py_IsInitialized() && holder == PyGILState_GetThisThreadState();
}

void Destroy(Owner* owner) {
  if (owner->managed) DeleteManaged(owner->managed, owner->managed_is_versioned);
  Py_XDECREF(owner->storage);
  Py_DECREF(owner->object);
  free(owner);
}

// Never waits for the GIL: its holder may be waiting for this thread, or Python may be gone.
void DeleteOwner(void* object, int flags) {
  if (!(flags & kTVMFFIObjectDeleterFlagBitMaskWeak)) return;
  auto* owner = static_cast<Owner*>(object);
  if (HoldsGil()) return Destroy(owner);
  Owner* first = __atomic_load_n(&deferred_owners, __ATOMIC_RELAXED);
  do {
    owner->next_deferred = first;
  } while (!__atomic_compare_exchange_n(&deferred_owners, &first, owner, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED));
  if (!first) RunSoon(DrainDeferredOwners);
}

bool ReadAddress(PyObject* storage, void*& address) {
  Ref number = PyObject_CallMethodNoArgs(storage, TFK_NAME("data_ptr"));
  if (number) address = PyLong_AsVoidPtr(number);
  return !PyErr_Occurred();
}

bool MakeOwner(Call& call, Slot& slot) {
  Ref storage;
  void* address = nullptr;
  // An allocation, which is at no position, is still ours alone.
  if (slot.adapter->route == Route::kTorch && slot.argument >= 0) {
    storage = PyObject_CallMethodNoArgs(slot.object, TFK_NAME("untyped_storage"));
    if (!storage || !ReadAddress(storage, address)) return false;
  }
  if (slot.adapter->route == Route::kCapsule && !ConsumeCapsule(slot, slot.object)) return false;
  size_t bytes = slot.tensor.ndim * sizeof(int64_t);
  auto* owner = static_cast<Owner*>(malloc(sizeof(Owner) + 2 * bytes));
  if (!owner) return PyErr_NoMemory();
  *owner = {{},
            slot.tensor,
            Py_NewRef(slot.object),
            storage.release(),
            slot.origin_object,
            slot.origin,
            slot.managed,
            slot.managed && slot.managed_is_versioned,
            &call,
            nullptr,
            slot.unwritable,
            address};
  tfk_object_init(&owner->header, kTVMFFITensor, DeleteOwner);
  owner->tensor.shape = static_cast<int64_t*>(memcpy(owner + 1, slot.tensor.shape, bytes));
  owner->tensor.strides = static_cast<int64_t*>(
      memcpy(owner->tensor.shape + slot.tensor.ndim, slot.tensor.strides, bytes));
  slot.managed = nullptr;
  slot.owner = owner;
  return true;
}

}  // namespace

TVMFFIObject* ShareOwner(Call& call, Slot& slot) {
  if (!slot.owner && !MakeOwner(call, slot)) return nullptr;
  tfk_object_retain(&slot.owner->header);
  return &slot.owner->header;
}

TVMFFIObject* NewOwner(Call& call, Slot& slot) {
  if (!MakeOwner(call, slot)) return nullptr;
  Owner* owner = slot.owner;
  owner->call = nullptr, slot.owner = nullptr;
  return &owner->header;
}

TVMFFIObject* KeepObject(PyObject* object) {
  auto* owner = static_cast<Owner*>(calloc(1, sizeof(Owner)));
  if (!owner) return nullptr;
  tfk_object_init(&owner->header, kTVMFFIObject, DeleteOwner);
  owner->object = Py_NewRef(object);
  return &owner->header;
}

void ReleaseWithoutGil(TVMFFIObject* object) {
  PyThreadState* thread = PyEval_SaveThread();
  tfk_object_release(object);
  PyEval_RestoreThread(thread);
  ReleaseDeferredOwners();
}

void DetachOwner(Slot& slot) {
  slot.owner->call = nullptr;
  // A kernel that keeps a tensor may use it in any later call.
  if (slot.adapter->route == Route::kOwn && ReferencesTo(&slot.owner->header) > 1) {
    NoteExport(reinterpret_cast<Tensor*>(slot.object)->object);
  }
  tfk_object_release(&slot.owner->header);
}

Owner* AsOwner(TVMFFIObject* object) {
  return object->deleter == DeleteOwner ? reinterpret_cast<Owner*>(object) : nullptr;
}

bool CheckStillThere(const Owner& owner) {
  void* address = nullptr;
  if (owner.storage && !ReadAddress(owner.storage, address)) return false;
  return address == owner.storage_address ||
         Refuse(PyExc_BufferError,
                "views a torch tensor that has since been resized; view it again");
}

void DeleteManaged(void* managed, bool versioned) {
  // A deleter may run Python code, which must not meet an exception on its way out.
  PyObject* raised = PyErr_Occurred() ? TakeException() : nullptr;
  if (versioned) {
    auto* tensor = static_cast<DLManagedTensorVersioned*>(managed);
    if (tensor->deleter) tensor->deleter(tensor);
  } else {
    auto* tensor = static_cast<DLManagedTensor*>(managed);
    if (tensor->deleter) tensor->deleter(tensor);
  }
  if (raised) RaiseException(raised);
}

int DrainDeferredOwners(void*) {
  Owner* next = __atomic_exchange_n(&deferred_owners, nullptr, __ATOMIC_ACQUIRE);
  while (Owner* owner = next) {
    next = owner->next_deferred;
    Destroy(owner);
  }
  return 0;
}

void RunSoon(int (*job)(void*)) {
  __atomic_fetch_add(&threads_deferring, 1, __ATOMIC_SEQ_CST);
  if (!__atomic_load_n(&exiting, __ATOMIC_SEQ_CST)) Py_AddPendingCall(job, nullptr);
  __atomic_fetch_sub(&threads_deferring, 1, __ATOMIC_SEQ_CST);
}

void StopDeferring() {
  __atomic_store_n(&exiting, true, __ATOMIC_SEQ_CST);
  // Bounded, as a child of fork may have inherited the count without the thread.
  for (int i = 0; i < 10000 && __atomic_load_n(&threads_deferring, __ATOMIC_SEQ_CST); ++i) {
    sched_yield();
  }
  DrainDeferredOwners(nullptr);
}

}  // namespace tfk::python
