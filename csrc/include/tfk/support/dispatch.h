// Picks, among the implementations of a name, the one for the arguments' dtypes, devices and sizes.
#ifndef TFK_SUPPORT_DISPATCH_H_
#define TFK_SUPPORT_DISPATCH_H_

#include <tfk/detail/export.h>
#include <tfk/support/call.h>
#include <tfk/support/layout.h>

namespace tfk::detail {

// A pointer with no dtype takes any, and one to pairs of floats or doubles takes complex numbers.
TFK_WARM inline bool PointerAlsoTakes(DLDataType dtype, const TFKParameter& pointer) {
  return !pointer.dtype.bits || (pointer.dtype.code == kDLFloat && pointer.dtype.bits >= 32 &&
                                 !strcmp(pointer.dims, "*2") && dtype.code == kDLComplex &&
                                 dtype.bits == 2 * pointer.dtype.bits && dtype.lanes == 1);
}

// For a pointer: whether the tensor holds a whole number of what it points to.
TFK_ALWAYS_INLINE bool HasWholePointees(const DLTensor& tensor, const Rule& rule) {
  return rule.pointee_bytes <= 1 || tfk_dense_bytes(&tensor) % rule.pointee_bytes == 0;
}

TFK_ALWAYS_INLINE bool IsOfKind(const DLTensor& tensor, const TFKParameter& parameter) {
  return (__builtin_memcmp(&tensor.dtype, &parameter.dtype, sizeof(DLDataType)) == 0 ||
          (*parameter.dims == '*' && PointerAlsoTakes(tensor.dtype, parameter))) &&
         (tensor.device.device_type == parameter.device_type ||
          tfk_device_kind(tensor.device.device_type) == parameter.device_type);
}

// 0 for a value that is no list.
TFK_ALWAYS_INLINE int LengthOf(const TVMFFIAny& value) {
  return value.type_index == kTVMFFIArray ? static_cast<int>(tfk_array_cell(value.v_obj)->size) : 0;
}

TFK_ALWAYS_INLINE const DLTensor* ItemOf(const TVMFFIAny& list, int item) {
  return tfk_tensor_of(&tfk_array_items(list.v_obj)[item]);
}

// The tensor of a typed parameter, the first of a typed list, or null.
TFK_ALWAYS_INLINE const DLTensor* FirstTensor(const TFKParameter& parameter,
                                              const TVMFFIAny& value) {
  if (!parameter.access) return nullptr;
  if (const DLTensor* tensor = tfk_tensor_of(&value)) return tensor;
  return LengthOf(value) && IsTypedList(parameter) ? ItemOf(value, 0) : nullptr;
}

TFK_ALWAYS_INLINE Place FirstPlace(const TVMFFIAny* args, int index) {
  return {index, args[index].type_index == kTVMFFIArray ? 0 : -1};
}

// The first typed parameter whose tensor has another dtype or device, or -1.
TFK_WARM inline int FirstMisfit(const Export& target, const TVMFFIAny* args, int32_t num_args) {
  for (int i = 0; i < num_args && i < target.num_parameters; ++i) {
    const TFKParameter& parameter = target.parameters[i];
    const DLTensor* tensor = FirstTensor(parameter, args[i]);
    if (tensor && !IsOfKind(*tensor, parameter)) return i;
  }
  return -1;
}

enum class Fit { kKindsOnly, kByConversion, kExact };

// For a formula of numbers alone, such as "4*8". True of one with a name.
TFK_WARM inline bool MayEqual(const char* dims, const Axis& axis, int64_t size) {
  if (NamesIn(dims, axis).Next()) return true;
  KnownSizes none = {};
  Formula formula(dims, axis, none);
  return formula.error || formula.value.offset == size;
}

// By its rank, its layout and the sizes that have no name in them.
TFK_ALWAYS_INLINE bool FitsAlone(const DLTensor& tensor, const TFKParameter& parameter,
                                 const Dims& dims) {
  if (FindFlaw(tensor, parameter, dims) > Flaw::kNoneButGaps) return false;
  for (int i = 0; i < dims.count; ++i) {
    const Axis& axis = dims.axes[i];
    int64_t size = tensor.shape[tensor.ndim - dims.count + i];
    if (!axis.name && axis.offset != Axis::kAnySize && size != axis.offset) return false;
    if (!axis.scale && !MayEqual(parameter.dims, axis, size)) return false;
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
    if (!Takes(target, i, args[i], why)) return Fit::kKindsOnly;
    const char* number = args[i].type_index == kTVMFFIBool ? "bool" : "int";
    if (IsWhole(args[i]) && strncmp(parameter.type, number, 3) != 0) fit = Fit::kByConversion;
    if (!parameter.access) continue;
    const DLTensor* tensor = tfk_tensor_of(&args[i]);
    if (tensor && !FitsAlone(*tensor, parameter, *rule.dims)) return Fit::kKindsOnly;
    if (tensor && !HasWholePointees(*tensor, rule)) return Fit::kKindsOnly;
    for (int item = 0; item < LengthOf(args[i]); ++item) {
      if (!FitsAlone(*ItemOf(args[i], item), parameter, *rule.dims)) return Fit::kKindsOnly;
    }
  }
  return fit;
}

TFK_COLD inline Text KindText(const TFKParameter& parameter) {
  Text text;
  text.Format("%s on %s", parameter.dtype.bits ? NameOf(parameter.dtype).text : "any dtype",
              DeviceKindName(parameter.device_type));
  return text;
}

TFK_COLD inline Text ArgumentText(const Export& target, Place place, const DLTensor& tensor) {
  Text text;
  text.Format("%s is %s on %s", PlaceName(target, place).c_str(), NameOf(tensor.dtype).text,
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
  Text blamed = ArgumentText(*closest, FirstPlace(args, index),
                             *FirstTensor(closest->parameters[index], args[index]));
  for (int i = 0; i < index; ++i) {
    const DLTensor* earlier = FirstTensor(closest->parameters[i], args[i]);
    if (!earlier) continue;
    Fail("TypeError", "%s, but %s; with that, %s takes %s as %s", blamed.c_str(),
         ArgumentText(*closest, FirstPlace(args, i), *earlier).c_str(), first.name,
         ParameterName(*closest, index).c_str(), kinds.c_str());
  }
  Fail("TypeError", "%s; %s is built for %s", blamed.c_str(), first.name, kinds.c_str());
}

// Learns from the arguments as they came, of which a list shows only its first item. A wrong rank
// is left for FitInDetail to find.
TFK_ALWAYS_INLINE bool TrySizes(const Export& target, const TVMFFIAny* args, int count,
                                Sizes& sizes) {
  for (int i = 0; i < count; ++i) {
    const DLTensor* tensor = FirstTensor(target.parameters[i], args[i]);
    if (!tensor || !HasRank(*tensor, *target.rules[i].dims)) continue;
    if (!sizes.Learn(FirstPlace(args, i), *tensor)) return false;
  }
  return sizes.Solve();
}

// How the sizes suit an instance's template arguments.
struct SizeMatch {
  enum { kNo, kLeniently, kYes } verdict;
  int progress;  // For kNo: greater if the mismatch comes later in the checks.
};

// "; f is built for D=64, D=128", of the template arguments that the blamed axis names.
TFK_COLD inline Text ListedSizes(const Export& first, const TVMFFIAny* args, int32_t num_args,
                                 const Sizes& sizes) {
  Text listed;
  for (const Export* each = &first; each && sizes.blamed().axis; each = each->overload) {
    if (FirstMisfit(*each, args, num_args) >= 0) continue;
    Text values;
    for (int i = 0; i < each->num_template_sizes; ++i) {
      NamesIn names = sizes.Names(sizes.blamed());
      if (!names.Find(each->template_sizes[i].name)) continue;
      values.Format(" %.*s=%ld", names.length, names.text, long(each->template_sizes[i].value));
    }
    if (values.size() && !strstr(listed.c_str(), values.Format(",").c_str())) {
      listed.Format("%s", values.c_str());
    }
  }
  Text text;
  if (!listed.size()) return text;
  return text.Format("; %s is built for%.*s", first.name, int(listed.size() - 1), listed.c_str());
}

// Given `first`, a mismatch is thrown, with the sizes that the implementations have.
TFK_WARM inline SizeMatch MatchSizes(const Export& target, const TVMFFIAny* args, int32_t num_args,
                                     const Export* first = nullptr) {
  int count = num_args < target.num_parameters ? num_args : target.num_parameters;
  void* room = __builtin_alloca(Sizes::Capacity(target) * Sizes::kItemBytes);
  Sizes sizes(target, args, count, room, Sizes::Capacity(target));
  if (TrySizes(target, args, count, sizes)) {
    return {sizes.Overruled() ? SizeMatch::kLeniently : SizeMatch::kYes, 0};
  }
  if (first) sizes.Refuse(ListedSizes(*first, args, num_args, sizes).c_str());
  const Sizes::Seen& blamed = sizes.blamed();
  int step = blamed.place.parameter + (blamed.axis && !blamed.axis->scale ? count : 0);
  return {SizeMatch::kNo, step * (TFK_MAX_RANK + 1) + blamed.position + 1};
}

// For when no implementation fits: refuses the sizes, if some instance fails by them alone.
// Otherwise gives `fallback`, whose own checks will say what is wrong.
TFK_COLD inline const Export& RefuseSizes(const Export& first, const TVMFFIAny* args,
                                          int32_t num_args, const Export& fallback) {
  const Export* closest = nullptr;
  int furthest = -1;
  for (const Export* each = &first; each; each = each->overload) {
    if (!each->num_template_sizes || FirstMisfit(*each, args, num_args) >= 0) continue;
    if (FitInDetail(*each, args, num_args) == Fit::kKindsOnly) continue;
    int progress = MatchSizes(*each, args, num_args).progress;
    if (progress > furthest) closest = each, furthest = progress;
  }
  if (closest) MatchSizes(*closest, args, num_args, &first);
  return fallback;
}

// Any implementation that fits comes before one whose template argument a tensor overrules.
TFK_ALWAYS_INLINE int Merit(const Export& target, const TVMFFIAny* args, int32_t num_args,
                            bool is_overruled) {
  int fit = static_cast<int>(FitInDetail(target, args, num_args));
  return fit && !is_overruled ? fit + static_cast<int>(Fit::kExact) : fit;
}

// Where several have the right dtypes, devices and sizes, the first of those that fit best wins.
TFK_WARM inline const Export& Choose(const Export& first, const TVMFFIAny* args, int32_t num_args) {
  const Export *chosen = nullptr, *passed_over = nullptr;
  bool chosen_is_overruled = false;
  for (const Export* each = &first; each; each = each->overload) {
    if (FirstMisfit(*each, args, num_args) >= 0) continue;
    auto verdict = SizeMatch::kYes;
    if (each->num_template_sizes) verdict = MatchSizes(*each, args, num_args).verdict;
    bool is_overruled = verdict == SizeMatch::kLeniently;
    if (verdict == SizeMatch::kNo) {
      passed_over = each;
    } else if (!chosen || Merit(*each, args, num_args, is_overruled) >
                              Merit(*chosen, args, num_args, chosen_is_overruled)) {
      chosen = each, chosen_is_overruled = is_overruled;
    }
  }
  if (!chosen && !passed_over) FailDispatch(first, args, num_args);
  if (!chosen) return RefuseSizes(first, args, num_args, *passed_over);
  bool none_fits = passed_over && !chosen->num_template_sizes &&
                   FitInDetail(*chosen, args, num_args) == Fit::kKindsOnly;
  return none_fits ? RefuseSizes(first, args, num_args, *chosen) : *chosen;
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_DISPATCH_H_
