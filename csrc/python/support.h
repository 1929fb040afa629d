// Small tools for using Python's C API, and the way to the package's Python helpers.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <tfk/detail/names.h>
#include <tfk/detail/objects.h>

// For what is rare or slow anyway, so that it does not weigh down the function that calls it.
#define TFK_NOINLINE __attribute__((noinline))

namespace tfk::python {

// Owns one reference, or none.
class Ref {
 public:
  Ref(PyObject* object = nullptr) : object_(object) {}
  Ref(const Ref&) = delete;
  Ref& operator=(PyObject* object) {
    Py_XSETREF(object_, object);
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  operator PyObject*() const { return object_; }
  PyObject* get() const { return object_; }
  PyObject* release() {
    PyObject* object = object_;
    object_ = nullptr;
    return object;
  }

 private:
  PyObject* object_;
};

// An interned string, made at first use.
#define TFK_NAME(text)                                            \
  ([] {                                                           \
    static PyObject* name;                                        \
    return name ? name : name = PyUnicode_InternFromString(text); \
  }())

// Calls `function` of the package's module `module`, with arguments as for Py_BuildValue("(...)").
PyObject* CallHelper(const char* module, const char* function, const char* format, ...);

// Raises a Refusal: what is wrong with a value, worded to follow its name. Gives false.
__attribute__((cold, format(printf, 2, 3))) bool Refuse(PyObject* kind, const char* format, ...);

// Takes the exception being raised, and raises one again, stealing it.
PyObject* TakeException();
void RaiseException(PyObject* exception);

// Raises the exception that a helper returned, unless the helper itself failed.
void RaiseReturned(PyObject* exception);

inline uint32_t ReferencesTo(const TVMFFIObject* object) {
  return uint32_t(__atomic_load_n(&object->combined_ref_count, __ATOMIC_ACQUIRE));
}

PyObject* TupleOf(const int64_t* values, int32_t count);
PyObject* NewDType(DLDataType dtype);
PyObject* NewDevice(DLDevice device);

// A dtype as one integer, laid out as in a value's payload.
inline long PackDType(DLDataType dtype) {
  return dtype.code | dtype.bits << 8 | long{dtype.lanes} << 16;
}
inline DLDataType UnpackDType(long packed) {
  return {uint8_t(packed), uint8_t(packed >> 8), uint16_t(packed >> 16)};
}

}  // namespace tfk::python
