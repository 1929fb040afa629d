// Asking Python would cost more than the rest of a call. So it is asked only if the dispatch keys
// that torch has switched on for this thread leave room for doubt, or cannot be read.
#include "torch_tracing.h"

#include <dlfcn.h>

namespace tfk::python {
namespace {

constexpr ThreadKeys kUnreadable = {~uint64_t{0}, ~uint64_t{0}};

thread_local const ThreadKeys* thread_keys = nullptr;
uint64_t tracing_keys = 0;  // Zero until the self-check has passed.
bool checked = false;

// For a thread-local symbol, dlsym gives the calling thread's copy.
const ThreadKeys* FindThreadKeys() {
  void* keys = SymbolOfC10("_ZN3c104impl26raw_local_dispatch_key_setE");
  return keys ? static_cast<ThreadKeys*>(keys) : &kUnreadable;
}

PyMethodDef read_keys = {"read_keys",
                         [](PyObject*, PyObject*) {
                           const ThreadKeys* keys = FindThreadKeys();
                           return Py_BuildValue("(KK)", keys->included, keys->excluded);
                         },
                         METH_NOARGS, nullptr};

TFK_COLD bool AskPython() {
  if (!thread_keys) thread_keys = FindThreadKeys();
  if (!checked) {
    checked = true;
    Ref bits =
        CallHelper("_runtime.tracers", "tracing_keys", "(N)", PyCFunction_New(&read_keys, nullptr));
    uint64_t keys = bits ? PyLong_AsUnsignedLongLong(bits) : 0;
    if (PyErr_Occurred()) return false;
    tracing_keys = keys;
  }
  return (tracing_keys && !(thread_keys->included & tracing_keys)) ||
         Ref(CallHelper("_runtime.tracers", "refuse_recording", "()"));
}

}  // namespace

void* SymbolOfC10(const char* name) {
  void* library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
  return library ? dlsym(library, name) : nullptr;
}

const ThreadKeys* KnownThreadKeys() { return tracing_keys ? thread_keys : nullptr; }

bool CheckNotTraced() {
  const ThreadKeys* keys = thread_keys;
  return (keys && tracing_keys && !(keys->included & tracing_keys)) || AskPython();
}

}  // namespace tfk::python
