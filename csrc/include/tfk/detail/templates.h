// Serves the code that the loader generates for function templates.
//
// An instance is listed in `functions`, or held: built at a call, or kept for a wheel. A pattern is
// a template's parameter list with placeholders for its types, which tells the host what to build.
#ifndef TFK_DETAIL_TEMPLATES_H_
#define TFK_DETAIL_TEMPLATES_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/tfk.h>

#if __cplusplus >= 202002L

#include <tfk/detail/hide_letters.h>

#include <tfk/detail/offer.h>
#include <tfk/detail/template_abi.h>

namespace tfk::detail {

// The types that dtypes deduce. Keep in step with _runtime/templates/cpp_types.py.
template <class T>
inline constexpr bool kIsOwnElement =
    kIsOneOf<T, bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
             float, double, f16, bf16, f8_e4m3fn, f8_e5m2, f8_e8m0fnu, f4_e2m1fn_x2>;

// A pattern's element type: the template parameter at this position, or -1 for one computed from
// them. The tag only makes it dependent, so that an alias which refuses it is no error.
template <int Position, class Tag>
struct Placeholder {
  static constexpr DLDataType kTfkPlaceholder = {255, 8, Position + 3};
};

// A pattern's plain parameter whose type is a template parameter.
struct AnyNumber {};
template <>
struct Codec<AnyNumber> {
  static constexpr auto kName = Join("int | float");
  static bool Fits(const TVMFFIAny&, Mismatch&) { return true; }
  static AnyNumber Read(const TVMFFIAny&);
};

// A number from Python, as a template argument of any integer or enum type.
template <int64_t kNumber>
struct Number {
  template <class T>
  constexpr operator T() const {
    using Integer = typename UnderlyingOf<T>::type;
    static_assert(int64_t(Integer(kNumber)) == kNumber && (Integer(kNumber) < 0) == (kNumber < 0),
                  "tfk: a template argument is out of range for its type");
    return static_cast<T>(kNumber);
  }
};

// Each of these comes as a pair, because generated code cannot tell `Concept T` from `Enum E`.
template <class T>
const char* Spelling() {
  return __PRETTY_FUNCTION__;
}
template <auto V>
const char* Spelling() {
  return __PRETTY_FUNCTION__;
}

template <class T>
constexpr TFKTemplateArgument ArgumentOf(const char* name, bool is_default) {
  if constexpr (kIsOwnElement<T>) {
    return {name, nullptr, 0, DTypeOf<T>(), kTFKOwnType, is_default};
  } else {
    return {name, Spelling<T>, 0, DTypeOf<T>(), kTFKType, is_default};
  }
}
template <auto V>
constexpr TFKTemplateArgument ArgumentOf(const char* name, bool is_default) {
  using T = decltype(V);
  if constexpr (kIsIntegral<T>) {
    return {name, nullptr, int64_t(V), {}, kSame<T, bool> ? kTFKBool : kTFKInteger, is_default};
  } else if constexpr (__is_enum(T)) {
    return {name, Spelling<V>, int64_t(V), {}, kTFKEnumerator, is_default};
  } else {
    return {name, nullptr, 0, {}, kTFKOtherArgument, is_default};
  }
}

template <auto V>
struct ValueIs {};
template <class T>
constexpr Is<T> Boxed() {
  return {};
}
template <auto V>
constexpr ValueIs<V> Boxed() {
  return {};
}

template <class T, class U>
constexpr bool Equals(Is<U>) {
  return kSame<T, U>;
}
template <auto A, auto V>
constexpr auto Equals(ValueIs<V>) -> decltype(A == V) {
  return A == V;
}

// An export that is registered under this name is then taken out of the library's table.
inline constexpr char kApart[] = "";

// Completes `instance` with the export of `callable` that was registered under `key`.
void AddInstance(TFKInstance& instance, const char* name, const char* key, void* callable);

extern __attribute__((visibility("hidden"))) TFKTemplates templates;

enum class Role { kListed, kListedIfTyped, kHeld };

template <class Declaration, Role kRole>
TFK_COLD static bool Instance([[maybe_unused]] const char* name,
                              [[maybe_unused]] const char* file = __builtin_FILE(),
                              [[maybe_unused]] int line = __builtin_LINE()) {
  if constexpr (!kSame<Declaration, NoMatch>) {
    constexpr bool kIsInTable =
        kRole == Role::kListed ||
        (kRole == Role::kListedIfTyped && kIsTyped<decltype(Declaration::tfk_function)>);
    const char* key = kIsInTable ? name : kApart;
    [[maybe_unused]] static auto implemented = Exported(key, Declaration::tfk_function, file, line);
    Described<Declaration>::Add(key);
    static TFKInstance instance = {nullptr, nullptr, Declaration::tfk_form,
                                   Declaration::tfk_arguments,
                                   sizeof Declaration::tfk_arguments / sizeof(TFKTemplateArgument)};
    AddInstance(instance, name, key, reinterpret_cast<void*>(Declaration::tfk_function));
  }
  return true;
}

constexpr bool Crosses(decltype(nullptr), bool) { return false; }

struct EntryElsewhere {
  static TVMFFISafeCallType tfk_address() { return nullptr; }
};

// `Entry` is void unless the template may be left out, as in offer.h.
template <class Declaration, class Entry>
TFK_COLD static bool Pattern([[maybe_unused]] const char* name) {
  constexpr bool kIsOffered = !kSame<Entry, void>;
  using Function = Bare<decltype(Declaration::tfk_function)>;
  static_assert(kIsOffered || !kIsNull<Function>,
                "tfk: this template's parameters cannot be read without an instance; write In, Out "
                "or InOut in place of an alias, or list each instance");
  if constexpr (kIsOffered ? Crosses(Function(), true) : !kIsNull<Function>) {
    if constexpr (kIsOffered) [[maybe_unused]]
      TVMFFISafeCallType volatile kept = Entry::tfk_address();
    using S = SignatureOf<Function>;
    static Export pattern;
    static TFKInstance instance = {nullptr, nullptr, Declaration::tfk_form, nullptr, 0};
    pattern.name = kApart;
    pattern.parameters = S::kParameters, pattern.rules = S::kRules;
    pattern.num_parameters = pattern.first_default = S::kCount;
    pattern.result_type = S::kResult;
#if defined(__CUDACC__) || defined(TFK_DRIVER_LAUNCH)
    pattern.device_type = S::kOnCuda || !S::kTyped ? kDLCUDA : kDLCPU;
#else
    pattern.device_type = S::kOnCuda ? kDLCUDA : kDLCPU;
#endif
    if (pattern.device_type == kDLCUDA) pattern.cuda_archs = TFK_CUDA_ARCHS;
    if constexpr (S::kTyped) pattern.typed = &Typed<Index<S::kHasLists>>::kSteps;
    Register(pattern);
    Described<Declaration>::Add(kApart);
    AddInstance(instance, name, kApart, nullptr);
  }
  return true;
}

}  // namespace tfk::detail

#ifndef TFK_BUILDING_SUPPORT
extern "C" __attribute__((weak, visibility("default"))) const TFKTemplates* __tfk_templates() {
  return &tfk::detail::templates;
}
#endif

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/templates.h>
#endif

#include <tfk/detail/restore_letters.h>

#define TFK_DETAIL_IS_DEFAULT(name, ...) \
  requires { requires ::tfk::detail::Equals<__VA_ARGS__>(::tfk::detail::Boxed<name>()); }

#define TFK_DETAIL_TEMPLATE_ARGUMENTS(...) \
  static constexpr ::TFKTemplateArgument tfk_arguments[] = {__VA_ARGS__};

#define TFK_DETAIL_INSTANCE(name, id, role, ...)         \
  [[maybe_unused]] static const bool tfk_instance_##id = \
      ::tfk::detail::Instance<__VA_ARGS__, ::tfk::detail::Role::role>(#name);

#define TFK_DETAIL_PATTERN(name, id, declaration, entry) \
  [[maybe_unused]] static const bool tfk_pattern_##id =  \
      ::tfk::detail::Pattern<declaration, entry>(#name);

#else  // Before C++20, one listed instance is exported as any other function is.

#define TFK_DETAIL_TEMPLATE_ARGUMENTS(...)
#define TFK_DETAIL_INSTANCE(name, id, role, ...)                                      \
  static_assert(sizeof #role == sizeof "kListed",                                     \
                "tfk: a call can choose among a template's instances only in C++20"); \
  TFK_DETAIL_IMPLEMENT(name, id, __VA_ARGS__)
#define TFK_DETAIL_PATTERN(name, id, declaration, entry) \
  static_assert(sizeof #entry != sizeof "void",          \
                "tfk: a template is built at the call only in C++20");

#endif
#endif  // TFK_DETAIL_TEMPLATES_H_
