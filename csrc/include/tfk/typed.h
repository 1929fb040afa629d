// In, Out and InOut: parameters whose type says what the tensor must be. Needs C++20.
#ifndef TFK_TYPED_H_
#define TFK_TYPED_H_

#include <tfk/detail/export.h>
#include <tfk/detail/typed_call.h>
#include <tfk/floats.h>
#include <tfk/span.h>

// CUDA's own types work as elements wherever the user includes their headers.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace tfk {

/// Asks for this alignment, in bytes, of the first element and of each row.
template <unsigned Bytes>
struct aligned {
  static_assert(Bytes && !(Bytes & (Bytes - 1)), "tfk: an alignment is a power of two");
};

/// Lets an Out be exactly one of the inputs.
struct inplace {};

namespace detail {

template <class T, class... Others>
inline constexpr bool kIsOneOf = (std::is_same_v<T, Others> || ...);

template <class T>
constexpr DLDataTypeCode TypeCode() {
  if constexpr (std::is_same_v<T, bool>) {
    return kDLBool;
  } else if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> ? kDLInt : kDLUInt;
  } else if constexpr (kIsOneOf<T, float, double, f16, __half>) {
    return kDLFloat;
  } else if constexpr (kIsOneOf<T, bf16, __nv_bfloat16>) {
    return kDLBfloat;
  } else if constexpr (kIsOneOf<T, f8_e4m3fn, __nv_fp8_e4m3>) {
    return kDLFloat8_e4m3fn;
  } else if constexpr (kIsOneOf<T, f8_e5m2, __nv_fp8_e5m2>) {
    return kDLFloat8_e5m2;
  } else {
    static_assert(
        requires(T number) { requires sizeof(T) == 2 * sizeof(number.imag()); },
        "tfk: a tensor's element is an integer, bool, float, double, a complex, or "
        "tfk::f16, bf16, f8_e4m3fn or f8_e5m2");
    return kDLComplex;
  }
}

template <class Option>
inline constexpr unsigned kAlignmentOf = 0;
template <unsigned Bytes>
inline constexpr unsigned kAlignmentOf<aligned<Bytes>> = Bytes;

template <class... Options>
using LayoutOf =
    std::conditional_t<kIsOneOf<strided, Options...>, strided,
                       std::conditional_t<kIsOneOf<rows, Options...>, rows, contiguous>>;

template <int Access, int Device, class T, class Parsed, class... Options>
struct Argument
    : Span<std::conditional_t<Access == kTFKIn, const T, T>, Parsed::kRank, LayoutOf<Options...>> {
  static_assert(((kIsOneOf<Options, contiguous, rows, strided, inplace> || kAlignmentOf<Options>) &&
                 ...),
                "tfk: an option is tfk::contiguous, rows, strided, aligned<N> or inplace");
  static_assert((0 + ... + kIsOneOf<Options, contiguous, rows, strided>) <= 1,
                "tfk: a parameter has one layout");
  static_assert(Access == kTFKOut || !kIsOneOf<inplace, Options...>,
                "tfk: only an Out can be tfk::inplace");

 private:
  friend struct Passed<Argument>;
};

template <int Access, int Device, class... Rest>
inline constexpr bool kIsTypedParameter<Argument<Access, Device, Rest...>> = true;
template <template <class> class Optional, int Access, int Device, class... Rest>
inline constexpr bool kIsTypedParameter<Optional<Argument<Access, Device, Rest...>>> = true;

TFK_WARM inline bool IsTensorOrNone(const TVMFFIAny& value, Mismatch& why) {
  return value.type_index == kTVMFFINone || IsTensor(value, why);
}

template <int Access, int Device, class T, class Parsed, class... Options>
struct Passed<Argument<Access, Device, T, Parsed, Options...>> {
  using Value = Argument<Access, Device, T, Parsed, Options...>;
  static constexpr int kLayout = LayoutOf<Options...>::value;

  static constexpr unsigned Alignment() {
    unsigned bytes = alignof(T);
    ((bytes = kAlignmentOf<Options> > bytes ? kAlignmentOf<Options> : bytes), ...);
    return bytes;
  }

  static constexpr TFKParameter Describe(bool optional) {
    return {optional ? "Tensor | None" : "Tensor",
            Parsed::kText.text,
            {TypeCode<std::remove_const_t<T>>(), 8 * sizeof(T), 1},
            Device,
            Alignment(),
            Access,
            kLayout,
            optional,
            kIsOneOf<inplace, Options...>};
  }

  static constexpr TFKParameter kParameter = Describe(false);
  static constexpr Rule kRule = {Access == kTFKOut ? IsTensorOrNone : IsTensor, &Parsed::kDims,
                                 false};

  static TFK_ALWAYS_INLINE Value Read(const TVMFFIAny& value) {
    Value span;
    span.data_ =
        static_cast<T*>(FillSpan(*tfk_tensor_of(&value), Parsed::kRank, Parsed::kDims.batch,
                                 kLayout == kTFKContiguous, span.sizes_, span.strides_));
    return span;
  }
};

template <template <class> class Optional, int Access, int Device, class... Rest>
struct Passed<Optional<Argument<Access, Device, Rest...>>,
              std::enable_if_t<kIsOptionalLike<Optional<Argument<Access, Device, Rest...>>>>> {
  using Inner = Passed<Argument<Access, Device, Rest...>>;
  using Value = Optional<typename Inner::Value>;
  static constexpr TFKParameter kParameter = Inner::Describe(true);
  static constexpr Rule kRule = {IsTensorOrNone, Inner::kRule.dims, false};

  static TFK_ALWAYS_INLINE Value Read(const TVMFFIAny& value) {
    return value.type_index == kTVMFFINone ? Value() : Value(Inner::Read(value));
  }
};

template <class Tag>
struct Typed {
  static constexpr TypedSteps kSteps = {Choose, RunTyped};
};

}  // namespace detail

#define TFK_DETAIL_PARAMETER(Name, Device)                    \
  template <class T, detail::DimsText Dims, class... Options> \
  using Name = detail::Argument<kTFK##Name, Device, T, detail::ParsedDims<Dims>, Options...>;

namespace cpu {
TFK_DETAIL_PARAMETER(In, kDLCPU)
TFK_DETAIL_PARAMETER(Out, kDLCPU)
TFK_DETAIL_PARAMETER(InOut, kDLCPU)
using ::tvm::ffi::Optional;
}  // namespace cpu

namespace cuda {
TFK_DETAIL_PARAMETER(In, kDLCUDA)
TFK_DETAIL_PARAMETER(Out, kDLCUDA)
TFK_DETAIL_PARAMETER(InOut, kDLCUDA)
using ::tvm::ffi::Optional;
}  // namespace cuda

#undef TFK_DETAIL_PARAMETER

using ::tvm::ffi::Optional;

}  // namespace tfk
#endif  // TFK_TYPED_H_
