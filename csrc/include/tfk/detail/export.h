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
  static constexpr bool kFloat32 = kSame<typename Unwrapped<T>::type, float>;
  static constexpr DLDataType kDType = kFloat32 ? DLDataType{kDLFloat, 32, 1} : DLDataType{};
  static constexpr TFKParameter kParameter = {
      Codec<T>::kName.text, nullptr, kDType, 0, 0, kTFKPlain, 0, kIsOptionalLike<T>, 0};
  static constexpr Rule kRule = {Codec<T>::Fits, nullptr, kIsIntegral<typename Unwrapped<T>::type>,
                                 kViewsTensor<typename Unwrapped<T>::type>};
  static constexpr auto Read = Codec<T>::Read;
};

// These two are completed with the typed parameters.
template <class T>
inline constexpr bool kIsTypedParameter = false;
template <class Tag>
struct Typed;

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
  static constexpr bool kOnCuda = (... || (Passed<Bare<Args>>::kParameter.device_type == kDLCUDA));

  template <int I>
  using At = Bare<typename Nth<I, Args..., void>::type>;

  template <class Callable>
  static TFK_ALWAYS_INLINE void Run(Frame& frame, Bare<Args>&&... args) {
    Callable* callable = reinterpret_cast<Callable*>(frame.target->callable);
    frame.Begin();
    if constexpr (kWritable<Bare<Result>>) {
      *frame.result = Codec<Bare<Result>>::Write((*callable)(static_cast<Args&&>(args)...));
    } else {
      (*callable)(static_cast<Args&&>(args)...);
    }
  }

  template <class Callable, class = IndicesTo<kCount>>
  struct Invoker;
  template <class Callable, int... I>
  struct Invoker<Callable, Indices<I...>> {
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
    if constexpr (S::kTyped) typed = &Typed<Conditional<kNever<S>, S, void>>::kSteps;
    invoke = S::template Invoker<typename Pointee<Callable>::type>::Invoke;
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
#ifdef __CUDACC__
  return {name, static_cast<Callable&&>(callable), Unit{true, TFK_CUDA_ARCHS}, file, line};
#else
  return {name, static_cast<Callable&&>(callable), Unit{false, TFK_CUDA_ARCHS}, file, line};
#endif
}

// The rest serves the code that the loader generates from a declaration.

template <class Result, class... Args>
constexpr bool HasTypedParameter(Result (*)(Args...)) {
  return Signature<Result, Args...>::kTyped;
}

template <class Function>
inline constexpr bool kIsTyped = HasTypedParameter(Function());

template <class Function, int I>
using Parameter = typename SignatureOf<Function>::template At<I>;

template <class Declaration, int I, class = void>
inline constexpr bool kHasDefault = false;
template <class Declaration, int I>
inline constexpr bool
    kHasDefault<Declaration, I, Void<decltype(Declaration::tfk_default(Index<I>()))>> = true;

template <class T>
TVMFFIAny DefaultToValue(const T& value) {
  if constexpr (kWritable<T>) {
    return Codec<T>::Write(value);
  } else if constexpr (kIsOptionalLike<T> || kIsPointer<T>) {
    if (!value) return Tagged(kTVMFFINone);
  }
  Fail("TypeError", "the default of a tensor parameter can only be empty");
}

template <class Declaration,
          class = IndicesTo<SignatureOf<decltype(Declaration::tfk_function)>::kCount>>
struct Described;

template <class Declaration, int... I>
struct Described<Declaration, Indices<I...>> {
  struct Ids {
    uint64_t ids[sizeof...(I) + 1];
  };

  static constexpr Ids NameIds(const char* name) {
    Ids all = {};
    for (uint64_t* id = all.ids; name && *name; ++id) {
      const char* end = name;
      while (*end && *end != ',') ++end;
      *id = NameId(name, end);
      name = *end ? end + 1 : end;
    }
    return all;
  }

  static constexpr int FirstDefault() {
    int first = 0;
    ((first = kHasDefault<Declaration, I> ? first : I + 1), ...);
    return first;
  }

  template <int At>
  static TFK_ALWAYS_INLINE void MakeDefaultAt([[maybe_unused]] int index,
                                              [[maybe_unused]] TVMFFIAny& value) {
    if constexpr (kHasDefault<Declaration, At>) {
      if (index == At) value = DefaultToValue(Declaration::tfk_default(Index<At>()));
    }
  }

  TFK_WARM static TVMFFIAny MakeDefault([[maybe_unused]] int index) {
    TVMFFIAny value = {};
    (MakeDefaultAt<I>(index, value), ...);
    return value;
  }

  TFK_COLD static bool Add(const char* name) {
    static constexpr Ids kIds = NameIds(Declaration::tfk_names);
    constexpr int kFirstDefault = FirstDefault();
    TVMFFIAny (*make_default)(int) = nullptr;
    if constexpr (kFirstDefault < sizeof...(I)) make_default = MakeDefault;
    return Describe({name, reinterpret_cast<void*>(Declaration::tfk_function), Declaration::tfk_doc,
                     Declaration::tfk_names, kIds.ids, make_default, kFirstDefault, nullptr});
  }
};

}  // namespace tfk::detail

#define TFK_DETAIL_DESCRIBE(name, id, ...)                \
  [[maybe_unused]] static const bool tfk_described_##id = \
      ::tfk::detail::Described<__VA_ARGS__>::Add(#name);

#define TFK_DETAIL_IMPLEMENT(name, id, ...)                                                     \
  static auto tfk_implemented_##id = ::tfk::detail::Exported(#name, __VA_ARGS__::tfk_function); \
  TFK_DETAIL_DESCRIBE(name, id, __VA_ARGS__)

#define TFK_DETAIL_ENTRY(name)                                                  \
  extern "C" __attribute__((weak, visibility("default"))) int __tvm_ffi_##name( \
      void* host, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) { \
    static const ::tfk::detail::Export& first = ::tfk::detail::Find(#name);     \
    return ::tfk::detail::Call(first, host, args, num_args, result);            \
  }

#endif  // TFK_DETAIL_EXPORT_H_
