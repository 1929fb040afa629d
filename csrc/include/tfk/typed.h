// In, Out and InOut: parameters whose type says what the tensor must be. Needs C++20.
#ifndef TFK_TYPED_H_
#define TFK_TYPED_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/dims.h>
#include <tfk/detail/elements.h>
#include <tfk/detail/export.h>
#include <tfk/span.h>
#include <tvm/ffi/container/array.h>

namespace tfk {

/// Asks for this alignment, in bytes, of the first element and of each row.
template <unsigned Bytes>
struct aligned {
  static_assert(Bytes && !(Bytes & (Bytes - 1)), "tfk: an alignment is a power of two");
};

/// Lets an Out be exactly one of the inputs.
struct inplace {};

/// Clears an Out before the kernel runs, for a kernel that adds into it.
struct zeroed {};

namespace detail {

template <class Option>
inline constexpr unsigned kAlignmentOf = 0;
template <unsigned Bytes>
inline constexpr unsigned kAlignmentOf<aligned<Bytes>> = Bytes;

template <class... Options>
using LayoutOf = Conditional<kIsOneOf<strided, Options...>, strided,
                             Conditional<kIsOneOf<rows, Options...>, rows, contiguous>>;

bool IsTensorOrNone(const TVMFFIAny& value, Mismatch& why);

// Writes a span's sizes and strides, with the batch axes seen as one.
void FillAxes(const DLTensor& tensor, int rank, bool batch, bool dense, int64_t* sizes,
              int64_t* strides);

const Export& Choose(const Export& first, const TVMFFIAny* args, int32_t num_args);
void RunTyped(Frame& frame);
bool NamesASize(const Export& target, int index);

// nvcc prints a span with the arguments that first named it, and ours mean nothing in user code.
template <class T, int Rank, class Layout>
struct SpanOf {
  using type = Span<T, Rank, Layout>;
};

template <int Access, int Device, class T, class Parsed, class... Options>
class Argument : public SpanOf<Conditional<Access == kTFKIn, const T, T>, Parsed::kRank,
                               LayoutOf<Options...>>::type {
  static_assert(((kIsOneOf<Options, contiguous, rows, strided, inplace, zeroed> ||
                  kAlignmentOf<Options>) &&
                 ...),
                "tfk: an option is tfk::contiguous, rows, strided, aligned<N>, inplace or zeroed");
  static_assert((0 + ... + kIsOneOf<Options, contiguous, rows, strided>) <= 1,
                "tfk: a parameter has one layout");
  static_assert(Access == kTFKOut || !kIsOneOf<inplace, Options...>,
                "tfk: only an Out can be tfk::inplace");
  static_assert(Access == kTFKOut || !kIsOneOf<zeroed, Options...>,
                "tfk: only an Out can be tfk::zeroed");
  static_assert(!kIsOneOf<zeroed, Options...> || !kIsOneOf<inplace, Options...>,
                "tfk: a tfk::zeroed output cannot be tfk::inplace, as that would clear the input");
  static_assert(!kIsOneOf<zeroed, Options...> || kSame<LayoutOf<Options...>, contiguous>,
                "tfk: a tfk::zeroed output is contiguous; remove tfk::rows or tfk::strided");

  template <class, class>
  friend struct Passed;

  static constexpr int kLayout = LayoutOf<Options...>::value;

  static constexpr TFKParameter Describe(const char* type, bool optional) {
    unsigned alignment = alignof(T);
    const unsigned asked[] = {0, kAlignmentOf<Options>...};
    for (unsigned bytes : asked) alignment = bytes > alignment ? bytes : alignment;
    return {type,    Parsed::kText.text, ElementDType<Bare<T>>(),      Device, alignment, Access,
            kLayout, optional,           kIsOneOf<inplace, Options...>};
  }

  static constexpr Rule MakeRule(bool optional) {
    return {optional || Access == kTFKOut ? IsTensorOrNone : IsTensor, &Parsed::kDims, false, true,
            kIsOneOf<zeroed, Options...>};
  }

  TFK_ALWAYS_INLINE void Fill(const TVMFFIAny& value) {
    const DLTensor& tensor = *tfk_tensor_of(&value);
    this->data_ =
        reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset);
    if constexpr (Parsed::kRank == 1 && !Parsed::kDims.batch && kLayout != kTFKStrided) {
      this->sizes_[0] = tensor.shape[0], this->strides_[0] = 1;
    } else {
      FillAxes(tensor, Parsed::kRank, Parsed::kDims.batch, kLayout == kTFKContiguous, this->sizes_,
               this->strides_);
    }
  }

 public:
  using IsTypedParameter = void;
};

template <class T>
  requires requires { typename T::IsTypedParameter; } ||
               (kIsOptionalLike<T> && requires { typename T::value_type::IsTypedParameter; })
inline constexpr bool kIsTypedParameter<T> = true;

template <class T>
struct Passed<T, typename T::IsTypedParameter> {
  static constexpr TFKParameter kParameter = T::Describe("Tensor", false);
  static constexpr Rule kRule = T::MakeRule(false);

  static TFK_ALWAYS_INLINE T Read(const TVMFFIAny& value) {
    T span;
    span.Fill(value);
    return span;
  }
};

template <class O>
struct Passed<O, EnableIf<kIsOptionalLike<O>, typename O::value_type::IsTypedParameter>> {
  using T = typename O::value_type;
  static constexpr TFKParameter kParameter = T::Describe("Tensor | None", true);
  static constexpr Rule kRule = T::MakeRule(true);

  static TFK_ALWAYS_INLINE O Read(const TVMFFIAny& value) {
    return value.type_index == kTVMFFINone ? O() : O(Passed<T>::Read(value));
  }
};

template <class HasLists>
struct Typed {
  static constexpr TypedSteps kSteps = {Choose, RunTyped, NamesASize};
};

}  // namespace detail

// Classes, because nvcc garbles an alias with a string argument inside a function template.
#define TFK_DETAIL_PARAMETER(Name, Device)                    \
  template <class T, detail::DimsText Dims, class... Options> \
  struct Name : detail::Argument<kTFK##Name, Device, T, detail::ParsedDims<Dims>, Options...> {};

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

#include <tfk/detail/lists.h>

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/list_call.h>
#endif
#endif  // TFK_TYPED_H_
