// Picks, among the implementations of a name, the one for the arguments' dtypes and devices.
#ifndef TFK_SUPPORT_DISPATCH_H_
#define TFK_SUPPORT_DISPATCH_H_

#include <tfk/support/layout.h>

namespace tfk::detail {

TFK_ALWAYS_INLINE bool IsOfKind(const DLTensor& tensor, const TFKParameter& parameter) {
  return __builtin_memcmp(&tensor.dtype, &parameter.dtype, sizeof(DLDataType)) == 0 &&
         (tensor.device.device_type == parameter.device_type ||
          tfk_device_kind(tensor.device.device_type) == parameter.device_type);
}

// The first typed parameter whose tensor has another dtype or device, or -1.
TFK_WARM inline int FirstMisfit(const Export& target, const TVMFFIAny* args, int32_t num_args) {
  for (int i = 0; i < num_args && i < target.num_parameters; ++i) {
    const TFKParameter& parameter = target.parameters[i];
    const DLTensor* tensor = parameter.access ? tfk_tensor_of(&args[i]) : nullptr;
    if (tensor && !IsOfKind(*tensor, parameter)) return i;
  }
  return -1;
}

enum class Fit { kKindsOnly, kByConversion, kExact };

TFK_ALWAYS_INLINE bool HasLiteralSizes(const DLTensor& tensor, const Dims& dims) {
  for (int i = 0; i < dims.count; ++i) {
    const Axis& axis = dims.axes[i];
    bool is_literal = !axis.name && axis.offset != Axis::kAnySize;
    if (is_literal && tensor.shape[tensor.ndim - dims.count + i] != axis.offset) return false;
  }
  return true;
}

// How well the count, the other types, the ranks, the layouts and the literal sizes fit too.
TFK_WARM inline Fit FitInDetail(const Export& target, const TVMFFIAny* args, int32_t num_args) {
  if (num_args > target.num_parameters) return Fit::kKindsOnly;
  Fit fit = Fit::kExact;
  for (int i = 0; i < target.num_parameters; ++i) {
    const TFKParameter& parameter = target.parameters[i];
    const Rule& rule = target.rules[i];
    if (IsOmitted(args, num_args, i)) {
      if (i < target.first_default && parameter.access != kTFKOut) return Fit::kKindsOnly;
      continue;
    }
    Mismatch why;
    if (!rule.fits(args[i], why)) return Fit::kKindsOnly;
    const char* number = args[i].type_index == kTVMFFIBool ? "bool" : "int";
    if (IsWhole(args[i]) && strncmp(parameter.type, number, 3) != 0) fit = Fit::kByConversion;
    const DLTensor* tensor = parameter.access ? tfk_tensor_of(&args[i]) : nullptr;
    if (tensor && (FindFlaw(*tensor, parameter, *rule.dims) > Flaw::kNoneButGaps ||
                   !HasLiteralSizes(*tensor, *rule.dims))) {
      return Fit::kKindsOnly;
    }
  }
  return fit;
}

TFK_COLD inline Text KindText(const TFKParameter& parameter) {
  Text text;
  text.Format("%s on %s", NameOf(parameter.dtype).text, DeviceKindName(parameter.device_type));
  return text;
}

TFK_COLD inline Text ArgumentText(const Export& target, int index, const DLTensor& tensor) {
  Text text;
  text.Format("%s is %s on %s", ParameterName(target, index).c_str(), NameOf(tensor.dtype).text,
              NameOf(tensor.device).text);
  return text;
}

// Blames the argument at which the last implementations drop out, and lists what they take there.
[[noreturn]] TFK_COLD inline void FailDispatch(const Export& first, const TVMFFIAny* args,
                                               int32_t num_args) {
  const Export* closest = &first;
  for (const Export* each = &first; each; each = each->overload) {
    if (FirstMisfit(*each, args, num_args) > FirstMisfit(*closest, args, num_args)) closest = each;
  }
  int index = FirstMisfit(*closest, args, num_args);
  Text kinds;
  for (const Export* each = &first; each; each = each->overload) {
    if (FirstMisfit(*each, args, num_args) != index) continue;
    Text kind = KindText(each->parameters[index]);
    const char* listed = strstr(kinds.c_str(), kind.c_str());
    while (listed && listed != kinds.c_str() && listed[-1] != ' ') {
      listed = strstr(listed + 1, kind.c_str());
    }
    if (!listed) kinds.Format(*kinds.c_str() ? ", %s" : "%s", kind.c_str());
  }
  Text blamed = ArgumentText(*closest, index, *tfk_tensor_of(&args[index]));
  for (int i = 0; i < index; ++i) {
    const DLTensor* earlier = closest->parameters[i].access ? tfk_tensor_of(&args[i]) : nullptr;
    if (!earlier) continue;
    Fail("TypeError", "%s, but %s; with that, %s takes %s as %s", blamed.c_str(),
         ArgumentText(*closest, i, *earlier).c_str(), first.name,
         ParameterName(*closest, index).c_str(), kinds.c_str());
  }
  Fail("TypeError", "%s; %s is built for %s", blamed.c_str(), first.name, kinds.c_str());
}

// Where several have the right dtypes and devices, the first of those that fit best wins.
TFK_WARM inline const Export& Choose(const Export& first, const TVMFFIAny* args, int32_t num_args) {
  const Export* chosen = nullptr;
  for (const Export* each = &first; each; each = each->overload) {
    if (FirstMisfit(*each, args, num_args) >= 0) continue;
    if (!chosen || FitInDetail(*each, args, num_args) > FitInDetail(*chosen, args, num_args))
      chosen = each;
  }
  if (!chosen) FailDispatch(first, args, num_args);
  return *chosen;
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_DISPATCH_H_
