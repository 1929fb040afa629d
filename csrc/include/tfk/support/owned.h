// The bodies of tfk/owned.h.
#ifndef TFK_SUPPORT_OWNED_H_
#define TFK_SUPPORT_OWNED_H_

#include <tfk/owned.h>

namespace tfk::detail {

TFK_WARM inline TVMFFIObject* NewOwned(DLDataType dtype, int device_type, int rank, int64_t* sizes,
                                       bool zeroed) {
  constexpr size_t kAlignment = 16;  // Enough for any element, and for a float4.
  const char* name = zeroed ? "tfk::zeros" : "tfk::empty";
  DLTensor prototype = {nullptr, {DLDeviceType(device_type), 0}, rank, dtype, sizes, nullptr, 0};
  int64_t bytes = tfk_dense_bytes(&prototype);
  if (bytes < 0) {
    bool negative = false;
    for (int axis = 0; axis < rank; ++axis) negative |= sizes[axis] < 0;
    Fail("ValueError", "%s was given the sizes %s, %s", name, TupleText(sizes, rank).c_str(),
         negative ? "but a size cannot be negative" : "whose product overflows");
  }
  TFKCall* call = tfk_current_call;
  if (device_type == kDLCUDA) {
    if (!call || call->device < 0) {
      Fail("RuntimeError", "%s needs a call with a CUDA tensor, and that call's own thread", name);
    }
    if (zeroed && !tfk_cuda_hooks) {
      Fail("RuntimeError", "%s needs the CUDA runtime; add a CUDA source to this module", name);
    }
    prototype.device.device_id = call->device;
  }
  if (tfk_current_host()) prototype.data = TFK_SCRATCH;
  TVMFFIObjectHandle made;
  if (tfk_allocate(&prototype, kAlignment, &made) != 0) FailAsRaised();
  auto* object = static_cast<TVMFFIObject*>(made);
  if (!zeroed || !bytes) return object;
  auto& tensor = *reinterpret_cast<DLTensor*>(object + 1);
  void* data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  if (device_type == kDLCPU) {
    memset(data, 0, bytes);
  } else if (tfk_cuda_hooks->clear(call, data, bytes) != 0) {
    tfk_object_release(object);
    FailAsRaised();
  }
  return object;
}

TFK_WARM inline void KeepUntilCallEnds(TVMFFIObject* object) {
  TFKCall* call = tfk_current_call;
  if (!object) return;
  if (!call) {
    Fail("RuntimeError",
         "on this thread, a view of a temporary tfk::Owned would outlive its memory; name it "
         "first, as in `auto scratch = tfk::empty<float>(x, {n});`");
  }
  auto* kept = static_cast<TFKKept*>(Allocated(malloc(sizeof(TFKKept))));
  *kept = {Shared(object).object, call->kept};
  call->kept = kept;
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_OWNED_H_
