// Picks the instance of a template function that a call runs.
//
// Python (_runtime/templates) deduces the template arguments, builds what is missing, and gives
// the candidates. They are kept under a key that holds all that it went by, so that a later call of
// the same kind needs no Python, however many instances there are.
#pragma once

#include "call.h"
#include "candidates.h"

namespace tfk::python {

class Picker {
 public:
  // From a Template, which the caller keeps alive. Null, with an exception, on failure.
  static Picker* New(PyObject* owner);
  void Delete();

  Py_ssize_t num_keywords() const { return PyTuple_GET_SIZE(keywords_); }
  PyObject* keywords() const { return keywords_; }

  // `chosen` has each template keyword's value, or null. Gives false with an exception.
  bool Pick(Call& call, const TVMFFIAny* args, int32_t num_args, PyObject* const* chosen,
            Candidate& picked);

 private:
  // An axis counts from the end, and 0 stands for an integer's own value.
  struct Size {
    int32_t position, axis;
  };

  // The key's words follow it, and then the candidates.
  struct Choice {
    uint64_t hash;
    size_t count;
  };

  bool MakeKey(const TVMFFIAny* args, int32_t num_args, PyObject* const* chosen, uint64_t* key);
  Choice*& Place(const uint64_t* key, uint64_t hash) const;
  Candidate* CandidatesOf(Choice* choice) const;
  __attribute__((cold)) bool Ask(Call& call, const TVMFFIAny* args, int32_t num_args,
                                 PyObject* const* chosen, const uint64_t* key, Candidate& picked);
  bool Remember(const uint64_t* key, const Candidate* candidates, size_t count);
  void Forget();

  PyObject* owner_;
  PyObject* keywords_;
  PyObject* codes_;  // A number for each keyword's value that is not a number itself.
  Size* sizes_;      // The first `num_typed_` are the typed parameters, and have no axis.
  int32_t num_typed_, num_sizes_, key_size_;
  Choice** table_;
  size_t capacity_, used_;
};

// Reads the sequence of candidates that Python gives. `room` has a place for each.
bool ReadCandidates(PyObject* tuple, Candidate* room);

}  // namespace tfk::python
