// The few CUDA driver calls that the host makes itself. The driver is opened at first need, which
// a call on one framework's tensors never has. Each gives false, with an exception, on failure.
#pragma once

#include "support.h"

namespace tfk::python {

// Null and 1 both name the legacy default stream.
inline bool IsSameStream(void* a, void* b) {
  return a == b || (reinterpret_cast<uintptr_t>(a) | reinterpret_cast<uintptr_t>(b)) == 1;
}

// Makes `later` wait for the work now in `earlier`. No wait may cross the edge of a graph capture,
// so it does nothing if only one of them is being captured.
bool OrderStreams(int32_t device, void* earlier, void* later);

// Refuses a kernel on `stream` if the graph that `home` is capturing would silently lack it.
bool CheckJoinsCapture(int32_t device, void* home, void* stream);

// Waits, without the GIL, for the work now in `stream`; likewise not during a capture.
bool WaitForStream(int32_t device, void* stream);

// A contiguous tensor object in device memory. Null, with an exception, on failure.
TVMFFIObject* NewDeviceTensor(const DLTensor& prototype);

}  // namespace tfk::python
