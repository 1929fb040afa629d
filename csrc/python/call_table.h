// What Python has answered for each kind of call, under a key made of the call's arguments.
#pragma once

#include "call.h"

namespace tfk::python {

class CallTable {
 public:
  // As `owner.key_layout()` says. The caller keeps `owner` alive. Null, with an exception, on
  // failure.
  static CallTable* New(PyObject* owner);
  void Delete();

  PyObject* owner() const { return owner_; }
  Py_ssize_t num_keywords() const { return PyTuple_GET_SIZE(keywords_); }
  PyObject* keywords() const { return keywords_; }

  // `chosen` has each template keyword's value, or null. Gives null with an exception.
  const uint64_t* MakeKey(Call& call, const TVMFFIAny* args, int32_t num_args,
                          PyObject* const* chosen);

  // The items kept under a key, or null. They last until Python runs.
  template <class T>
  const T* Find(const uint64_t* key, size_t& count) const {
    Answer* answer = table_ ? Place(key, HashOf(key)) : nullptr;
    if (!answer) return nullptr;
    count = answer->bytes / sizeof(T);
    return reinterpret_cast<const T*>(KeyOf(answer) + key_size_);
  }

  // Gives false with an exception.
  bool Remember(const uint64_t* key, const void* items, size_t bytes);
  void Forget();

  // The template keywords that were given, as a dict.
  PyObject* KeywordsOf(PyObject* const* chosen) const;

 private:
  // As _runtime/templates/template.py has them.
  struct Size {
    int32_t position, axis;
    int is_leading, is_rounded;
  };

  // The key's words follow it, and then the items.
  struct Answer {
    uint64_t hash;
    size_t bytes;
  };

  static uint64_t* KeyOf(Answer* answer) { return reinterpret_cast<uint64_t*>(answer + 1); }
  uint64_t HashOf(const uint64_t* key) const;
  Answer*& Place(const uint64_t* key, uint64_t hash) const;
  __attribute__((cold)) bool CodeOf(Py_ssize_t keyword, PyObject* value, uint64_t& code);

  PyObject* owner_;
  PyObject* keywords_;
  PyObject* codes_;  // A number for each keyword's value that is not a number itself.
  Size* sizes_;      // The first `num_tensors_` stand for a tensor's dtype, device and rank.
  int32_t num_tensors_, num_sizes_, key_size_;
  Answer** table_;
  size_t capacity_, used_;
};

// Each tensor as (dtype, device, shape), each integer as it is, and None for the rest.
PyObject* FactsOf(const TVMFFIAny* args, int32_t num_args);

// A list stands for its first item.
inline const DLTensor* TensorIn(const TVMFFIAny& value) {
  bool has_items = value.type_index == kTVMFFIArray && tfk_array_cell(value.v_obj)->size;
  return tfk_tensor_of(has_items ? tfk_array_items(value.v_obj) : &value);
}

// The same number for the sizes to which _tuning/keys.py gives the same `rounded`.
inline uint64_t Rounded(uint64_t size) {
  return size < 2 ? size : __builtin_clzll(size - 1) << 8 | (__builtin_ctzll(size | 256) + 2);
}

inline uint64_t HashOfText(const char* text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (; *text; ++text) hash = (hash ^ uint8_t(*text)) * 0x100000001b3;
  return hash;
}

TFK_ALWAYS_INLINE const uint64_t* CallTable::MakeKey(Call& call, const TVMFFIAny* args,
                                                     int32_t num_args, PyObject* const* chosen) {
  uint64_t* const start = call.Allocate<uint64_t>(key_size_);
  if (!start) return nullptr;
  uint64_t* key = start;
  for (int32_t i = 0; i < num_tensors_; ++i) {
    int32_t position = sizes_[i].position;
    const DLTensor* tensor = position < num_args ? TensorIn(args[position]) : nullptr;
    *key++ = tensor ? PackDType(tensor->dtype) | uint64_t(tensor->ndim) << 32 |
                          uint64_t(tensor->device.device_type) << 48 |
                          uint64_t(tensor->device.device_id) << 56
                    : 0;
  }
  for (int32_t i = num_tensors_; i < num_sizes_; ++i) {
    auto [position, axis, is_leading, is_rounded] = sizes_[i];
    const TVMFFIAny* value = position < num_args ? &args[position] : nullptr;
    uint64_t size = 0;
    if (axis || is_leading) {
      const DLTensor* tensor = value ? TensorIn(*value) : nullptr;
      if (tensor && is_leading) {
        size = 1;
        for (int32_t j = 0; j < tensor->ndim + axis; ++j) size *= tensor->shape[j];
      } else if (tensor && tensor->ndim + axis >= 0) {
        size = tensor->shape[tensor->ndim + axis];
      }
    } else {
      *key++ = value ? (uint64_t{value->zero_padding} << 32 | value->type_index) + 1 : 0;
      if (value && value->type_index <= kTVMFFIFloat) size = value->v_uint64;
      if (value && value->type_index == kTVMFFIRawStr) size = HashOfText(value->v_c_str);
    }
    *key++ = is_rounded ? Rounded(size) : size;
  }
  // One word says which keywords are given, and which of those are no numbers.
  uint64_t* kinds = nullptr;
  for (Py_ssize_t i = 0; i < num_keywords(); ++i, ++key) {
    if (i % 32 == 0) *(kinds = key++) = 0;
    PyObject* value = chosen[i];
    *key = 0;
    if (!value) continue;
    int overflow = 1;
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
      *key = PyLong_AsLongLongAndOverflow(value, &overflow);
    }
    if (overflow && !CodeOf(i, value, *key)) return nullptr;
    *kinds |= uint64_t{overflow ? 2u : 1u} << i % 32 * 2;
  }
  return start;
}

// The products do not wait for each other, as they would in a chain.
TFK_ALWAYS_INLINE uint64_t CallTable::HashOf(const uint64_t* key) const {
  uint64_t hash = 0;
  for (int32_t i = 0; i < key_size_; ++i) {
    hash = (hash << 7 | hash >> 57) + (key[i] ^ key[i] >> 32) * 0x9e3779b97f4a7c15;
  }
  return hash ^ hash >> 32;
}

TFK_ALWAYS_INLINE CallTable::Answer*& CallTable::Place(const uint64_t* key, uint64_t hash) const {
  for (size_t at = hash;; ++at) {
    Answer*& answer = table_[at & (capacity_ - 1)];
    if (!answer) return answer;
    uint64_t difference = 0;
    for (int32_t i = 0; i < key_size_; ++i) difference |= KeyOf(answer)[i] ^ key[i];
    if (!difference) return answer;
  }
}

}  // namespace tfk::python
