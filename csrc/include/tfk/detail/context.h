// The thread's CUDA context, which only the driver can save and restore.
//
// The runtime says device 0 for a thread that has no context, and going back to device 0 would
// make one there: on a GPU that the program may not use, or may not be allowed to.
#ifndef TFK_DETAIL_CONTEXT_H_
#define TFK_DETAIL_CONTEXT_H_

#include <dlfcn.h>
#include <tfk/detail/attributes.h>

namespace tfk::detail {

// Found and not linked, so that a library loads with no driver. All are null then.
struct ContextFunctions {
  int (*get_device)(int*);
  int (*get)(void**);
  int (*set)(void*);
};

TFK_COLD inline ContextFunctions FindContextFunctions() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!driver) return {};
  return {reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuCtxGetDevice")),
          reinterpret_cast<int (*)(void**)>(dlsym(driver, "cuCtxGetCurrent")),
          reinterpret_cast<int (*)(void*)>(dlsym(driver, "cuCtxSetCurrent"))};
}

TFK_WARM inline const ContextFunctions& Contexts() {
  static const ContextFunctions functions = FindContextFunctions();
  return functions;
}

// Whether the thread has a context, and it is one of `device`.
TFK_WARM inline bool IsOnDevice(int device) {
  int current;
  return Contexts().get_device && Contexts().get_device(&current) == 0 && current == device;
}

TFK_WARM inline void* CurrentContext() {
  void* context = nullptr;
  if (Contexts().get) Contexts().get(&context);
  return context;
}

TFK_WARM inline void RestoreContext(void* context) {
  if (Contexts().set) Contexts().set(context);
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_CONTEXT_H_
