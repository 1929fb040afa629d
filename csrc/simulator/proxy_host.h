// The host that simulated code sees for one call. It passes each request on, for the CPU.
#pragma once

#include "relabelling.h"

namespace tfk::detail::sim {
namespace {

class ProxyHost : public TFKHost {
 public:
  explicit ProxyHost(TFKCall& call)
      : TFKHost{TFK_ABI_VERSION, Raise, Warn, nullptr, AllocateTensor, Retain, Claim, Begin},
        call_(call),
        host_(std::exchange(call.host, this)) {
    call.device = 0;
  }
  ~ProxyHost() { call_.host = host_, call_.device = -1; }

  Relabeller values;

 private:
  // The library's own ways to its host also serve where there is none.
  template <class Body>
  static auto AsRealHost(TFKHost* proxy, Body body) {
    auto& self = *static_cast<ProxyHost*>(proxy);
    self.call_.host = self.host_;
    auto result = body(self);
    return self.call_.host = proxy, result;
  }

  static void Raise(TFKHost* proxy, const char* kind, const char* message, const char* file,
                    int32_t line) {
    AsRealHost(proxy, [=](ProxyHost&) { return tfk_raise(kind, message, file, line), 0; });
  }
  static void Warn(TFKHost* proxy, const char* message) {
    TFKHost* host = static_cast<ProxyHost*>(proxy)->host_;
    if (host && host->warn) host->warn(host, message);
  }
  static void Begin(TFKHost* proxy) {
    TFKHost* host = static_cast<ProxyHost*>(proxy)->host_;
    if (host && host->begin) host->begin(host);
  }
  static const char* Claim(TFKHost* proxy, const DLTensor* tensor) {
    auto& self = *static_cast<ProxyHost*>(proxy);
    return self.host_ && self.host_->claim
               ? self.host_->claim(self.host_, self.values.Original(tensor))
               : nullptr;
  }
  static TVMFFIObjectHandle Retain(TFKHost* proxy, const DLTensor* tensor) {
    auto& self = *static_cast<ProxyHost*>(proxy);
    void* kept = self.host_ && self.host_->retain
                     ? self.host_->retain(self.host_, self.values.Original(tensor))
                     : nullptr;
    if (!kept || tensor->device.device_type != kDLCUDA) return kept;
    return Twin::Of(static_cast<TVMFFIObject*>(kept), kDLCUDA, "a kept tensor");
  }

  static int AllocateTensor(TFKHost* proxy, const DLTensor* prototype, size_t alignment,
                            TVMFFIObjectHandle* out) {
    DLTensor on_cpu = *prototype;
    const bool is_on_device = tfk_device_kind(on_cpu.device.device_type) == kDLCUDA;
    if (is_on_device) on_cpu.device = {kDLCPU, 0}, alignment = std::max<size_t>(alignment, 16);
    int status =
        AsRealHost(proxy, [&](ProxyHost&) { return tfk_allocate(&on_cpu, alignment, out); });
    if (status != 0 || !is_on_device) return status;
    const char* name = prototype->data == TFK_SCRATCH ? "scratch" : "a new tensor";
    Twin* twin = Twin::Of(static_cast<TVMFFIObject*>(*out), kDLCUDA, name);
    if (twin->region) twin->region->Forget();
    return *out = twin, 0;
  }

  TFKCall& call_;
  TFKHost* host_;
};

}  // namespace
}  // namespace tfk::detail::sim
