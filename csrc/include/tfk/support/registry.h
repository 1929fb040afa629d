// The library's table of exports, filled as it loads.
#ifndef TFK_SUPPORT_REGISTRY_H_
#define TFK_SUPPORT_REGISTRY_H_

#include <tfk/support/call.h>

namespace tfk::detail {

__attribute__((visibility("hidden"))) inline const Description* descriptions = nullptr;

TFK_ALWAYS_INLINE Export* AsExport(const TFKExport* entry) {
  return static_cast<Export*>(const_cast<TFKExport*>(entry));
}

TFK_COLD inline int CountNames(const char* names) {
  int count = 0;
  for (; names && *names; ++names) count += names[0] != ',' && (names[1] == ',' || !names[1]);
  return count;
}

TFK_COLD inline void Apply(const Description& description, Export& target) {
  bool is_of_another = description.callable && description.callable != target.callable;
  if (is_of_another || strcmp(description.name, target.name)) return;
  if (!target.kernel) target.kernel = description.kernel;
  if (!target.doc) target.doc = description.doc;
  // A prototype may name fewer parameters than the definition does.
  if (CountNames(description.parameter_names) > CountNames(target.parameter_names)) {
    target.parameter_names = description.parameter_names;
    target.name_ids = description.name_ids;
  }
  if (description.first_default < target.first_default) {
    target.first_default = description.first_default;
    target.defaults = description.defaults;
  }
}

TFK_COLD inline bool Describe(const Description& description) {
  // Kept for an export that a later unit registers. One with no name is of the last export alone.
  if (*description.name) {
    auto* kept = new (Allocated(malloc(sizeof description))) Description(description);
    kept->next = descriptions;
    descriptions = kept;
  }
  for (const TFKExport* entry = tfk_library.exports; entry; entry = entry->next) {
    Apply(description, *AsExport(entry));
  }
  return true;
}

TFK_COLD inline int DefaultValue(const TFKExport* entry, int32_t index, TVMFFIAny* out) {
  try {
    *out = AsExport(entry)->defaults.make(index);
    return IsOmitted(out, 1, 0) ? -1 : 0;
  } catch (...) {
    return -1;
  }
}

// Implementations stay in link order, which settles ties between them.
TFK_COLD inline void Register(Export& added) {
  added.default_value = DefaultValue;
  const TFKExport** link = &tfk_library.exports;
  for (; *link; link = &AsExport(*link)->next) {
    Export& earlier = *AsExport(*link);
    // An inline function of a header is implemented by each unit that includes it.
    if (earlier.callable == added.callable && !strcmp(earlier.name, added.name)) return;
    if (earlier.typed && added.typed && !earlier.overload && !strcmp(earlier.name, added.name)) {
      earlier.overload = &added;
    }
  }
  *link = &added;
  for (const Description* each = descriptions; each; each = each->next) Apply(*each, added);
}

TFK_COLD inline const Export& RefuseUnlisted(const Export&, const TVMFFIAny*, int32_t) {
  Fail("TypeError",
       "only tvm_ffi_kernels can choose an instance of this template; for other hosts, list one "
       "instance in `functions`, or several with typed parameters");
}

TFK_COLD inline const Export& Find(const char* name) {
  for (const TFKExport* entry = tfk_library.exports; entry; entry = entry->next) {
    if (!strcmp(entry->name, name)) return *AsExport(entry);
  }
  static constexpr TypedSteps kRefusing = {RefuseUnlisted, nullptr, nullptr};
  auto* unlisted = new (Allocated(malloc(sizeof(Export)))) Export();
  unlisted->name = name, unlisted->overload = unlisted, unlisted->typed = &kRefusing;
  return *unlisted;
}

}  // namespace tfk::detail

// As in tfk/detail/driver_launch.h. Only a library that NVRTC built has it.
extern "C" __attribute__((weak, visibility("hidden"))) const char* const tfk_kernel_names[];

// For tfk.code: an export's own function, what calls that, and its NVRTC kernel's symbol or null.
extern "C" TFK_COLD __attribute__((weak, visibility("default"))) void __tfk_code(
    const TFKExport* entry, const void* found[3]) {
  const auto& target = *tfk::detail::AsExport(entry);
  found[0] = target.callable;
  found[1] = reinterpret_cast<const void*>(target.invoke);
  found[2] = target.kernel ? tfk_kernel_names[target.kernel - 1] : nullptr;
}
#endif  // TFK_SUPPORT_REGISTRY_H_
