#include "results.h"

#include "callback.h"
#include "closure.h"
#include "current_device.h"
#include "handle.h"
#include "lending.h"
#include "owner.h"
#include "producers.h"
#include "scratch.h"
#include "streams.h"
#include "tensor.h"

namespace tfk::python {
namespace {

// That of the first tensor argument whose framework has tensors on such a device.
Adapter* FrameworkFor(const Call& call, DLDevice device) {
  int32_t kind = tfk_device_kind(device.device_type);
  for (const Slot* slot = call.slots; slot; slot = slot->next) {
    Adapter* adapter = slot->adapter;
    if (kind == kDLCPU ? adapter->holds_cpu : kind == kDLCUDA && adapter->holds_cuda)
      return adapter;
  }
  return nullptr;
}

// A new tensor of the framework, or None if it leaves allocation to us.
PyObject* AllocateInFramework(Call& call, Adapter& adapter, const DLTensor& prototype,
                              bool is_scratch) {
  long place = prototype.device.device_type == kDLCUDA ? prototype.device.device_id + 1L : 0;
  Ref key = PyLong_FromLong(PackDType(prototype.dtype) | place << 32);
  if (!key) return nullptr;
  Ref allocator = Py_XNewRef(PyDict_GetItem(adapter.allocators, key));
  if (!allocator) {
    allocator = PyObject_CallMethod(adapter.python, "allocator", "NN", NewDType(prototype.dtype),
                                    NewDevice(prototype.device));
    // Scratch may have a dtype that the framework lacks. As a result, it is refused on return.
    if (!allocator && is_scratch && PyErr_ExceptionMatches(PyExc_Exception)) {
      PyErr_Clear();
      Py_RETURN_NONE;
    }
    if (!allocator || PyDict_SetItem(adapter.allocators, key, allocator) != 0) return nullptr;
  }
  if (allocator == Py_None) return allocator.release();
  if (adapter.route == Route::kNumpy) return NewNumpyArray(allocator, prototype);
  if (adapter.route == Route::kTorch) {
    TorchDeviceScope scope(call, adapter, prototype.device);
    return NewTorchTensor(call, allocator, prototype);
  }
  Ref shape = TupleOf(prototype.shape, prototype.ndim);
  void* context = shape ? ContextOf(prototype.device.device_id) : nullptr;
  PyObject* made = nullptr;
  // cupy allocates on the current device.
  auto allocate = [&] { return made = PyObject_CallOneArg(allocator, shape), 0; };
  return context && CheckDriver(InContext(context, allocate), "open the device") ? made : nullptr;
}

bool IsAsPrototype(const DLTensor& tensor, const DLTensor& prototype) {
  bool same = tensor.ndim == prototype.ndim &&
              PackDType(tensor.dtype) == PackDType(prototype.dtype) &&
              tensor.device.device_type == prototype.device.device_type &&
              (tensor.device.device_type != kDLCUDA ||
               tensor.device.device_id == prototype.device.device_id);
  for (int32_t axis = 0; same && axis < tensor.ndim; ++axis) {
    same = tensor.shape[axis] == prototype.shape[axis];
  }
  return same;
}

TVMFFIObject* AllocateOwn(Call& call, const DLTensor& prototype, size_t alignment) {
  if (prototype.device.device_type == kDLCUDA) return AllocateOnLane(call, prototype, alignment);
  if (call.callbacks) return AllocateLendable(call, prototype, alignment);
  TVMFFIObject* object = tfk_new_host_tensor(&prototype, alignment);
  if (!object) PyErr_NoMemory();
  return object;
}

// Through the exchange table, which gives a tensor that is no Python object yet.
Slot* AllocateByTable(Call& call, Adapter& adapter, DLTensor prototype) {
  auto raise = [](void*, const char* kind, const char* message) {
    RaiseReturned(
        CallHelper("_runtime.refusals", "kernel_error", "(yyOi)", kind, message, Py_None, 0));
  };
  DLManagedTensorVersioned* managed = nullptr;
  Slot* slot = call.AddSlot(Py_None, &adapter, -1);
  if (!slot) return nullptr;
  slot->tensor = {};
  if (adapter.exchange->managed_tensor_allocator(&prototype, &managed, nullptr, raise) != 0 ||
      !managed) {
    if (!PyErr_Occurred()) Refuse(PyExc_MemoryError, "was not allocated by its framework");
    return nullptr;
  }
  slot->managed = managed;
  slot->managed_is_versioned = true;
  return AdoptDescriptor(call, *slot, managed->dl_tensor) ? slot : nullptr;
}

// By its own type, as a mode of the framework may have made something else of the request.
Slot* ImportAllocation(Call& call, PyObject* made) {
  Adapter* adapter = AdapterOf(Py_TYPE(made));
  Slot* slot = adapter ? call.AddSlot(made, adapter, -1) : nullptr;
  if (!slot) return nullptr;
  slot->tensor = {};
  return ImportTensor(call, *slot) ? slot : nullptr;
}

TVMFFIObject* Allocate(Call& call, DLTensor prototype, size_t alignment) {
  bool is_scratch = prototype.data == TFK_SCRATCH;
  prototype.data = prototype.strides = nullptr;
  if (!CheckDescriptor(prototype)) return nullptr;
  if (prototype.device.device_type == kDLCUDAManaged) prototype.device.device_type = kDLCUDA;
  if (prototype.device.device_type > kDLCUDA) {
    Refuse(PyExc_ValueError, "cannot be allocated on %s", detail::NameOf(prototype.device).text);
    return nullptr;
  }
  Adapter* framework = FrameworkFor(call, prototype.device);
  if (!framework) return AllocateOwn(call, prototype, alignment);
  if (is_scratch && !ReleaseDroppedScratch(call, tfk_dense_bytes(&prototype))) return nullptr;
  Slot* slot;
  if (framework->route == Route::kExchange && framework->exchange->managed_tensor_allocator) {
    slot = AllocateByTable(call, *framework, prototype);
  } else {
    Ref made = AllocateInFramework(call, *framework, prototype, is_scratch);
    if (made == Py_None) return AllocateOwn(call, prototype, alignment);
    slot = made ? ImportAllocation(call, made) : nullptr;
  }
  if (!slot) return nullptr;
  if (slot->awaits_stream || !IsAsPrototype(slot->tensor, prototype)) {
    Refuse(PyExc_RuntimeError, "was allocated with another shape, dtype or device than was asked");
    return nullptr;
  }
  if (reinterpret_cast<uintptr_t>(slot->tensor.data) & (alignment - 1)) {
    return AllocateOwn(call, prototype, alignment);
  }
  if (is_scratch) return ShareScratch(call, *slot);
  if (prototype.device.device_type == kDLCUDA && !JoinLane(call, *slot)) return nullptr;
  return ShareOwner(call, *slot);
}

TFK_NOINLINE PyObject* ConvertTensor(Call& call, TVMFFIObject* object) {
  Owner* owner = AsOwner(object);
  if (owner && owner->call == &call && owner->object != Py_None &&
      !PyCapsule_CheckExact(owner->object)) {
    return Py_NewRef(owner->object);
  }
  Ref own = NewTensor(object, owner ? owner->unwritable : nullptr);
  if (!own) return nullptr;
  DLDevice device = reinterpret_cast<Tensor*>(own.get())->view.device;
  if (tfk_device_kind(device.device_type) == kDLCUDA && !HandOver(call, object, device.device_id)) {
    return nullptr;
  }
  Adapter* framework = FrameworkFor(call, device);
  if (!framework) return own.release();
  if (framework->route != Route::kExchange) {
    TorchDeviceScope scope(call, *framework, device);
    return PyObject_CallMethodOneArg(framework->python, TFK_NAME("wrap"), own);
  }
  DLManagedTensorVersioned* managed = ExportVersioned(*reinterpret_cast<Tensor*>(own.get()));
  void* result = nullptr;
  if (managed) framework->exchange->managed_tensor_to_py_object_no_sync(managed, &result);
  return static_cast<PyObject*>(result);
}

TFK_NOINLINE PyObject* ConvertArray(Call& call, const TVMFFIObject* array) {
  if (Py_EnterRecursiveCall(" in a kernel's result")) return nullptr;
  Py_ssize_t size = tfk_array_cell(array)->size;
  Ref tuple = PyTuple_New(size);
  for (Py_ssize_t i = 0; tuple && i < size; ++i) {
    if (PyObject* item = ConvertResult(call, tfk_array_items(array)[i])) {
      PyTuple_SET_ITEM(tuple.get(), i, item);
    } else {
      tuple = nullptr;
    }
  }
  Py_LeaveRecursiveCall();
  return tuple.release();
}

PyObject* ConvertMap(Call& call, const TVMFFIObject* map) {
  Ref items = ConvertArray(call, map);
  Ref dict = items ? PyDict_New() : nullptr;
  if (!dict) return nullptr;
  Py_ssize_t count = PyTuple_GET_SIZE(items.get()) / 2;
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject** pair = &PyTuple_GET_ITEM(items.get(), 2 * i);
    if (PyDict_SetItem(dict, pair[0], pair[1]) != 0) return nullptr;
  }
  if (PyDict_GET_SIZE(dict.get()) == count) return dict.release();
  Refuse(PyExc_ValueError, "has two keys that are equal in Python, such as 1 and 1.0");
  return nullptr;
}

// One whose header's padding says what it is.
TFK_NOINLINE PyObject* ConvertMarked(Call& call, const TVMFFIAny& value) {
  if (TFKHandle* handle = tfk_handle_of(&value)) return NewHandle(call, *handle);
  if (tfk_is_map(&value)) return ConvertMap(call, value.v_obj);
  if (value.type_index == kTVMFFIFunction && value.v_obj->__padding == kTFKExtendedMark) {
    auto& function = *reinterpret_cast<TFKFunction*>(value.v_obj);
    PyObject* callable = CallableOf(function);
    return callable ? Py_NewRef(callable) : NewClosure(call, function);
  }
  if (PyObject* exception = ExceptionOf(value))
    return RaiseException(Py_NewRef(exception)), nullptr;
  Refuse(PyExc_TypeError, "has the type index %d, which is not supported", value.type_index);
  return nullptr;
}

}  // namespace

TVMFFIObject* AllocateResult(Call& call, const DLTensor& prototype, size_t alignment) {
  TVMFFIObject* object = Allocate(call, prototype, alignment);
  if (!object) {
    RaiseReturned(
        CallHelper("_runtime.refusals", "blame_result", "(NO)", TakeException(), call.name));
  }
  return object;
}

PyObject* ConvertResult(Call& call, const TVMFFIAny& value) {
  switch (value.type_index) {
    case kTVMFFINone:
      Py_RETURN_NONE;
    case kTVMFFIInt:
      return value.zero_padding == kTFKUnsigned ? PyLong_FromUnsignedLongLong(value.v_uint64)
                                                : PyLong_FromLongLong(value.v_int64);
    case kTVMFFIBool:
      return PyBool_FromLong(value.v_int64 != 0);
    case kTVMFFIFloat:
      return PyFloat_FromDouble(value.v_float64);
    case kTVMFFIOpaquePtr:
      return CallHelper("_values", "pointer", "(N)", PyLong_FromVoidPtr(value.v_ptr));
    case kTVMFFIDataType:
      return NewDType(value.v_dtype);
    case kTVMFFIDevice:
      return NewDevice(value.v_device);
    case kTVMFFIDLTensorPtr:
      if (Slot* slot = call.FindSlot(tfk_tensor_of(&value))) return Py_NewRef(slot->object);
      Refuse(PyExc_TypeError, "is a view that nothing owns; return a Tensor");
      return nullptr;
    case kTVMFFITensor:
      return ConvertTensor(call, value.v_obj);
    case kTVMFFIRawStr:
    case kTVMFFISmallStr:
    case kTVMFFIStr: {
      TVMFFIByteArray text = tfk_bytes_of(&value);
      return PyUnicode_DecodeUTF8(text.data, text.size, nullptr);
    }
    case kTVMFFIByteArrayPtr:
    case kTVMFFISmallBytes:
    case kTVMFFIBytes: {
      TVMFFIByteArray bytes = tfk_bytes_of(&value);
      return PyBytes_FromStringAndSize(bytes.data, bytes.size);
    }
    case kTVMFFIShape: {
      auto* shape = reinterpret_cast<const TVMFFIShapeCell*>(value.v_obj + 1);
      return TupleOf(shape->data, int32_t(shape->size));
    }
    case kTVMFFIArray:
      return ConvertArray(call, value.v_obj);
    default:
      return ConvertMarked(call, value);
  }
}

}  // namespace tfk::python
