// The binary contract of a library that was built from a torch extension's sources. Such a library
// links nothing of torch: it asks its host, which has torch in Python, for what it cannot do.
#ifndef TFK_DETAIL_TORCH_ABI_H_
#define TFK_DETAIL_TORCH_ABI_H_

#include <tfk/abi.h>

#define TFK_TORCH_VERSION 1

// In the padding of an array's header: as a result, the array is a list and not a tuple.
enum { kTFKListMark = 0x4c6b6674 };

// What the host offers, on the calling thread and for the length of one call. On failure an entry
// records the error and gives -1.
typedef struct {
  // Comes first in each call, in place of the host's `begin`. It refuses tensors not of torch.
  int (*accept)(TFKHost* host);
  // Calls a function of _runtime/producers/torch_calls.py, by its name. `result` comes as None,
  // marked kTFKOmitted if it is not wanted. After a failure it holds the message.
  int (*run)(TFKHost* host, const char* name, const TVMFFIAny* args, int32_t num_args,
             TVMFFIAny* result);
  // A new, contiguous tensor of torch's.
  int (*allocate)(TFKHost* host, const DLTensor* prototype, TVMFFIObjectHandle* out);
  // Whether a copy of this tensor is only its values, with no gradient and no subclass.
  int (*is_plain)(TFKHost* host, const TVMFFIAny* tensor);
  // Lets other threads run, or stops them again. Gives whether they could before.
  int (*let_threads_run)(TFKHost* host, int may_run);
  // Whether a tensor object no longer describes its torch tensor, as after `resize_`.
  int (*has_changed)(TFKHost* host, const TVMFFIAny* tensor);
} TFKTorch;

// What `const TFKTorchExtension* __tfk_torch_extension(void)` returns.
typedef struct {
  uint32_t version;
  // Fills the table of exports, once. Gives null, or why it failed.
  const char* (*define)(void);
  // Sets this thread's TFKTorch, and gives the one before.
  const TFKTorch* (*lend)(const TFKTorch* torch);
} TFKTorchExtension;

#endif  // TFK_DETAIL_TORCH_ABI_H_
