#include <dlfcn.h>

using namespace tfk::cpu;
using tvm::ffi::TensorView;

void copy(In<float, "n"> x, Out<float, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

// What a kernel sees of a tensor: address, device, dtype, then each size and stride.
tvm::ffi::Array<int64_t> describe(TensorView x) {
  tvm::ffi::Array<int64_t> facts = {reinterpret_cast<int64_t>(x.data_ptr()), x.device().device_type,
                                    x.device().device_id, x.dtype().code, x.dtype().bits};
  for (int axis = 0; axis < x.ndim(); ++axis) facts.push_back(x.size(axis));
  for (int axis = 0; axis < x.ndim(); ++axis) facts.push_back(x.stride(axis));
  return facts;
}

// The GPU of the context that a driver call would find, or -1.
int host_context_device(TensorView) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetDevice");
  int device;
  return reinterpret_cast<int (*)(int*)>(function)(&device) == 0 ? device : -1;
}

auto cleared_by_cpp(tfk::cuda::In<float, "n"> x) { return tfk::zeros<float>(x, {x.size(0)}); }
