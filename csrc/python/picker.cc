#include "picker.h"

#include "driver.h"
#include "streams.h"

namespace tfk::python {
namespace {

__attribute__((cold)) bool Ask(CallTable& table, Call& call, const TVMFFIAny* args,
                               int32_t num_args, PyObject* const* chosen, const uint64_t* key,
                               Candidate& picked) {
  Ref facts = FactsOf(args, num_args), keywords = facts ? table.KeywordsOf(chosen) : nullptr;
  if (!keywords) return false;
  bool captured = false;
  // Each round builds the pattern that fitted best, whose instance may then fit less well.
  for (Ref wanted = Py_NewRef(Py_None);;) {
    Ref found = PyObject_CallMethod(table.owner(), "candidates", "OOOO", facts.get(),
                                    keywords.get(), wanted.get(), captured ? Py_True : Py_False);
    if (!found) return false;
    size_t count = PyTuple_GET_SIZE(found.get()), index = 0;
    Candidate* candidates = call.Allocate<Candidate>(count);
    if (!candidates || !ReadCandidates(found, candidates)) return false;
    picked = BestFitting(candidates, count, args, num_args);
    if (picked.is_built) return table.Remember(key, candidates, count * sizeof *candidates);
    if (picked.library->fit(picked.entry, args, num_args) == kTFKKindsOnly) return true;
    if (!NoteCaptures(call, captured)) return false;
    while (candidates[index].entry != picked.entry) ++index;
    wanted = Py_NewRef(PyTuple_GET_ITEM(PyTuple_GET_ITEM(found.get(), index), 1));
  }
}

}  // namespace

bool Pick(CallTable& table, Call& call, const TVMFFIAny* args, int32_t num_args,
          PyObject* const* chosen, Candidate& picked) {
  const uint64_t* key = table.MakeKey(call, args, num_args, chosen);
  if (!key) return false;
  size_t count;
  if (const Candidate* candidates = table.Find<Candidate>(key, count)) {
    picked = BestFitting(candidates, count, args, num_args);
    if (picked.is_built) return true;
  }
  return Ask(table, call, args, num_args, chosen, key, picked);
}

bool NoteCaptures(const Call& call, bool& captured) {
  for (const Lane* lane = call.lanes; lane; lane = lane->next) {
    if (!NoteCapture(lane->device, lane->stream, captured)) return false;
    if (!NoteCurrentCaptures(lane->device, captured)) return false;
  }
  return true;
}

bool ReadCandidates(PyObject* tuple, Candidate* room) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); ++i) {
    PyObject *library, *entry;
    int is_built;
    if (!PyArg_ParseTuple(PyTuple_GET_ITEM(tuple, i), "OOp", &library, &entry, &is_built)) {
      return false;
    }
    room[i] = {static_cast<TFKTemplates*>(PyCapsule_GetPointer(library, "tfk_templates")),
               static_cast<TFKExport*>(PyCapsule_GetPointer(entry, "tfk_export")), is_built != 0};
  }
  return !PyErr_Occurred();
}

}  // namespace tfk::python
