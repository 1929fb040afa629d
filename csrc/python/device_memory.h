// Our own device memory, for results that no framework allocates. It is pooled.
//
// Every call orders its use of such a tensor with the default stream, so a released block is ready
// at once for work that follows that stream. A block whose address has left our sight may be in
// use on any stream, and is reused only after a wait for the whole GPU.
//
// Releasing a tensor makes no CUDA call, since it may happen on any thread, and during a capture.
#pragma once

#include "support.h"

namespace tfk::python {

// A contiguous tensor object, to be used on `stream`. Null, with an exception, on failure.
TVMFFIObject* NewDeviceTensor(const DLTensor& prototype, size_t alignment, void* stream);

// Gives memory back to the driver where too much is idle, unless this thread is capturing.
void EmptyFullPools();

// Notes that `object` may be used on streams that we do not know. Any other object is ignored.
void NoteExport(TVMFFIObject* object);

}  // namespace tfk::python
