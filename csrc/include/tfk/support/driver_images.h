// Loads the device code that NVRTC compiled, at its first launch in each context.
#ifndef TFK_SUPPORT_DRIVER_IMAGES_H_
#define TFK_SUPPORT_DRIVER_IMAGES_H_

#include <pthread.h>
#include <tfk/support/driver_launch.h>

namespace tfk::detail {

// An item of a list that only grows, at its head, so that a launch reads it with no lock.
struct Loaded {
  // An id and no handle: after a reset, a context has the same handle and none of its modules.
  unsigned long long context;
  int device;
  void* handle;  // A CUmodule or a CUfunction.
  const Loaded* next;
};

TFK_ALWAYS_INLINE const Loaded* FindLoaded(const Loaded* const& head, unsigned long long context) {
  const Loaded* each = __atomic_load_n(&head, __ATOMIC_ACQUIRE);
  while (each && each->context != context) each = each->next;
  return each;
}

TFK_COLD inline const Loaded* AddLoaded(const Loaded*& head, unsigned long long context,
                                        void* handle) {
  auto* added = static_cast<Loaded*>(Allocated(malloc(sizeof(Loaded))));
  *added = {context, cu::CurrentDevice(), handle, head};
  __atomic_store_n(&head, added, __ATOMIC_RELEASE);
  return added;
}

// Any other failure, such as a lack of memory, is no reason to try a worse image.
TFK_ALWAYS_INLINE bool IsForAnotherGpu(int status) {
  return status == cu::kNoBinaryForGpu || status == cu::kUnsupportedPtxVersion ||
         status == cu::kInvalidImage || status == cu::kInvalidPtx || status == cu::kInvalidSource;
}

TFK_COLD inline void* LoadModule(const void* const* images, const char* archs) {
  void* module = nullptr;
  int status = cu::kNoBinaryForGpu;
  for (; *images && IsForAnotherGpu(status); ++images) {
    status = cu::Driver().ModuleLoadData(&module, *images);
  }
  if (status == 0) return module;
  Text text = cu::ErrorText("launch failed", status);
  if (IsForAnotherGpu(status)) {
    char gpu[256] = "";
    int device = cu::CurrentDevice();
    cu::Driver().DeviceGetName(gpu, sizeof gpu - 1, device);
    AdviseOnArchs(text, gpu, cu::AttributeOf(device, cu::kComputeCapabilityMajor),
                  cu::AttributeOf(device, cu::kComputeCapabilityMinor), archs);
  }
  Fail("RuntimeError", "%s", text.c_str());
}

// One thread loads at a time. A stream may be capturing, and must not take the load for its own.
class Loading {
 public:
  TFK_COLD Loading() {
    cu::Driver().ThreadExchangeStreamCaptureMode(&mode_);
    pthread_mutex_lock(&mutex_);
  }
  Loading(const Loading&) = delete;
  TFK_COLD ~Loading() {
    pthread_mutex_unlock(&mutex_);
    cu::Driver().ThreadExchangeStreamCaptureMode(&mode_);
  }

 private:
  __attribute__((visibility("hidden"))) static inline pthread_mutex_t mutex_ =
      PTHREAD_MUTEX_INITIALIZER;
  cu::StreamCaptureMode mode_ = cu::kRelaxed;
};

// The library's kernels share a module in each context, and so share their `__device__` variables.
__attribute__((visibility("hidden"))) inline const Loaded* loaded_modules = nullptr;

TFK_COLD inline const Loaded* LoadKernel(const Export& target, const char* const* names,
                                         const void* const* images, unsigned long long context) {
  if (!target.kernel) Fail("RuntimeError", "its declaration names no kernel");
  Loading loading;
  if (const Loaded* kernel = FindLoaded(target.loaded, context)) return kernel;
  const Loaded* module = FindLoaded(loaded_modules, context);
  if (!module) module = AddLoaded(loaded_modules, context, LoadModule(images, target.cuda_archs));
  void* function = nullptr;
  cu::Check("cannot load the kernel",
            cu::Driver().ModuleGetFunction(&function, module->handle, names[target.kernel - 1]));
  return AddLoaded(target.loaded, context, function);
}

TFK_WARM inline void LaunchExported(const char* const* names, const void* const* images,
                                    const LaunchPlan& plan, void** arguments) {
  if (!HasBlocks(plan.grid[0], plan.grid[1], plan.grid[2])) return;
  Frame& frame = *reinterpret_cast<Frame*>(tfk_current_call);  // A frame starts with its call.
  // With no tensor to give the device, the thread may have no context yet.
  if (frame.call.device < 0 && tfk_cuda_hooks->switch_to(&frame.call, cu::CurrentDevice()) != 0) {
    FailAsRaised();
  }
  unsigned long long context;
  cu::Check("launch failed", cu::Driver().CtxGetId(nullptr, &context));
  const Loaded* kernel = FindLoaded(frame.target->loaded, context);
  if (TFK_UNLIKELY(!kernel)) kernel = LoadKernel(*frame.target, names, images, context);
  LaunchFunction(kernel->handle, kernel->device, plan, arguments);
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_DRIVER_IMAGES_H_
