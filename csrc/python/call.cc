// The entries of the host table, which a library calls with or without the GIL.
#include "call.h"

#include <initializer_list>

#include "callback.h"
#include "current_device.h"
#include "owner.h"
#include "producers.h"
#include "results.h"
#include "streams.h"

namespace tfk::python {
namespace {

// Not a guard object: a daemon thread that takes the GIL at exit is unwound from inside that step.
template <class Body>
auto WithGil(TFKHost* host, Body body) {
  Call& call = *static_cast<Call*>(host);
  bool was_released = call.released;
  call.AcquireGil();
  void* context = CurrentContext();
  auto result = body(call);
  if (PyErr_Occurred()) Py_XSETREF(call.error, TakeException());
  // Whatever a framework has done, the kernel goes on where it was.
  if (context && context != CurrentContext()) driver.cuCtxSetCurrent(context);
  if (was_released) call.ReleaseGil();
  return result;
}

void Raise(TFKHost* host, const char* kind, const char* message, const char* file, int32_t line) {
  WithGil(host, [&](Call& call) {
    if (call.failed) return false;
    RaiseReturned(
        CallHelper("_runtime.refusals", "kernel_error", "(yyyi)", kind, message, file, line));
    return true;
  });
}

void Warn(TFKHost* host, const char* message) {
  if (static_cast<Call*>(host)->warned) return;
  WithGil(host, [&](Call& call) {
    call.warning = PyUnicode_DecodeUTF8(message, strlen(message), "replace");
    return call.warned = true;
  });
}

void* Stream(TFKHost* host, DLDevice device) {
  if (device.device_type != kDLCUDA) return nullptr;
  if (Lane* lane = FindLane(*static_cast<Call*>(host), device.device_id)) return lane->stream;
  return WithGil(host, [&](Call& call) {
    Lane* lane = OpenLane(call, device.device_id);
    if (!lane) {
      call.failed = true;
      RaiseReturned(CallHelper("_runtime.refusals", "blame_argument", "(NOsO)", TakeException(),
                               call.name, "the GPU", Py_None));
    }
    return lane ? lane->stream : nullptr;
  });
}

int AllocateTensor(TFKHost* host, const DLTensor* prototype, size_t alignment,
                   TVMFFIObjectHandle* out) {
  return WithGil(host, [&](Call& call) {
    *out = AllocateResult(call, *prototype, alignment);
    return *out ? 0 : -1;
  });
}

TVMFFIObjectHandle Retain(TFKHost* host, const DLTensor* argument) {
  Slot* slot = static_cast<Call*>(host)->FindSlot(argument);
  if (!slot) return nullptr;
  return WithGil(host, [&](Call& call) { return ShareOwner(call, *slot); });
}

const char* Claim(TFKHost* host, const DLTensor* argument) {
  Call& call = *static_cast<Call*>(host);
  Slot* slot = call.FindSlot(argument);
  if (!slot) return nullptr;
  if (!slot->unwritable) call.writes = slot->written = true;
  return slot->unwritable;
}

void Begin(TFKHost* host) {
  Call& call = *static_cast<Call*>(host);
  if (call.writes && !call.released) {
    for (Slot* slot = call.slots; slot; slot = slot->next) {
      if (!slot->written || slot->origin->route != Route::kTorch) continue;
      if (BumpTorchVersion(slot->origin_object)) continue;
      Py_XSETREF(call.error, TakeException());
      call.failed = true;
    }
  }
  call.started = true;
  call.ReleaseGil();
}

}  // namespace

Call::Call()
    : TFKHost{TFK_ABI_VERSION, Raise, Warn, Stream, AllocateTensor, Retain, Claim, Begin} {}

Call::~Call() {
  if (TFK_UNLIKELY(uintptr_t(callbacks) | uintptr_t(error) | uintptr_t(warning))) {
    DetachCallbacks(*this);
    Py_XDECREF(error);
    Py_XDECREF(warning);
  }
  LeaveDevice(*this);
  if (TFK_UNLIKELY(lanes)) ReleaseAllocations(*this);
  for (Slot* slot = slots; slot; slot = slot->next) {
    if (slot->owner) DetachOwner(*slot);
    if (slot->managed) DeleteManaged(slot->managed, slot->managed_is_versioned);
    Py_DECREF(slot->object);
  }
  while (void* chunk = chunks_) {
    chunks_ = *static_cast<void**>(chunk);
    free(chunk);
  }
  ReleaseDeferredOwners();
}

Call* AsCall(TFKHost* host) {
  return host && host->raise == Raise ? static_cast<Call*>(host) : nullptr;
}

bool IsInterrupted(TFKHost* host) {
  return AsCall(host) &&
         WithGil(host, [](Call& call) { return call.failed |= PyErr_CheckSignals() != 0; });
}

void Call::SetError(PyObject* exception) {
  WithGil(this, [&](Call&) {
    if (!failed) RaiseException(Py_NewRef(exception));
    return true;
  });
}

// A library claims a list's items in order, so the search starts where the last one ended.
Slot* Call::FindSlot(const DLTensor* tensor) {
  for (Slot* start : {last_found_, slots}) {
    for (Slot* slot = start; slot; slot = slot->next) {
      if (&slot->tensor == tensor || (slot->owner && &slot->owner->tensor == tensor)) {
        return last_found_ = slot;
      }
    }
  }
  return nullptr;
}

void* Call::AllocateChunk(size_t bytes) {
  constexpr size_t kLink = 16, kSpare = 32768;
  char* chunk = static_cast<char*>(malloc(kLink + bytes + kSpare));
  if (!chunk) return PyErr_NoMemory();
  *reinterpret_cast<void**>(chunk) = chunks_;
  chunks_ = chunk;
  next_ = chunk + kLink + bytes;
  room_ = kSpare;
  return chunk + kLink;
}

}  // namespace tfk::python
