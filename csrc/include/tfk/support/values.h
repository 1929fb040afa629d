// The bodies of tfk/detail/codec.h.
#ifndef TFK_SUPPORT_VALUES_H_
#define TFK_SUPPORT_VALUES_H_

#include <tfk/detail/codec.h>
#include <tfk/detail/function_abi.h>

namespace tfk::detail {

TFK_COLD inline bool Mismatch::Reject(const TVMFFIAny& found, const char* wanted, bool range) {
  value = &found, expected = wanted, out_of_range = range, depth = 0;
  return false;
}

TFK_COLD inline bool Mismatch::Within(int64_t index) {
  if (depth < kMaxDepth) path[depth++] = index;
  return false;
}

TFK_WARM inline bool IsTensor(const TVMFFIAny& value, Mismatch& why) {
  return tfk_tensor_of(&value) || why.Reject(value, "a tensor");
}

TFK_COLD inline void AppendStep(Text& text, int64_t step) {
  auto* key = reinterpret_cast<const TVMFFIAny*>(-step);
  if (step == -1) {
    text.Format("'s key");
  } else if (step >= 0 || IsWhole(*key)) {
    text.Format("[%ld]", long(step >= 0 ? step : key->v_int64));
  } else if (IsStr(*key)) {
    text.Format("[\"%.40s\"]", tfk_bytes_of(key).data);
  } else {
    text.Format("[...]");
  }
}

TFK_COLD inline void FailMismatch(const char* subject, const Mismatch& why) {
  static constexpr const char* kTagNames[] = {"None",      "int",     "bool",     "float",
                                              "a pointer", "a dtype", "a device", "Tensor"};
  Text text;
  text.Format("%s", subject);
  for (int i = why.depth; i-- > 0;) AppendStep(text, why.path[i]);
  const TVMFFIAny& value = *why.value;
  int32_t tag = value.type_index;
  if (const TFKError* refusal = tfk_error_of(&value)) {
    Fail(refusal->cell.kind.data, "%s", refusal->cell.message.data);
  }
  if (why.out_of_range) {
    if (tag == kTVMFFIFloat) {
      text.Format(" is %g", value.v_float64);
    } else {
      text.Format(value.zero_padding == kTFKUnsigned ? " is %lu" : " is %ld", long(value.v_int64));
    }
    Fail("OverflowError", "%s, which is out of range for %s", text.c_str(), why.expected);
  }
  text.Format(" must be %s, got ", why.expected);
  if (IsStr(value)) {
    text.Format("the str \"%.40s\"", tfk_bytes_of(&value).data);
  } else if (const TFKHandle* handle = tfk_handle_of(&value)) {
    text.Format("%s", handle->annotation);
    if (!strcmp(handle->annotation, why.expected)) {
      text.Format(", another type of that name from another source file or module");
    }
  } else if (tag == kTVMFFIArray) {
    text.Format("a sequence of %ld", long(tfk_array_cell(value.v_obj)->size));
  } else {
    text.Format("%s", tag >= 0 && tag <= kTVMFFIDLTensorPtr ? kTagNames[tag]
                      : tag == kTVMFFITensor                ? "Tensor"
                      : tag == kTVMFFIFunction              ? "a callable"
                      : tfk_is_map(&value)                  ? "a dict"
                      : IsBytes(value)                      ? "bytes"
                                                            : "an object of another runtime");
  }
  Fail("TypeError", "%s", text.c_str());
}

TFK_WARM inline TVMFFIObject* RetainArgument(const TVMFFIAny& value) {
  TFKHost* host = tfk_current_host();
  if (value.type_index != kTVMFFIDLTensorPtr || !host || !host->retain) return nullptr;
  return static_cast<TVMFFIObject*>(host->retain(host, static_cast<DLTensor*>(value.v_ptr)));
}

TFK_WARM inline TVMFFIAny OwnedCopy(const TVMFFIAny& value) {
  if (value.type_index >= kTVMFFIStaticObjectBegin) return SharedValue(value.v_obj);
  if (IsStr(value) || IsBytes(value)) {
    int32_t tag = IsStr(value) ? kTVMFFIStr : kTVMFFIBytes;
    TVMFFIByteArray bytes = tfk_bytes_of(&value);
    return Tagged(tag, Allocated(tfk_new_bytes(tag, bytes.data, bytes.size)));
  }
  if (value.type_index != kTVMFFIDLTensorPtr) return value;
  TVMFFIObject* owner = RetainArgument(value);
  if (!owner) Fail("TypeError", "an Any cannot own a tensor view; use AnyView or a Tensor");
  return Tagged(kTVMFFITensor, owner);
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_VALUES_H_
