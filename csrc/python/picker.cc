#include "picker.h"

#include "driver.h"
#include "function.h"
#include "streams.h"

namespace tfk::python {
namespace {

// A key that holds a size such as "n*D" may never repeat, so the table starts again from here.
constexpr size_t kMostChoices = 1 << 14;

// A list stands for its first item.
const DLTensor* TensorIn(const TVMFFIAny& value) {
  bool has_items = value.type_index == kTVMFFIArray && tfk_array_cell(value.v_obj)->size;
  return tfk_tensor_of(has_items ? tfk_array_items(value.v_obj) : &value);
}

uint64_t HashOf(const uint64_t* key, int32_t size) {
  uint64_t hash = 0;
  for (int32_t i = 0; i < size; ++i) hash = (hash ^ hash >> 29 ^ key[i]) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

// Each tensor as (dtype, device, shape), each integer as it is, and None for the rest.
PyObject* FactsOf(const TVMFFIAny* args, int32_t num_args) {
  Ref facts = PyTuple_New(num_args);
  for (int32_t i = 0; facts && i < num_args; ++i) {
    PyObject* fact;
    if (const DLTensor* tensor = TensorIn(args[i])) {
      fact = Py_BuildValue("(NNN)", NewDType(tensor->dtype), NewDevice(tensor->device),
                           TupleOf(tensor->shape, tensor->ndim));
    } else if (args[i].type_index == kTVMFFIInt || args[i].type_index == kTVMFFIBool) {
      fact = PyLong_FromLongLong(args[i].v_int64);
    } else {
      bool is_omitted = args[i].type_index == kTVMFFINone && args[i].zero_padding == kTFKOmitted;
      fact = Py_NewRef(is_omitted ? omitted : Py_None);
    }
    if (!fact) return nullptr;
    PyTuple_SET_ITEM(facts.get(), i, fact);
  }
  return facts.release();
}

}  // namespace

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

Picker* Picker::New(PyObject* owner) {
  Ref layout = PyObject_CallMethodNoArgs(owner, TFK_NAME("key_layout"));
  PyObject *keywords, *codes, *sizes;
  int num_typed;
  if (!layout || !PyArg_ParseTuple(layout, "O!O!O!i", &PyTuple_Type, &keywords, &PyDict_Type,
                                   &codes, &PyTuple_Type, &sizes, &num_typed)) {
    return nullptr;
  }
  auto num_sizes = int32_t(PyTuple_GET_SIZE(sizes));
  auto* picker = static_cast<Picker*>(calloc(1, sizeof(Picker) + num_sizes * sizeof(Size)));
  if (!picker) return PyErr_NoMemory(), nullptr;
  picker->owner_ = owner;
  picker->keywords_ = Py_NewRef(keywords), picker->codes_ = Py_NewRef(codes);
  picker->sizes_ = reinterpret_cast<Size*>(picker + 1);
  picker->num_typed_ = num_typed, picker->num_sizes_ = num_sizes;
  picker->key_size_ = 2 * (num_sizes + int32_t(picker->num_keywords())) - num_typed;
  for (Size* size = picker->sizes_; size != picker->sizes_ + num_sizes; ++size) {
    PyObject* pair = PyTuple_GET_ITEM(sizes, size - picker->sizes_);
    if (!PyArg_ParseTuple(pair, "ii", &size->position, &size->axis)) {
      return picker->Delete(), nullptr;
    }
  }
  return picker;
}

void Picker::Delete() {
  Forget();
  Py_DECREF(keywords_);
  Py_DECREF(codes_);
  free(this);
}

TFK_ALWAYS_INLINE bool Picker::MakeKey(const TVMFFIAny* args, int32_t num_args,
                                       PyObject* const* chosen, uint64_t* key) {
  for (int32_t i = 0; i < num_typed_; ++i) {
    int32_t position = sizes_[i].position;
    const DLTensor* tensor = position < num_args ? TensorIn(args[position]) : nullptr;
    *key++ = tensor ? PackDType(tensor->dtype) | uint64_t(tensor->ndim) << 32 |
                          uint64_t(tensor->device.device_type) << 48
                    : 0;
  }
  for (int32_t i = num_typed_; i < num_sizes_; ++i, key += 2) {
    auto [position, axis] = sizes_[i];
    key[0] = key[1] = 0;
    if (position >= num_args) continue;
    const TVMFFIAny& value = args[position];
    const DLTensor* tensor = TensorIn(value);
    if (tensor && axis && tensor->ndim + axis >= 0) {
      key[1] = tensor->shape[tensor->ndim + axis];
    } else if (!axis && value.type_index <= kTVMFFIBool) {
      key[0] = value.type_index + 3 * value.zero_padding + 1, key[1] = value.v_int64;
    }
  }
  for (Py_ssize_t i = 0; i < num_keywords(); ++i, key += 2) {
    PyObject* value = chosen[i];
    key[0] = key[1] = 0;
    if (!value) continue;
    int overflow = 1;
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
      key[0] = 1, key[1] = PyLong_AsLongLongAndOverflow(value, &overflow);
    }
    if (!overflow) continue;
    Ref code = Py_XNewRef(PyDict_GetItem(codes_, value));
    if (!code) {
      code = PyObject_CallMethod(owner_, "code_of", "OO", PyTuple_GET_ITEM(keywords_, i), value);
      if (!code) return false;
    }
    key[0] = 2, key[1] = PyLong_AsLongLong(code);
  }
  return true;
}

TFK_ALWAYS_INLINE Picker::Choice*& Picker::Place(const uint64_t* key, uint64_t hash) const {
  for (size_t at = hash;; ++at) {
    Choice*& choice = table_[at & (capacity_ - 1)];
    if (!choice) return choice;
    auto* kept = reinterpret_cast<const uint64_t*>(choice + 1);
    uint64_t difference = 0;
    for (int32_t i = 0; i < key_size_; ++i) difference |= kept[i] ^ key[i];
    if (!difference) return choice;
  }
}

Candidate* Picker::CandidatesOf(Choice* choice) const {
  return reinterpret_cast<Candidate*>(reinterpret_cast<uint64_t*>(choice + 1) + key_size_);
}

bool Picker::Pick(Call& call, const TVMFFIAny* args, int32_t num_args, PyObject* const* chosen,
                  Candidate& picked) {
  uint64_t* key = call.Allocate<uint64_t>(key_size_);
  if (!key || !MakeKey(args, num_args, chosen, key)) return false;
  if (Choice* choice = table_ ? Place(key, HashOf(key, key_size_)) : nullptr) {
    picked = BestFitting(CandidatesOf(choice), choice->count, args, num_args);
    if (picked.is_built) return true;
  }
  return Ask(call, args, num_args, chosen, key, picked);
}

bool Picker::Ask(Call& call, const TVMFFIAny* args, int32_t num_args, PyObject* const* chosen,
                 const uint64_t* key, Candidate& picked) {
  Ref facts = FactsOf(args, num_args), keywords = PyDict_New();
  if (!facts || !keywords) return false;
  for (Py_ssize_t i = 0; i < num_keywords(); ++i) {
    if (chosen[i] && PyDict_SetItem(keywords, PyTuple_GET_ITEM(keywords_, i), chosen[i]) != 0) {
      return false;
    }
  }
  bool captured = false;
  // Each round builds the pattern that fitted best, whose instance may then fit less well.
  for (Ref wanted = Py_NewRef(Py_None);;) {
    Ref found = PyObject_CallMethod(owner_, "candidates", "OOOO", facts.get(), keywords.get(),
                                    wanted.get(), captured ? Py_True : Py_False);
    if (!found) return false;
    size_t count = PyTuple_GET_SIZE(found.get()), index = 0;
    Candidate* candidates = call.Allocate<Candidate>(count);
    if (!candidates || !ReadCandidates(found, candidates)) return false;
    picked = BestFitting(candidates, count, args, num_args);
    if (picked.is_built) return Remember(key, candidates, count);
    if (picked.library->fit(picked.entry, args, num_args) == kTFKKindsOnly) return true;
    for (const Lane* lane = call.lanes; lane; lane = lane->next) {
      if (!NoteCapture(lane->device, lane->stream, captured)) return false;
      if (!NoteCurrentCaptures(lane->device, captured)) return false;
    }
    while (candidates[index].entry != picked.entry) ++index;
    wanted = Py_NewRef(PyTuple_GET_ITEM(PyTuple_GET_ITEM(found.get(), index), 1));
  }
}

bool Picker::Remember(const uint64_t* key, const Candidate* candidates, size_t count) {
  if (used_ == kMostChoices) Forget();
  if (2 * used_ == capacity_) {
    Choice** old = table_;
    size_t old_capacity = capacity_, capacity = capacity_ ? 2 * capacity_ : 16;
    auto** table = static_cast<Choice**>(calloc(capacity, sizeof(Choice*)));
    if (!table) return PyErr_NoMemory();
    table_ = table, capacity_ = capacity;
    for (size_t i = 0; i < old_capacity; ++i) {
      if (old[i]) Place(reinterpret_cast<uint64_t*>(old[i] + 1), old[i]->hash) = old[i];
    }
    free(old);
  }
  size_t key_bytes = key_size_ * sizeof *key, bytes = count * sizeof *candidates;
  auto* choice = static_cast<Choice*>(malloc(sizeof(Choice) + key_bytes + bytes));
  if (!choice) return PyErr_NoMemory();
  *choice = {HashOf(key, key_size_), count};
  memcpy(choice + 1, key, key_bytes);
  memcpy(CandidatesOf(choice), candidates, bytes);
  Choice*& place = Place(key, choice->hash);
  used_ += !place;
  free(place);
  place = choice;
  return true;
}

void Picker::Forget() {
  for (size_t i = 0; i < capacity_; ++i) free(table_[i]);
  free(table_);
  table_ = nullptr, capacity_ = used_ = 0;
}

}  // namespace tfk::python
