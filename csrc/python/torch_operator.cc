// An eager call of an operator that needs neither the dispatcher nor a copy.
//
// It follows a plan that _operators/torch/direct.py has made. Whatever it cannot prove, it declines
// before the kernel starts, and the operator's `__call__` then gives the result or the error.
#include "torch_operator.h"

#include <initializer_list>

#include "function.h"
#include "producers.h"
#include "torch_tracing.h"

namespace tfk::python {
namespace {

// These two have the fields of their namesakes in direct.py. The objects are borrowed from there.
struct Input {
  PyObject* name;
  int position, role, alignment;
  PyObject *types, *default_value;
};

struct Plan {
  PyObject *function, *keyword_names, *keyword_values, *variants;
  int num_parameters, returns_the_same;
  PyObject *cast_dtype, *cast, *complete, *record;
  Py_ssize_t count;
  Input* inputs;
};

enum { kScalar, kRead, kWritten, kWrittenPlain };

PyObject *has_function_mode, *profiler_globals;
unsigned long long view_key, autocast_keys;

PyObject* Decline() { return Py_NewRef(Py_NotImplemented); }

// Null if anything may need to see a call. Dispatch modes, tracers and torch.func all include a
// key; inference mode only takes `view_key` out.
const ThreadKeys* KeysIfUnobserved() {
  const ThreadKeys* keys = KnownThreadKeys();
  bool unobserved =
      keys && !(keys->included & ~view_key) && !InTorchDualLevel() &&
      PyDict_GetItemWithError(profiler_globals, TFK_NAME("_is_profiler_enabled")) == Py_False &&
      Ref(PyObject_CallNoArgs(has_function_mode)) == Py_False;
  return unobserved ? keys : nullptr;
}

bool HasItsType(const Input& input, PyObject* value) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(input.types); ++i) {
    if (PyTuple_GET_ITEM(input.types, i) == reinterpret_cast<PyObject*>(Py_TYPE(value)))
      return true;
  }
  return false;
}

// One call's inputs, which are borrowed from the caller or from `replaced_`.
class Attempt {
 public:
  Attempt(const Plan& plan, PyObject** room) : inputs(room), plan_(&plan) {
    for (Py_ssize_t i = 0; i < plan.count; ++i) inputs[i] = nullptr;
  }

  // These three give false to decline, or with an exception.
  bool BindPositions(PyObject* const* args, Py_ssize_t count) {
    if (count > plan_->count) return false;
    for (Py_ssize_t i = 0; i < count; ++i) inputs[i] = args[i];
    return true;
  }

  // Any other keyword goes into the key by which `Operator._take_keywords` has kept a variant.
  bool BindKeyword(PyObject* name, PyObject* value) {
    for (Py_ssize_t i = 0; i < plan_->count; ++i) {
      if (plan_->inputs[i].name == name) return !inputs[i] && (inputs[i] = value);
    }
    Ref part = PyTuple_Pack(3, name, Py_TYPE(value), value);
    key_ = part && key_ ? PySequence_Concat(key_, part) : part.release();
    return key_;
  }

  bool FinishBinding();

  PyObject* Run(bool may_record);

  bool has_replaced() const { return replaced_; }

  PyObject** const inputs;
  PyObject* variant = nullptr;  // The operator that the template keywords chose.

 private:
  bool NeedsCast() const;
  bool Replace(PyObject* rule);
  bool TensorsFit(bool& requires_grad) const;
  bool ScalarsFit() const;
  PyObject* Launch() const;
  PyObject* Record(PyObject* result) const;

  const Plan* plan_;
  Ref key_, replaced_;
};

const Plan& PlanIn(PyObject* capsule) {
  return *static_cast<Plan*>(PyCapsule_GetPointer(capsule, nullptr));
}

// An operator keeps its plan for good.
const Plan* PlanOf(PyObject* operator_) {
  Ref direct = PyObject_GetAttr(operator_, TFK_NAME("_direct"));
  return direct ? &PlanIn(PyCFunction_GET_SELF(direct.get())) : nullptr;
}

bool Attempt::FinishBinding() {
  if (key_ && !((variant = PyDict_GetItem(plan_->variants, key_)) && (plan_ = PlanOf(variant)))) {
    return false;
  }
  for (Py_ssize_t i = 0; i < plan_->count; ++i) {
    const Input& input = plan_->inputs[i];
    if (!inputs[i] && !(inputs[i] = input.default_value)) return false;
    if (input.role != kScalar && !HasItsType(input, inputs[i])) return false;
  }
  return true;
}

bool Attempt::NeedsCast() const {
  for (Py_ssize_t i = 0; i < plan_->count; ++i) {
    if (plan_->inputs[i].role != kRead || inputs[i] == Py_None) continue;
    Ref dtype = PyObject_GetAttr(inputs[i], TFK_NAME("dtype"));
    if (dtype != plan_->cast_dtype) return PyErr_Clear(), true;
  }
  return false;
}

// The rule takes the inputs, and gives a list of new ones.
bool Attempt::Replace(PyObject* rule) {
  Ref given = PyList_New(plan_->count);
  if (!given) return false;
  for (Py_ssize_t i = 0; i < plan_->count; ++i) {
    PyList_SET_ITEM(given.get(), i, Py_NewRef(inputs[i]));
  }
  replaced_ = PyObject_CallOneArg(rule, given);
  if (!replaced_) return false;
  for (Py_ssize_t i = 0; i < plan_->count; ++i) inputs[i] = PyList_GET_ITEM(replaced_.get(), i);
  return true;
}

// Whether `Launcher.run` would copy none of them.
bool Attempt::TensorsFit(bool& requires_grad) const {
  auto* storages = static_cast<const void**>(alloca(plan_->count * sizeof(void*)));
  for (Py_ssize_t i = 0; i < plan_->count; ++i) {
    const Input& input = plan_->inputs[i];
    storages[i] = nullptr;
    if (input.role == kScalar || inputs[i] == Py_None) continue;
    TorchFacts facts;
    if (!InspectTorch(inputs[i], facts)) return false;
    bool is_read = input.role == kRead;
    if (is_read && (!facts.is_contiguous || (input.alignment && facts.address % input.alignment))) {
      return false;
    }
    for (Py_ssize_t j = 0; j < i; ++j) {
      if (storages[j] == facts.storage && is_read != (plan_->inputs[j].role == kRead)) return false;
    }
    storages[i] = facts.storage;
    requires_grad |= facts.requires_grad;
  }
  return true;
}

// Whether the dispatcher would pass them on as they are.
bool Attempt::ScalarsFit() const {
  for (Py_ssize_t i = 0; i < plan_->count; ++i) {
    int overflow = 0;
    if (PyLong_CheckExact(inputs[i])) PyLong_AsLongLongAndOverflow(inputs[i], &overflow);
    if (overflow || !HasItsType(plan_->inputs[i], inputs[i])) return false;
  }
  return true;
}

PyObject* Attempt::Launch() const {
  Py_ssize_t count = plan_->num_parameters, extra = PyTuple_GET_SIZE(plan_->keyword_values);
  auto* args = static_cast<PyObject**>(alloca((count + extra) * sizeof(PyObject*)));
  for (Py_ssize_t i = 0; i < count + extra; ++i) {
    args[i] = i < count ? Py_None : PyTuple_GET_ITEM(plan_->keyword_values, i - count);
  }
  for (Py_ssize_t i = 0; i < plan_->count; ++i) {
    const Input& input = plan_->inputs[i];
    args[input.position] = inputs[i];
    if (input.role == kWrittenPlain && inputs[i] != Py_None && !BumpTorchVersion(inputs[i])) {
      return nullptr;
    }
  }
  Call call;
  call.ignores_grad = true;
  PyObject* result =
      CallIn(call, plan_->function, args, count, extra ? plan_->keyword_names : nullptr);
  if (result || call.started) return result;
  // A copy may cure a refused argument, and the dispatcher words some refusals in its own way.
  for (PyObject* kind : {PyExc_TypeError, PyExc_ValueError, PyExc_BufferError}) {
    if (PyErr_Occurred() == kind) return PyErr_Clear(), Decline();
  }
  return nullptr;
}

// As `record((*inputs, result), *tensors)`. In a tuple, the result is no input of the node.
PyObject* Attempt::Record(PyObject* result) const {
  Ref values = PyTuple_New(plan_->count + 1);
  if (!values) return nullptr;
  auto* args = static_cast<PyObject**>(alloca((plan_->count + 1) * sizeof(PyObject*)));
  size_t count = 0;
  args[count++] = values;
  for (Py_ssize_t i = 0; i < plan_->count; ++i) {
    PyTuple_SET_ITEM(values.get(), i, Py_NewRef(inputs[i]));
    if (plan_->inputs[i].role != kScalar) args[count++] = inputs[i];
  }
  PyTuple_SET_ITEM(values.get(), plan_->count, Py_NewRef(result));
  return PyObject_Vectorcall(plan_->record, args, count, nullptr);
}

PyObject* Attempt::Run(bool may_record) {
  const ThreadKeys* keys = KeysIfUnobserved();
  if (!keys) return PyErr_Occurred() ? nullptr : Decline();
  if (plan_->cast != Py_None && keys->excluded && NeedsCast() && !Replace(plan_->cast)) {
    return nullptr;
  }
  bool requires_grad = false;
  if (!TensorsFit(requires_grad)) return Decline();
  if (!requires_grad || !IsTorchGradEnabled()) return Launch();

  // With any other change to the keys, the dispatcher might skip autograd.
  if (!may_record || plan_->record == Py_None || keys->included ||
      keys->excluded & ~autocast_keys) {
    return Decline();
  }
  if (!ScalarsFit()) {
    if (!Replace(plan_->complete)) return nullptr;
    if (!ScalarsFit()) return Decline();
  }
  Ref result = Launch();
  return !result || result == Py_NotImplemented ? result.release() : Record(result);
}

PyObject* CallDirectly(PyObject* capsule, PyObject* const* args, Py_ssize_t count,
                       PyObject* keywords) {
  const Plan& plan = PlanIn(capsule);
  Attempt attempt(plan, static_cast<PyObject**>(alloca(plan.count * sizeof(PyObject*))));
  bool bound = attempt.BindPositions(args, count);
  for (Py_ssize_t i = 0; bound && keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    bound = attempt.BindKeyword(PyTuple_GET_ITEM(keywords, i), args[count + i]);
  }
  if (bound && attempt.FinishBinding()) return attempt.Run(false);
  return PyErr_Occurred() ? nullptr : Decline();
}

PyObject* CallOperator(PyObject* self, PyObject* args, PyObject* keywords) {
  const Plan* plan = PlanOf(self);
  if (!plan) return nullptr;
  Attempt attempt(*plan, static_cast<PyObject**>(alloca(plan->count * sizeof(PyObject*))));
  bool bound = plan->returns_the_same &&
               attempt.BindPositions(&PyTuple_GET_ITEM(args, 0), PyTuple_GET_SIZE(args));
  PyObject *name, *value;
  for (Py_ssize_t at = 0; bound && keywords && PyDict_Next(keywords, &at, &name, &value);) {
    bound = attempt.BindKeyword(name, value);
  }
  if (bound && attempt.FinishBinding()) {
    Ref result = attempt.Run(true);
    if (result != Py_NotImplemented) return result.release();
  } else if (PyErr_Occurred()) {
    return nullptr;
  }
  // A cast is not made twice, and a default is not evaluated twice.
  if (attempt.has_replaced() && attempt.variant) self = attempt.variant;
  Ref general = PyObject_GetAttr(self, TFK_NAME("__call__"));
  if (!general) return nullptr;
  return attempt.has_replaced() ? PyObject_Vectorcall(general, attempt.inputs, plan->count, nullptr)
                                : PyObject_Call(general, args, keywords);
}

void DeletePlan(PyObject* capsule) {
  free(PyCapsule_GetPointer(capsule, nullptr));
  Py_XDECREF(static_cast<PyObject*>(PyCapsule_GetContext(capsule)));
}

PyMethodDef direct_call = {
    "direct", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(CallDirectly)),
    METH_FASTCALL | METH_KEYWORDS, nullptr};

}  // namespace

PyObject* NewDirectCall(PyObject*, PyObject* fields) {
  Plan read;
  PyObject* inputs;
  if (!PyArg_ParseTuple(fields, "O!O!O!O!ipOOOOO!", &function_type, &read.function, &PyTuple_Type,
                        &read.keyword_names, &PyTuple_Type, &read.keyword_values, &PyDict_Type,
                        &read.variants, &read.num_parameters, &read.returns_the_same,
                        &read.cast_dtype, &read.cast, &read.complete, &read.record, &PyTuple_Type,
                        &inputs)) {
    return nullptr;
  }
  read.count = PyTuple_GET_SIZE(inputs);
  auto* plan = static_cast<Plan*>(malloc(sizeof(Plan) + read.count * sizeof(Input)));
  if (!plan) return PyErr_NoMemory();
  Ref capsule = PyCapsule_New(plan, nullptr, DeletePlan);
  if (!capsule) return free(plan), nullptr;
  PyCapsule_SetContext(capsule, Py_NewRef(fields));
  read.inputs = reinterpret_cast<Input*>(plan + 1);
  *plan = read;
  for (Py_ssize_t i = 0; i < plan->count; ++i) {
    Input& input = plan->inputs[i];
    if (!PyArg_ParseTuple(PyTuple_GET_ITEM(inputs, i), "UiiiO!O", &input.name, &input.position,
                          &input.role, &input.alignment, &PyTuple_Type, &input.types,
                          &input.default_value)) {
      return nullptr;
    }
    if (input.default_value == Py_Ellipsis) input.default_value = nullptr;
  }
  return PyCFunction_New(&direct_call, capsule);
}

PyObject* CallOperatorsNatively(PyObject*, PyObject* args) {
  PyTypeObject* type;
  if (!PyArg_ParseTuple(args, "O!OO!KK", &PyType_Type, &type, &has_function_mode, &PyDict_Type,
                        &profiler_globals, &view_key, &autocast_keys)) {
    return nullptr;
  }
  Py_INCREF(args);  // Kept for good, and its items with it.
  // The slot alone, so that dynamo still finds `__call__` in the class.
  type->tp_call = CallOperator;
  Py_RETURN_NONE;
}

PyObject* IsTorchUnobserved(PyObject*, PyObject*) {
  bool unobserved = has_function_mode && KeysIfUnobserved();
  return PyErr_Occurred() ? nullptr : PyBool_FromLong(unobserved);
}

}  // namespace tfk::python
