// The torch that a simulated torch extension sees for one call. Its CUDA tensors are CPU tensors.
#pragma once

#include <tfk/detail/torch_abi.h>

#include "proxy_host.h"

extern "C" __attribute__((weak)) const TFKTorchExtension* __tfk_torch_extension();

namespace tfk::detail::sim {
namespace {

thread_local const TFKTorch* real_torch;

class ProxyTorch {
 public:
  ProxyTorch() : outer_(real_torch) {
    if (__tfk_torch_extension) real_torch = __tfk_torch_extension()->lend(&kProxy);
    if (__tfk_torch_extension && !real_torch) __tfk_torch_extension()->lend(nullptr);
  }
  ~ProxyTorch() {
    if (__tfk_torch_extension) __tfk_torch_extension()->lend(std::exchange(real_torch, outer_));
  }

 private:
  static int Run(TFKHost* proxy, const char* name, const TVMFFIAny* args, int32_t num_args,
                 TVMFFIAny* result) {
    Relabeller& relabeller = static_cast<ProxyHost*>(proxy)->values;
    // A result is on the device that is asked for, or else where the first argument is.
    const DLTensor* first = num_args ? tfk_tensor_of(args) : nullptr;
    const bool was_on_device = first && first->device.device_type == kDLCUDA;
    bool is_on_device = was_on_device;
    std::vector<TVMFFIAny> values;
    for (int i = 0; i < num_args; ++i) {
      CountAsWritten(args[i]);
      values.push_back(relabeller.ToHost(args[i]));
      if (args[i].type_index != kTVMFFIDevice) continue;
      is_on_device = args[i].v_device.device_type == kDLCUDA;
      values.back().v_device = {kDLCPU, 0};
    }
    // The last argument of these is whether to copy, and whether to pin.
    if (!strcmp(name, "to")) values.back().v_int64 |= is_on_device != was_on_device;
    if (!strcmp(name, "make")) values.back().v_int64 = false;
    const int status = real_torch->run(visit->host, name, values.data(), num_args, result);
    if (is_on_device && tfk_tensor_of(result)) {
      values.push_back(std::exchange(*result, relabeller.ToDevice(*result, "a new tensor")));
    }
    for (const TVMFFIAny& each : values) tfk_value_release(&each);
    return status;
  }

  static int HasChanged(TFKHost* proxy, const TVMFFIAny* tensor) {
    const TVMFFIAny on_host = static_cast<ProxyHost*>(proxy)->values.ToHost(*tensor);
    const int has_changed = real_torch->has_changed(visit->host, &on_host);
    return tfk_value_release(&on_host), has_changed;
  }

  static constexpr TFKTorch kProxy = {
      [](TFKHost*) { return real_torch->accept(visit->host); },
      Run,
      [](TFKHost* proxy, const DLTensor* prototype, TVMFFIObjectHandle* out) {
        return proxy->allocate(proxy, prototype, 1, out);
      },
      [](TFKHost*, const TVMFFIAny*) { return 0; },
      [](TFKHost*, int may_run) { return real_torch->let_threads_run(visit->host, may_run); },
      HasChanged};

  const TFKTorch* outer_;
};

}  // namespace
}  // namespace tfk::detail::sim
