#include "closure.h"

#include "function.h"
#include "owner.h"

namespace tfk::python {
namespace {

struct Closure {
  PyObject_HEAD TFKFunction* function;
  PyObject* caller;  // A kernel whose entry is CallLast.
};

PyTypeObject closure_type;

Closure& Self(PyObject* object) { return *reinterpret_cast<Closure*>(object); }

// The function comes last, so that an error gives each other argument its own number.
int CallLast(void* caller, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) {
  auto* host = static_cast<TFKHost*>(caller);
  auto* function = reinterpret_cast<TFKFunction*>(args[num_args - 1].v_obj);
  int status = function->call(function, host, args, num_args - 1, result);
  if (status != 0 && result->type_index == kTVMFFIError) {
    auto* error = reinterpret_cast<TFKError*>(result->v_obj);
    host->raise(host, error->cell.kind.data, error->cell.message.data, nullptr, 0);
    if (error->restore) error->restore(error, host);
    tfk_value_release(result);
  }
  return status;
}

PyObject* CallClosure(PyObject* self, PyObject* args, PyObject* keywords) {
  Ref last = PyTuple_Pack(1, self);
  Ref all = last ? PySequence_Concat(args, last) : nullptr;
  return all ? PyObject_Call(Self(self).caller, all, keywords) : nullptr;
}

void Deallocate(PyObject* self) {
  TFKFunction* function = Self(self).function;
  Py_DECREF(Self(self).caller);
  PyObject_Free(self);
  ReleaseWithoutGil(&function->header);
}

// At first need, as most programs have no closure.
bool ReadyClosureType() {
  PyTypeObject& type = closure_type;
  if (type.tp_flags & Py_TPFLAGS_READY) return true;
  Py_SET_REFCNT(&type, 1);
  type.tp_name = "tvm_ffi_kernels._core.Closure";
  type.tp_doc = "A tvm::ffi::Function that was made in C++. It takes arguments by position.";
  type.tp_basicsize = sizeof(Closure);
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  type.tp_call = CallClosure;
  type.tp_dealloc = Deallocate;
  return PyType_Ready(&type) == 0;
}

}  // namespace

PyObject* NewClosure(const Call& call, TFKFunction& function) {
  Ref keywords = ReadyClosureType() ? PyTuple_New(0) : nullptr;
  Ref caller =
      keywords ? NewFunction(call.library, CallLast, TFK_NAME("function"), keywords) : nullptr;
  Closure* self = caller ? PyObject_New(Closure, &closure_type) : nullptr;
  if (!self) return nullptr;
  tfk_object_retain(&function.header);
  self->function = &function;
  self->caller = caller.release();
  return reinterpret_cast<PyObject*>(self);
}

bool ConvertClosure(PyObject* object, TVMFFIAny& value) {
  if (!Py_IS_TYPE(object, &closure_type)) return false;
  tfk_object_retain(value.v_obj = &Self(object).function->header);
  value.type_index = kTVMFFIFunction;
  return true;
}

}  // namespace tfk::python
