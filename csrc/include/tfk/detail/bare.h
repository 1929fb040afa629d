// The parameters of the launcher that the loader generates for a bare `__global__` function.
#ifndef TFK_DETAIL_BARE_H_
#define TFK_DETAIL_BARE_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/tfk.h>

#ifdef __CUDACC__
#include <tfk/launch_options.h>
#endif

#include <tfk/detail/hide_letters.h>

#include <tfk/detail/cuda_layouts.h>

namespace tfk::detail {

// By name, as a user's struct may have an `x` too, and members of several types.
template <class T>
constexpr bool IsCudaVector() {
  constexpr auto name = NameOfType<T>();
#define TFK_DETAIL_OR_IS(type, size, alignment) || name.Is(#type)
  return name.Is("__half2") || name.Is("__nv_bfloat162") TFK_DETAIL_CUDA_LAYOUTS(TFK_DETAIL_OR_IS)
                                   TFK_DETAIL_CUDA_13_LAYOUTS(TFK_DETAIL_OR_IS);
#undef TFK_DETAIL_OR_IS
}

// The dtype of the tensors that a `T*` takes. With no bits, it is any.
template <class T>
constexpr DLDataType PointeeDType() {
  if constexpr (!requires { sizeof(T); }) {
    return {};
  } else if constexpr (CArray<T>::kRank != 0) {
    return PointeeDType<typename CArray<T>::Item>();
  } else if constexpr (requires { T::x; }) {
    if constexpr (IsCudaVector<T>()) return DTypeOf<decltype(T::x)>();
    return DTypeOf<T>();
  } else if constexpr (__is_class(T)) {
    constexpr auto name = NameOfType<T>();
    if (name.Is("__nv_fp8x2_e4m3") || name.Is("__nv_fp8x4_e4m3")) return DTypeOf<f8_e4m3fn>();
    if (name.Is("__nv_fp8x2_e5m2") || name.Is("__nv_fp8x4_e5m2")) return DTypeOf<f8_e5m2>();
    if (name.Is("__nv_fp8x2_e8m0") || name.Is("__nv_fp8x4_e8m0")) return DTypeOf<f8_e8m0fnu>();
    return DTypeOf<T>();
  } else {
    return DTypeOf<T>();
  }
}

// A pointer's dims: "*" is any shape, tied to nothing. In "*4", the elements are a multiple of 4,
// or the bytes are if any dtype will do.
constexpr Literal<12> PointerDimsText(uint32_t multiple) {
  Literal<12> dims = {"*"};
  int digits = 0;
  for (uint32_t rest = multiple; rest && multiple > 1; rest /= 10) ++digits;
  for (; digits; multiple /= 10) dims.text[digits--] = static_cast<char>('0' + multiple % 10);
  return dims;
}

inline constexpr Dims kPointerDims = {true, true, true, 0, {}};

// A kernel's `T*`, as a typed parameter.
template <class T>
struct Pointer {
  Pointer(T* pointer = nullptr) : address(pointer) {}
  operator T*() const { return address; }

  T* address;
};

template <class T>
inline constexpr bool kIsTypedParameter<Pointer<T>> = true;

template <class T>
struct Unqualified : Stripped<T> {};
template <class T>
struct Unqualified<volatile T> : Stripped<T> {};

template <class T>
struct Passed<Pointer<T>, void> {
  using Item = typename Unqualified<T>::type;
  using Sized = Conditional<requires { sizeof(Item); } && !kSame<Item, void>, Item, char>;

  static constexpr DLDataType kDType = PointeeDType<Conditional<kSame<Item, void>, char[], Item>>();
  static constexpr bool kIsAlone = !kDType.bits || requires { Item::kTfkPlaceholder; };
  static constexpr auto kDims =
      PointerDimsText(kIsAlone ? sizeof(Sized) : 8 * sizeof(Sized) / (kDType.bits * kDType.lanes));
  static constexpr TFKParameter kParameter = {
      "Tensor | None", kDims.text,     kDType,
      kDLCUDA,         alignof(Sized), kSame<T, const T> ? kTFKIn : kTFKInOut,
      kTFKContiguous,  true,           false};
  static constexpr Rule kRule = {IsTensorOrNone, &kPointerDims, false, true, false, sizeof(Sized)};

  static TFK_ALWAYS_INLINE Pointer<T> Read(const TVMFFIAny& value) {
    const DLTensor* tensor = tfk_tensor_of(&value);
    if (!tensor) return {};
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(tensor->data) + tensor->byte_offset);
  }
};

// A reference, a string or a CPU tensor would give the kernel an address of the host's.
template <class T>
constexpr bool MeansTheSameOnAGpu() {
  if constexpr (!kSame<T, Bare<T>> || !__is_trivially_copyable(T) || kIsStringLike<T> ||
                kIsPointer<T> || requires(T view) { view.data_ptr(); }) {
    return false;
  } else if constexpr (kIsTypedParameter<T>) {
    return Passed<T>::kParameter.device_type == kDLCUDA;
  } else if constexpr (kIsOptionalLike<T>) {
    return MeansTheSameOnAGpu<typename T::value_type>();
  } else {
    return kReadable<T>;
  }
}

template <class Function>
struct Receiver;
template <class T>
struct Receiver<void(T)> : Is<T> {
  static_assert(MeansTheSameOnAGpu<T>(),
                "tfk: an exported kernel takes numbers, pointers, and tfk::cuda's In, Out and "
                "InOut, each by value");
};
template <class T>
struct Receiver<void(T*)> : Is<Pointer<T>> {};

// What a launcher takes for the one parameter of `Function`. In a function's type, an array has
// decayed, and the parameter has lost its name and its `__restrict__`.
template <class Function>
using Received = typename Receiver<Function>::type;

// CUDA's small floats, by their bits, since a macro may have turned their conversions off.
template <class T>
struct Codec<T, EnableIf<kIsOneOf<T, __half, __nv_bfloat16, __nv_fp8_e4m3, __nv_fp8_e5m2>>>
    : Codec<float> {
  using Ours = Conditional<sizeof(T) == 2, Conditional<kSame<T, __half>, f16, bf16>,
                           Conditional<kSame<T, __nv_fp8_e4m3>, f8_e4m3fn, f8_e5m2>>;

  static T Read(const TVMFFIAny& value) {
    T theirs;
    Ours ours = Codec<float>::Read(value);
    memcpy(static_cast<void*>(&theirs), &ours, sizeof ours);
    return theirs;
  }
  static TVMFFIAny Write(const T& theirs) { return Codec<float>::Write(Ours(theirs)); }
};

struct Extent;

// The `grid` or `block` that a caller passes. Its default only lets it follow other defaults.
struct GivenExtent {
  template <class T, Require<kSame<T, Extent>> = 0>
  operator T() const {
    if (!is_given) Fail("TypeError", "pass grid= and block=, or add [[tfk::launch(...)]]");
    return {sizes[0], sizes[1], sizes[2]};
  }

  bool is_given = false;
  int64_t sizes[3] = {1, 1, 1};
};

template <>
struct Codec<GivenExtent> {
  static constexpr auto kName = Join("list[int] | int");

  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    if (IsWhole(value)) return Codec<int64_t>::Fits(value, why);
    int64_t count = value.type_index == kTVMFFIArray ? tfk_array_cell(value.v_obj)->size : 0;
    if (count < 1 || count > 3) return why.Reject(value, "an int or a sequence of 1 to 3");
    for (int64_t i = 0; i < count; ++i) {
      if (!Codec<int64_t>::Fits(tfk_array_items(value.v_obj)[i], why)) return why.Within(i);
    }
    return true;
  }
  static GivenExtent Read(const TVMFFIAny& value) {
    if (IsWhole(value)) return {true, {value.v_int64, 1, 1}};
    GivenExtent extent = {value.type_index == kTVMFFIArray};
    for (int64_t i = 0; extent.is_given && i < tfk_array_cell(value.v_obj)->size; ++i) {
      extent.sizes[i] = tfk_array_items(value.v_obj)[i].v_int64;
    }
    return extent;
  }
  // Only the default is ever written.
  static TVMFFIAny Write(const GivenExtent&) { return Tagged(kTVMFFINone); }
};

}  // namespace tfk::detail

#include <tfk/detail/restore_letters.h>
#endif  // TFK_DETAIL_BARE_H_
