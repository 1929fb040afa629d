// The caller's tensors are on the CPU, and the library's code must see them on a GPU. This takes
// values from one side to the other.
#pragma once

#include <tfk/detail/function_abi.h>

#include <deque>

#include "launches.h"

namespace tfk::detail::sim {
namespace {

std::shared_ptr<Region> RegionOf(const DLTensor& tensor, const char* name) {
  const int bits = tensor.dtype.bits * tensor.dtype.lanes;
  const uintptr_t first = uintptr_t(tensor.data) + tensor.byte_offset;
  if (bits % 8) return NewBytes(Space::kDevice, name, first, tfk_dense_bytes(&tensor));
  return std::make_shared<Region>(Space::kDevice, name, reinterpret_cast<void*>(first), bits / 8,
                                  tensor.ndim, tensor.shape, tensor.strides);
}

// A tensor object over another's memory, on the other side. Kernels may touch it while it lives.
struct Twin {
  TVMFFIObject header;
  DLTensor tensor;
  TVMFFIObject* original;
  Region* region;

  static void Delete(void* self, int flags) {
    auto* twin = static_cast<Twin*>(self);
    if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) {
      Registry::Get().RemoveIf([=](const Region& each) { return &each == twin->region; });
      tfk_object_release(twin->original);
    }
    if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) delete twin;
  }

  // Takes over the reference to `original`.
  static Twin* Of(TVMFFIObject* original, DLDeviceType side, const char* name = nullptr) {
    auto* twin = new Twin{{}, *reinterpret_cast<DLTensor*>(original + 1), original, nullptr};
    tfk_object_init(&twin->header, kTVMFFITensor, Delete);
    twin->tensor.device = {side, 0};
    if (name && gpu.checks) {
      auto region = RegionOf(twin->tensor, name);
      twin->region = region.get();
      Registry::Get().Add(std::move(region));
    }
    return twin;
  }
};

// A caller's function, such as a Python callable, as the library's code sees it.
struct Bridge : TFKFunction {
  TFKFunction* original;

  static int Call(TFKFunction* self, TFKHost* host, const TVMFFIAny* args, int32_t num_args,
                  TVMFFIAny* result);

  static TVMFFIObject* To(TVMFFIObject* function) {
    auto* original = reinterpret_cast<TFKFunction*>(Shared(function).object);
    auto* bridge = new Bridge{{{}, {}, Call}, original};
    tfk_object_init(&bridge->header, kTVMFFIFunction, [](void* self, int flags) {
      auto* ended = static_cast<Bridge*>(self);
      if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong)
        tfk_object_release(&ended->original->header);
      if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) delete ended;
    });
    bridge->header.__padding = kTFKExtendedMark;
    return &bridge->header;
  }
  static TVMFFIObject* Unwrapped(TVMFFIObject* function) {
    auto* bridge = reinterpret_cast<Bridge*>(function);
    return bridge->call == Call ? &bridge->original->header : function;
  }
};

class Relabeller {
 public:
  // Each of these two gives a value that the caller owns.
  TVMFFIAny ToDevice(const TVMFFIAny& value, const char* name) {
    return Mapped(value, [&](const TVMFFIAny& item) {
      const DLTensor* tensor = tfk_tensor_of(&item);
      if (!tensor) return Tagged(kTVMFFIFunction, Bridge::To(item.v_obj));
      if (tfk_device_kind(tensor->device.device_type) != kDLCPU) {
        Fail("TypeError", "%s is on %s, but a simulated module takes CPU tensors", name,
             NameOf(tensor->device).text);
      }
      if (item.type_index == kTVMFFITensor) {
        return Tagged(kTVMFFITensor, Twin::Of(Shared(item.v_obj).object, kDLCUDA, name));
      }
      return NewView(*tensor, kDLCUDA);
    });
  }

  TVMFFIAny ToHost(const TVMFFIAny& value) {
    return Mapped(value, [&](const TVMFFIAny& item) {
      const DLTensor* tensor = tfk_tensor_of(&item);
      if (!tensor) return SharedValue(Bridge::Unwrapped(item.v_obj));
      if (item.type_index == kTVMFFIDLTensorPtr) {
        if (Original(tensor) == tensor) return NewView(*tensor, kDLCPU);
        return Tagged(kTVMFFIDLTensorPtr, const_cast<DLTensor*>(Original(tensor)));
      }
      if (tfk_device_kind(tensor->device.device_type) != kDLCUDA) return SharedValue(item.v_obj);
      if (item.v_obj->deleter == Twin::Delete)
        return SharedValue(reinterpret_cast<Twin*>(item.v_obj)->original);
      return Tagged(kTVMFFITensor, Twin::Of(Shared(item.v_obj).object, kDLCPU));
    });
  }

  const DLTensor* Original(const DLTensor* tensor) const {
    for (const View& each : views_) {
      if (&each.tensor == tensor) return each.original;
    }
    return tensor;
  }

 private:
  struct View {
    DLTensor tensor;
    const DLTensor* original;
  };

  template <class Convert>
  static TVMFFIAny Mapped(const TVMFFIAny& value, const Convert& convert) {
    const bool is_function =
        value.type_index == kTVMFFIFunction && value.v_obj->__padding == kTFKExtendedMark;
    if (is_function || tfk_tensor_of(&value)) return convert(value);
    if (value.type_index != kTVMFFIArray && !tfk_is_map(&value)) {
      return value.type_index < kTVMFFIStaticObjectBegin ? value : SharedValue(value.v_obj);
    }
    std::unique_ptr<TVMFFIObject, void (*)(TVMFFIObject*)> array(
        Allocated(tfk_new_array(tfk_array_cell(value.v_obj)->size)), tfk_object_release);
    for (int64_t& size = tfk_array_cell(array.get())->size;
         size < tfk_array_cell(value.v_obj)->size; ++size) {
      tfk_array_items(array.get())[size] = Mapped(tfk_array_items(value.v_obj)[size], convert);
    }
    array->__padding = value.v_obj->__padding;
    if (tfk_is_map(&value)) tfk_as_map(array.get());
    return Tagged(value.type_index, array.release());
  }

  TVMFFIAny NewView(const DLTensor& tensor, DLDeviceType side) {
    views_.push_back({tensor, &tensor});
    views_.back().tensor.device = {side, 0};
    return Tagged(kTVMFFIDLTensorPtr, &views_.back().tensor);
  }

  std::deque<View> views_;
};

// For a value that is given to the caller's code, whose writes cannot be seen.
void CountAsWritten(const TVMFFIAny& value) {
  const DLTensor* tensor = tfk_tensor_of(&value);
  for (const auto& each : tensor ? Registry::Get().VisibleTo(visit) : Regions()) {
    if (each->written && each->Holds(uintptr_t(tensor->data) + tensor->byte_offset, 1)) {
      memset(each->written, 1, each->end - each->begin);
    }
  }
}

int Bridge::Call(TFKFunction* self, TFKHost* host, const TVMFFIAny* args, int32_t num_args,
                 TVMFFIAny* result) {
  Relabeller relabeller;
  std::vector<TVMFFIAny> values;
  for (int i = 0; i < num_args; ++i) {
    values.push_back(relabeller.ToHost(args[i]));
    CountAsWritten(args[i]);
  }
  TFKFunction* original = static_cast<Bridge*>(self)->original;
  int status =
      original->call(original, host && visit ? visit->host : host, values.data(), num_args, result);
  values.push_back(std::exchange(*result, relabeller.ToDevice(*result, "a callable's result")));
  for (const TVMFFIAny& each : values) tfk_value_release(&each);
  return status;
}

}  // namespace
}  // namespace tfk::detail::sim
