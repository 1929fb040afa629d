#include "library.h"

#include <dlfcn.h>
#include <fenv.h>
#include <link.h>
#include <tfk/detail/template_abi.h>

#include "function.h"
#include "handle.h"
#include "results.h"

namespace tfk::python {
namespace {

constexpr char kPrefix[] = "__tvm_ffi_";
constexpr size_t kPrefixSize = sizeof kPrefix - 1;

const TFKLibrary* TableOf(void* handle) {
  void* symbol = dlsym(handle, "__tfk_library");
  return symbol ? reinterpret_cast<const TFKLibrary* (*)()>(symbol)() : nullptr;
}

const char* InitialiserFailure(void* handle) {
  void* symbol = dlsym(handle, "__tfk_initialise");
  if (!symbol) return nullptr;
  return reinterpret_cast<const char* (*)(int, char**, char**)>(symbol)(0, nullptr, nullptr);
}

// dlsym also finds the symbols of the libraries that this one links.
void* OwnSymbol(void* handle, const char* name) {
  link_map* map;
  Dl_info found;
  void* symbol = dlsym(handle, name);
  bool is_own = symbol && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && dladdr(symbol, &found) &&
                strcmp(found.dli_fname, map->l_name) == 0;
  return is_own ? symbol : nullptr;
}

// Null unless the library was built from a torch extension's sources.
const TFKTorchExtension* ExtensionOf(void* handle) {
  void* symbol = OwnSymbol(handle, "__tfk_torch_extension");
  return symbol ? reinterpret_cast<const TFKTorchExtension* (*)()>(symbol)() : nullptr;
}

bool DefineExtension(const TFKTorchExtension& extension) {
  if (extension.version > TFK_TORCH_VERSION) {
    return PyErr_Format(PyExc_OSError,
                        "its use of torch has version %u, and this release reads up to version %d; "
                        "upgrade tvm-ffi-kernels",
                        extension.version, TFK_TORCH_VERSION);
  }
  const char* failure = extension.define();
  return !failure || PyErr_Format(PyExc_OSError, "PYBIND11_MODULE threw: %s", failure);
}

// Every exported name, hand-written ones too, from the library's table of symbol names.
PyObject* ExportedNames(void* handle) {
  link_map* map;
  if (dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
    return PyErr_Format(PyExc_OSError, "%s", dlerror());
  const char* text = nullptr;
  size_t size = 0;
  for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    if (entry->d_tag != DT_STRTAB) continue;
    // glibc relocates this entry, and other loaders do not.
    ElfW(Addr) address = entry->d_un.d_ptr;
    text = reinterpret_cast<const char*>(address < map->l_addr ? address + map->l_addr : address);
  }
  Ref names = PyList_New(0);
  for (const char *at = text, *end = text + size; names; ++at) {
    at = static_cast<const char*>(memmem(at, end - at, kPrefix, kPrefixSize));
    if (!at) break;
    if (!OwnSymbol(handle, at)) continue;
    Ref name = PyUnicode_FromString(at + kPrefixSize);
    if (!name || PyList_Append(names, name) != 0) return nullptr;
  }
  return names.release();
}

PyObject* ParametersOf(const TFKExport& entry) {
  Ref parameters = PyTuple_New(entry.num_parameters);
  for (int32_t i = 0; parameters && i < entry.num_parameters; ++i) {
    const TFKParameter& each = entry.parameters[i];
    PyObject* fields =
        Py_BuildValue("(szzziiiNN)", each.type, each.dims,
                      each.dtype.bits ? detail::NameOf(each.dtype).text : nullptr,
                      detail::DeviceKindName(each.device_type), each.alignment, each.access,
                      each.layout, PyBool_FromLong(each.optional), PyBool_FromLong(each.inplace));
    if (!fields) return nullptr;
    PyTuple_SET_ITEM(parameters.get(), i, fields);
  }
  return parameters.release();
}

PyObject* FieldsOf(const TFKExport* entry) {
  return Py_BuildValue(
      "(syzNszziN)", entry->name, entry->doc, entry->parameter_names, ParametersOf(*entry),
      entry->result_type, detail::DeviceKindName(entry->device_type), entry->cuda_archs,
      entry->first_default, PyCapsule_New(const_cast<TFKExport*>(entry), "tfk_export", nullptr));
}

PyObject* ExportsOf(const TFKLibrary& library) {
  Ref exports = PyList_New(0);
  for (const TFKExport* entry = library.exports; exports && entry; entry = entry->next) {
    Ref fields = FieldsOf(entry);
    if (!fields || PyList_Append(exports, fields) != 0) return nullptr;
  }
  return exports.release();
}

PyObject* ArgumentsOf(const TFKInstance& instance) {
  Ref arguments = PyTuple_New(instance.num_arguments);
  for (int32_t i = 0; arguments && i < instance.num_arguments; ++i) {
    const TFKTemplateArgument& each = instance.arguments[i];
    PyObject* fields =
        Py_BuildValue("(siLzyN)", each.name, each.kind, (long long)each.value,
                      each.dtype.bits ? detail::NameOf(each.dtype).text : nullptr,
                      each.spelling ? each.spelling() : nullptr, PyBool_FromLong(each.is_default));
    if (!fields) return nullptr;
    PyTuple_SET_ITEM(arguments.get(), i, fields);
  }
  return arguments.release();
}

// None for a library with no template.
PyObject* TemplatesOf(void* handle, const TFKLibrary& library) {
  void* symbol = OwnSymbol(handle, "__tfk_templates");
  if (!symbol) Py_RETURN_NONE;
  const TFKTemplates* templates = reinterpret_cast<const TFKTemplates* (*)()>(symbol)();
  if (templates->version > TFK_TEMPLATES_VERSION) {
    return PyErr_Format(PyExc_OSError,
                        "its templates have version %u, and this release reads up to version %d; "
                        "upgrade tvm-ffi-kernels",
                        templates->version, TFK_TEMPLATES_VERSION);
  }
  Ref instances = PyList_New(0);
  for (const TFKInstance* each = templates->instances; instances && each; each = each->next) {
    long index = 0;
    const TFKExport* listed = library.exports;
    for (; listed && listed != each->entry; listed = listed->next) ++index;
    Ref fields = Py_BuildValue("(NsN)", listed ? PyLong_FromLong(index) : FieldsOf(each->entry),
                               each->form, ArgumentsOf(*each));
    if (!fields || PyList_Append(instances, fields) != 0) return nullptr;
  }
  if (!instances) return nullptr;
  return Py_BuildValue(
      "(NO)", PyCapsule_New(const_cast<TFKTemplates*>(templates), "tfk_templates", nullptr),
      instances.get());
}

}  // namespace

PyObject* OpenLibrary(PyObject*, PyObject* path) {
  const char* name = PyBytes_AsString(path);
  if (!name) return nullptr;
  // A library that was linked with -ffast-math turns on flush-to-zero as it loads.
  fenv_t float_modes;
  fegetenv(&float_modes);
  // Every symbol is bound now, so that a missing one is an error here and no crash in a call.
  void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  fesetenv(&float_modes);
  if (!handle) {
    Ref reason = PyUnicode_DecodeFSDefault(dlerror());
    return reason ? PyErr_Format(PyExc_OSError, "%U", reason.get()) : nullptr;
  }
  if (const char* failure = InitialiserFailure(handle)) {
    return PyErr_Format(PyExc_OSError,
                        "the initialiser of a global variable threw: %s; it runs once in a "
                        "process, so edit the source or start Python again",
                        failure);
  }
  const TFKLibrary* library = TableOf(handle);
  if (!library) return PyErr_Format(PyExc_OSError, "it is not a tvm_ffi_kernels library");
  if (library->abi_version < 1 || library->abi_version > TFK_ABI_VERSION) {
    return PyErr_Format(PyExc_OSError,
                        "it has ABI version %u, and this release reads up to version %d; upgrade "
                        "tvm-ffi-kernels",
                        library->abi_version, TFK_ABI_VERSION);
  }
  const TFKTorchExtension* extension = ExtensionOf(handle);
  if (extension && !DefineExtension(*extension)) return nullptr;
  auto** simulator = static_cast<bool (**)(TFKHost*)>(OwnSymbol(handle, "__tfk_simulator"));
  if (simulator) *simulator = IsInterrupted;
  Ref names = ExportedNames(handle);
  if (!names) return nullptr;
  return Py_BuildValue("(NONNN)", PyCapsule_New(handle, "tfk_library", nullptr), names.get(),
                       ExportsOf(*library), TemplatesOf(handle, *library),
                       PyBool_FromLong(simulator != nullptr));
}

PyObject* FunctionOf(PyObject*, PyObject* args) {
  PyObject *capsule, *name, *keywords;
  const char* module;
  if (!PyArg_ParseTuple(args, "OsUO", &capsule, &module, &name, &keywords)) return nullptr;
  void* handle = PyCapsule_GetPointer(capsule, "tfk_library");
  Ref symbol = handle ? PyUnicode_FromFormat("%s%U", kPrefix, name) : nullptr;
  const char* text = symbol ? PyUnicode_AsUTF8(symbol) : nullptr;
  if (!text) return nullptr;
  void* entry = dlsym(handle, text);
  if (!entry) return PyErr_Format(PyExc_OSError, "it lacks the symbol %s", text);
  if (!NameLibrary(TableOf(handle), module)) return nullptr;
  PyObject* function =
      NewFunction(TableOf(handle), reinterpret_cast<TVMFFISafeCallType>(entry), name, keywords);
  const TFKTorchExtension* extension = ExtensionOf(handle);
  if (function && extension) CallAsExtension(function, extension);
  return function;
}

PyObject* DefaultOf(PyObject*, PyObject* args) {
  PyObject* capsule;
  int index;
  if (!PyArg_ParseTuple(args, "Oi", &capsule, &index)) return nullptr;
  auto* entry = static_cast<TFKExport*>(PyCapsule_GetPointer(capsule, "tfk_export"));
  if (!entry) return nullptr;
  TVMFFIAny value = {};
  if (entry->default_value(entry, index, &value) != 0) Py_RETURN_NOTIMPLEMENTED;
  Call call;
  PyObject* converted = ConvertResult(call, value);
  tfk_value_release(&value);
  return converted;
}

}  // namespace tfk::python
