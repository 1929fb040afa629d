#include "function.h"

#include "arguments.h"
#include "results.h"
#include "streams.h"

namespace tfk::python {

PyTypeObject function_type;
PyObject* omitted;

namespace {

struct Function {
  PyObject_HEAD vectorcallfunc vectorcall;
  TVMFFISafeCallType entry;
  const TFKLibrary* library;
  PyObject* name;
  PyObject* keywords;
  PyObject* dict;
  PyObject* weak_references;
  bool warned;
};

Function& Self(PyObject* object) { return *reinterpret_cast<Function*>(object); }

Py_ssize_t PositionOf(const Function& self, PyObject* keyword) {
  Py_ssize_t count = self.keywords == Py_None ? 0 : PyTuple_GET_SIZE(self.keywords);
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (PyTuple_GET_ITEM(self.keywords, i) == keyword) return i;
  }
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject* name = PyTuple_GET_ITEM(self.keywords, i);
    if (name != Py_None && PyUnicode_Compare(name, keyword) == 0) return i;
  }
  return -1;
}

// Puts keyword arguments at their positions, and null where an argument is left out.
PyObject* const* BindKeywords(const Function& self, Call& call, PyObject* const* args,
                              Py_ssize_t& count, PyObject* keywords) {
  Py_ssize_t given = count;
  Py_ssize_t room = given + (self.keywords == Py_None ? 0 : PyTuple_GET_SIZE(self.keywords));
  PyObject** bound = call.Allocate<PyObject*>(room);
  if (!bound) return nullptr;
  for (Py_ssize_t i = 0; i < room; ++i) bound[i] = i < given ? args[i] : nullptr;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(keywords); ++i) {
    PyObject* keyword = PyTuple_GET_ITEM(keywords, i);
    Py_ssize_t position = PositionOf(self, keyword);
    if (position < 0 || bound[position]) {
      RaiseReturned(CallHelper("_runtime.refusals", "keyword_error", "(OOO)", self.name, keyword,
                               self.keywords));
      return nullptr;
    }
    bound[position] = args[given + i];
    if (position >= count) count = position + 1;
  }
  return bound;
}

PyObject* BlameArgument(const Function& self, Py_ssize_t position, PyObject* argument) {
  PyObject* error = TakeException();
  bool listed = self.keywords != Py_None && position < PyTuple_GET_SIZE(self.keywords);
  PyObject* name = listed ? PyTuple_GET_ITEM(self.keywords, position) : Py_None;
  name = name == Py_None ? PyUnicode_FromFormat("argument %zd", position + 1) : Py_NewRef(name);
  RaiseReturned(
      CallHelper("_runtime.refusals", "refuse_call", "(NONO)", error, self.name, name, argument));
  return nullptr;
}

PyObject* RaiseFailure(Call& call) {
  if (!call.error) {
    return PyErr_Format(PyExc_RuntimeError, "%U() failed without saying why", call.name);
  }
  RaiseException(call.error);
  call.error = nullptr;
  return nullptr;
}

PyObject* Invoke(Function& self, Call& call, const TVMFFIAny* values, int32_t count) {
  TVMFFIAny result = {};
  call.warned = self.warned;
  int status = self.keywords != Py_None
                   ? self.entry(static_cast<TFKHost*>(&call), values, count, &result)
                   : self.library->call(&call, PyUnicode_AsUTF8(self.name), self.entry, values,
                                        count, &result);
  call.AcquireGil();

  // Even a call that failed may have launched something. Its own error is the one to raise.
  bool sound = !call.lanes || CloseLanes(call);
  if (TFK_UNLIKELY(call.warning) && sound && !self.warned) {
    self.warned = true;
    sound = PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%U", call.warning) == 0;
  }
  PyObject* converted = nullptr;
  if (status != 0 || call.failed) {
    PyErr_Clear();
    RaiseFailure(call);
  } else if (sound && !(converted = ConvertResult(call, result))) {
    RaiseReturned(
        CallHelper("_runtime.refusals", "blame_result", "(NO)", TakeException(), self.name));
  }
  if (status == 0) tfk_value_release(&result);
  return converted;
}

PyObject* Vectorcall(PyObject* callable, PyObject* const* args, size_t flags, PyObject* keywords) {
  Function& self = Self(callable);
  Call call;
  call.name = self.name;
  call.library = self.library;
  Py_ssize_t count = PyVectorcall_NARGS(flags);
  if (keywords && !(args = BindKeywords(self, call, args, count, keywords))) return nullptr;
  TVMFFIAny* values = call.Allocate<TVMFFIAny>(count);
  if (!values) return nullptr;

  Py_ssize_t converted = 0;
  bool ready = true;
  for (; ready && converted < count; ++converted) {
    if (args[converted] && args[converted] != omitted) {
      ready = ConvertArgument(call, args[converted], int32_t(converted), values[converted]);
    } else {
      values[converted] = {};
      values[converted].zero_padding = kTFKOmitted;
    }
  }
  PyObject* result;
  if (!ready) {
    result = BlameArgument(self, converted - 1, args[converted - 1]);
  } else if (Slot* slot = call.needs_settling ? SettleArguments(call) : nullptr) {
    result = BlameArgument(self, slot->argument, args[slot->argument]);
  } else {
    result = Invoke(self, call, values, int32_t(count));
  }
  for (Py_ssize_t i = 0; i < converted; ++i) tfk_value_release(&values[i]);
  return result;
}

// What describes a function is worked out in Python, and only when asked for.
PyObject* Describe(PyObject* self, void* helper) {
  return CallHelper("_runtime.signatures", static_cast<const char*>(helper), "(O)", self);
}

PyObject* Name(PyObject* self, void*) { return Py_NewRef(Self(self).name); }

PyGetSetDef properties[] = {
    {"__name__", Name, nullptr, nullptr, nullptr},
    {"__qualname__", Name, nullptr, nullptr, nullptr},
    {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr},
    {"__doc__", Describe, nullptr, nullptr, const_cast<char*>("doc_of")},
    {"__signature__", Describe, nullptr, nullptr, const_cast<char*>("python_signature_of")},
    {"signatures", Describe, nullptr, "One record for each implementation.",
     const_cast<char*>("signatures_of")},
    {}};

PyMethodDef methods[] = {{"__reduce__",
                          [](PyObject* self, PyObject*) {
                            return CallHelper("_runtime.module", "reduce_function", "(O)", self);
                          },
                          METH_NOARGS, nullptr},
                         {}};

int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Self(self).dict);
  return 0;
}

void Deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  if (Self(self).weak_references) PyObject_ClearWeakRefs(self);
  Py_XDECREF(Self(self).dict);
  Py_DECREF(Self(self).name);
  Py_DECREF(Self(self).keywords);
  PyObject_GC_Del(self);
}

}  // namespace

PyObject* NewFunction(const TFKLibrary* library, TVMFFISafeCallType entry, PyObject* name,
                      PyObject* keywords) {
  PyObject* object = PyType_GenericAlloc(&function_type, 0);
  if (!object) return nullptr;
  Function& self = Self(object);
  self.vectorcall = Vectorcall;
  self.entry = entry;
  self.library = library;
  self.name = Py_NewRef(name);
  self.keywords = Py_NewRef(keywords);
  return object;
}

PyObject* EntryOf(PyObject*, PyObject* function) {
  if (!Py_IS_TYPE(function, &function_type)) return PyErr_Format(PyExc_TypeError, "not a kernel");
  return PyLong_FromVoidPtr(reinterpret_cast<void*>(Self(function).entry));
}

bool ReadyFunctionType() {
  PyTypeObject& type = function_type;
  Py_SET_REFCNT(&type, 1);
  type.tp_name = "tvm_ffi_kernels._core.Function";
  type.tp_basicsize = sizeof(Function);
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                  Py_TPFLAGS_DISALLOW_INSTANTIATION;
  type.tp_vectorcall_offset = offsetof(Function, vectorcall);
  type.tp_dictoffset = offsetof(Function, dict);
  type.tp_weaklistoffset = offsetof(Function, weak_references);
  type.tp_call = PyVectorcall_Call;
  type.tp_dealloc = Deallocate;
  type.tp_traverse = Traverse;
  type.tp_getset = properties;
  type.tp_methods = methods;
  type.tp_repr = [](PyObject* self) { return Describe(self, const_cast<char*>("repr_of")); };
  // Makes it a routine to `inspect` and `help`. Like a built-in function, it does not bind.
  type.tp_descr_get = [](PyObject* self, PyObject*, PyObject*) { return Py_NewRef(self); };
  if (PyType_Ready(&type) != 0) return false;
  // Set in the dict alone, it leaves the slots, and so every ordinary call, native.
  Ref call = CallHelper("_runtime.tracers", "traceable_call", "(O)",
                        PyDict_GetItemString(type.tp_dict, "__call__"));
  if (!call || PyDict_SetItemString(type.tp_dict, "__call__", call) != 0) return false;
  PyType_Modified(&type);
  return true;
}

}  // namespace tfk::python
