#include "tensor.h"

#include <initializer_list>

#include "current_device.h"
#include "device_memory.h"
#include "owner.h"
#include "producers.h"
#include "streams.h"

namespace tfk::python {

PyTypeObject tensor_type;

namespace {

Tensor& Self(PyObject* object) { return *reinterpret_cast<Tensor*>(object); }

// The export holds the tensor object and no Python one, so any thread may delete it.
template <class Managed>
Managed* Export(const Tensor& tensor) {
  size_t bytes = tensor.view.ndim * sizeof(int64_t);
  auto* managed = static_cast<Managed*>(calloc(1, sizeof(Managed) + bytes));
  if (!managed) return PyErr_NoMemory(), nullptr;
  managed->dl_tensor = tensor.view;
  managed->dl_tensor.strides =
      static_cast<int64_t*>(memcpy(managed + 1, tensor.view.strides, bytes));
  NoteExport(tensor.object);
  tfk_object_retain(tensor.object);
  managed->manager_ctx = tensor.object;
  managed->deleter = [](Managed* self) {
    tfk_object_release(static_cast<TVMFFIObject*>(self->manager_ctx));
    free(self);
  };
  return managed;
}

void DeleteUnusedCapsule(PyObject* capsule) {
  for (const char* name : {"dltensor", "dltensor_versioned"}) {
    if (PyCapsule_IsValid(capsule, name))
      DeleteManaged(PyCapsule_GetPointer(capsule, name), name[8]);
  }
}

bool OrderConsumer(const Tensor& tensor, PyObject* stream) {
  DLDevice device = tensor.view.device;
  if (tfk_device_kind(device.device_type) != kDLCUDA) return true;
  long long handle = stream == Py_None ? 1 : PyLong_AsLongLong(stream);
  if (handle == -1) return !PyErr_Occurred();
  const Owner* owner = AsOwner(tensor.object);
  void* home;
  return HomeStream(owner ? owner->origin : nullptr, device.device_id, home) &&
         OrderStreams(device.device_id, home, reinterpret_cast<void*>(handle));
}

PyObject* DLPackDevice(PyObject* self, PyObject*) {
  DLDevice device = Self(self).view.device;
  return Py_BuildValue("(ii)", device.device_type, device.device_id);
}

PyObject* DLPack(PyObject* self, PyObject* args, PyObject* kwargs) {
  static const char* keywords[] = {"stream", "max_version", "dl_device", "copy", nullptr};
  PyObject *stream = Py_None, *max_version = Py_None, *device = Py_None, *copy = Py_None;
  if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$OOOO:__dlpack__", const_cast<char**>(keywords),
                                   &stream, &max_version, &device, &copy)) {
    return nullptr;
  }
  Ref own_device = DLPackDevice(self, nullptr);
  if (!own_device) return nullptr;
  int stays = device == Py_None ? 1 : PyObject_RichCompareBool(device, own_device, Py_EQ);
  int copies = stays < 0 ? -1 : PyObject_IsTrue(copy);
  if (copies < 0) return nullptr;
  if (copies || !stays) {
    return PyErr_Format(PyExc_BufferError,
                        "a Tensor is never copied or moved; import it as it is, then copy it");
  }
  int major = 0, minor;
  if (max_version != Py_None) {
    Ref pair = PySequence_Tuple(max_version);
    if (!pair || !PyArg_ParseTuple(pair, "ii:max_version", &major, &minor)) return nullptr;
  }
  if (const Owner* owner = AsOwner(Self(self).object); owner && !CheckStillThere(*owner)) {
    RaiseReturned(CallHelper("_runtime.refusals", "blame_argument", "(NssO)", TakeException(),
                             "__dlpack__", "the Tensor", self));
    return nullptr;
  }
  if (!OrderConsumer(Self(self), stream)) return nullptr;
  void* managed =
      major ? static_cast<void*>(ExportVersioned(Self(self))) : Export<DLManagedTensor>(Self(self));
  if (!managed) return nullptr;
  PyObject* capsule =
      PyCapsule_New(managed, major ? "dltensor_versioned" : "dltensor", DeleteUnusedCapsule);
  if (!capsule) DeleteManaged(managed, major);
  return capsule;
}

PyObject* DataPtr(PyObject* self, PyObject*) {
  NoteExport(Self(self).object);
  return PyLong_FromVoidPtr(Self(self).view.data);
}

// The same memory as another dtype of the same size, for a consumer that lacks this one.
PyObject* ViewAs(PyObject* self, PyObject* packed) {
  DLDataType dtype = UnpackDType(PyLong_AsLong(packed)), own = Self(self).view.dtype;
  if (PyErr_Occurred()) return nullptr;
  if (dtype.bits * dtype.lanes != own.bits * own.lanes) {
    return PyErr_Format(PyExc_ValueError, "the dtypes differ in size");
  }
  PyObject* other = NewTensor(Self(self).object, Self(self).unwritable);
  if (other) Self(other).view.dtype = dtype;
  return other;
}

PyObject* Repr(PyObject* self) {
  const DLTensor& view = Self(self).view;
  Ref shape = TupleOf(view.shape, view.ndim);
  if (!shape) return nullptr;
  return PyUnicode_FromFormat("Tensor(shape=%R, dtype=%s, device=%s)", shape.get(),
                              detail::NameOf(view.dtype).text, detail::NameOf(view.device).text);
}

void Deallocate(PyObject* self) {
  if (Self(self).weak_references) PyObject_ClearWeakRefs(self);
  tfk_object_release(Self(self).object);
  Py_TYPE(self)->tp_free(self);
}

PyMethodDef methods[] = {
    {"data_ptr", DataPtr, METH_NOARGS, "data_ptr($self, /)\n--\n\nThe first element's address."},
    {"__dlpack__", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(DLPack)),
     METH_VARARGS | METH_KEYWORDS, "Export as a DLPack capsule, without a copy."},
    {"__dlpack_device__", DLPackDevice, METH_NOARGS, "The DLPack device type and index."},
    {"_view_as", ViewAs, METH_O, nullptr},
    {}};

PyGetSetDef properties[] = {
    {"shape", [](PyObject* self, void*) { return TupleOf(Self(self).view.shape, Py_SIZE(self)); },
     nullptr, "The size of each axis.", nullptr},
    {"strides",
     [](PyObject* self, void*) { return TupleOf(Self(self).view.strides, Py_SIZE(self)); }, nullptr,
     "The step along each axis, in elements.", nullptr},
    {"ndim", [](PyObject* self, void*) { return PyLong_FromSsize_t(Py_SIZE(self)); }, nullptr,
     "The number of axes.", nullptr},
    {"dtype", [](PyObject* self, void*) { return NewDType(Self(self).view.dtype); }, nullptr,
     "The element type, as a str such as \"float32\".", nullptr},
    {"device", [](PyObject* self, void*) { return NewDevice(Self(self).view.device); }, nullptr,
     "Where the memory is, as a str such as \"cpu\" or \"cuda:0\".", nullptr},
    {}};

PyObject* Import(PyObject* source) {
  Call call;
  Adapter* adapter = AdapterOf(Py_TYPE(source));
  Slot* slot = adapter ? call.AddSlot(source, adapter, 0) : nullptr;
  if (!slot || !ImportTensor(call, *slot)) return nullptr;
  if (slot->awaits_stream) EnterDevice(call, slot->tensor.device.device_id);
  // With no stream of its own to ask later, it is handed over on the default one.
  if (slot->awaits_stream && !ImportDLPack(call, *slot, Ref(PyLong_FromLong(1)))) return nullptr;
  TVMFFIObject* owner = ShareOwner(call, *slot);
  if (!owner) return nullptr;
  PyObject* tensor = NewTensor(owner, slot->unwritable);
  tfk_object_release(owner);
  if (tensor) Self(tensor).view.device.device_type = slot->true_device_type;
  return tensor;
}

}  // namespace

PyObject* NewTensor(TVMFFIObject* object, const char* unwritable) {
  const DLTensor& source = *reinterpret_cast<DLTensor*>(object + 1);
  if (!CheckDescriptor(source)) return nullptr;
  Tensor* self = PyObject_NewVar(Tensor, &tensor_type, source.ndim);
  if (!self) return nullptr;
  tfk_object_retain(object);
  self->object = object;
  self->unwritable = unwritable;
  self->weak_references = nullptr;
  DLTensor& view = self->view = source;
  view.strides = reinterpret_cast<int64_t*>(self + 1);
  if (source.strides) {
    memcpy(view.strides, source.strides, source.ndim * sizeof(int64_t));
  } else {
    tfk_fill_row_major(view.ndim, view.shape, view.strides);
  }
  if (tfk_device_kind(view.device.device_type) <= kDLCUDA) {
    view.data = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(view.data) + view.byte_offset);
    view.byte_offset = 0;
  }
  return reinterpret_cast<PyObject*>(self);
}

PyObject* FromDLPack(PyObject* source) {
  if (Py_TYPE(source) == &tensor_type) return Py_NewRef(source);
  PyObject* tensor = Import(source);
  if (!tensor) {
    RaiseReturned(CallHelper("_runtime.refusals", "blame_argument", "(NssO)", TakeException(),
                             "from_dlpack", "the argument", source));
  }
  return tensor;
}

DLManagedTensorVersioned* ExportVersioned(const Tensor& tensor) {
  auto* managed = Export<DLManagedTensorVersioned>(tensor);
  if (!managed) return nullptr;
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = tensor.unwritable ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

bool ReadyTensorType() {
  PyTypeObject& type = tensor_type;
  Py_SET_REFCNT(&type, 1);
  type.tp_name = "tvm_ffi_kernels.Tensor";
  type.tp_doc = "An owning DLPack tensor, made by from_dlpack or returned by a kernel.";
  type.tp_basicsize = sizeof(Tensor);
  type.tp_itemsize = sizeof(int64_t);
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  type.tp_weaklistoffset = offsetof(Tensor, weak_references);
  type.tp_dealloc = Deallocate;
  type.tp_repr = Repr;
  type.tp_methods = methods;
  type.tp_getset = properties;
  return PyType_Ready(&type) == 0;
}

}  // namespace tfk::python
