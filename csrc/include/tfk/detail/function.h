// Function and TypedFunction, and how they and std::function cross the ABI.
#ifndef TFK_DETAIL_FUNCTION_H_
#define TFK_DETAIL_FUNCTION_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/hide_letters.h>

#include <tfk/detail/closure.h>
#include <tfk/detail/left_out.h>
#include <tvm/ffi/error.h>

namespace tfk::detail {

template <class T>
constexpr DLDataType DTypeOf();

// A span has no device, so it names none. The host finds it in the memory of an argument.
template <class Span>
class SpanArgument {
 public:
  using BorrowsDLTensor = void;

  explicit SpanArgument(const Span& span) {
    for (int axis = 0; axis < Span::rank; ++axis) {
      shape_[axis] = span.size(axis), strides_[axis] = span.stride(axis);
    }
    using Element = typename Span::value_type;
    tensor_ = {
        const_cast<Element*>(span.data()), {}, Span::rank, DTypeOf<Element>(), shape_, strides_, 0};
  }
  SpanArgument(const SpanArgument&) = delete;

  const DLTensor* GetDLTensorPtr() const { return &tensor_; }

 private:
  int64_t shape_[Span::rank + 1], strides_[Span::rank + 1];
  DLTensor tensor_;
};

template <class T, class = void>
inline constexpr bool kIsSpan = false;
template <class T>
inline constexpr bool kIsSpan<T, Void<typename T::element_type, decltype(T::rank)>> = true;

// What an AnyView can be taken of, for the length of the caller's statement.
template <class T>
auto AsArgument(const T& value) {
  using ::tvm::ffi::AnyView;
  if constexpr (!__is_class(T) || kIsOneOf<T, AnyView, ::tvm::ffi::Any>) {
    return AnyView(value);
  } else if constexpr (kWritable<T>) {
    return ::tvm::ffi::Any(value);
  } else if constexpr (kIsSpan<T>) {
    return SpanArgument<T>(value);
  } else if constexpr (kIsOptionalLike<T>) {
    return value.has_value() ? AnyView(*value) : AnyView();
  } else {
    return AnyView(value);
  }
}

template <class T>
void CheckArgument(const char* function, const TVMFFIAny* args, int index) {
  static_assert(kReadable<T>, "tfk: this parameter type cannot cross the ABI");
  Mismatch why;
  const DLTensor* tensor = tfk_tensor_of(&args[index]);
  if (tensor && !tensor->device.device_type && !kSame<T, ::tvm::ffi::AnyView>) {
    Fail("TypeError", "argument %d of %s is a span, which has no device; pass a TensorView",
         index + 1, function);
  }
  if (Codec<T>::Fits(args[index], why)) return;
  FailMismatch(Text().Format("argument %d of %s", index + 1, function).c_str(), why);
}

template <class Callable, class Result, class... Args, int... I>
void CallTyped(const char* name, Callable& callable, Signature<Result, Args...>*, Indices<I...>,
               [[maybe_unused]] const TVMFFIAny* args, int32_t num_args,
               [[maybe_unused]] TVMFFIAny* result) {
  if (int count = sizeof...(Args); num_args != count) {
    Fail("TypeError", "%s takes %d argument%s, got %d", name, count, count == 1 ? "" : "s",
         num_args);
  }
  (CheckArgument<Bare<Args>>(name, args, I), ...);
  if constexpr (kSame<Result, void>) {
    callable(Codec<Bare<Args>>::Read(args[I])...);
  } else {
    static_assert(kWritable<Bare<Result>>, "tfk: this result type cannot cross the ABI");
    *result = Codec<Bare<Result>>::Write(callable(Codec<Bare<Args>>::Read(args[I])...));
  }
}

// Whether a T points into the value that it was read from, or has items that do.
template <class T>
inline constexpr bool kBorrows = kIsOneOf<T, ::tvm::ffi::AnyView, const char*>;
template <template <class, size_t> class Array, class T, size_t N>
inline constexpr bool kBorrows<Array<T, N>> = kBorrows<T>;
template <template <class...> class Holder, class... Ts>
inline constexpr bool kBorrows<Holder<Ts...>> =
    kIsStringLike<Holder<Ts...>>
        ? !kOwnsString<Holder<Ts...>>
        : (kBorrows<Ts> || ...) && !kConvertible<Holder<Ts...>*, ::tvm::ffi::ObjectRef*>;

template <class Callable, class Void, class... Args>
inline constexpr bool kTakes = false;
template <class Callable, class... Args>
inline constexpr bool
    kTakes<Callable, Void<decltype(Declval<Callable&>()(Declval<Args>()...))>, Args...> = true;

}  // namespace tfk::detail

namespace tvm::ffi {

/// The arguments of a function that takes any number, of any types.
class PackedArgs {
 public:
  PackedArgs(const AnyView* data, int32_t size) : data_(data), size_(size) {}

  int size() const { return size_; }
  const AnyView* data() const { return data_; }
  AnyView operator[](int index) const {
    if (index < 0 || index >= size_) ::tfk::detail::FailIndex(index, size_);
    return data_[index];
  }
  PackedArgs Slice(int begin, int end = -1) const {
    return {data_ + begin, (end == -1 ? size_ : end) - begin};
  }

  template <class... Args>
  static void Fill([[maybe_unused]] AnyView* data, Args&&... args) {
    ((*data++ = args), ...);
  }

 private:
  const AnyView* data_;
  int32_t size_;
};

/// A Python callable, or a C++ one that Python can call. Any thread may call, copy or drop it.
class Function : public ObjectRef {
 public:
  using NullIsNone = void;

  using ObjectRef::ObjectRef;
  Function() = default;
  Function(std::nullptr_t) {}
  template <class Packed,
            ::tfk::detail::Require<!::tfk::detail::kConvertible<Packed, Function>> = 0>
  explicit Function(Packed packed) : Function(FromPacked(static_cast<Packed&&>(packed))) {}

  /// From a function, a lambda or a functor, whose arguments are checked as an export's are.
  template <class Callable>
  static Function FromTyped(Callable callable, String name = "the function") {
    using Signature = ::tfk::detail::SignatureOf<Callable>;
    return From([callable = static_cast<Callable&&>(callable), name](
                    const TVMFFIAny* args, int32_t count, TVMFFIAny* result) mutable {
      ::tfk::detail::CallTyped(name.c_str(), callable, static_cast<Signature*>(nullptr),
                               ::tfk::detail::IndicesTo<Signature::kCount>(), args, count, result);
    });
  }

  /// From `void(PackedArgs, Any* result)` or `void(const AnyView*, int32_t, Any* result)`.
  template <class Packed>
  static Function FromPacked(Packed packed) {
    return From([packed = static_cast<Packed&&>(packed)](const TVMFFIAny* args, int32_t count,
                                                         TVMFFIAny* result) mutable {
      auto* views = reinterpret_cast<const AnyView*>(args);
      if constexpr (::tfk::detail::kTakes<Packed, void, PackedArgs, Any*>) {
        packed(PackedArgs(views, count), reinterpret_cast<Any*>(result));
      } else {
        packed(views, count, reinterpret_cast<Any*>(result));
      }
    });
  }

  template <class... Args>
  Any operator()(const Args&... args) const {
    return CallHolding(::tfk::detail::AsArgument(args)...);
  }

  void CallPacked(const AnyView* args, int32_t num_args, Any* result) const {
    Any made;
    // The callee may drop the last other reference to itself.
    ::tfk::detail::CallFunction(Function(*this).object_, reinterpret_cast<const TVMFFIAny*>(args),
                                num_args, &const_cast<TVMFFIAny&>(made.raw()));
    *result = static_cast<Any&&>(made);
  }
  void CallPacked(PackedArgs args, Any* result) const {
    CallPacked(args.data(), args.size(), result);
  }

  bool operator==(std::nullptr_t) const { return !defined(); }
  bool operator!=(std::nullptr_t) const { return defined(); }

  TFK_ALWAYS_INLINE static Optional<Function> GetGlobal(const String&) {
    ::tfk::detail::left_out::GlobalRegistry();
  }
  TFK_ALWAYS_INLINE static Function GetGlobalRequired(const String&) {
    ::tfk::detail::left_out::GlobalRegistry();
  }
  TFK_ALWAYS_INLINE static void SetGlobal(const String&, Function, bool = false) {
    ::tfk::detail::left_out::GlobalRegistry();
  }

 private:
  template <class Body>
  static Function From(Body body) {
    return Function(::tfk::detail::Adopted{::tfk::detail::Closure::New(static_cast<Body&&>(body))});
  }

  template <class... Held>
  Any CallHolding(const Held&... held) const {
    const AnyView views[] = {AnyView(held)..., AnyView()};
    Any result;
    CallPacked(views, sizeof...(Held), &result);
    return result;
  }
};

template <class Signature>
class TypedFunction;

/// A Function whose result is converted, and checked, as a parameter is.
template <class Result, class... Args>
class TypedFunction<Result(Args...)> {
 public:
  using result_type = Result;

  TypedFunction() = default;
  TypedFunction(std::nullptr_t) {}
  TypedFunction(Function packed) : packed_(static_cast<Function&&>(packed)) {}
  template <class Callable,
            ::tfk::detail::Require<!::tfk::detail::kIsOneOf<Callable, Function, TypedFunction>> = 0,
            ::tfk::detail::Require<::tfk::detail::kTakes<Callable, void, Args...>> = 0>
  TypedFunction(Callable callable, String name = "the function")
      : packed_(Function::FromTyped(
            [callable = static_cast<Callable&&>(callable)](Args... args) mutable {
              return static_cast<Result>(callable(static_cast<Args&&>(args)...));
            },
            name)) {}

  Result operator()(Args... args) const {
    Any result = packed_(args...);
    if constexpr (!::tfk::detail::kSame<Result, void>) {
      static_assert(::tfk::detail::kWritable<Result> && !::tfk::detail::kBorrows<Result>,
                    "tfk: a function's result must own its value; use Tensor, String or Any");
      using Codec = ::tfk::detail::Codec<Result>;
      ::tfk::detail::Mismatch why;
      if (!Codec::Fits(result.raw(), why)) FailMismatch("the callable's result", why);
      return Codec::Read(result.raw());
    }
  }

  operator Function() const { return packed_; }
  const Function& packed() const { return packed_; }
  bool operator==(std::nullptr_t) const { return packed_ == nullptr; }
  bool operator!=(std::nullptr_t) const { return packed_ != nullptr; }

 private:
  Function packed_;
};

}  // namespace tvm::ffi

namespace tfk::detail {

template <>
struct Codec<::tvm::ffi::Function> {
  static constexpr auto kName = Join("Callable");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return value.type_index == kTVMFFIFunction || value.type_index == kTVMFFINone ||
           why.Reject(value, "a callable");
  }
  static ::tvm::ffi::Function Read(const TVMFFIAny& value) {
    return ::tvm::ffi::Function(Shared(value.type_index == kTVMFFINone ? nullptr : value.v_obj));
  }
  static TVMFFIAny Write(const ::tvm::ffi::Function& function) {
    return SharedValue(function.get());
  }
};

template <class T>
constexpr auto AnnotationOf() {
  if constexpr (kSame<T, void>) {
    return Join("None");
  } else if constexpr (kIsSpan<T>) {
    return Join("Tensor");
  } else {
    return Codec<T>::kName;
  }
}

template <class... Ts>
inline constexpr auto kAnnotations = Join("");
template <class First, class... Rest>
inline constexpr auto kAnnotations<First, Rest...> =
    Join(AnnotationOf<First>().text, Join(", ", AnnotationOf<Rest>().text).text...);

template <class T>
inline constexpr bool kIsPassable = kReadable<T> || kIsSpan<T>;

// TypedFunction and std::function.
template <template <class> class Wrapper, class Result, class... Args>
struct Codec<
    Wrapper<Result(Args...)>,
    EnableIf<kSame<typename Wrapper<Result(Args...)>::result_type, Result> &&
             (kSame<Result, void> || kWritable<Result>) && (kIsPassable<Bare<Args>> && ...)>> {
  using Value = Wrapper<Result(Args...)>;
  using Typed = ::tvm::ffi::TypedFunction<Result(Args...)>;
  using Untyped = Codec<::tvm::ffi::Function>;
  static constexpr auto kName =
      Join("Callable[[", kAnnotations<Bare<Args>...>.text, "], ", AnnotationOf<Result>().text, "]");

  static constexpr auto Fits = Untyped::Fits;
  static Value Read(const TVMFFIAny& value) {
    return value.type_index == kTVMFFINone ? Value() : Value(Typed(Untyped::Read(value)));
  }
  template <bool kCanBeCalled = (kReadable<Bare<Args>> && ...), Require<kCanBeCalled> = 0>
  static TVMFFIAny Write(const Value& function) {
    return function == nullptr ? Tagged(kTVMFFINone) : Untyped::Write(Typed(function).packed());
  }
};

}  // namespace tfk::detail

#include <tfk/detail/restore_letters.h>

#endif  // TFK_DETAIL_FUNCTION_H_
