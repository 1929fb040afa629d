// Finds the candidates that a call of a tuned function runs.
//
// Python (_tuning) tunes, and gives a list of plans that it keeps alive: the winner's, and then
// those of the next candidates, as far as calls have needed them. The list is kept under the call's
// key, so that a later call of that key needs no Python.
#pragma once

#include "call_table.h"

namespace tfk::python {

struct TunedCall {
  CallTable& table;
  Call& call;
  PyObject* const* args;  // Null where one is left out.
  Py_ssize_t num_args;
  TVMFFIAny* values;  // With a place for each tuned scalar too.
  int32_t num_values;
  PyObject* const* chosen;
};

// As `Plan` in _tuning/tuner.py. Its objects are borrowed from there.
struct TunedPlan {
  TunedPlan(PyObject* plans, Py_ssize_t index) {
    PyObject* fields = PyList_GET_ITEM(plans, index);
    function = PyTuple_GET_ITEM(fields, 0), scalars = PyTuple_GET_ITEM(fields, 1);
    may_rerun = PyTuple_GET_ITEM(fields, 2) == Py_True;
  }

  PyObject *function, *scalars;
  bool may_rerun;
};

// The fields of `Call` in _tuning/calls.py.
PyObject* DescribeCall(const TunedCall& tuned);

__attribute__((cold)) PyObject* AskForPlans(const TunedCall& tuned, const uint64_t* key);

// Borrowed, and never empty. Null, with an exception, on failure.
TFK_ALWAYS_INLINE PyObject* PlansFor(const TunedCall& tuned) {
  const uint64_t* key =
      tuned.table.MakeKey(tuned.call, tuned.values, tuned.num_values, tuned.chosen);
  if (!key) return nullptr;
  size_t count;
  PyObject* const* plans = tuned.table.Find<PyObject*>(key, count);
  return plans ? *plans : AskForPlans(tuned, key);
}

// Whether there is a plan at `index`, for a call that the winner has refused with `error`. It may
// give false with an exception.
bool HasPlan(const TunedCall& tuned, PyObject* plans, Py_ssize_t index, PyObject* error);

}  // namespace tfk::python
