// The routes that DLPack itself defines, and the checks that every descriptor passes.
#include "producers.h"

#include "owner.h"
#include "tensor.h"

namespace tfk::python {
namespace {

constexpr const char* kLegacy = "dltensor";
constexpr const char* kVersioned = "dltensor_versioned";

// What the processor needs of the address: a complex number is aligned like its halves.
size_t AlignmentOf(DLDataType dtype) {
  size_t bytes = dtype.bits / (dtype.code == kDLComplex ? 16 : 8);
  return bytes && !(bytes & (bytes - 1)) ? bytes : 1;
}

bool AdoptVersioned(Call& call, Slot& slot, const DLManagedTensorVersioned& managed) {
  if (managed.version.major != DLPACK_MAJOR_VERSION) {
    return Refuse(PyExc_BufferError,
                  "uses DLPack %u.%u, and only 1.x is known; upgrade tvm_ffi_kernels",
                  managed.version.major, managed.version.minor);
  }
  if (managed.flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED) {
    return Refuse(PyExc_BufferError,
                  "pads each sub-byte item to a byte, which a kernel cannot see; view it as uint8");
  }
  if (managed.flags & DLPACK_FLAG_BITMASK_READ_ONLY) {
    slot.unwritable = "is read-only; pass a writable tensor";
  } else if (managed.flags & DLPACK_FLAG_BITMASK_IS_COPIED) {
    slot.unwritable =
        "its producer exports a copy, so the writes would be lost; pass another tensor";
  }
  return AdoptDescriptor(call, slot, managed.dl_tensor);
}

bool ImportOwn(Call& call, Slot& slot) {
  auto* own = reinterpret_cast<Tensor*>(slot.object);
  if (Owner* owner = AsOwner(own->object)) {
    if (!CheckStillThere(*owner)) return false;
    slot.origin = owner->origin;
    slot.origin_object = owner->origin_object;
  }
  slot.unwritable = own->unwritable;
  return AdoptDescriptor(call, slot, own->view);
}

bool ImportOrAwait(Call& call, Slot& slot) {
  if (!PyObject_HasAttr(slot.object, TFK_NAME("__dlpack_device__"))) {
    return ImportDLPack(call, slot, nullptr);
  }
  Ref device = PyObject_CallMethodNoArgs(slot.object, TFK_NAME("__dlpack_device__"));
  Ref pair = device ? PySequence_Tuple(device) : nullptr;
  int type, id;
  if (!pair || !PyArg_ParseTuple(pair, "ii:__dlpack_device__", &type, &id)) return false;
  if (tfk_device_kind(type) != kDLCUDA) return ImportDLPack(call, slot, nullptr);
  slot.tensor.device = {kDLCUDA, id};
  return call.needs_settling = slot.awaits_stream = true;
}

}  // namespace

TFK_NOINLINE bool ImportOther(Call& call, Slot& slot) {
  switch (slot.adapter->route) {
    case Route::kCupy:
      return ImportCupy(call, slot);
    case Route::kExchange:
      return ImportExchange(call, slot);
    case Route::kCapsule:
      return ImportCapsule(call, slot, slot.object);
    case Route::kOwn:
      return ImportOwn(call, slot);
    case Route::kDLPack:
      return ImportOrAwait(call, slot);
    default:
      return Refuse(PyExc_TypeError, "must be a tensor, got %s", Py_TYPE(slot.object)->tp_name);
  }
}

bool ImportExchange(Call& call, Slot& slot) {
  DLManagedTensorVersioned* managed = nullptr;
  if (slot.adapter->exchange->managed_tensor_from_py_object_no_sync(slot.object, &managed) != 0 ||
      !managed) {
    return !PyErr_Occurred() && Refuse(PyExc_BufferError, "was not exported by its producer");
  }
  slot.managed = managed;
  slot.managed_is_versioned = true;
  return AdoptVersioned(call, slot, *managed);
}

bool ImportDLPack(Call& call, Slot& slot, PyObject* stream) {
  static PyObject* version = Py_BuildValue("(ii)", DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
  static PyObject* both = PyTuple_Pack(2, TFK_NAME("stream"), TFK_NAME("max_version"));
  static PyObject* stream_only = PyTuple_Pack(1, TFK_NAME("stream"));
  static PyObject* version_only = PyTuple_Pack(1, TFK_NAME("max_version"));
  PyObject* method = TFK_NAME("__dlpack__");
  PyObject* arguments[] = {slot.object, stream ? stream : version, version};
  Ref capsule = PyObject_VectorcallMethod(method, arguments, 1, stream ? both : version_only);
  if (!capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
    PyErr_Clear();  // A producer from before DLPack 1.0 does not know max_version.
    capsule = PyObject_VectorcallMethod(method, arguments, 1, stream ? stream_only : nullptr);
  }
  return capsule && ConsumeCapsule(slot, capsule) && ImportCapsule(call, slot, nullptr);
}

// The tensor in a capsule that nobody has taken yet.
static void* UnusedTensorIn(PyObject* capsule, bool& versioned) {
  if (!PyCapsule_CheckExact(capsule)) {
    Refuse(PyExc_BufferError, "gave %s from __dlpack__, not a capsule", Py_TYPE(capsule)->tp_name);
    return nullptr;
  }
  const char* name = PyCapsule_GetName(capsule);
  versioned = name && strcmp(name, kVersioned) == 0;
  if (versioned || (name && strcmp(name, kLegacy) == 0)) return PyCapsule_GetPointer(capsule, name);
  if (name && strncmp(name, "used_dltensor", 13) == 0) {
    Refuse(PyExc_BufferError, "is a capsule that has been used; pass the tensor itself");
  } else {
    Refuse(PyExc_TypeError, "is a capsule named \"%.60s\", not a DLPack one", name ? name : "");
  }
  return nullptr;
}

bool ConsumeCapsule(Slot& slot, PyObject* capsule) {
  slot.managed = UnusedTensorIn(capsule, slot.managed_is_versioned);
  const char* used = slot.managed_is_versioned ? "used_dltensor_versioned" : "used_dltensor";
  return slot.managed && PyCapsule_SetName(capsule, used) == 0;
}

// A capsule is borrowed, and stays usable. With none, the slot has consumed one already.
bool ImportCapsule(Call& call, Slot& slot, PyObject* capsule) {
  void* managed = capsule ? UnusedTensorIn(capsule, slot.managed_is_versioned) : slot.managed;
  if (!managed) return false;
  if (slot.managed_is_versioned) {
    return AdoptVersioned(call, slot, *static_cast<DLManagedTensorVersioned*>(managed));
  }
  // Only a versioned capsule can say that it is writable, and jax's never is.
  slot.unwritable =
      "is a jax array or a legacy DLPack export, which may not be changed; leave it out, or pass "
      "a mutable tensor";
  return AdoptDescriptor(call, slot, static_cast<DLManagedTensor*>(managed)->dl_tensor);
}

bool CheckDescriptor(const DLTensor& tensor) {
  if (tensor.ndim > TFK_MAX_RANK) {
    return Refuse(PyExc_ValueError, "has %d axes, and at most %d are allowed; reshape it",
                  tensor.ndim, TFK_MAX_RANK);
  }
  const char* flaw = nullptr;
  if (tensor.ndim < 0) {
    flaw = "its rank is negative";
  } else if (tensor.ndim && !tensor.shape) {
    flaw = "its shape is null";
  } else if (!tensor.dtype.bits || !tensor.dtype.lanes) {
    flaw = "its items have no size";
  } else if (tensor.device.device_type < kDLCPU || tensor.device.device_id < 0) {
    flaw = "it names no device";
  } else if (int64_t bytes = tfk_dense_bytes(&tensor); bytes < 0) {
    flaw = "a size is negative, or the sizes overflow";
  } else if (bytes && tensor.strides) {
    double reach = 0;
    for (int32_t axis = 0; axis < tensor.ndim; ++axis) {
      reach += __builtin_fabs(double(tensor.strides[axis])) * double(tensor.shape[axis] - 1);
    }
    if (reach * tensor.dtype.bits * tensor.dtype.lanes > 0x1p60) flaw = "its strides overflow";
  }
  return !flaw || Refuse(PyExc_BufferError, "is not a valid DLPack tensor: %s", flaw);
}

bool AdoptDescriptor(Call& call, Slot& slot, const DLTensor& tensor) {
  if (!CheckDescriptor(tensor) || !ReserveAxes(call, slot, tensor.ndim)) return false;
  DLTensor& copy = slot.tensor;
  bool empty = false;
  for (int32_t axis = 0; axis < tensor.ndim; ++axis) {
    empty |= !(copy.shape[axis] = tensor.shape[axis]);
    if (tensor.strides) copy.strides[axis] = tensor.strides[axis];
  }
  if (!tensor.strides) tfk_fill_row_major(copy.ndim, copy.shape, copy.strides);
  copy.dtype = tensor.dtype;
  copy.data = tensor.data;
  slot.true_device_type = tensor.device.device_type;
  copy.device = tensor.device;
  copy.device.device_type = static_cast<DLDeviceType>(tfk_device_kind(slot.true_device_type));
  if (slot.true_device_type == kDLCUDAHost) copy.device.device_id = 0;
  call.needs_settling |= copy.device.device_type == kDLCUDA;
  if (copy.device.device_type > kDLCUDA) {
    copy.byte_offset = tensor.byte_offset;  // Elsewhere, `data` may be a handle and no address.
    return true;
  }
  if (!tensor.data && !empty) {
    return Refuse(PyExc_BufferError, "has elements but no memory; pass a tensor that holds data");
  }
  uintptr_t address = reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
  copy.data = reinterpret_cast<void*>(address);
  if (!empty && address % AlignmentOf(copy.dtype)) {
    return Refuse(PyExc_BufferError, "is not aligned for %s; pass a copy",
                  detail::NameOf(copy.dtype).text);
  }
  return true;
}

}  // namespace tfk::python
