// From a C++ signature to an entry of the export table.
#ifndef TFK_DETAIL_EXPORT_H_
#define TFK_DETAIL_EXPORT_H_

#include <tfk/detail/call.h>

namespace tfk::detail {

template <class T, bool = kIsOptionalLike<T>>
struct Unwrapped {
  using type = T;
};
template <class T>
struct Unwrapped<T, true> {
  using type = typename T::value_type;
};

template <class T, class = void>
inline constexpr bool kHasItems = false;
template <class T>
inline constexpr bool kHasItems<T, Void<typename T::value_type>> = true;

// The type of a number, also in an optional or a list, if it limits the number's range. With it, an
// operator can tell which overload a number fits.
template <class T>
constexpr DLDataType NumberType() {
  if constexpr (kIsIntegral<T> && !kSame<T, bool>) {
    return {kIsSigned<T> ? kDLInt : kDLUInt, 8 * sizeof(T), 1};
  } else if constexpr (__is_enum(T)) {
    return NumberType<typename UnderlyingOf<T>::type>();
  } else if constexpr (kSame<T, float> || __is_base_of(Codec<float>, Codec<T>)) {
    return {kDLFloat, 32, 1};
  } else if constexpr (kHasItems<T> && !kIsStringLike<T>) {
    return NumberType<typename T::value_type>();
  } else {
    return {};
  }
}

// How a type is taken as a parameter. Typed parameters specialise this, and have no Codec, so
// that none can be read from an Array or an Any, where nothing would check it.
template <class T, class = void>
struct Passed {
  static_assert(kNever<T>, "tfk: this parameter type cannot cross the ABI");
  static constexpr TFKParameter kParameter = {};
  static constexpr Rule kRule = {};
  static T Read(const TVMFFIAny&);
};

template <class T>
struct Passed<T, EnableIf<kReadable<T>>> {
  static constexpr DLDataType kDType = NumberType<T>();
  static constexpr TFKParameter kParameter = {
      Codec<T>::kName.text, nullptr, kDType, 0, 0, kTFKPlain, 0, kIsOptionalLike<T>, 0};
  static constexpr Rule kRule = {Codec<T>::Fits, nullptr, kIsIntegral<typename Unwrapped<T>::type>,
                                 kViewsTensor<typename Unwrapped<T>::type>};
  static constexpr auto Read = Codec<T>::Read;
};

// These two are completed with the typed parameters.
template <class T>
inline constexpr bool kIsTypedParameter = false;
template <class HasLists>
struct Typed;

void ClearOutputs(Frame& frame);

template <class Result>
constexpr const char* ResultName() {
  if constexpr (kSame<Result, void>) {
    return "None";
  } else if constexpr (kWritable<Result>) {
    return Codec<Result>::kName.text;
  } else {
    static_assert(kNever<Result>, "tfk: this result type cannot cross the ABI");
    return nullptr;
  }
}

template <class Result, class... Args>
struct Signature {
  static constexpr int kCount = sizeof...(Args);
  // Each ends in a spare item, since an array cannot be empty.
  static constexpr TFKParameter kParameters[] = {Passed<Bare<Args>>::kParameter..., {}};
  static constexpr Rule kRules[] = {Passed<Bare<Args>>::kRule..., {}};
  static constexpr const char* kResult = ResultName<Bare<Result>>();
  static constexpr bool kHasResult = !kSame<Result, void>;
  static constexpr bool kTyped = (... || kIsTypedParameter<Bare<Args>>);
  static constexpr bool kHasLists = (... || IsTypedList(Passed<Bare<Args>>::kParameter));
  static constexpr bool kOnCuda = (... || (Passed<Bare<Args>>::kParameter.device_type == kDLCUDA));
  static constexpr bool kClears = (... || Passed<Bare<Args>>::kRule.zeroed);

  using Returned = Result;
  template <int I>
  using Declared = typename Nth<I, Args..., void>::type;

  template <class Callable>
  static TFK_ALWAYS_INLINE void Run(Frame& frame, Bare<Args>&&... args) {
    Callable* callable = reinterpret_cast<Callable*>(frame.target->callable);
    frame.Begin();
    if constexpr (kClears) ClearOutputs(frame);
    if constexpr (kWritable<Bare<Result>>) {
      *frame.result = Codec<Bare<Result>>::Write((*callable)(static_cast<Args&&>(args)...));
    } else {
      (*callable)(static_cast<Args&&>(args)...);
    }
  }

  template <class Callable, class = IndicesTo<kCount>>
  struct FullCall;
  template <class Callable, int... I>
  struct FullCall<Callable, Indices<I...>> {
    TFK_WARM static void Invoke(Frame& frame) {
      Run<Callable>(frame, Passed<Bare<Args>>::Read(frame.values[I])...);
    }
  };
};

template <class Result, class... Args>
Signature<Result, Args...> SignatureFrom(Result (*)(Args...));
template <class Result, class Class, class... Args>
Signature<Result, Args...> SignatureFrom(Result (Class::*)(Args...));
template <class Result, class Class, class... Args>
Signature<Result, Args...> SignatureFrom(Result (Class::*)(Args...) const);
template <class Functor>
auto SignatureFrom(const Functor&) -> decltype(SignatureFrom(&Functor::operator()));

template <class Callable>
using SignatureOf = decltype(SignatureFrom(Declval<Callable>()));

// Where a unit's plain functions run, and what its device code was built for.
struct Unit {
  bool cuda;
  const char* cuda_archs;
};

template <class Callable>
struct Registered : Export {
  TFK_COLD Registered(const char* export_name, Callable function, Unit unit, const char* path,
                      int line_number)
      : Export(), held(static_cast<Callable&&>(function)) {
    using S = SignatureOf<Callable>;
    name = export_name, file = path, line = line_number;
    parameters = S::kParameters, rules = S::kRules, result_type = S::kResult;
    num_parameters = first_default = S::kCount;
    has_result = S::kHasResult;
    device_type = (S::kTyped ? S::kOnCuda : unit.cuda) ? kDLCUDA : kDLCPU;
    if (device_type == kDLCUDA) cuda_archs = unit.cuda_archs;
    if constexpr (S::kTyped) typed = &Typed<Index<S::kHasLists>>::kSteps;
    invoke = S::template FullCall<typename Pointee<Callable>::type>::Invoke;
    if constexpr (kIsPointer<Callable>) {
      callable = reinterpret_cast<void*>(held);
    } else {
      callable = &held;
    }
    Register(*this);
  }
  Registered(const Registered&) = delete;

  Callable held;
};

#ifndef TFK_CUDA_ARCHS
#define TFK_CUDA_ARCHS nullptr
#endif

// Static, because it differs from unit to unit.
template <class Callable>
TFK_COLD static Registered<Callable> Exported(const char* name, Callable callable,
                                              const char* file = __builtin_FILE(),
                                              int line = __builtin_LINE()) {
#if defined(__CUDACC__) || defined(TFK_DRIVER_LAUNCH)
  return {name, static_cast<Callable&&>(callable), Unit{true, TFK_CUDA_ARCHS}, file, line};
#else
  return {name, static_cast<Callable&&>(callable), Unit{false, TFK_CUDA_ARCHS}, file, line};
#endif
}

}  // namespace tfk::detail

#define TFK_DETAIL_ENTRY(name)                                                  \
  extern "C" __attribute__((weak, visibility("default"))) int __tvm_ffi_##name( \
      void* host, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) { \
    static const ::tfk::detail::Export& first = ::tfk::detail::Find(#name);     \
    return ::tfk::detail::Call(first, host, args, num_args, result);            \
  }

#include <tfk/detail/declaration.h>
#endif  // TFK_DETAIL_EXPORT_H_
