// torch tensors, by two routes.
//
// The public route exports the tensor and asks torch about each thing that the export hides. The
// shortcut reads torch's private structs, and only repeats what the public route has shown: a
// self-check finds the offsets, and a kind of tensor (its dispatch keys, dtype, device and
// deleter) is admitted once the public route has accepted one and given the same descriptor.
#include "producers.h"
#include "torch_tracing.h"

namespace tfk::python {
namespace {

// Byte offsets, in the order of Layout in producers/torch_layout.py.
struct Layout {
  int impl;                                                             // In the Python object.
  int storage, autograd, extra, counter, sizes, offset, element, keys;  // In the TensorImpl.
  int data, deleter, bytes, guarded;                                    // In the StorageImpl.
  int version;                                                          // In the counter.
};

constexpr int kInlineAxes = 5;

struct Kind {
  uint64_t keys, element;
  const void* deleter;
  DLDataType dtype;
  DLDevice device;
};

constexpr int kKinds = 64;

struct Torch {
  PyObject *tensor_type, *parameter_type, *is_grad_enabled, *forward_ad, *empty_like,
      *increment_version;
  bool (*requires_grad)(const void* impl);  // The C++ functions that Python's call.
  bool (*grad_mode)();
  bool layout_known, shortcut;
  Layout layout;
  Kind kinds[kKinds];
  int num_kinds, last_kind;
} torch;

template <class T>
T At(const void* base, int offset) {
  T value;
  memcpy(&value, static_cast<const char*>(base) + offset, sizeof value);
  return value;
}

// Leaves `dtype` and `device` alone. Gives false for a tensor with anything unusual attached.
inline bool ReadKind(const void* impl, Kind& kind) {
  const Layout& layout = torch.layout;
  const void* storage = At<void*>(impl, layout.storage);
  if (!storage || At<void*>(impl, layout.extra) || At<bool>(storage, layout.guarded)) return false;
  kind.keys = At<uint64_t>(impl, layout.keys);
  kind.element = At<uint64_t>(impl, layout.element) & 0xffffffffff;  // 2 bytes dtype, 3 device.
  kind.deleter = At<void*>(storage, layout.deleter);
  return true;
}

inline const Kind* FindKind(const Kind& wanted) {
  for (int tried = 0, at = torch.last_kind; tried < torch.num_kinds; ++tried) {
    const Kind& kind = torch.kinds[at];
    if (kind.keys == wanted.keys && kind.element == wanted.element &&
        kind.deleter == wanted.deleter) {
      torch.last_kind = at;
      return &kind;
    }
    if (++at == torch.num_kinds) at = 0;
  }
  return nullptr;
}

// Fills a tensor that has room for its axes. Gives false to leave it to the public route.
TFK_ALWAYS_INLINE bool ReadTensor(DLTensor& tensor, const void* impl, const Kind& kind) {
  const Layout& layout = torch.layout;
  uint64_t ndim = tensor.ndim;
  auto* sizes = reinterpret_cast<const int64_t*>(static_cast<const char*>(impl) + layout.sizes + 8);
  if (ndim > kInlineAxes) sizes = At<int64_t*>(impl, layout.sizes + 8);
  const int64_t* strides = sizes + (ndim > kInlineAxes ? ndim : kInlineAxes);

  bool empty = false;
  uint64_t first = At<uint64_t>(impl, layout.offset), last = first;
  for (uint64_t axis = 0; axis < ndim; ++axis) {
    empty |= sizes[axis] == 0;
    tensor.shape[axis] = sizes[axis];
    tensor.strides[axis] = strides[axis];
    last += uint64_t(sizes[axis] - 1) * uint64_t(strides[axis]);
  }
  tensor.dtype = kind.dtype;
  tensor.device = kind.device;
  tensor.data = nullptr;
  if (TFK_UNLIKELY(empty)) return true;
  const void* storage = At<void*>(impl, layout.storage);
  uintptr_t data = At<uintptr_t>(storage, layout.data);
  uint64_t item = kind.dtype.bits * kind.dtype.lanes / 8;
  if (!data || data & (item - 1) || (last + 1) * item > At<uint64_t>(storage, layout.bytes)) {
    return false;
  }
  tensor.data = reinterpret_cast<void*>(data + first * item);
  return true;
}

// Gives false, with no exception unless memory ran out, to leave a tensor to the public route.
TFK_ALWAYS_INLINE bool ReadView(Call& call, Slot& slot, const void* impl, const Kind& kind) {
  uint64_t ndim = At<uint64_t>(impl, torch.layout.sizes);
  if (ndim > TFK_MAX_RANK || !ReserveAxes(call, slot, int32_t(ndim)) ||
      !ReadTensor(slot.tensor, impl, kind)) {
    return false;
  }
  slot.true_device_type = kind.device.device_type;
  call.needs_settling |= kind.device.device_type == kDLCUDA;
  return true;
}

TFK_NOINLINE void Admit(Call& call, const Slot& accepted) {
  const void* impl = At<void*>(accepted.object, torch.layout.impl);
  const DLTensor& shown = accepted.tensor;
  Kind kind = {0, 0, nullptr, shown.dtype, shown.device};
  Slot read;
  if (!ReadKind(impl, kind) || FindKind(kind) || shown.device.device_type > kDLCUDA) return;
  if (shown.device.device_type == kDLCUDA && int8_t(kind.element >> 24) != shown.device.device_id) {
    return;
  }
  if (!ReadView(call, read, impl, kind)) return PyErr_Clear();
  // An empty tensor shows nothing of where such a kind keeps its elements.
  bool same = read.tensor.data && read.tensor.data == shown.data && read.tensor.ndim == shown.ndim;
  for (int32_t axis = 0; same && axis < shown.ndim; ++axis) {
    same = read.tensor.shape[axis] == shown.shape[axis] &&
           (shown.shape[axis] == 1 || read.tensor.strides[axis] == shown.strides[axis]);
  }
  if (!same) return;
  if (torch.num_kinds == kKinds) torch.num_kinds = 0;
  torch.kinds[torch.last_kind = torch.num_kinds++] = kind;
}

// 1, 0, or -1 with an exception. Steals `answer`.
int Truth(PyObject* answer) {
  Ref held = answer;
  return answer ? PyObject_IsTrue(answer) : -1;
}

// As `Truth`. A subclass may have its own idea of requires_grad.
inline int NeedsGrad(PyObject* tensor) {
  auto* type = reinterpret_cast<PyObject*>(Py_TYPE(tensor));
  if (torch.shortcut && torch.requires_grad &&
      (type == torch.tensor_type || type == torch.parameter_type)) {
    return torch.requires_grad(At<void*>(tensor, torch.layout.impl)) && torch.grad_mode();
  }
  int enabled = Truth(PyObject_CallNoArgs(torch.is_grad_enabled));
  return enabled <= 0 ? enabled : Truth(PyObject_GetAttr(tensor, TFK_NAME("requires_grad")));
}

bool CheckAutograd(Call& call, const Slot& slot) {
  if (call.ignores_grad) return true;
  if (call.in_dual_level < 0) call.in_dual_level = InTorchDualLevel();
  if (call.in_dual_level &&
      !Ref(PyObject_CallMethodOneArg(slot.adapter->python, TFK_NAME("refuse_dual"), slot.object))) {
    return false;
  }
  if (int needs_grad = NeedsGrad(slot.object); needs_grad <= 0) return needs_grad == 0;
  return Refuse(PyExc_RuntimeError,
                "requires grad, and autograd cannot see through this call; use torch.no_grad() or "
                ".detach(), or make an operator with tvm_ffi_kernels.torch.op");
}

bool RefuseIf(PyObject* tensor, PyObject* question, const char* reason) {
  int answer = Truth(PyObject_CallMethodNoArgs(tensor, question));
  return answer == 0 || (answer > 0 && Refuse(PyExc_BufferError, "%s", reason));
}

// An export does not notice storage that was freed or shrunk, as FSDP's is between uses.
bool CheckStorage(const Slot& slot) {
  const DLTensor& tensor = slot.tensor;
  int64_t last = 0;
  for (int32_t axis = 0; axis < tensor.ndim; ++axis) {
    if (tensor.shape[axis] == 0) return true;
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  Ref offset = PyObject_CallMethodNoArgs(slot.object, TFK_NAME("storage_offset"));
  Ref storage =
      offset ? PyObject_CallMethodNoArgs(slot.object, TFK_NAME("untyped_storage")) : nullptr;
  Ref bytes = storage ? PyObject_CallMethodNoArgs(storage, TFK_NAME("nbytes")) : nullptr;
  int64_t first = bytes ? PyLong_AsLongLong(offset) : 0;
  int64_t size = bytes ? PyLong_AsLongLong(bytes) : 0;
  if (PyErr_Occurred()) return false;
  int64_t item = tensor.dtype.bits * tensor.dtype.lanes / 8;
  bool no_memory = reinterpret_cast<intptr_t>(tensor.data) == first * item;
  return (!no_memory && (first + last + 1) * item <= size) ||
         Refuse(PyExc_BufferError, "has elements but no memory; pass a tensor that holds data");
}

TFK_NOINLINE bool ImportPublicly(Call& call, Slot& slot) {
  if (!CheckAutograd(call, slot) ||
      !RefuseIf(slot.object, TFK_NAME("is_neg"),
                "is negated lazily, so its memory has the wrong sign; call .resolve_neg()")) {
    return false;
  }
  const DLPackExchangeAPI* exchange = slot.adapter->exchange;
  if (exchange && exchange->dltensor_from_py_object_no_sync) {
    DLTensor view;
    if (exchange->dltensor_from_py_object_no_sync(slot.object, &view) != 0 ||
        !AdoptDescriptor(call, slot, view)) {
      return false;
    }
  } else {
    Ref exported = PyObject_CallMethodOneArg(slot.adapter->python, TFK_NAME("export"), slot.object);
    PyObject* capsule;
    long dtype;
    if (!exported || !PyArg_ParseTuple(exported, "Ol", &capsule, &dtype) ||
        !ImportCapsule(call, slot, capsule)) {
      return false;
    }
    if (dtype) slot.tensor.dtype = UnpackDType(dtype);
    slot.unwritable = nullptr;
  }
  if (slot.tensor.dtype.code == kDLComplex &&
      !RefuseIf(slot.object, TFK_NAME("is_conj"),
                "is conjugated lazily, so its memory has the wrong sign; call .resolve_conj()")) {
    return false;
  }
  return CheckStorage(slot);
}

bool IsRowMajor(const DLTensor& tensor) {
  int64_t expected = 1;
  for (int32_t axis = tensor.ndim - 1; axis >= 0; expected *= tensor.shape[axis--]) {
    if (tensor.strides[axis] != expected || !tensor.shape[axis]) return false;
  }
  return true;
}

// torch.empty_like of such an argument is quicker than torch.empty.
PyObject* ArgumentLike(const Call& call, const DLTensor& prototype) {
  int tries = 16;  // Or allocating a list would take quadratic time.
  for (const Slot* slot = call.slots; slot && tries--; slot = slot->next) {
    const DLTensor& tensor = slot->tensor;
    if (reinterpret_cast<PyObject*>(Py_TYPE(slot->object)) == torch.tensor_type &&
        tensor.ndim == prototype.ndim && PackDType(tensor.dtype) == PackDType(prototype.dtype) &&
        // torch's sub-byte integers are exported as 8-bit ones.
        (tensor.dtype.bits != 8 || tensor.dtype.code > kDLUInt) &&
        tensor.device.device_type == prototype.device.device_type &&
        tensor.device.device_id == prototype.device.device_id &&
        (!tensor.ndim || !memcmp(tensor.shape, prototype.shape, tensor.ndim * sizeof(int64_t))) &&
        IsRowMajor(tensor)) {
      return slot->object;
    }
  }
  return nullptr;
}

}  // namespace

bool PrepareTorch(const Adapter& adapter) {
  Ref natives = PyObject_CallMethod(adapter.python, "natives", nullptr);
  PyObject* layout;
  if (!natives || !PyArg_ParseTuple(natives, "OOOOOOO", &torch.tensor_type, &torch.parameter_type,
                                    &torch.is_grad_enabled, &torch.forward_ad, &torch.empty_like,
                                    &torch.increment_version, &layout)) {
    return false;
  }
  natives.release();  // Kept for good, and its items with it.
  if (layout == Py_None) return true;
  torch.grad_mode = reinterpret_cast<bool (*)()>(SymbolOfC10("_ZN3c108GradMode10is_enabledEv"));
  if (torch.grad_mode) {
    torch.requires_grad = reinterpret_cast<bool (*)(const void*)>(
        SymbolOfC10("_ZNK3c1010TensorImpl13requires_gradEv"));
  }
  Layout& to = torch.layout;
  torch.shortcut = torch.layout_known =
      PyArg_ParseTuple(layout, "iiiiiiiiiiiiii", &to.impl, &to.storage, &to.autograd, &to.extra,
                       &to.counter, &to.sizes, &to.offset, &to.element, &to.keys, &to.data,
                       &to.deleter, &to.bytes, &to.guarded, &to.version);
  return torch.layout_known;
}

bool ImportTorch(Call& call, Slot& slot) {
  if (!CheckNotTraced()) return false;
  if (torch.shortcut) {
    const void* impl = At<void*>(slot.object, torch.layout.impl);
    // First, as it may run Python code, during which the tensor could change.
    if (At<void*>(impl, torch.layout.autograd)) {
      if (!CheckAutograd(call, slot)) return false;
      impl = At<void*>(slot.object, torch.layout.impl);
    }
    Kind wanted;
    const Kind* kind = ReadKind(impl, wanted) ? FindKind(wanted) : nullptr;
    if (kind && ReadView(call, slot, impl, *kind)) return true;
    if (PyErr_Occurred()) return false;
  }
  if (!ImportPublicly(call, slot)) return false;
  if (torch.shortcut) Admit(call, slot);
  return true;
}

bool InspectTorch(PyObject* object, TorchFacts& facts) {
  if (!torch.shortcut || !torch.requires_grad) return false;
  const void* impl = At<void*>(object, torch.layout.impl);
  Kind wanted;
  const Kind* kind = ReadKind(impl, wanted) ? FindKind(wanted) : nullptr;
  uint64_t ndim = At<uint64_t>(impl, torch.layout.sizes);
  int64_t shape[TFK_MAX_RANK], strides[TFK_MAX_RANK];
  DLTensor tensor = {nullptr, {}, int32_t(ndim), {}, shape, strides, 0};
  if (!kind || ndim > TFK_MAX_RANK || !ReadTensor(tensor, impl, *kind)) return false;
  facts = {At<void*>(impl, torch.layout.storage), reinterpret_cast<uintptr_t>(tensor.data), true,
           At<void*>(impl, torch.layout.autograd) && torch.requires_grad(impl)};
  for (int64_t axis = tensor.ndim, dense = 1; tensor.data && axis--; dense *= shape[axis]) {
    facts.is_contiguous &= shape[axis] == 1 || strides[axis] == dense;
  }
  return true;
}

bool IsTorchGradEnabled() { return torch.grad_mode(); }

bool InTorchDualLevel() {
  static PyObject* outside = PyLong_FromLong(-1);
  if (!torch.forward_ad) return true;  // No tensor has come yet, so it is unknown.
  PyObject* level = PyDict_GetItemWithError(torch.forward_ad, TFK_NAME("_current_level"));
  return level && level != outside && PyLong_AsLong(level) >= 0;
}

bool BumpTorchVersion(PyObject* tensor) {
  if (!torch.shortcut) return Ref(PyObject_CallOneArg(torch.increment_version, tensor));
  // An inference tensor has no counter.
  if (char* counter = At<char*>(At<void*>(tensor, torch.layout.impl), torch.layout.counter)) {
    __atomic_fetch_add(reinterpret_cast<uint32_t*>(counter + torch.layout.version), 1,
                       __ATOMIC_RELAXED);
  }
  return true;
}

PyObject* NewTorchTensor(const Call& call, PyObject* allocator, const DLTensor& prototype) {
  PyObject *empty = PyTuple_GET_ITEM(allocator, 0), *direct = PyTuple_GET_ITEM(allocator, 1);
  if (direct == Py_None) {
    if (PyObject* model = ArgumentLike(call, prototype)) {
      return PyObject_CallOneArg(torch.empty_like, model);
    }
  }
  Ref shape = TupleOf(prototype.shape, prototype.ndim);
  if (!shape || direct == Py_None) return shape ? PyObject_CallOneArg(empty, shape) : nullptr;
  int64_t steps[TFK_MAX_RANK];
  tfk_fill_row_major(prototype.ndim, prototype.shape, steps);
  Ref strides = TupleOf(steps, prototype.ndim);
  PyObject* arguments[] = {shape, strides, PyTuple_GET_ITEM(allocator, 2)};
  return strides ? PyObject_Vectorcall(direct, arguments, 3, nullptr) : nullptr;
}

int UseTorchShortcut(bool on) {
  int admitted = torch.num_kinds;
  torch.num_kinds = torch.last_kind = 0;
  torch.shortcut = on && torch.layout_known;
  return admitted;
}

}  // namespace tfk::python
