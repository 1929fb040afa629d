#include "handle.h"

#include "owner.h"

namespace tfk::python {

PyTypeObject handle_type;

namespace {

struct Handle {
  PyObject_HEAD TFKHandle* handle;
  PyObject* weak_references;
};

Handle& Self(PyObject* object) { return *reinterpret_cast<Handle*>(object); }

// Libraries are never unloaded, so these are never freed.
struct Named {
  const TFKLibrary* library;
  const char* name;
  const Named* next;
};
const Named* named_libraries;

const char* NameOf(const TFKLibrary* library) {
  for (const Named* each = named_libraries; each; each = each->next) {
    if (each->library == library) return each->name;
  }
  return "";
}

void Deallocate(PyObject* self) {
  if (Self(self).weak_references) PyObject_ClearWeakRefs(self);
  TFKHandle* handle = Self(self).handle;
  PyObject_Free(self);
  ReleaseWithoutGil(&handle->header);
}

PyObject* Repr(PyObject* self) {
  const TFKHandle& handle = *Self(self).handle;
  return PyUnicode_FromFormat("<%s of %s at %p>", handle.annotation, NameOf(handle.module), self);
}

PyObject* RefuseToCopy(PyObject* self, PyObject*) {
  return PyErr_Format(PyExc_TypeError,
                      "a %s cannot be pickled or copied, as it points to a C++ object in this "
                      "process; keep the arguments that made it, and make another",
                      Self(self).handle->annotation);
}

PyMethodDef methods[] = {{"__reduce__", RefuseToCopy, METH_NOARGS, nullptr}, {}};

}  // namespace

bool NameLibrary(const TFKLibrary* library, const char* name) {
  if (*NameOf(library)) return true;
  auto* named = static_cast<Named*>(malloc(sizeof(Named) + strlen(name) + 1));
  if (!named) return PyErr_NoMemory();
  *named = {library, strcpy(reinterpret_cast<char*>(named + 1), name), named_libraries};
  named_libraries = named;
  return true;
}

PyObject* NewHandle(const Call& call, TFKHandle& handle) {
  Handle* self = PyObject_New(Handle, &handle_type);
  if (!self) return nullptr;
  if (!handle.module) handle.module = call.library ? call.library : handle.type->library;
  tfk_object_retain(&handle.header);
  self->handle = &handle;
  self->weak_references = nullptr;
  return reinterpret_cast<PyObject*>(self);
}

bool ConvertHandle(const Call& call, PyObject* object, TVMFFIAny& value) {
  TFKHandle& handle = *Self(object).handle;
  if (TFK_UNLIKELY(handle.module != call.library)) {
    const char *maker = NameOf(handle.module), *taker = NameOf(call.library);
    return Refuse(
        PyExc_TypeError,
        "is a %.150s of %s %.80s, but this function is in %.80s; make the handle again with "
        "this module",
        handle.annotation, strcmp(maker, taker) ? "the module" : "another build of", maker, taker);
  }
  tfk_object_retain(value.v_obj = &handle.header);
  value.type_index = handle.header.type_index;
  return true;
}

bool ReadyHandleType() {
  PyTypeObject& type = handle_type;
  Py_SET_REFCNT(&type, 1);
  type.tp_name = "tvm_ffi_kernels._core.Handle";
  type.tp_doc = "A std::shared_ptr, to be passed back to the module that returned it.";
  type.tp_basicsize = sizeof(Handle);
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  type.tp_weaklistoffset = offsetof(Handle, weak_references);
  type.tp_dealloc = Deallocate;
  type.tp_repr = Repr;
  type.tp_methods = methods;
  return PyType_Ready(&type) == 0;
}

}  // namespace tfk::python
