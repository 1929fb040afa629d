// One function of PYBIND11_MODULE, as an entry of the export table, and one call of it.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <ATen/core/Tensor.h>
#include <tfk/detail/export.h>

namespace tfk::aten {

struct Definition : Export {
  Invoker body;
  void* function;             // What `body` calls.
  TVMFFIAny* default_values;  // One for each parameter.
  int num_named;
  bool releases_gil;
};

// What a parameter is read into, and how the function is given that.
template <class T>
struct Carried : Is<T> {
  template <class Declared>
  using Given = Declared&&;
};
template <class T>
struct Carried<c10::ArrayRef<T>> : Is<Vector<T>> {
  template <class Declared>
  using Given = Vector<T>&;
};

template <class T, class = void>
inline constexpr bool kHasName = false;
template <class T>
inline constexpr bool kHasName<T, Void<decltype(Codec<T>::kName)>> = true;

// Whether it crosses as a list or a tuple.
template <class T>
inline constexpr bool kIsArray = Codec<T>::kName.text[0] == 'l' || Codec<T>::kName.text[0] == 't';

// pybind11 gives a list for a vector or an array, and a tuple for a tuple, a pair or sizes.
template <class T>
void MarkLists(const TVMFFIAny& value, Is<T>);

template <template <class...> class Tuple, class... Ts>
void MarkItems(const TVMFFIAny* item, Is<Tuple<Ts...>>) {
  (MarkLists(*item++, Is<Bare<Ts>>()), ...);
}

template <class T>
void MarkLists([[maybe_unused]] const TVMFFIAny& value, Is<T>) {
  if constexpr (kIsOptionalLike<T>) {
    MarkLists(value, Is<typename T::value_type>());
  } else if constexpr (kIsArray<T> && !kSame<T, c10::IntArrayRef>) {
    if (value.type_index != kTVMFFIArray) return;
    const TVMFFIAny* items = tfk_array_items(value.v_obj);
    if constexpr (kHasItems<T>) {
      value.v_obj->__padding = kTFKListMark;
      for (int64_t i = 0; i < tfk_array_cell(value.v_obj)->size; ++i) {
        MarkLists(items[i], Is<typename T::value_type>());
      }
    } else {
      MarkItems(items, Is<T>());
    }
  }
}

// Other types have a Codec too, such as a char or a map, but not with pybind11's meaning.
template <class T>
constexpr bool CrossesAsInPybind(Is<T>);

template <template <class...> class Tuple, class... Ts>
constexpr bool ItemsCrossAsInPybind(Is<Tuple<Ts...>>) {
  return (CrossesAsInPybind(Is<Bare<Ts>>()) && ...);
}

template <class T>
constexpr bool CrossesAsInPybind(Is<T>) {
  if constexpr (kIsArithmetic<T> || kIsStringLike<T> || !kHasName<T>) {
    return !kSame<T, char>;
  } else if constexpr (kIsOptionalLike<T> || (kIsArray<T> && kHasItems<T>)) {
    return CrossesAsInPybind(Is<typename T::value_type>());
  } else if constexpr (kIsArray<T>) {
    return ItemsCrossAsInPybind(Is<T>());
  } else {
    return kIsOneOf<T, at::Tensor, c10::ScalarType, c10::Device, c10::Scalar, const char*>;
  }
}

template <class Callable, class = SignatureOf<Callable>,
          class = IndicesTo<SignatureOf<Callable>::kCount>>
struct Bound;

template <class Callable, class Result, class... Args, int... I>
struct Bound<Callable, Signature<Result, Args...>, Indices<I...>> {
  using Table = Signature<Result, typename Carried<Bare<Args>>::type...>;
  static_assert(
      (CrossesAsInPybind(Is<Bare<Result>>()) && ... && CrossesAsInPybind(Is<Bare<Args>>())),
      "tfk: a bound function takes and returns only tensors, numbers, strings, dtypes and "
      "devices, and optionals, vectors and tuples of those");

  TFK_WARM static void Body(Frame& frame) {
    Call(frame, Passed<typename Carried<Bare<Args>>::type>::Read(frame.values[I])...);
  }

  static TFK_ALWAYS_INLINE void Call(Frame& frame, typename Carried<Bare<Args>>::type&&... args) {
    auto& definition = *static_cast<const Definition*>(frame.target);
    auto& function = *reinterpret_cast<typename Pointee<Callable>::type*>(definition.function);
    if (definition.releases_gil) lent_torch->let_threads_run(frame.call.host, true);
#define TFK_TORCH_CALL \
  function(static_cast<typename Carried<Bare<Args>>::template Given<Args>>(args)...)
    if constexpr (kWritable<Bare<Result>>) {
      *frame.result = Codec<Bare<Result>>::Write(TFK_TORCH_CALL);
      MarkLists(*frame.result, Is<Bare<Result>>());
    } else {
      TFK_TORCH_CALL;
    }
#undef TFK_TORCH_CALL
  }
};

// `found` remembers the definition from one call of the symbol to the next.
int CallDefinition(const char* name, const Definition*& found, void* host, const TVMFFIAny* args,
                   int32_t num_args, TVMFFIAny* result);

}  // namespace tfk::aten

// The loader writes one of these for each name that it finds in a `def`.
#define TFK_TORCH_ENTRY(name)                                                       \
  extern "C" __attribute__((weak, visibility("default"))) int __tvm_ffi_##name(     \
      void* host, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) {     \
    static const ::tfk::aten::Definition* found;                                    \
    return ::tfk::aten::CallDefinition(#name, found, host, args, num_args, result); \
  }

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk_torch/support/definition.h>
#endif
