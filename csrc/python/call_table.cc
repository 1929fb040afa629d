#include "call_table.h"

#include "function.h"

namespace tfk::python {
namespace {

// A key that holds a size such as "n*D" may never repeat, so the table starts again from here.
constexpr size_t kMostAnswers = 1 << 14;

}  // namespace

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

CallTable* CallTable::New(PyObject* owner) {
  Ref layout = PyObject_CallMethodNoArgs(owner, TFK_NAME("key_layout"));
  PyObject *keywords, *codes, *sizes;
  int num_tensors;
  if (!layout || !PyArg_ParseTuple(layout, "O!O!O!i", &PyTuple_Type, &keywords, &PyDict_Type,
                                   &codes, &PyTuple_Type, &sizes, &num_tensors)) {
    return nullptr;
  }
  auto num_sizes = int32_t(PyTuple_GET_SIZE(sizes));
  auto* table = static_cast<CallTable*>(calloc(1, sizeof(CallTable) + num_sizes * sizeof(Size)));
  if (!table) return PyErr_NoMemory(), nullptr;
  table->owner_ = owner;
  table->keywords_ = Py_NewRef(keywords), table->codes_ = Py_NewRef(codes);
  table->sizes_ = reinterpret_cast<Size*>(table + 1);
  table->num_tensors_ = num_tensors, table->num_sizes_ = num_sizes;
  auto num_keywords = int32_t(table->num_keywords());
  table->key_size_ = num_sizes + num_keywords + (num_keywords + 31) / 32;
  for (int32_t i = 0; i < num_sizes; ++i) {
    Size& size = table->sizes_[i];
    if (!PyArg_ParseTuple(PyTuple_GET_ITEM(sizes, i), "iipp", &size.position, &size.axis,
                          &size.is_leading, &size.is_rounded)) {
      return table->Delete(), nullptr;
    }
    table->key_size_ += i >= num_tensors && !size.axis && !size.is_leading;  // A scalar's type.
  }
  return table;
}

void CallTable::Delete() {
  Forget();
  Py_DECREF(keywords_);
  Py_DECREF(codes_);
  free(this);
}

bool CallTable::CodeOf(Py_ssize_t keyword, PyObject* value, uint64_t& code) {
  Ref number = Py_XNewRef(PyDict_GetItem(codes_, value));
  if (!number) {
    PyObject* name = PyTuple_GET_ITEM(keywords_, keyword);
    if (!(number = PyObject_CallMethod(owner_, "code_of", "OO", name, value))) return false;
  }
  code = PyLong_AsLongLong(number);
  return true;
}

PyObject* CallTable::KeywordsOf(PyObject* const* chosen) const {
  Ref given = PyDict_New();
  for (Py_ssize_t i = 0; given && i < num_keywords(); ++i) {
    if (chosen[i] && PyDict_SetItem(given, PyTuple_GET_ITEM(keywords_, i), chosen[i]) != 0) {
      return nullptr;
    }
  }
  return given.release();
}

bool CallTable::Remember(const uint64_t* key, const void* items, size_t bytes) {
  if (used_ == kMostAnswers) Forget();
  if (2 * used_ == capacity_) {
    Answer** old = table_;
    size_t old_capacity = capacity_, capacity = capacity_ ? 2 * capacity_ : 16;
    auto** table = static_cast<Answer**>(calloc(capacity, sizeof(Answer*)));
    if (!table) return PyErr_NoMemory();
    table_ = table, capacity_ = capacity;
    for (size_t i = 0; i < old_capacity; ++i) {
      if (old[i]) Place(KeyOf(old[i]), old[i]->hash) = old[i];
    }
    free(old);
  }
  size_t key_bytes = key_size_ * sizeof *key;
  auto* answer = static_cast<Answer*>(malloc(sizeof(Answer) + key_bytes + bytes));
  if (!answer) return PyErr_NoMemory();
  *answer = {HashOf(key), bytes};
  memcpy(KeyOf(answer), key, key_bytes);
  memcpy(KeyOf(answer) + key_size_, items, bytes);
  Answer*& place = Place(key, answer->hash);
  used_ += !place;
  free(place);
  place = answer;
  return true;
}

void CallTable::Forget() {
  for (size_t i = 0; i < capacity_; ++i) free(table_[i]);
  free(table_);
  table_ = nullptr, capacity_ = used_ = 0;
}

}  // namespace tfk::python
