#include "xla.h"

#include "picker.h"
#include "xla_call.h"

namespace tfk::python {
namespace {

// Added under the GIL and never removed, so XLA's threads read the list with no lock.
struct Named {
  const Named* next;
  xla::Kernel kernel;
};
const Named* kernels = nullptr;

const xla::Kernel* FindKernel(xla::Text name) {
  for (const Named* each = __atomic_load_n(&kernels, __ATOMIC_ACQUIRE); each; each = each->next) {
    xla::Text known = each->kernel.name;
    if (known.size == name.size && !memcmp(known.data, name.data, name.size)) return &each->kernel;
  }
  return nullptr;
}

// "name_2" is the third load of one build. A process that has fewer runs the first, "name".
const xla::Kernel* FindCopyOrFirst(xla::Text name) {
  if (const xla::Kernel* kernel = FindKernel(name)) return kernel;
  size_t size = name.size;
  while (size && name.data[size - 1] >= '0' && name.data[size - 1] <= '9') --size;
  return size && name.data[size - 1] == '_' ? FindKernel({name.data, size - 1}) : nullptr;
}

void Introduce(const xla::Frame& frame, xla::Metadata& metadata) {
  // XLA refuses a handler that is newer than itself, and in time one that is too old.
  bool newest = frame.api && frame.api->version.minor >= xla::kNewestMinorVersion;
  metadata.version = {{sizeof metadata.version, nullptr},
                      xla::kMajorVersion,
                      newest ? xla::kNewestMinorVersion : xla::kOldestMinorVersion};
  // Not fit for command buffers: a kernel's host code may do anything, and must run every time.
  metadata.traits = 0;
}

template <DLDeviceType kDevice>
xla::Error* Handle(const xla::Frame* frame) {
  if (frame->extensions && frame->extensions->type == xla::kMetadataExtension) {
    Introduce(*frame, *frame->extensions->metadata);
    return nullptr;
  }
  if (frame->stage != xla::kExecuteStage) return nullptr;
  const xla::Attributes& attributes = frame->attributes;
  if (attributes.size != 2 || attributes.types[0] != xla::kStringAttribute ||
      attributes.types[1] != xla::kStringAttribute) {
    return xla::NewError(*frame, xla::kInvalidArgument, "this call was not made by op()");
  }
  auto arguments = *static_cast<xla::Text*>(attributes.items[0]);
  auto name = *static_cast<xla::Text*>(attributes.items[1]);
  if (const xla::Kernel* kernel = FindCopyOrFirst(name)) {
    return xla::CallKernel(*frame, kDevice, *kernel, arguments);
  }
  return xla::NewError(*frame, xla::kInvalidArgument,
                       "this process has no kernel %.*s; first call tvm_ffi_kernels.jax.op on the "
                       "build that the program was made with",
                       int(name.size), name.data);
}

}  // namespace

PyObject* XlaHandlers(PyObject*, PyObject*) {
  return Py_BuildValue("(NN)",
                       PyCapsule_New(reinterpret_cast<void*>(Handle<kDLCPU>), nullptr, nullptr),
                       PyCapsule_New(reinterpret_cast<void*>(Handle<kDLCUDA>), nullptr, nullptr));
}

PyObject* NameForXla(PyObject*, PyObject* args) {
  const char* name;
  PyObject *target, *handles = nullptr;
  if (!PyArg_ParseTuple(args, "sO|O!", &name, &target, &PyTuple_Type, &handles)) return nullptr;
  bool is_address = PyLong_Check(target);
  void* entry = is_address ? PyLong_AsVoidPtr(target) : nullptr;
  Ref found = is_address ? nullptr : PyObject_GetAttrString(target, "_candidates");
  if (PyErr_Occurred()) return nullptr;
  size_t size = strlen(name), num_candidates = found ? PyTuple_GET_SIZE(found.get()) : 0;
  size_t count = found ? num_candidates : handles ? PyTuple_GET_SIZE(handles) : 0;
  if (FindKernel({name, size})) Py_RETURN_NONE;
  auto* named = static_cast<Named*>(malloc(sizeof(Named) + num_candidates * sizeof(Candidate) +
                                           count * sizeof(TFKExport*) + size));
  if (!named) return PyErr_NoMemory();
  auto* candidates = reinterpret_cast<Candidate*>(named + 1);
  if (found && !ReadCandidates(found, candidates)) return free(named), nullptr;
  auto* overloads = reinterpret_cast<const TFKExport**>(candidates + num_candidates);
  for (size_t i = 0; i < count; ++i) {
    const void* overload = found ? candidates[i].entry
                                 : PyCapsule_GetPointer(PyTuple_GET_ITEM(handles, i), "tfk_export");
    if (!overload) return free(named), nullptr;
    overloads[i] = static_cast<const TFKExport*>(overload);
  }
  xla::Text text = {static_cast<char*>(memcpy(overloads + count, name, size)), size};
  *named = {kernels,
            {reinterpret_cast<TVMFFISafeCallType>(entry), text, overloads, count,
             num_candidates ? candidates : nullptr}};
  __atomic_store_n(&kernels, named, __ATOMIC_RELEASE);
  Py_RETURN_NONE;
}

}  // namespace tfk::python
