#include "lending.h"

#include "owner.h"
#include "producers.h"
#include "results.h"
#include "streams.h"
#include "tensor.h"

namespace tfk::python {

struct Lendable {
  TVMFFIObject* object;  // Null once the kernel has dropped it.
  Lendable* next;
};

namespace {

uintptr_t AddressOf(const DLTensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
}

// A span names no device.
bool IsOnDeviceOf(const DLTensor& view, const DLTensor& whole) {
  return !view.device.device_type || (view.device.device_type == whole.device.device_type &&
                                      view.device.device_id == whole.device.device_id);
}

bool IsSame(const DLTensor& view, const DLTensor& whole) {
  bool same = AddressOf(view) == AddressOf(whole) && view.ndim == whole.ndim &&
              PackDType(view.dtype) == PackDType(whole.dtype);
  for (int32_t axis = 0; same && axis < view.ndim; ++axis) {
    same = view.shape[axis] == whole.shape[axis] &&
           (view.shape[axis] < 2 || view.strides[axis] == whole.strides[axis]);
  }
  return same;
}

// From its lowest byte to past its highest.
struct Extent {
  explicit Extent(const DLTensor& tensor) : begin(AddressOf(tensor)), end(begin) {
    if (!tfk_dense_bytes(&tensor)) return;
    int64_t before = 0, after = 1, bits = tensor.dtype.bits * tensor.dtype.lanes;
    for (int32_t axis = 0; axis < tensor.ndim; ++axis) {
      int64_t reach = tensor.strides[axis] * (tensor.shape[axis] - 1);
      reach < 0 ? before -= reach : after += reach;
    }
    begin -= (before * bits + 7) / 8, end += (after * bits + 7) / 8;
  }

  bool Holds(const Extent& other) const { return begin <= other.begin && other.end <= end; }

  uintptr_t begin, end;
};

const DLTensor& TensorIn(const TVMFFIObject* object) {
  return *reinterpret_cast<const DLTensor*>(object + 1);
}

// Among the tensors that we allocated ourselves.
TVMFFIObject* AllocationWith(const Call& outer, const DLTensor& view) {
  auto holds = [&](const TVMFFIObject* object) {
    return object && IsOnDeviceOf(view, TensorIn(object)) &&
           Extent(TensorIn(object)).Holds(Extent(view));
  };
  for (const Lendable* each = outer.lendable; each; each = each->next) {
    if (holds(each->object)) return each->object;
  }
  for (const Lane* lane = outer.lanes; lane; lane = lane->next) {
    for (const Lane::Allocation* each = lane->allocations; each; each = each->next) {
      if (holds(each->object)) return each->object;
    }
  }
  return nullptr;
}

PyObject* PartOf(Call& call, TVMFFIObject* whole, const char* unwritable, DLTensor view) {
  TVMFFIAny part = {};
  Ref keeper = NewTensor(whole, unwritable);
  Adapter* adapter = keeper ? AdapterOf(&tensor_type) : nullptr;
  Slot* slot = adapter ? call.AddSlot(keeper, adapter, -1) : nullptr;
  if (!slot) return nullptr;
  slot->tensor = {};
  view.device = TensorIn(whole).device;
  if (!ImportTensor(call, *slot) || !AdoptDescriptor(call, *slot, view) ||
      !(part.v_obj = ShareOwner(call, *slot))) {
    return nullptr;
  }
  slot->owner->call = nullptr;  // Or it would be taken for `keeper` itself.
  part.type_index = kTVMFFITensor;
  PyObject* converted = ConvertResult(call, part);
  tfk_value_release(&part);
  return converted;
}

}  // namespace

PyObject* LendArgument(Call& call, Call* outer, const TVMFFIAny& value) {
  if (!tfk_tensor_of(&value)) return ConvertResult(call, value);
  DLTensor view = *tfk_tensor_of(&value);
  if (!view.device.device_type) view.device.device_type = kDLCPU;
  if (!CheckDescriptor(view)) return nullptr;
  view.device = tfk_tensor_of(&value)->device;
  if (!view.strides) {
    if (!(view.strides = call.Allocate<int64_t>(view.ndim))) return nullptr;
    tfk_fill_row_major(view.ndim, view.shape, view.strides);
  }
  Slot* holder = nullptr;
  for (Slot* slot = outer ? outer->slots : nullptr; slot; slot = slot->next) {
    bool has_object = slot->object != Py_None;
    bool has_memory = has_object || slot->owner;  // Dropped scratch has neither.
    if (!has_memory || !IsOnDeviceOf(view, slot->tensor)) continue;
    if (has_object && !PyCapsule_CheckExact(slot->object) && IsSame(view, slot->tensor))
      return Py_NewRef(slot->object);
    if (!holder && Extent(slot->tensor).Holds(Extent(view))) holder = slot;
  }
  if (value.type_index == kTVMFFITensor) return ConvertResult(call, value);
  if (holder) {
    TVMFFIObject* whole = ShareOwner(*outer, *holder);
    if (!whole) return nullptr;
    PyObject* part = PartOf(call, whole, holder->unwritable, view);
    tfk_object_release(whole);
    return part;
  }
  if (TVMFFIObject* whole = outer ? AllocationWith(*outer, view) : nullptr) {
    return PartOf(call, whole, nullptr, view);
  }
  Refuse(PyExc_TypeError, "is a view of memory that Python could not keep alive; pass a Tensor");
  return nullptr;
}

TVMFFIObject* AllocateLendable(Call& call, const DLTensor& prototype, size_t alignment) {
  Lendable* spare = nullptr;
  for (Lendable* each = call.lendable; each; each = each->next) {
    if (each->object && ReferencesTo(each->object) == 1) {
      tfk_object_release(each->object);
      each->object = nullptr;
    }
    if (!each->object) spare = each;
  }
  if (!spare) {
    if (!(spare = call.Allocate<Lendable>())) return nullptr;
    *spare = {nullptr, call.lendable};
    call.lendable = spare;
  }
  if (!(spare->object = tfk_new_host_tensor(&prototype, alignment))) {
    return PyErr_NoMemory(), nullptr;
  }
  tfk_object_retain(spare->object);
  return spare->object;
}

void ReleaseLendable(Call& call) {
  for (; call.lendable; call.lendable = call.lendable->next) {
    if (call.lendable->object) tfk_object_release(call.lendable->object);
  }
}

}  // namespace tfk::python
