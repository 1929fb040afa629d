// A call into a simulated library. Its table says that every function runs on the CPU, so loaders
// and operators need know nothing of simulation.
#pragma once

#include <tfk/detail/template_abi.h>

#include "allocations.h"
#include "proxy_host.h"
#include "proxy_torch.h"

namespace tfk::detail {

Text ParameterName(const Export& target, int index);
extern __attribute__((weak, visibility("hidden"))) TFKTemplates templates;

namespace sim {
namespace {

// Of each export that is simulated, the parameters as they were declared.
struct Declared {
  const TFKParameter* parameters;
};
std::unordered_map<const TFKExport*, Declared> declared;

class Simulation : public Visit {
 public:
  explicit Simulation(TFKCall& call)
      : Visit{call.host, {}, {}, false, {}}, proxy_(call), outer_(std::exchange(visit, this)) {
    last_error = 0;
  }
  ~Simulation() {
    for (const TVMFFIAny& each : values_) tfk_value_release(&each);
    Registry::Get().RemoveIf(
        [this](const Region& each) { return each.call == static_cast<Visit*>(this); });
    visit = outer_;
  }

  // A plain parameter may be a CPU tensor on a GPU too, so host code may touch it.
  void Add(const TVMFFIAny& value, const Text& name, const TFKParameter& parameter = {},
           bool is_zeroed = false) {
    values_.push_back(Tagged(kTVMFFINone));
    if (!parameter.access) {
      values_.back() = proxy_.values.ToDevice(value, name.c_str());
    } else {
      values_.back() =
          value.type_index < kTVMFFIStaticObjectBegin ? value : SharedValue(value.v_obj);
    }
    if (gpu.checks && parameter.device_type != kDLCPU)
      AddRegions(value, name, parameter, is_zeroed);
  }

  template <class Body>
  void Run(TVMFFIAny& result, Body body) {
    for (Region* out : outputs_) {
      auto is_its_input = [&](auto& other) {
        return other.get() != out && other->origin == out->origin;
      };
      if (std::none_of(device_only.begin(), device_only.end(), is_its_input)) out->Forget();
    }
    body(values_.data());
    const TVMFFIAny own = std::exchange(result, proxy_.values.ToHost(result));
    tfk_value_release(&own);

    DropUnlaunched();
    if (std::lock_guard lock(settings_mutex); stray_failure && !failure) {
      failure.emplace(*stray_failure), stray_failure.reset();
    }
    RaiseIfFailed();
    if (last_error && refusal) sim::Raise(Text().Format("launch failed: %s", refusal->c_str()));
    if (last_error)
      sim::Raise(Text().Format("a call of the CUDA runtime failed with error %d", last_error));
    for (const Region* out : outputs_) {
      size_t unwritten = 0, all = 0;
      if (uintptr_t first = out->written ? out->FindUnwritten(unwritten, all) : 0) {
        sim::Raise(
            Text().Format("%zu of the %zu elements of %s are never written, the first being %s; "
                          "write them, or declare it InOut or tfk::zeroed",
                          unwritten, all, out->name.c_str(), out->Place(first).c_str()));
      }
    }
  }

  static bool IsWithin(const TFKCall& call) {
    return visit && call.host == &static_cast<Simulation*>(visit)->proxy_;
  }

 private:
  void AddRegions(const TVMFFIAny& value, const Text& name, const TFKParameter& parameter,
                  bool is_zeroed) {
    for (int64_t i = 0; value.type_index == kTVMFFIArray && i < tfk_array_cell(value.v_obj)->size;
         ++i) {
      AddRegions(tfk_array_items(value.v_obj)[i], Text(name).Format("[%ld]", long(i)), parameter,
                 is_zeroed);
    }
    const DLTensor* tensor = tfk_tensor_of(&value);
    if (!tensor) return;
    auto region = RegionOf(*tensor, name.c_str());
    region->call = visit, region->is_writable = parameter.access != kTFKIn;
    if (parameter.access == kTFKOut && !is_zeroed) outputs_.push_back(region.get());
    if (parameter.access) device_only.push_back(region);
    Registry::Get().Add(std::move(region));
  }

  ProxyHost proxy_;
  ProxyTorch torch_;
  Visit* outer_;
  std::vector<TVMFFIAny> values_;
  std::vector<Region*> outputs_;
};

thread_local Invoker intercepted;
thread_local TVMFFISafeCallType by_hand;
decltype(TFKLibrary::call) call_by_hand;

void InvokeSimulated(Frame& frame) {
  const Export& target = *frame.target;
  const TFKParameter* parameters = declared.at(&target).parameters;
  const Invoker invoke = intercepted;
  const TVMFFIAny* given = frame.values;
  Simulation simulation(frame.call);
  for (int i = 0; i < target.num_parameters; ++i) {
    simulation.Add(given[i], ParameterName(target, i), parameters[i], target.rules[i].zeroed);
  }
  simulation.Run(*frame.result,
                 [&](const TVMFFIAny* values) { frame.values = values, invoke(frame); });
  frame.values = given;
}

void Intercept(void* opaque) {
  Frame& frame = *static_cast<Frame*>(opaque);
  if (!declared.count(frame.target) || Simulation::IsWithin(frame.call)) return;
  intercepted = std::exchange(frame.invoke, InvokeSimulated);
}

int InvokeByHand(void*, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) {
  TFKCall& call = *tfk_current_call;
  const TVMFFISafeCallType function = by_hand;
  try {
    Simulation simulation(call);
    for (int i = 0; i < num_args; ++i) simulation.Add(args[i], Text().Format("argument %d", i + 1));
    simulation.Run(*result, [&](const TVMFFIAny* values) {
      if (function(call.host, values, num_args, result) != 0) RaiseIfFailed(), FailAsRaised();
    });
    return 0;
  } catch (...) {
    return ReportException(call.name, nullptr, 0), -1;
  }
}

// Where a name has a CUDA implementation, its others are dropped.
void DropCpuTwins() {
  std::vector<const TFKExport*> entries;
  for (const TFKExport* each = tfk_library.exports; each; each = each->next)
    entries.push_back(each);
  for (auto* each = &templates ? templates.instances : nullptr; each; each = each->next)
    entries.push_back(each->entry);
  auto is_dropped = [&](const TFKExport* entry) {
    return entry->device_type == kDLCPU &&
           std::any_of(entries.begin(), entries.end(), [=](auto* other) {
             return other->device_type == kDLCUDA && !strcmp(other->name, entry->name);
           });
  };
  auto unlink = [&](auto* const& head, auto next_of, auto entry_of) {
    using Node = std::remove_cvref_t<decltype(head)>;
    for (Node* link = const_cast<Node*>(&head); *link;) {
      if (is_dropped(entry_of(*link))) {
        *link = next_of(*link);
      } else {
        link = const_cast<Node*>(&next_of(*link));
      }
    }
  };
  auto next = [](auto* node) -> auto& { return node->next; };
  auto itself = [](const TFKExport* entry) { return entry; };
  unlink(tfk_library.exports, next, itself);
  if (&templates) unlink(templates.instances, next, [](auto* instance) { return instance->entry; });
  for (const TFKExport* entry : entries) {
    unlink(
        static_cast<const Export*>(entry)->overload,
        [](auto* node) -> auto& { return node->overload; }, itself);
  }
  for (const TFKExport* entry : entries) {
    if (entry->device_type == kDLCUDA || !static_cast<const Export*>(entry)->typed)
      declared[entry] = {entry->parameters};
  }
}

void MoveToCpu(TFKExport& entry) {
  auto* parameters = new TFKParameter[entry.num_parameters + 1]();
  for (int i = 0; i < entry.num_parameters; ++i) {
    parameters[i] = entry.parameters[i];
    if (parameters[i].device_type == kDLCUDA) parameters[i].device_type = kDLCPU;
  }
  entry.parameters = parameters, entry.device_type = kDLCPU, entry.cuda_archs = nullptr;
  Text result;
  const char* rest = entry.result_type;
  for (const char* at; (at = strstr(rest, ", cuda]")); rest = at + strlen(", cuda")) {
    result.Append(rest, at - rest).Format(", cpu");
  }
  entry.result_type = strdup(result.Format("%s", rest).c_str());
}

constexpr TFKCudaHooks kHooks = {[](TFKCall*, const TVMFFIAny*, int32_t) { return 0; },
                                 [](TFKCall*, int) { return 0; },
                                 [](TFKCall*, int) { return 0; },
                                 [] { return 0; },
                                 [](TFKCall*, void* data, size_t bytes) {
                                   return Transfer(data, bytes, true, false),
                                          memset(data, 0, bytes), 0;
                                 },
                                 Intercept};

// This unit is linked last, so the library's table is complete by now.
[[maybe_unused]] const bool is_installed = [] {
  if (__tfk_torch_extension) __tfk_torch_extension()->define();
  DropCpuTwins();
  for (auto& [entry, _] : declared) MoveToCpu(*const_cast<TFKExport*>(entry));
  tfk_cuda_hooks = &kHooks;
  call_by_hand = tfk_library.call;
  tfk_library.call = [](TFKHost* host, const char* name, TVMFFISafeCallType function,
                        const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) {
    return by_hand = function, call_by_hand(host, name, InvokeByHand, args, num_args, result);
  };
  return true;
}();

}  // namespace
}  // namespace sim
}  // namespace tfk::detail
