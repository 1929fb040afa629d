// Switches the thread's GPU, for a unit that has the CUDA runtime.
#ifndef TFK_DETAIL_CONTEXT_H_
#define TFK_DETAIL_CONTEXT_H_

#include <cuda_runtime_api.h>
#include <tfk/detail/primary_context.h>

namespace tfk::detail {

// As SwitchContext. The driver numbers its errors as the runtime does.
TFK_ALWAYS_INLINE cudaError_t SwitchDevice(int device, int& switched, void*& previous) {
#ifdef TFK_SIMULATED_RUNTIME
  return switched = 0, previous = nullptr, cudaSetDevice(device);
#endif
  int status = SwitchContext(device, switched, previous);
  if (status == kNoDriver) return cudaSetDevice(device);  // It says what is wrong with the driver.
  return static_cast<cudaError_t>(status);
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_CONTEXT_H_
