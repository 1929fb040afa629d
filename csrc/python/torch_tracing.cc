// Asking Python would cost more than the rest of a call. So it is asked only if the dispatch keys
// that torch has switched on for this thread leave room for doubt, or cannot be read.
#include "torch_tracing.h"

#include <dlfcn.h>

namespace tfk::python {
namespace {

constexpr uint64_t kUnreadable = ~uint64_t{0};

thread_local const uint64_t* thread_keys = nullptr;
uint64_t tracing_keys = 0;  // Zero until the self-check has passed.
bool checked = false;

// For a thread-local symbol, dlsym gives the calling thread's copy.
const uint64_t* FindThreadKeys() {
  void* library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
  void* keys = library ? dlsym(library, "_ZN3c104impl26raw_local_dispatch_key_setE") : nullptr;
  return keys ? static_cast<uint64_t*>(keys) : &kUnreadable;
}

PyMethodDef read_keys = {
    "read_keys",
    [](PyObject*, PyObject*) { return PyLong_FromUnsignedLongLong(*FindThreadKeys()); },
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
  return (tracing_keys && !(*thread_keys & tracing_keys)) ||
         Ref(CallHelper("_runtime.tracers", "refuse_recording", "()"));
}

}  // namespace

bool CheckNotTraced() {
  const uint64_t* keys = thread_keys;
  return (keys && tracing_keys && !(*keys & tracing_keys)) || AskPython();
}

}  // namespace tfk::python
