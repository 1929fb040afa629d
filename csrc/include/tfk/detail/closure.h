// Function objects: how one is called, and how a C++ callable becomes one.
#ifndef TFK_DETAIL_CLOSURE_H_
#define TFK_DETAIL_CLOSURE_H_

#include <dlfcn.h>
#include <tfk/detail/export.h>
#include <tfk/detail/function_abi.h>
#include <tvm/ffi/any.h>

#include <exception>

namespace tfk::detail {

void RefuseUnsigned(const TVMFFIAny& value);

// An error crosses to another library as an object, and is an exception again on the other side.
struct ErrorObjects {
  // Takes `object` over. It may be apache-tvm-ffi's.
  [[noreturn]] static void Throw(TVMFFIObject* object) {
    const auto& cell = *reinterpret_cast<const TVMFFIErrorCell*>(object + 1);
    ::tvm::ffi::Error error(0, nullptr, cell.kind.data, cell.message.data);
    error.origin_ = object;
    throw error;
  }

  // Of the exception being handled. Null if the host has it already, or if out of memory.
  static TVMFFIObject* Current() {
    TFKError* made = nullptr;
    try {
      throw;
    } catch (const ::tvm::ffi::Error& error) {
      TVMFFIObject* origin = error.origin_;
      if (origin && origin->__padding == kTFKExtendedMark) return Shared(origin).object;
      Text text = error.message_;
      if (error.file_) text.Format(" (%s:%d)", error.file_, error.line_);
      made = tfk_new_error(error.kind_.c_str(), text.c_str());
    } catch (...) {
      if (tfk_current_host()) {
        ReportException(tfk_current_call->name, nullptr, 0);
      } else {
        made = tfk_new_error("InternalError", What());
      }
    }
    return made ? &made->header : nullptr;
  }

 private:
  static const char* What() {
    try {
      throw;
    } catch (const std::exception& error) {
      return error.what();
    } catch (...) {
      if (!std::current_exception()) throw;  // A thread that is exiting must go on unwinding.
      return "threw something that is not a std::exception";
    }
  }
};

// Hidden, so that `Call` has another address in each library.
struct __attribute__((visibility("hidden"))) Closure : TFKFunction {
  static constexpr const char* kName = "function";

  // `body(args, num_args, result)` may throw.
  template <class Body>
  static TVMFFIObject* New(Body body) {
    struct Holding : Closure {
      Body body;
    };
    auto* self = new Holding{{}, static_cast<Body&&>(body)};
    tfk_object_init(&self->header, kTVMFFIFunction, [](void* object, int flags) {
      if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) delete static_cast<Holding*>(object);
    });
    self->header.__padding = kTFKExtendedMark;
    self->cell.safe_call = CallWithNoHost;
    self->call = Call;
    self->invoke = [](Closure& closure, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
      static_cast<Holding&>(closure).body(args, count, result);
    };
    return &self->header;
  }

  // From outside this library, so it starts a call here as an export does.
  static int Call(TFKFunction* self, TFKHost* host, const TVMFFIAny* args, int32_t num_args,
                  TVMFFIAny* result) {
    return Enter(self, host, args, num_args, result,
                 [](Entry& entry, const TVMFFIAny* values, int32_t count) {
                   try {
                     entry.closure->invoke(*entry.closure, values, count, &entry.result);
                     return 0;
                   } catch (...) {
                     entry.error = ErrorObjects::Current();
                     return -1;
                   }
                 });
  }

  void (*invoke)(Closure& self, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result);

 private:
  // The library's `call` hands on only the result's address, so the rest travels behind that.
  struct Entry {
    TVMFFIAny result;
    Closure* closure;
    TVMFFIObject* error;
    int (*run)(Entry& entry, const TVMFFIAny* args, int32_t num_args);
  };

  static int Enter(void* self, TFKHost* host, const TVMFFIAny* args, int32_t num_args,
                   TVMFFIAny* result, decltype(Entry::run) run) {
    auto start = [](void*, const TVMFFIAny* values, int32_t count, TVMFFIAny* out) {
      Entry& entry = *reinterpret_cast<Entry*>(out);
      return entry.run(entry, values, count);
    };
    Entry entry = {Tagged(kTVMFFINone), static_cast<Closure*>(self), nullptr, run};
    int status = tfk_library.call(host, kName, start, args, num_args, &entry.result);
    if (status != 0) {
      tfk_value_release(&entry.result);
      entry.result = Tagged(entry.error ? kTVMFFIError : kTVMFFINone, entry.error);
    }
    *result = entry.result;
    return status;
  }

  // As apache-tvm-ffi calls it.
  static int CallWithNoHost(void* self, const TVMFFIAny* args, int32_t num_args,
                            TVMFFIAny* result) {
    return Enter(self, nullptr, args, num_args, result,
                 [](Entry& entry, const TVMFFIAny* values, int32_t count) {
                   try {
                     entry.closure->invoke(*entry.closure, values, count, &entry.result);
                     RefuseUnsigned(entry.result);
                     return 0;
                   } catch (...) {
                     ReportException(kName, nullptr, 0);
                     return -1;
                   }
                 });
  }
};

// One of apache-tvm-ffi's, whose runtime keeps the error.
inline void CallForeign(TFKFunction* function, const TVMFFIAny* args, int32_t num_args,
                        TVMFFIAny* result) {
  for (int32_t i = 0; i < num_args; ++i) {
    RefuseUnsigned(args[i]);
    const DLTensor* tensor = tfk_tensor_of(&args[i]);
    if (tensor && !tensor->device.device_type) {
      Fail("TypeError", "another runtime's function cannot take a span; pass a TensorView");
    }
  }
  if (function->cell.safe_call(function, args, num_args, result) == 0) return;
  TVMFFIObject* error = nullptr;
  if (void* take = dlsym(RTLD_DEFAULT, "TVMFFIErrorMoveFromRaised")) {
    reinterpret_cast<void (*)(TVMFFIObject**)>(take)(&error);
  }
  if (error) ErrorObjects::Throw(error);
  FailAsRaised();
}

// `result` is None, and owns what it holds afterwards.
inline void CallFunction(TVMFFIObject* object, const TVMFFIAny* args, int32_t num_args,
                         TVMFFIAny* result) {
  if (!object) Fail("TypeError", "a Function that is None cannot be called");
  auto* function = reinterpret_cast<TFKFunction*>(object);
  if (object->__padding != kTFKExtendedMark) return CallForeign(function, args, num_args, result);
  if (function->call == Closure::Call) {
    auto& closure = *static_cast<Closure*>(function);
    return closure.invoke(closure, args, num_args, result);
  }
  // Python may run a destructor of this library meanwhile, which is no part of this call.
  TFKHost* host = tfk_current_host();
  TFKCall* call = tfk_current_call;
  tfk_current_call = nullptr;
  int status = function->call(function, host, args, num_args, result);
  tfk_current_call = call;
  if (status == 0) return;
  if (result->type_index != kTVMFFIError) FailAsRaised();
  TVMFFIObject* error = result->v_obj;
  *result = Tagged(kTVMFFINone);
  ErrorObjects::Throw(error);
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_CLOSURE_H_
