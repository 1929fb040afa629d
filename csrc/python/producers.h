// Fills a slot from a Python tensor. Each function gives false, with an exception, on failure.
#pragma once

#include "call.h"

namespace tfk::python {

bool ImportTorch(Call& call, Slot& slot);
bool ImportNumpy(Call& call, Slot& slot);
bool ImportCupy(Call& call, Slot& slot);
bool ImportExchange(Call& call, Slot& slot);
bool ImportCapsule(Call& call, Slot& slot, PyObject* capsule);

bool ImportOther(Call& call, Slot& slot);

// By the slot's route. A CUDA tensor behind `__dlpack__` is left with `awaits_stream` set.
inline bool ImportTensor(Call& call, Slot& slot) {
  Route route = slot.adapter->route;
  return route == Route::kTorch   ? ImportTorch(call, slot)
         : route == Route::kNumpy ? ImportNumpy(call, slot)
                                  : ImportOther(call, slot);
}

// Calls `__dlpack__`, naming the stream unless that is null.
bool ImportDLPack(Call& call, Slot& slot, PyObject* stream);

// Makes the capsule's tensor the slot's to delete.
bool ConsumeCapsule(Slot& slot, PyObject* capsule);

// Refuses a descriptor that is not safe to read, without looking at its data pointer.
bool CheckDescriptor(const DLTensor& tensor);

// Checks a producer's descriptor and copies it, as its shape may belong to a live tensor.
bool AdoptDescriptor(Call& call, Slot& slot, const DLTensor& tensor);

// Gives the slot room for `ndim` sizes and strides.
inline bool ReserveAxes(Call& call, Slot& slot, int32_t ndim) {
  slot.tensor.ndim = ndim;
  slot.tensor.shape = call.Allocate<int64_t>(2 * ndim);
  slot.tensor.strides = slot.tensor.shape + ndim;
  slot.tensor.byte_offset = 0;
  return slot.tensor.shape;
}

// Null unless `capsule` holds an exchange table of a version that we know.
const DLPackExchangeAPI* ExchangeTableOf(PyObject* capsule);

bool PrepareTorch(const Adapter& adapter);
bool BumpTorchVersion(PyObject* tensor);
bool IsTorchGradEnabled();  // Only once `InspectTorch` has given true.
bool InTorchDualLevel();

struct TorchFacts {
  const void* storage;
  uintptr_t address;
  bool is_contiguous, requires_grad;
};

// Reads a torch.Tensor and runs no Python. Gives false, with no exception, unless the shortcut
// knows its kind.
bool InspectTorch(PyObject* tensor, TorchFacts& facts);

// These take what the adapter's `allocator` gave.
PyObject* NewNumpyArray(PyObject* allocator, const DLTensor& prototype);
PyObject* NewTorchTensor(const Call& call, PyObject* allocator, const DLTensor& prototype);

// Turns the shortcut through torch's private layout on or off. Gives how many kinds of tensor it
// had been admitted for.
int UseTorchShortcut(bool on);

}  // namespace tfk::python
