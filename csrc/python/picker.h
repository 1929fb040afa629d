// Picks the instance of a template function that a call runs.
//
// Python (_runtime/templates) deduces the template arguments, builds what is missing, and gives
// the candidates. They are kept under a key that holds all that it went by, so that a later call of
// the same kind needs no Python, however many instances there are.
#pragma once

#include "call_table.h"
#include "candidates.h"

namespace tfk::python {

// `chosen` has each template keyword's value, or null. Gives false with an exception.
bool Pick(CallTable& table, Call& call, const TVMFFIAny* args, int32_t num_args,
          PyObject* const* chosen, Candidate& picked);

// Sets `captured` if a stream that the call may use is being captured.
bool NoteCaptures(const Call& call, bool& captured);

// Reads the sequence of candidates that Python gives. `room` has a place for each.
bool ReadCandidates(PyObject* tuple, Candidate* room);

}  // namespace tfk::python
