// Serves the code that the loader generates from a declaration. Part of export.h.
#ifndef TFK_DETAIL_DECLARATION_H_
#define TFK_DETAIL_DECLARATION_H_

namespace tfk::detail {

template <class Result, class... Args>
constexpr bool HasTypedParameter(Result (*)(Args...)) {
  return Signature<Result, Args...>::kTyped;
}

template <class Function>
inline constexpr bool kIsTyped = HasTypedParameter(Function());

template <class Function, int I>
using Parameter = Bare<typename SignatureOf<Function>::template Declared<I>>;

// A default is copied into `tfk_default`, or marked by `tfk_leaves` for a short call, or both.
template <class Declaration, int I, class = void>
inline constexpr bool kCopiesDefault = false;
template <class Declaration, int I>
inline constexpr bool
    kCopiesDefault<Declaration, I, Void<decltype(Declaration::tfk_default(Index<I>()))>> = true;

template <class Declaration, int I, class = void>
inline constexpr bool kLeavesDefault = false;
template <class Declaration, int I>
inline constexpr bool
    kLeavesDefault<Declaration, I, decltype(Declaration::tfk_leaves(Index<I>()))> = true;

// As Export::kernel.
template <class Declaration, class = void>
inline constexpr int kKernelOf = 0;
template <class Declaration>
inline constexpr int kKernelOf<Declaration, Void<decltype(Declaration::tfk_kernel)>> =
    Declaration::tfk_kernel + 1;

// `call, sink` stores a result, if there is one, before the call's temporaries end.
template <class Result>
struct Sink {
  TVMFFIAny* result;
};
template <class Value, class Result, Require<kWritable<Bare<Result>>> = 0>
void operator,(Value&& value, Sink<Result> sink) {
  *sink.result = Codec<Bare<Result>>::Write(static_cast<Value&&>(value));
}

template <class Declaration, class Given>
struct ShortCall;

template <class Declaration, int... I>
struct ShortCall<Declaration, Indices<I...>> {
  using S = SignatureOf<decltype(Declaration::tfk_function)>;
  using Result = typename S::Returned;

  TFK_WARM static void Invoke(Frame& frame) {
    Run(frame, Passed<Bare<typename S::template Declared<I>>>::Read(frame.values[I])...);
  }

  static void Run(Frame& frame, Bare<typename S::template Declared<I>>&&... args) {
    frame.Begin();
    if constexpr (S::kClears) ClearOutputs(frame);
    Declaration::tfk_call(Sink<Result>{frame.result},
                          static_cast<typename S::template Declared<I>&&>(args)...);
  }

  // Null if the call would be ambiguous.
  template <class Self = Declaration,
            class Gives = decltype(Self::tfk_call(Sink<Result>(),
                                                  Declval<typename S::template Declared<I>>()...)),
            Require<kSame<Gives, Is<Result>>> = 0>
  static constexpr Invoker Find(int) {
    return Invoke;
  }
  static constexpr Invoker Find(long) { return nullptr; }
};

template <class T>
TVMFFIAny DefaultToValue(const T& value) {
  if constexpr (kWritable<T>) {
    return Codec<T>::Write(value);
  } else if constexpr (kIsOptionalLike<T> || kIsPointer<T>) {
    if (!value) return Tagged(kTVMFFINone);
  } else if constexpr (IsTypedList(Passed<T>::kParameter)) {
    if (value.empty()) return Tagged(kTVMFFINone);
  } else if constexpr (Passed<T>::kRule.pointee_bytes != 0) {
    if (!value.address) return Tagged(kTVMFFINone);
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
    ((first = kCopiesDefault<Declaration, I> || kLeavesDefault<Declaration, I> ? first : I + 1),
     ...);
    return first;
  }

  template <int At>
  static TFK_ALWAYS_INLINE void MakeDefaultAt([[maybe_unused]] int index,
                                              [[maybe_unused]] TVMFFIAny& value) {
    if constexpr (kCopiesDefault<Declaration, At>) {
      if (index == At) value = Declaration::tfk_default(Index<At>());
    }
  }

  TFK_WARM static TVMFFIAny MakeDefault([[maybe_unused]] int index) {
    TVMFFIAny value = {};
    value.zero_padding = kTFKOmitted;
    (MakeDefaultAt<I>(index, value), ...);
    return value;
  }

  template <int At>
  static constexpr Invoker ShortCallAt() {
    if constexpr (kLeavesDefault<Declaration, At>) {
      return ShortCall<Declaration, IndicesTo<At>>::Find(0);
    } else {
      return nullptr;
    }
  }

  TFK_COLD static bool Add(const char* name) {
    static constexpr Ids kIds = NameIds(Declaration::tfk_names);
    constexpr int kFirstDefault = FirstDefault();
    Defaults defaults = {};
    if constexpr (kFirstDefault < sizeof...(I)) defaults.make = MakeDefault;
    if constexpr ((... || kLeavesDefault<Declaration, I>)) {
      static constexpr Invoker kShortCalls[] = {ShortCallAt<I>()...};
      defaults.short_calls = kShortCalls;
    }
    return Describe({name, reinterpret_cast<void*>(Declaration::tfk_function), Declaration::tfk_doc,
                     Declaration::tfk_names, kIds.ids, defaults, kFirstDefault,
                     kKernelOf<Declaration>, nullptr});
  }
};

// Among templates of one name, the declaration that an instance's arguments select. The generated
// functions that choose it have the templates' own constraints, and name their types as `Function`.
template <class Declaration, class Function>
struct Selected : Is<Declaration> {};

// What is selected where none accepts the arguments. Exporting it does nothing.
struct NoMatch {
  static constexpr decltype(nullptr) tfk_function = nullptr;
};
template <>
inline constexpr bool kIsTyped<const decltype(nullptr)> = true;
inline bool Exported(const char*, decltype(nullptr)) { return false; }

template <class Declaration>
TFK_ALWAYS_INLINE bool AddDescription([[maybe_unused]] const char* name) {
  if constexpr (kSame<Declaration, NoMatch>) {
    return false;
  } else {
    return Described<Declaration>::Add(name);
  }
}

}  // namespace tfk::detail

#define TFK_DETAIL_DESCRIBE(name, id, ...)                \
  [[maybe_unused]] static const bool tfk_described_##id = \
      ::tfk::detail::AddDescription<__VA_ARGS__>(#name);

#define TFK_DETAIL_IMPLEMENT(name, id, ...)                      \
  [[maybe_unused]] static auto tfk_implemented_##id =            \
      ::tfk::detail::Exported(#name, __VA_ARGS__::tfk_function); \
  TFK_DETAIL_DESCRIBE(name, id, __VA_ARGS__)

#endif  // TFK_DETAIL_DECLARATION_H_
