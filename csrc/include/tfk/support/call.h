// One call of an exported function: defaults, checks, the device, errors.
#ifndef TFK_SUPPORT_CALL_H_
#define TFK_SUPPORT_CALL_H_

#include <tfk/detail/call.h>
#include <tfk/support/host.h>

namespace tfk::detail {

TFK_ALWAYS_INLINE bool IsOmitted(const TVMFFIAny* args, int32_t num_args, int index) {
  return index >= num_args ||
         (args[index].type_index == kTVMFFINone && args[index].zero_padding == kTFKOmitted);
}

// The default of a typed list is None in the export table, so a caller may pass that.
TFK_ALWAYS_INLINE bool Takes(const Export& target, int index, const TVMFFIAny& value,
                             Mismatch& why) {
  return (value.type_index == kTVMFFINone && index >= target.first_default &&
          IsTypedList(target.parameters[index])) ||
         target.rules[index].fits(value, why);
}

// Its declared name, or else "argument 2".
TFK_COLD inline Text ParameterName(const Export& target, int index) {
  const char* name = target.parameter_names ? target.parameter_names : "";
  for (int skipped = 0; skipped < index && *name;) skipped += *name++ == ',';
  Text text;
  text.Append(name, strcspn(name, ","));
  if (!*text.c_str()) text.Format("argument %d", index + 1);
  return text;
}

[[noreturn]] TFK_COLD inline void FailArgument(const Export& target, int index,
                                               const Mismatch& why) {
  FailMismatch(ParameterName(target, index).c_str(), why);
}

[[noreturn]] TFK_COLD inline void FailCount(const Export& target, int32_t num_args) {
  int count = target.num_parameters;
  Fail("TypeError", "takes %d argument%s, got %d", count, count == 1 ? "" : "s", num_args);
}

TFK_WARM inline void SupplyOmitted(Frame& frame, int index) {
  const Export& target = *frame.target;
  const TFKParameter& parameter = target.parameters[index];
  // An Out may need a default just to follow another parameter's, which means nothing here.
  if (parameter.access == kTFKOut) return;
  if (index < target.first_default) {
    Fail("TypeError", "%s is missing; it must be %s", ParameterName(target, index).c_str(),
         parameter.type);
  }
  frame.Supply(index, target.defaults.make(index));
  if (IsOmitted(frame.values, index + 1, index)) {
    Fail("TypeError",
         "%s must be passed in this call, as a later declaration may change what a name in its "
         "default means; pass it, or give that declaration another name",
         ParameterName(target, index).c_str());
  }
}

// How many arguments to pass, if C++ is left to supply as many of the last ones as it can.
TFK_WARM inline int CountToPass(const Export& target, const TVMFFIAny* args, int32_t num_args) {
  int count = target.num_parameters;
  for (int i = count - 1; target.defaults.short_calls && i >= target.first_default; --i) {
    if (!IsOmitted(args, num_args, i) || target.parameters[i].access == kTFKOut) break;
    if (target.typed && target.typed->names_a_size(target, i)) break;
    if (target.defaults.short_calls[i]) count = i;
  }
  return count;
}

TFK_ALWAYS_INLINE void EnterDevice(Frame& frame) {
  if (!tfk_cuda_hooks) return;
  if (tfk_cuda_hooks->enter(&frame.call, frame.values, frame.target->num_parameters) != 0) {
    FailAsRaised();
  }
  if (TFK_UNLIKELY(tfk_cuda_hooks->intercept)) tfk_cuda_hooks->intercept(&frame);
}

TFK_COLD inline void ReportFailure(const Frame& frame) {
  const Export& target = *frame.target;
  ReportException(target.name, frame.started ? target.file : nullptr, target.line);
}

// Only our own hosts know the mark of a large unsigned integer; another would read it as negative.
TFK_COLD inline void RefuseUnsigned(const TVMFFIAny& value) {
  if (value.type_index == kTVMFFIInt && value.zero_padding == kTFKUnsigned) {
    Fail("OverflowError", "the result %lu is out of range for this caller", long(value.v_int64));
  }
  if (value.type_index != kTVMFFIArray) return;
  for (int64_t i = 0; i < tfk_array_cell(value.v_obj)->size; ++i) {
    RefuseUnsigned(tfk_array_items(value.v_obj)[i]);
  }
}

// The slow way to the values: a copy of the arguments, with the omitted ones supplied.
TFK_WARM inline void BindArguments(Frame& frame, const TVMFFIAny* args, int32_t num_args) {
  const Export& target = *frame.target;
  if (num_args > target.num_parameters) FailCount(target, num_args);
  frame.values = frame.copies;
  int passed = CountToPass(target, args, num_args);
  if (passed < target.num_parameters) frame.invoke = target.defaults.short_calls[passed];
  for (int i = 0; i < target.num_parameters; ++i) {
    if (IsOmitted(args, num_args, i)) {
      frame.copies[i] = Tagged(kTVMFFINone);
      if (i < passed) SupplyOmitted(frame, i);  // A default fits by nature, even a null pointer.
    } else if (Mismatch why; Takes(target, i, args[i], why)) {
      frame.copies[i] = args[i];
    } else {
      FailArgument(target, i, why);
    }
  }
}

// Whether the arguments can be used where they are: all given, all fitting, and no output to make.
TFK_ALWAYS_INLINE bool FitAsGiven(const Export& target, const TVMFFIAny* args, int32_t num_args) {
  if (num_args != target.num_parameters) return false;
  for (int i = 0; i < num_args; ++i) {
    const Rule& rule = target.rules[i];
    if (args[i].type_index == kTVMFFIDLTensorPtr && rule.views_tensor) continue;
    Mismatch why;
    if (args[i].type_index == kTVMFFINone || !rule.fits(args[i], why)) return false;
  }
  return true;
}

// Unless it `chooses`, it runs `first` whatever its overloads are.
TFK_WARM inline int CallAmong(const Export& first, bool chooses, void* host, const TVMFFIAny* args,
                              int32_t num_args, TVMFFIAny* result) {
  Frame frame;
  tfk_push_call(&frame.call, host, first.name);
  frame.target = &first, frame.values = args, frame.result = result;
  frame.num_owned = 0, frame.started = false;
  *result = Tagged(kTVMFFINone);

  int status = 0;
  try {
    if (first.overload && chooses) frame.target = &first.typed->choose(first, args, num_args);
    const Export& target = *frame.target;
    frame.invoke = target.invoke;
    if (TFK_UNLIKELY(!FitAsGiven(target, args, num_args))) {
      frame.copies = static_cast<TVMFFIAny*>(
          __builtin_alloca((2 * target.num_parameters + 1) * sizeof(TVMFFIAny)));
      frame.owned = frame.copies + target.num_parameters;
      BindArguments(frame, args, num_args);
    }
    if (target.typed) {
      target.typed->run(frame);
    } else {
      EnterDevice(frame);
      frame.invoke(frame);
    }
    if (!host) RefuseUnsigned(*result);
  } catch (...) {
    ReportFailure(frame);
    status = -1;
  }
  for (int i = 0; i < frame.num_owned; ++i) tfk_value_release(&frame.owned[i]);
  status = tfk_pop_call(&frame.call, status);
  if (status != 0) {
    tfk_value_release(result);
    *result = Tagged(kTVMFFINone);
  }
  return status;
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_CALL_H_
