// The checks of a function with typed parameters, and its outputs.
#ifndef TFK_SUPPORT_TYPED_CALL_H_
#define TFK_SUPPORT_TYPED_CALL_H_

#include <tfk/support/dispatch.h>

namespace tfk::detail {

TFK_WARM inline bool IsTensorOrNone(const TVMFFIAny& value, Mismatch& why) {
  return value.type_index == kTVMFFINone || IsTensor(value, why);
}

[[noreturn]] TFK_COLD inline void FailDevices(const Frame& frame, Place first, Place other,
                                              DLDevice device) {
  Fail("ValueError", "%s is on %s, but %s is on cuda:%d; move them to one device",
       PlaceName(*frame.target, other).c_str(), NameOf(device).text,
       PlaceName(*frame.target, first).c_str(), frame.call.device);
}

// The first CUDA tensor sets the call's device, and `on_cuda` to its argument. The rest must agree.
TFK_ALWAYS_INLINE void CheckDevice(Frame& frame, Place place, DLDevice device, Place& on_cuda) {
  if (device.device_type != kDLCUDA && device.device_type != kDLCUDAManaged) return;
  if (on_cuda.parameter < 0) on_cuda = place, frame.call.device = device.device_id;
  if (device.device_id != frame.call.device) FailDevices(frame, on_cuda, place, device);
}

// Takes `on_cuda` by value and gives it back, so that the caller's can stay in a register.
TFK_WARM inline Place CheckDevicesWithin(Frame& frame, int index, const TVMFFIObject* array,
                                         Place on_cuda) {
  for (int64_t i = 0; i < tfk_array_cell(array)->size; ++i) {
    const TVMFFIAny& item = tfk_array_items(array)[i];
    if (const DLTensor* tensor = tfk_tensor_of(&item)) {
      CheckDevice(frame, {index}, tensor->device, on_cuda);
    } else if (item.type_index == kTVMFFIArray) {
      on_cuda = CheckDevicesWithin(frame, index, item.v_obj, on_cuda);
    }
  }
  return on_cuda;
}

[[noreturn]] TFK_COLD inline void FailWrite(const Frame& frame, Place place, const char* reason) {
  Fail("ValueError", "%s is written, but %s", PlaceName(*frame.target, place).c_str(), reason);
}

// Refuses `a`, which is written, if it shares bytes with `b`.
TFK_COLD inline void CheckApart(const Frame& frame, Place written, const DLTensor& a, Place other,
                                const DLTensor& b) {
  const Rule* rules = frame.target->rules;
  if (rules[written.parameter].pointee_bytes && rules[other.parameter].pointee_bytes) return;
  if (ReachOf(a).low >= ReachOf(b).high || ReachOf(b).low >= ReachOf(a).high) return;
  const TFKParameter* parameters = frame.target->parameters;
  bool may_be_inplace = parameters[written.parameter].access == kTFKOut &&
                        parameters[other.parameter].access <= kTFKIn &&
                        (written.item < 0 || written.item == other.item) && IsSameView(a, b);
  if (may_be_inplace && parameters[written.parameter].inplace) return;
  Overlap overlap = SharesBytes(a, b);
  if (overlap == Overlap::kNo) return;
  Text reason;
  reason.Format(
      "%s memory with %s; pass a separate tensor%s",
      overlap == Overlap::kYes ? "shares" : "may share", PlaceName(*frame.target, other).c_str(),
      may_be_inplace && !rules[written.parameter].zeroed ? ", or declare it tfk::inplace" : "");
  FailWrite(frame, written, reason.c_str());
}

// `value` is, or is within, argument `other`.
TFK_COLD inline void CheckApartWithin(const Frame& frame, int written, int other,
                                      const TVMFFIAny& value) {
  for (int i = 0; i < LengthOf(value); ++i) {
    CheckApartWithin(frame, written, other, tfk_array_items(value.v_obj)[i]);
  }
  if (const DLTensor* tensor = tfk_tensor_of(&value)) {
    CheckApart(frame, {written}, *tfk_tensor_of(&frame.values[written]), {other}, *tensor);
  }
}

TFK_COLD inline void CheckApartFromItself(const Frame& frame, Place place, const DLTensor& tensor) {
  Overlap overlap = SharesBytesWithItself(tensor);
  if (overlap == Overlap::kNo) return;
  Text reason;
  reason.Format("%s itself (shape %s, strides %s); pass a contiguous tensor",
                overlap == Overlap::kYes ? "overlaps" : "may overlap",
                TupleText(tensor.shape, tensor.ndim).c_str(),
                TupleText(tensor.strides, tensor.ndim).c_str());
  FailWrite(frame, place, reason.c_str());
}

TFK_ALWAYS_INLINE bool IsLeftOut(const Frame& frame, int index) {
  const TFKParameter& parameter = frame.target->parameters[index];
  return parameter.access == kTFKOut && !parameter.optional &&
         frame.values[index].type_index == kTVMFFINone;
}

// Makes the argument, or the next item of a list that the call has made.
TFK_WARM inline void AllocateOutput(Frame& frame, Place place, const Sizes& sizes) {
  const int index = place.parameter;
  const TFKParameter& parameter = frame.target->parameters[index];
  int64_t shape[TFK_MAX_RANK];
  DLTensor prototype = {};
  prototype.ndim = sizes.Infer(place, shape);
  prototype.shape = shape;
  prototype.dtype = parameter.dtype;
  prototype.device.device_type = static_cast<DLDeviceType>(parameter.device_type);
  if (parameter.device_type == kDLCUDA) {
    prototype.device.device_id = frame.call.device >= 0 ? frame.call.device
                                 : tfk_cuda_hooks       ? tfk_cuda_hooks->current_device()
                                                        : 0;
  }
  TVMFFIObjectHandle object;
  if (tfk_allocate(&prototype, parameter.alignment, &object) != 0) FailAsRaised();
  TVMFFIAny value = Tagged(kTVMFFITensor, object);
  if (place.item < 0) {
    frame.Supply(index, value);
  } else {
    TVMFFIObject* list = frame.values[index].v_obj;
    tfk_array_items(list)[tfk_array_cell(list)->size++] = value;
  }
  if (parameter.device_type == kDLCUDA && frame.call.device < 0) EnterDevice(frame);
  // The rows of a contiguous output may still miss an alignment that was asked for.
  const DLTensor& tensor = *tfk_tensor_of(&value);
  Flaw flaw = FindFlaw(tensor, parameter, *frame.target->rules[index].dims);
  if (flaw > Flaw::kNoneButGaps) FailLayout(*frame.target, place, tensor, flaw);
}

// `value` is a contiguous tensor, a list of them, or None.
TFK_WARM inline void Clear(TFKCall& call, const TVMFFIAny& value) {
  for (int i = 0; i < LengthOf(value); ++i) Clear(call, tfk_array_items(value.v_obj)[i]);
  const DLTensor* tensor = tfk_tensor_of(&value);
  int64_t bytes = tensor ? tfk_dense_bytes(tensor) : 0;
  if (bytes <= 0) return;
  void* data = reinterpret_cast<void*>(Address(*tensor));
  if (tfk_device_kind(tensor->device.device_type) == kDLCPU) {
    memset(data, 0, bytes);
  } else if (!tfk_cuda_hooks) {
    Fail("RuntimeError", "tfk::zeroed needs the CUDA runtime; add a CUDA source to this module");
  } else if (tfk_cuda_hooks->clear(&call, data, bytes) != 0) {
    FailAsRaised();
  }
}

TFK_WARM inline void ClearOutputs(Frame& frame) {
  for (int i = 0; i < frame.target->num_parameters; ++i) {
    if (frame.target->rules[i].zeroed) Clear(frame.call, frame.values[i]);
  }
}

// An output as a result. Our hosts know an argument by its descriptor; to another host, a
// descriptor with no owner would dangle.
TFK_ALWAYS_INLINE TVMFFIAny OutputValue(const Frame& frame, const TVMFFIAny& value) {
  if (value.type_index >= kTVMFFIStaticObjectBegin) return SharedValue(value.v_obj);
  return frame.call.host ? value : Tagged(kTVMFFINone);
}

TFK_COLD inline void ReturnSeveral(Frame& frame) {
  const Export& target = *frame.target;
  TVMFFIObject* array = Allocated(tfk_new_array(target.num_parameters + 1));
  TVMFFIAny* item = tfk_array_items(array);
  if (target.has_result) *item++ = *frame.result;
  for (int i = 0; i < target.num_parameters; ++i) {
    if (target.parameters[i].access == kTFKOut) *item++ = OutputValue(frame, frame.values[i]);
  }
  tfk_array_cell(array)->size = item - tfk_array_items(array);
  *frame.result = Tagged(kTVMFFIArray, array);
}

TFK_ALWAYS_INLINE void InvokeAndReturn(Frame& frame, int outputs, int last_output) {
  frame.invoke(frame);
  if (outputs == 1 && !frame.target->has_result) {
    *frame.result = OutputValue(frame, frame.values[last_output]);
  } else if (outputs) {
    ReturnSeveral(frame);
  }
}

[[noreturn]] TFK_COLD inline void FailKind(const Frame& frame, Place place,
                                           const DLTensor& tensor) {
  const Export& target = *frame.target;
  if (place.item <= 0) FailDispatch(target, frame.values, target.num_parameters);
  Fail("TypeError", "%s, but must be %s, like %s", ArgumentText(target, place, tensor).c_str(),
       KindText(target.parameters[place.parameter]).c_str(),
       PlaceName(target, {place.parameter, 0}).c_str());
}

[[noreturn]] TFK_COLD inline void FailPointees(const Export& target, Place place,
                                               const DLTensor& tensor) {
  Fail("ValueError", "%s has %ld bytes (shape %s), but points to items of %u bytes; pad it",
       PlaceName(target, place).c_str(), long(tfk_dense_bytes(&tensor)),
       TupleText(tensor.shape, tensor.ndim).c_str(), target.rules[place.parameter].pointee_bytes);
}

// Checks a typed parameter's tensor by itself and against the sizes so far. Gives its reach.
TFK_ALWAYS_INLINE Reach CheckTensor(const Frame& frame, Place place, const DLTensor& tensor,
                                    Sizes& sizes) {
  const Export& target = *frame.target;
  const TFKParameter& parameter = target.parameters[place.parameter];
  if (!IsOfKind(tensor, parameter)) FailKind(frame, place, tensor);
  uint64_t count;
  Flaw flaw = FindFlaw(tensor, parameter, *target.rules[place.parameter].dims, count);
  if (flaw > Flaw::kNoneButGaps) FailLayout(target, place, tensor, flaw);
  if (!HasWholePointees(tensor, target.rules[place.parameter])) FailPointees(target, place, tensor);
  if (!sizes.Learn(place, tensor)) sizes.Refuse();
  if (flaw == Flaw::kNone) {
    return {Address(tensor), Address(tensor) + static_cast<intptr_t>(count * ItemBytes(tensor))};
  }
  if (parameter.access != kTFKIn) CheckApartFromItself(frame, place, tensor);
  return ReachOf(tensor);
}

TFK_ALWAYS_INLINE void WarnIfOverruled(const Frame& frame, const Sizes& sizes) {
  if (const TemplateSize* size = sizes.Overruled()) sizes.Warn(frame.call.host, *size);
}

TFK_ALWAYS_INLINE void Claim(const Frame& frame, Place place, const DLTensor& tensor) {
  TFKHost* host = frame.call.host;
  const char* refusal = host && host->claim ? host->claim(host, &tensor) : nullptr;
  if (refusal) FailWrite(frame, place, refusal);
}

TFK_ALWAYS_INLINE void CheckWrite(const Frame& frame, int index, const DLTensor& tensor,
                                  const Reach* reaches) {
  Claim(frame, {index}, tensor);
  for (int other = 0; other < frame.target->num_parameters; ++other) {
    if (other != index && reaches[index].low < reaches[other].high &&
        reaches[other].low < reaches[index].high) {
      CheckApartWithin(frame, index, other, frame.values[other]);
    }
  }
}

TFK_WARM inline void RunTyped(Frame& frame) {
  const Export& target = *frame.target;
  const int count = target.num_parameters;
  const TFKParameter* parameters = target.parameters;
  const TVMFFIAny* values = frame.values;
  void* room = __builtin_alloca(Sizes::Capacity(target) * Sizes::kItemBytes);
  Sizes sizes(target, values, count, room, Sizes::Capacity(target));
  Reach* reaches = static_cast<Reach*>(__builtin_alloca(count * sizeof(Reach)));

  Place on_cuda = {-1};
  int first_written = count;
  for (int i = 0; i < count; ++i) {
    if (parameters[i].access > kTFKIn && i < first_written) first_written = i;
    const DLTensor* tensor = tfk_tensor_of(&values[i]);
    if (!tensor) {
      bool is_array = values[i].type_index == kTVMFFIArray;
      reaches[i] = {0, is_array ? INTPTR_MAX : 0};  // An array's tensors could be anywhere.
      if (is_array) on_cuda = CheckDevicesWithin(frame, i, values[i].v_obj, on_cuda);
      continue;
    }
    reaches[i] = parameters[i].access ? CheckTensor(frame, {i}, *tensor, sizes) : ReachOf(*tensor);
    CheckDevice(frame, {i}, tensor->device, on_cuda);
  }
  if (TFK_UNLIKELY(!sizes.IsSettled())) {
    sizes.Settle();
    WarnIfOverruled(frame, sizes);
  }

  int outputs = 0, last_output = 0;
  bool allocates = false;
  for (int i = first_written; i < count; ++i) {
    if (parameters[i].access <= kTFKIn) continue;
    if (parameters[i].access == kTFKOut) ++outputs, last_output = i;
    if (const DLTensor* tensor = tfk_tensor_of(&values[i])) {
      CheckWrite(frame, i, *tensor, reaches);
    } else {
      allocates |= !parameters[i].optional;
    }
  }

  EnterDevice(frame);
  for (int i = first_written; allocates && i < count; ++i) {
    if (IsLeftOut(frame, i)) AllocateOutput(frame, {i}, sizes);
  }
  InvokeAndReturn(frame, outputs, last_output);
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_TYPED_CALL_H_
