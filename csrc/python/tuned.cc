#include "tuned.h"

#include "function.h"
#include "picker.h"

namespace tfk::python {

PyObject* DescribeCall(const TunedCall& tuned) {
  bool captured = false;
  Ref args = NoteCaptures(tuned.call, captured) ? PyTuple_New(tuned.num_args) : nullptr;
  if (!args) return nullptr;
  for (Py_ssize_t i = 0; i < tuned.num_args; ++i) {
    PyTuple_SET_ITEM(args.get(), i, Py_NewRef(tuned.args[i] ? tuned.args[i] : omitted));
  }
  Ref facts = FactsOf(tuned.values, int32_t(tuned.num_args));
  Ref keywords = facts ? tuned.table.KeywordsOf(tuned.chosen) : nullptr;
  if (!keywords) return nullptr;
  return PyTuple_Pack(4, args.get(), facts.get(), keywords.get(), captured ? Py_True : Py_False);
}

PyObject* AskForPlans(const TunedCall& tuned, const uint64_t* key) {
  Ref described = DescribeCall(tuned);
  if (!described) return nullptr;
  Ref answer = PyObject_CallMethodOneArg(tuned.table.owner(), TFK_NAME("plans_for"), described);
  PyObject* plans;
  int is_lasting;
  if (!answer || !PyArg_ParseTuple(answer, "O!p", &PyList_Type, &plans, &is_lasting)) {
    return nullptr;
  }
  return !is_lasting || tuned.table.Remember(key, &plans, sizeof plans) ? plans : nullptr;
}

bool HasPlan(const TunedCall& tuned, PyObject* plans, Py_ssize_t index, PyObject* error) {
  if (index < PyList_GET_SIZE(plans)) return true;
  Ref described = DescribeCall(tuned);
  if (!described) return false;
  Ref done =
      PyObject_CallMethod(tuned.table.owner(), "add_plan", "OOO", plans, described.get(), error);
  return done && index < PyList_GET_SIZE(plans);
}

}  // namespace tfk::python
