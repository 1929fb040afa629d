// The bodies of tfk/detail/templates.h.
#ifndef TFK_SUPPORT_TEMPLATES_H_
#define TFK_SUPPORT_TEMPLATES_H_

#include <tfk/detail/templates.h>

namespace tfk::detail {

TFK_ALWAYS_INLINE bool IsPattern(const Export& entry) { return !entry.invoke; }

TFK_WARM inline int FitOf(const TFKExport* entry, const TVMFFIAny* args, int32_t num_args) {
  const Export& target = *AsExport(entry);
  if (!IsPattern(target) && FirstMisfit(target, args, num_args) >= 0) return kTFKOtherKinds;
  return static_cast<int>(FitInDetail(target, args, num_args));
}

// Runs the checks, with each tensor's own dtype for its placeholder, so that a call which no
// instance could take is refused without building one.
TFK_COLD inline int RefuseByPattern(Export pattern, TFKHost* host, const TVMFFIAny* args,
                                    int32_t num_args, TVMFFIAny* result) {
  auto* parameters =
      static_cast<TFKParameter*>(__builtin_alloca(pattern.num_parameters * sizeof(TFKParameter)));
  for (int i = 0; i < pattern.num_parameters; ++i) {
    parameters[i] = pattern.parameters[i];
    const TVMFFIAny* value = i < num_args && parameters[i].access ? &args[i] : nullptr;
    if (value && value->type_index == kTVMFFIArray) {
      value = tfk_array_cell(value->v_obj)->size ? tfk_array_items(value->v_obj) : nullptr;
    }
    if (value && tfk_tensor_of(value)) parameters[i].dtype = tfk_tensor_of(value)->dtype;
  }
  pattern.parameters = parameters;
  pattern.defaults = {[](int) { return Tagged(kTVMFFINone); }, nullptr};
  pattern.invoke = [](Frame&) { Fail("TypeError", "no instance takes these arguments"); };
  return Call(pattern, host, args, num_args, result);
}

TFK_WARM inline int CallOne(const TFKExport* entry, TFKHost* host, const TVMFFIAny* args,
                            int32_t num_args, TVMFFIAny* result) {
  const Export& target = *AsExport(entry);
  if (IsPattern(target)) return RefuseByPattern(target, host, args, num_args, result);
  return CallAmong(target, false, host, args, num_args, result);
}

TFK_PER_LIBRARY TFKTemplates templates = {TFK_TEMPLATES_VERSION, nullptr, FitOf, CallOne};

TFK_COLD inline void ListSizes(const TFKInstance& instance, Export& target, bool is_lenient) {
  target.template_sizes = Allocated(
      static_cast<TemplateSize*>(calloc(instance.num_arguments + 1, sizeof(TemplateSize))));
  for (int i = 0; i < instance.num_arguments; ++i) {
    const TFKTemplateArgument& each = instance.arguments[i];
    if (each.kind != kTFKInteger) continue;
    uint64_t name = NameId(each.name, each.name + strlen(each.name));
    target.template_sizes[target.num_template_sizes++] = {name, each.value, is_lenient};
  }
}

// A size is lenient only while it is the one value that the function can have.
TFK_COLD inline void EndLeniency(Export& one, const Export& other) {
  for (int i = 0; i < one.num_template_sizes; ++i) {
    TemplateSize& size = one.template_sizes[i];
    size.is_lenient &= !IsPattern(other);
    for (int j = 0; j < other.num_template_sizes; ++j) {
      const TemplateSize& rival = other.template_sizes[j];
      size.is_lenient &= rival.name != size.name || rival.value == size.value;
    }
  }
}

TFK_COLD inline void AddInstance(TFKInstance& instance, const char* name, const char* key,
                                 void* callable) {
  const TFKExport** link = &tfk_library.exports;
  while (AsExport(*link)->callable != callable || strcmp((*link)->name, key)) {
    link = &AsExport(*link)->next;
  }
  Export& added = *AsExport(*link);
  if (added.template_sizes) return;  // Another unit has the same instance of a header's template.
  if (!*key) *link = added.next;
  added.name = name;
  instance.entry = &added;
  ListSizes(instance, added, *key);

  const TFKInstance** end = &templates.instances;
  for (; *end; end = &const_cast<TFKInstance*>(*end)->next) {
    Export& earlier = *AsExport((*end)->entry);
    if (!strcmp(earlier.name, name)) EndLeniency(earlier, added), EndLeniency(added, earlier);
  }
  *end = &instance;
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_TEMPLATES_H_
