// numpy arrays, read from the array struct that numpy's ABI fixes; and cupy's, by attribute.
#include "producers.h"

namespace tfk::python {
namespace {

struct NumpyDescriptor {
  PyObject_HEAD PyTypeObject* scalar_type;
  char kind, code, byte_order;
};

struct NumpyArray {
  PyObject_HEAD char* data;
  int ndim;
  Py_ssize_t* shape;
  Py_ssize_t* strides;
  PyObject* base;
  PyObject* descriptor;
  int flags;
};

constexpr int kArrayType = 2, kNewFromDescr = 94;  // Places in numpy's table of C functions.
constexpr int kAligned = 0x100, kWritable = 0x400;
constexpr char kSwapped = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<';

// Every dtype that we take is told by its scalar type alone. There are a few dozen.
struct KnownDType {
  PyTypeObject* scalar_type;
  DLDataType dtype;
};
constexpr size_t kKnownDTypes = 128;
KnownDType known_dtypes[kKnownDTypes];
size_t dtypes_known = 0;

// Item sizes are powers of two, so this shifts: a division would cost as much as all the rest.
inline bool StrideInItems(int64_t bytes, int64_t size, int item_shift, int64_t& items) {
  items = bytes >> item_shift;
  return size <= 1 || !(bytes & ((1 << item_shift) - 1)) ||
         Refuse(PyExc_BufferError,
                "has a stride of %ld bytes, which is no whole number of items; pass a copy",
                long(bytes));
}

bool IntegerAttribute(PyObject* object, PyObject* name, long long& value) {
  Ref number = PyObject_GetAttr(object, name);
  value = number ? PyLong_AsLongLong(number) : -1;
  return value != -1 || !PyErr_Occurred();
}

TFK_NOINLINE bool LookUpDType(PyObject* descriptor, DLDataType& dtype) {
  auto* fields = reinterpret_cast<NumpyDescriptor*>(descriptor);
  if (fields->byte_order == kSwapped) {
    return Refuse(PyExc_BufferError, "is byte-swapped; pass a.astype(a.dtype.newbyteorder(\"=\"))");
  }
  size_t at = RouteIndex(fields->scalar_type) % kKnownDTypes;
  for (; known_dtypes[at].scalar_type; at = (at + 1) % kKnownDTypes) {
    if (known_dtypes[at].scalar_type != fields->scalar_type) continue;
    dtype = known_dtypes[at].dtype;
    return true;
  }
  Ref packed = CallHelper("_runtime.producers.numpy", "packed_dtype", "(O)", descriptor);
  if (!packed) return false;
  dtype = UnpackDType(PyLong_AsLong(packed));
  if (!known_dtypes[at].scalar_type && dtypes_known + 1 < kKnownDTypes) {
    Py_INCREF(fields->scalar_type);
    known_dtypes[at] = {fields->scalar_type, dtype};
    ++dtypes_known;
  }
  return true;
}

// Arrays of one dtype mostly share one descriptor, so the last is remembered.
inline bool ReadNumpyDType(PyObject* descriptor, DLDataType& dtype) {
  static PyObject* last_descriptor;
  static DLDataType last_dtype;
  if (TFK_UNLIKELY(descriptor != last_descriptor)) {
    if (!LookUpDType(descriptor, dtype)) return false;
    last_dtype = dtype;
    Py_XSETREF(last_descriptor, Py_NewRef(descriptor));
    return true;
  }
  dtype = last_dtype;
  return true;
}

}  // namespace

bool ImportNumpy(Call& call, Slot& slot) {
  auto* array = reinterpret_cast<NumpyArray*>(slot.object);
  DLTensor& tensor = slot.tensor;
  if (!ReadNumpyDType(array->descriptor, tensor.dtype)) return false;
  if (!(array->flags & kAligned)) {
    return Refuse(PyExc_BufferError, "is not aligned for %s; pass a copy",
                  detail::NameOf(tensor.dtype).text);
  }
  if (!ReserveAxes(call, slot, array->ndim)) return false;
  int item_shift = __builtin_ctz(tensor.dtype.bits) - 3;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    int64_t size = tensor.shape[axis] = array->shape[axis];
    if (!StrideInItems(array->strides[axis], size, item_shift, tensor.strides[axis])) return false;
  }
  tensor.data = array->data;
  tensor.device = {slot.true_device_type = kDLCPU, 0};
  if (!(array->flags & kWritable)) slot.unwritable = "is read-only; pass a writable array";
  return true;
}

PyObject* NewNumpyArray(PyObject* allocator, const DLTensor& prototype) {
  PyObject* descriptor = PyTuple_GET_ITEM(allocator, 0);
  static void** api;
  if (!api &&
      !(api = static_cast<void**>(PyCapsule_GetPointer(PyTuple_GET_ITEM(allocator, 1), nullptr)))) {
    return nullptr;
  }
  using NewFromDescr =
      PyObject*(void* type, PyObject* stolen_descriptor, int ndim, const int64_t* shape,
                const int64_t* strides, void* data, int flags, PyObject* base);
  return reinterpret_cast<NewFromDescr*>(api[kNewFromDescr])(api[kArrayType], Py_NewRef(descriptor),
                                                             prototype.ndim, prototype.shape,
                                                             nullptr, nullptr, 0, nullptr);
}

// cupy's own export makes a CUDA call, garbles negative strides and mislabels float8.
bool ImportCupy(Call& call, Slot& slot) {
  Ref memory = PyObject_GetAttr(slot.object, TFK_NAME("data"));
  Ref shape = memory ? PyObject_GetAttr(slot.object, TFK_NAME("shape")) : nullptr;
  Ref strides = shape ? PyObject_GetAttr(slot.object, TFK_NAME("strides")) : nullptr;
  Ref descriptor = strides ? PyObject_GetAttr(slot.object, TFK_NAME("dtype")) : nullptr;
  long long address, device;
  if (!descriptor || !IntegerAttribute(memory, TFK_NAME("ptr"), address) ||
      !IntegerAttribute(memory, TFK_NAME("device_id"), device)) {
    return false;
  }
  Py_ssize_t ndim = PyTuple_Size(shape);
  if (ndim < 0 || ndim > TFK_MAX_RANK || PyTuple_Size(strides) != ndim) {
    return !PyErr_Occurred() && Refuse(PyExc_ValueError, "has more than %d axes", TFK_MAX_RANK);
  }
  int64_t sizes[TFK_MAX_RANK], steps[TFK_MAX_RANK];
  DLTensor tensor = {reinterpret_cast<void*>(address),
                     {kDLCUDA, int32_t(device)},
                     int32_t(ndim),
                     {},
                     sizes,
                     steps,
                     0};
  if (!ReadNumpyDType(descriptor, tensor.dtype)) return false;
  int item_shift = __builtin_ctz(tensor.dtype.bits) - 3;
  for (Py_ssize_t axis = 0; axis < ndim; ++axis) {
    sizes[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(shape.get(), axis));
    int64_t bytes = PyLong_AsLongLong(PyTuple_GET_ITEM(strides.get(), axis));
    if (PyErr_Occurred() || !StrideInItems(bytes, sizes[axis], item_shift, steps[axis])) {
      return false;
    }
  }
  return AdoptDescriptor(call, slot, tensor);
}

}  // namespace tfk::python
