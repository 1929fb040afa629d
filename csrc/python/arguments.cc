#include "arguments.h"

#include "callback.h"
#include "closure.h"
#include "current_device.h"
#include "handle.h"
#include "owner.h"
#include "producers.h"
#include "streams.h"

namespace tfk::python {
namespace {

constexpr int kMaxDepth = 32;

bool ConvertInt(PyObject* object, TVMFFIAny& value) {
  int overflow;
  value.v_int64 = PyLong_AsLongLongAndOverflow(object, &overflow);
  value.type_index = kTVMFFIInt;
  if (!overflow) return value.v_int64 != -1 || !PyErr_Occurred();
  Ref number = PyNumber_Index(object);
  if (!number) return false;
  value.v_uint64 = PyLong_AsUnsignedLongLong(number);
  value.zero_padding = kTFKUnsigned;
  if (!PyErr_Occurred()) return true;
  PyErr_Clear();
  return Refuse(PyExc_OverflowError, "is an integer that does not fit in 64 bits");
}

bool CopyBytes(int32_t type_index, const char* data, size_t size, TVMFFIAny& value) {
  value.v_obj = tfk_new_bytes(type_index, data, size);
  if (!value.v_obj) return PyErr_NoMemory();
  value.type_index = type_index;
  return true;
}

// An item of a list is copied, since the kernel may keep the list.
bool ConvertStr(PyObject* object, bool in_list, TVMFFIAny& value) {
  Py_ssize_t size;
  const char* text = PyUnicode_AsUTF8AndSize(object, &size);
  if (!text) return false;
  if (in_list || memchr(text, 0, size)) return CopyBytes(kTVMFFIStr, text, size, value);
  value.type_index = kTVMFFIRawStr;
  value.v_c_str = text;
  return true;
}

bool ConvertBytes(Call& call, PyObject* object, bool in_list, TVMFFIAny& value) {
  if (PyByteArray_Check(object)) {
    return CopyBytes(kTVMFFIBytes, PyByteArray_AS_STRING(object), Py_SIZE(object), value);
  }
  TVMFFIByteArray bytes = {PyBytes_AS_STRING(object), size_t(Py_SIZE(object))};
  if (in_list) return CopyBytes(kTVMFFIBytes, bytes.data, bytes.size, value);
  auto* borrowed = call.Allocate<TVMFFIByteArray>();
  if (!borrowed) return false;
  *borrowed = bytes;
  value.type_index = kTVMFFIByteArrayPtr;
  value.v_ptr = borrowed;
  return true;
}

bool ConvertSequence(Call& call, PyObject* object, int32_t position, TVMFFIAny& value, int depth) {
  if (depth == kMaxDepth) {
    return Refuse(PyExc_ValueError, "is nested more than %d deep; flatten it", kMaxDepth);
  }
  // A snapshot, as converting an item may run code that changes the list.
  Ref items = PySequence_Tuple(object);
  if (!items) return false;
  Py_ssize_t size = PyTuple_GET_SIZE(items.get());
  value.v_obj = tfk_new_array(size);
  if (!value.v_obj) return PyErr_NoMemory();
  value.type_index = kTVMFFIArray;
  tfk_array_cell(value.v_obj)->size = size;
  for (Py_ssize_t i = 0; i < size; ++i) {
    if (!ConvertArgument(call, PyTuple_GET_ITEM(items.get(), i), position,
                         tfk_array_items(value.v_obj)[i], depth + 1)) {
      return false;
    }
  }
  return true;
}

bool ConvertMapping(Call& call, PyObject* object, int32_t position, TVMFFIAny& value, int depth) {
  Ref pairs = PyMapping_Items(object);
  Ref items = pairs ? PyTuple_New(2 * PyList_GET_SIZE(pairs.get())) : nullptr;
  if (!items) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
    PyObject* item = PySequence_GetItem(PyList_GET_ITEM(pairs.get(), i / 2), i % 2);
    if (!item) return false;
    PyTuple_SET_ITEM(items.get(), i, item);
  }
  if (!ConvertSequence(call, items, position, value, depth)) return false;
  value.type_index = tfk_as_map(value.v_obj)->type_index;
  return true;
}

bool ConvertInPython(const Adapter& adapter, PyObject* object, TVMFFIAny& value) {
  Ref pair = PyObject_CallMethodOneArg(adapter.python, TFK_NAME("convert"), object);
  return pair && PyArg_ParseTuple(pair, "iK", &value.type_index, &value.v_uint64);
}

TFK_NOINLINE bool ConvertValue(Call& call, PyObject* object, Adapter* adapter, int32_t position,
                               TVMFFIAny& value, int depth) {
  switch (adapter->route) {
    case Route::kBool:
      value.type_index = kTVMFFIBool;
      return (value.v_int64 = PyObject_IsTrue(object)) >= 0;
    case Route::kInt:
      return ConvertInt(object, value);
    case Route::kFloat:
      value.type_index = kTVMFFIFloat;
      return (value.v_float64 = PyFloat_AsDouble(object)) != -1 || !PyErr_Occurred();
    case Route::kStr:
      return ConvertStr(object, depth, value);
    case Route::kBytes:
      return ConvertBytes(call, object, depth, value);
    case Route::kSequence:
      return ConvertSequence(call, object, position, value, depth);
    case Route::kMapping:
      return ConvertMapping(call, object, position, value, depth);
    case Route::kCallable:
      return ConvertClosure(object, value) || ConvertCallable(call, object, value);
    case Route::kConverted:
      return ConvertInPython(*adapter, object, value);
    case Route::kHandle:
      return ConvertHandle(call, object, value);
    default:
      return true;
  }
}

}  // namespace

bool ConvertArgument(Call& call, PyObject* object, int32_t position, TVMFFIAny& value, int depth) {
  value = {};
  Adapter* adapter = AdapterOf(Py_TYPE(object));
  if (!adapter) return false;
  if (adapter->route < Route::kTorch)
    return ConvertValue(call, object, adapter, position, value, depth);
  Slot* slot = call.AddSlot(object, adapter, position);
  if (!slot) return false;
  if (depth) {
    slot->item = &value;
    call.needs_settling = true;
  } else {
    value.type_index = kTVMFFIDLTensorPtr;
    value.v_ptr = &slot->tensor;
  }
  return ImportTensor(call, *slot);
}

Slot* SettleArguments(Call& call) {
  for (Slot* slot = call.slots; slot; slot = slot->next) {
    if (slot->tensor.device.device_type == kDLCUDA) {
      EnterDevice(call, slot->tensor.device.device_id);
      if (!JoinLane(call, *slot)) return slot;
    }
    if (!slot->item) continue;
    slot->item->v_obj = ShareOwner(call, *slot);
    if (!slot->item->v_obj) return slot;
    slot->item->type_index = kTVMFFITensor;
  }
  return nullptr;
}

}  // namespace tfk::python
