#include "function.h"

#include "arguments.h"
#include "picker.h"
#include "results.h"
#include "streams.h"
#include "torch_extension.h"
#include "tuned.h"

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
  PyObject* template_;
  PyObject* tuner;
  const TFKTorchExtension* extension;
  CallTable* table;    // The tuner's, or else the template's. It is made at the first call.
  int32_t min_values;  // Enough to hold each tuned scalar.
  bool warned;
};

// kDescribed gives what the tuner would be told of the call, and runs nothing.
enum class Kind { kPlain, kTemplate, kTuned, kDescribed, kExtension };

Function& Self(PyObject* object) { return *reinterpret_cast<Function*>(object); }

// `names` is a tuple that may hold None, or is None itself. Gives -1 if the keyword is not there.
Py_ssize_t PositionIn(PyObject* names, PyObject* keyword, bool by_identity) {
  for (Py_ssize_t i = 0; names != Py_None && i < PyTuple_GET_SIZE(names); ++i) {
    PyObject* name = PyTuple_GET_ITEM(names, i);
    if (name == keyword) return i;
    if (!by_identity && name != Py_None && PyUnicode_Compare(name, keyword) == 0) return i;
  }
  return -1;
}

// Puts keyword arguments at their positions, and null where an argument is left out. Template
// arguments go to `chosen`.
PyObject* const* BindKeywords(const Function& self, Call& call, PyObject* const* args,
                              Py_ssize_t& count, PyObject* keywords, PyObject** chosen) {
  PyObject* template_keywords = self.table ? self.table->keywords() : Py_None;
  Py_ssize_t given = count;
  Py_ssize_t room = given + (self.keywords == Py_None ? 0 : PyTuple_GET_SIZE(self.keywords));
  PyObject** bound = call.Allocate<PyObject*>(room);
  if (!bound) return nullptr;
  for (Py_ssize_t i = 0; i < room; ++i) bound[i] = i < given ? args[i] : nullptr;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(keywords); ++i) {
    PyObject* keyword = PyTuple_GET_ITEM(keywords, i);
    Py_ssize_t position = -1, index = -1;
    for (int by_identity = 1; by_identity >= 0 && position < 0 && index < 0; --by_identity) {
      position = PositionIn(self.keywords, keyword, by_identity);
      if (position < 0) index = PositionIn(template_keywords, keyword, by_identity);
    }
    if (index >= 0) {
      PyObject* value = args[given + i];
      chosen[index] = value == omitted || value == Py_None ? nullptr : value;
      continue;
    }
    if (position < 0 || bound[position]) {
      RaiseReturned(CallHelper("_runtime.refusals", "keyword_error", "(OOOO)", self.name, keyword,
                               self.keywords, template_keywords));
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

template <bool kIsTemplate, auto kConvert = ConvertResult>
TFK_ALWAYS_INLINE PyObject* Invoke(Function& self, Call& call, const TVMFFIAny* values,
                                   int32_t count, [[maybe_unused]] PyObject* const* chosen) {
  TVMFFIAny result = {};
  call.warned = self.warned;
  int status;
  if constexpr (kIsTemplate) {
    Candidate picked;
    if (!Pick(*self.table, call, values, count, chosen, picked)) return nullptr;
    status = picked.Call(&call, values, count, &result);
  } else if (self.keywords != Py_None) {
    status = self.entry(static_cast<TFKHost*>(&call), values, count, &result);
  } else {
    status =
        self.library->call(&call, PyUnicode_AsUTF8(self.name), self.entry, values, count, &result);
  }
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
  } else if (sound && !(converted = kConvert(call, result))) {
    RaiseReturned(
        CallHelper("_runtime.refusals", "blame_result", "(NO)", TakeException(), self.name));
  }
  if (status == 0) tfk_value_release(&result);
  return converted;
}

// Most of what a template's first call needs is not worth its time at load.
bool MakeTable(Function& self) {
  CallTable* table = CallTable::New(self.tuner ? self.tuner : self.template_);
  if (!table) return false;
  if (self.table) {  // Another thread was first.
    table->Delete();
  } else {
    self.table = table;
  }
  return true;
}

// `object` is null for an argument that is left out.
TFK_ALWAYS_INLINE bool Convert(Call& call, PyObject* object, int32_t position, TVMFFIAny& value) {
  if (object && object != omitted) return ConvertArgument(call, object, position, value);
  value = {};
  value.zero_padding = kTFKOmitted;
  return true;
}

TFK_ALWAYS_INLINE PyObject* InvokePlan(const TunedCall& tuned, const TunedPlan& plan) {
  Function& target = Self(plan.function);
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(plan.scalars); i += 2) {
    auto position = int32_t(PyLong_AsLong(PyTuple_GET_ITEM(plan.scalars, i)));
    PyObject* scalar = PyTuple_GET_ITEM(plan.scalars, i + 1);
    tfk_value_release(&tuned.values[position]);
    if (!Convert(tuned.call, scalar, position, tuned.values[position])) {
      return BlameArgument(target, position, scalar);
    }
  }
  if (TFK_UNLIKELY(target.extension)) {
    return Invoke<false, ConvertForTorch>(target, tuned.call, tuned.values, tuned.num_values,
                                          nullptr);
  }
  if (!target.template_) {
    return Invoke<false>(target, tuned.call, tuned.values, tuned.num_values, nullptr);
  }
  if (TFK_UNLIKELY(!target.table) && !MakeTable(target)) return nullptr;
  return Invoke<true>(target, tuned.call, tuned.values, tuned.num_values, nullptr);
}

// The winner has failed. If no other plan succeeds, its error is the one to raise.
TFK_NOINLINE PyObject* InvokeOtherPlans(const TunedCall& tuned, PyObject* plans) {
  Call& call = tuned.call;
  Ref first_error;
  for (Py_ssize_t next = 1;; ++next) {
    bool is_refusal = PyErr_ExceptionMatches(PyExc_Exception) && !call.failed &&
                      !PyErr_ExceptionMatches(PyExc_Warning);
    if (!is_refusal || (call.started && !TunedPlan(plans, next - 1).may_rerun)) return nullptr;
    if (first_error) {
      PyErr_Clear();
    } else {
      first_error = TakeException();
    }
    if (!HasPlan(tuned, plans, next, first_error)) break;
    if (PyObject* result = InvokePlan(tuned, {plans, next})) return result;
  }
  if (!PyErr_Occurred()) RaiseException(first_error.release());
  return nullptr;
}

TFK_ALWAYS_INLINE PyObject* InvokeTuned(const TunedCall& tuned) {
  PyObject* plans = PlansFor(tuned);
  if (!plans) return nullptr;
  PyObject* result = InvokePlan(tuned, {plans, 0});
  return result ? result : InvokeOtherPlans(tuned, plans);
}

template <Kind kKind>
TFK_ALWAYS_INLINE PyObject* Run(Function& self, Call& call, PyObject* const* args, Py_ssize_t count,
                                PyObject* keywords) {
  call.name = self.name;
  call.library = self.library;
  PyObject** chosen = nullptr;
  if constexpr (kKind != Kind::kPlain && kKind != Kind::kExtension) {
    if (TFK_UNLIKELY(!self.table) && !MakeTable(self)) return nullptr;
    if (!(chosen = call.Allocate<PyObject*>(self.table->num_keywords()))) return nullptr;
    for (Py_ssize_t i = 0; i < self.table->num_keywords(); ++i) chosen[i] = nullptr;
  }
  if (keywords && !(args = BindKeywords(self, call, args, count, keywords, chosen))) return nullptr;
  auto width = int32_t(kKind == Kind::kTuned && count < self.min_values ? self.min_values : count);
  TVMFFIAny* values = call.Allocate<TVMFFIAny>(width);
  if (!values) return nullptr;

  Py_ssize_t converted = 0;
  bool ready = true;
  for (; ready && converted < width; ++converted) {
    PyObject* object = kKind != Kind::kTuned || converted < count ? args[converted] : nullptr;
    ready = Convert(call, object, int32_t(converted), values[converted]);
  }
  PyObject* result;
  if (!ready) {
    result = BlameArgument(self, converted - 1, args[converted - 1]);
  } else if (Slot* slot = call.needs_settling ? SettleArguments(call) : nullptr) {
    result = BlameArgument(self, slot->argument, args[slot->argument]);
  } else if constexpr (kKind == Kind::kTuned) {
    result = InvokeTuned({*self.table, call, args, count, values, width, chosen});
  } else if constexpr (kKind == Kind::kDescribed) {
    result = DescribeCall({*self.table, call, args, count, values, width, chosen});
  } else if constexpr (kKind == Kind::kExtension) {
    result = Invoke<false, ConvertForTorch>(self, call, values, width, chosen);
  } else {
    result = Invoke<kKind == Kind::kTemplate>(self, call, values, width, chosen);
  }
  for (Py_ssize_t i = 0; i < converted; ++i) tfk_value_release(&values[i]);
  return result;
}

// For a library that was built from a torch extension's sources.
template <Kind kKind>
TFK_NOINLINE PyObject* RunExtension(Function& self, Call& call, PyObject* const* args,
                                    Py_ssize_t count, PyObject* keywords) {
  ExtensionScope scope = EnterExtension(call, *self.extension);
  PyObject* result = Run<kKind>(self, call, args, count, keywords);
  LeaveExtension(scope, *self.extension);
  return result;
}

template <Kind kKind>
PyObject* Vectorcall(PyObject* callable, PyObject* const* args, size_t flags, PyObject* keywords) {
  Call call;
  Function& self = Self(callable);
  if constexpr (kKind != Kind::kPlain && kKind != Kind::kTemplate) {
    if (TFK_UNLIKELY(self.extension)) {
      return RunExtension<kKind>(self, call, args, PyVectorcall_NARGS(flags), keywords);
    }
  }
  return Run<kKind>(self, call, args, PyVectorcall_NARGS(flags), keywords);
}

template <>
PyObject* Vectorcall<Kind::kExtension>(PyObject* callable, PyObject* const* args, size_t flags,
                                       PyObject* keywords) {
  const Py_ssize_t count = PyVectorcall_NARGS(flags);
  {
    Call call;
    PyObject* result = RunExtension<Kind::kExtension>(Self(callable), call, args, count, keywords);
    if (result || call.started) return result;
  }
  return CallConverted(callable, args, count, keywords);
}

PyObject* WithTemplate(PyObject* original, PyObject* args) {
  PyObject *template_, *keywords;
  if (!PyArg_ParseTuple(args, "OO!", &template_, &PyTuple_Type, &keywords)) return nullptr;
  const Function& self = Self(original);
  PyObject* copy = NewFunction(self.library, self.entry, self.name, keywords);
  if (copy)
    Self(copy).template_ = Py_NewRef(template_),
    Self(copy).vectorcall = Vectorcall<Kind::kTemplate>;
  return copy;
}

PyObject* WithTuner(PyObject* original, PyObject* args) {
  PyObject* tuner;
  int min_values;
  if (!PyArg_ParseTuple(args, "Oi", &tuner, &min_values)) return nullptr;
  const Function& self = Self(original);
  PyObject* object = NewFunction(self.library, self.entry, self.name, self.keywords);
  if (!object) return nullptr;
  Function& copy = Self(object);
  copy.template_ = Py_XNewRef(self.template_), copy.tuner = Py_NewRef(tuner);
  copy.extension = self.extension;
  copy.min_values = min_values, copy.vectorcall = Vectorcall<Kind::kTuned>;
  return object;
}

PyObject* DescribeForTuner(PyObject* self, PyObject* const* args, Py_ssize_t count,
                           PyObject* keywords) {
  if (!Self(self).tuner) return PyErr_Format(PyExc_TypeError, "not a tuned function");
  return Vectorcall<Kind::kDescribed>(self, args, count, keywords);
}

PyObject* ForgetAnswers(PyObject* self, PyObject*) {
  if (Self(self).table) Self(self).table->Forget();
  Py_RETURN_NONE;
}

PyObject* Specialize(PyObject* self, PyObject* args, PyObject* keywords) {
  return CallHelper("_runtime.templates", "specialize", "(OOO)", self, args,
                    keywords ? keywords : Py_None);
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
    {"_template",
     [](PyObject* self, void*) {
       return Py_NewRef(Self(self).template_ ? Self(self).template_ : Py_None);
     },
     nullptr, nullptr, nullptr},
    {"_tuner",
     [](PyObject* self, void*) { return Py_NewRef(Self(self).tuner ? Self(self).tuner : Py_None); },
     nullptr, nullptr, nullptr},
    {"signatures", Describe, nullptr, "One record for each implementation.",
     const_cast<char*>("signatures_of")},
    {}};

PyMethodDef methods[] = {
    {"__reduce__",
     [](PyObject* self, PyObject*) {
       return CallHelper("_runtime.module", "reduce_function", "(O)", self);
     },
     METH_NOARGS, nullptr},
    {"specialize", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(Specialize)),
     METH_VARARGS | METH_KEYWORDS,
     "specialize($self, /, **template_arguments)\n--\n\n"
     "This function with those template arguments fixed. It is built at once "
     "if none is left open."},
    {"_with_template", WithTemplate, METH_VARARGS, nullptr},
    {"_with_tuner", WithTuner, METH_VARARGS, nullptr},
    {"_describe", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(DescribeForTuner)),
     METH_FASTCALL | METH_KEYWORDS, nullptr},
    {"_forget_answers", ForgetAnswers, METH_NOARGS, nullptr},
    {}};

int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Self(self).dict);
  Py_VISIT(Self(self).template_);
  Py_VISIT(Self(self).tuner);
  return 0;
}

void Deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  if (Self(self).weak_references) PyObject_ClearWeakRefs(self);
  if (Self(self).table) Self(self).table->Delete();
  Py_XDECREF(Self(self).tuner);
  Py_XDECREF(Self(self).template_);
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
  self.vectorcall = Vectorcall<Kind::kPlain>;
  self.entry = entry;
  self.library = library;
  self.name = Py_NewRef(name);
  self.keywords = Py_NewRef(keywords);
  return object;
}

void CallAsExtension(PyObject* function, const TFKTorchExtension* extension) {
  Self(function).extension = extension, Self(function).vectorcall = Vectorcall<Kind::kExtension>;
}

PyObject* CallIn(Call& call, PyObject* function, PyObject* const* args, Py_ssize_t count,
                 PyObject* keywords) {
  Function& self = Self(function);
  if (TFK_UNLIKELY(self.extension)) {
    auto run = self.tuner ? RunExtension<Kind::kTuned> : RunExtension<Kind::kExtension>;
    return run(self, call, args, count, keywords);
  }
  if (self.tuner) return Run<Kind::kTuned>(self, call, args, count, keywords);
  if (self.template_) return Run<Kind::kTemplate>(self, call, args, count, keywords);
  return Run<Kind::kPlain>(self, call, args, count, keywords);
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
