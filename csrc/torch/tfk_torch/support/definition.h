// The bodies of tfk_torch/definition.h.
#pragma once

#include <tfk_torch/definition.h>

#include <typeinfo>

namespace tfk::aten {

// The Python exception that pybind11 makes of a standard one, or null. Types are matched by name,
// as <stdexcept> would add half to the time of a build that compiles this.
TFK_COLD inline const char* KindOfException(const std::exception& error) {
  static constexpr const char* kKinds[][2] = {
      {"St16invalid_argument", "ValueError"}, {"St12domain_error", "ValueError"},
      {"St12length_error", "ValueError"},     {"St11range_error", "ValueError"},
      {"St12out_of_range", "IndexError"},     {"St14overflow_error", "OverflowError"},
      {"St9bad_alloc", "MemoryError"}};
#ifdef __cpp_rtti
  // The C++ ABI's layout of the type_info of a class, which has `base` if it has just one.
  struct __attribute__((may_alias)) TypeInfo {
    const void* kind;
    const char* name;
    const TypeInfo* base;
  };
  const void* with_one_base = reinterpret_cast<const TypeInfo*>(&typeid(HostError))->kind;
  for (auto* type = reinterpret_cast<const TypeInfo*>(&typeid(error)); type;) {
    for (const auto& each : kKinds) {
      if (!strcmp(type->name, each[0])) return each[1];
    }
    type = type->kind == with_one_base ? type->base : nullptr;
  }
#endif
  return nullptr;
}

[[noreturn]] TFK_COLD inline void RethrowAsPybind() {
  try {
    throw;
  } catch (const HostError&) {
    FailAsRaised();
  } catch (const std::exception& error) {
    if (const char* kind = KindOfException(error)) FailAt(kind, error.what(), nullptr, 0);
    throw;
  }
}

TFK_WARM inline void InvokeDefinition(Frame& frame) {
  auto& definition = *static_cast<const Definition*>(frame.target);
  const TFKTorch& torch = Torch("a torch extension");
  if (torch.accept(frame.call.host) != 0) FailAsRaised();
  frame.started = true;
  Impl *first = nullptr, **outer = locals;
  locals = &first;
  auto end = [&] {
    if (definition.releases_gil) torch.let_threads_run(frame.call.host, false);
    EndLocals();
    locals = outer;
  };
  try {
    UpdateKept();
    definition.body(frame);
  } catch (...) {
    end();
    RethrowAsPybind();
  }
  end();
}

TFK_COLD inline const Definition* FindDefinition(const char* name) {
  const TFKExport* entry = tfk_library.exports;
  while (entry && strcmp(entry->name, name)) entry = entry->next;
  return static_cast<const Definition*>(entry);
}

TFK_COLD inline int DefaultOf(const TFKExport* entry, int32_t index, TVMFFIAny* out) {
  *out = static_cast<const Definition*>(entry)->default_values[index];
  if (out->type_index >= kTVMFFIStaticObjectBegin) tfk_object_retain(out->v_obj);
  return 0;
}

TFK_COLD inline TVMFFIAny DefaultInCall(int index) {
  TVMFFIAny value;
  DefaultOf(FindDefinition(tfk_current_call->name), index, &value);
  return value;
}

TFK_WARM inline int CallDefinition(const char* name, const Definition*& found, void* host,
                                   const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) {
  const Definition* definition = __atomic_load_n(&found, __ATOMIC_ACQUIRE);
  if (!definition) __atomic_store_n(&found, definition = FindDefinition(name), __ATOMIC_RELEASE);
  if (definition) return ::tfk::detail::Call(*definition, host, args, num_args, result);
  tfk_raise("RuntimeError", "PYBIND11_MODULE has not defined this function", nullptr, 0);
  return -1;
}

}  // namespace tfk::aten
