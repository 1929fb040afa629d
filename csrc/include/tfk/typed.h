// In, Out and InOut: parameters whose type says what the tensor must be. Needs C++20.
// device/typed.h declares them. This is how the host describes and fills them.
#ifndef TFK_TYPED_H_
#define TFK_TYPED_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/dims.h>
#include <tfk/detail/elements.h>
#include <tfk/detail/export.h>
#include <tfk/device/typed.h>
#include <tfk/span.h>
#include <tvm/ffi/container/array.h>

namespace tfk::detail {

bool IsTensorOrNone(const TVMFFIAny& value, Mismatch& why);

// Writes a span's sizes and strides, with the batch axes seen as one.
void FillAxes(const DLTensor& tensor, int rank, bool batch, bool dense, int64_t* sizes,
              int64_t* strides);

const Export& Choose(const Export& first, const TVMFFIAny* args, int32_t num_args);
void RunTyped(Frame& frame);
bool NamesASize(const Export& target, int index);

static_assert(kIn == kTFKIn && kOut == kTFKOut && kInOut == kTFKInOut);
static_assert(kCpu == kDLCPU && kCuda == kDLCUDA);
static_assert(contiguous::value == kTFKContiguous && rows::value == kTFKRows &&
              strided::value == kTFKStrided);

template <int Access, int Device, class T, class Parsed, class... Options>
constexpr auto Argument<Access, Device, T, Parsed, Options...>::Describe(const char* type,
                                                                         bool optional) {
  unsigned alignment = alignof(T);
  const unsigned asked[] = {0, kAlignmentOf<Options>...};
  for (unsigned bytes : asked) alignment = bytes > alignment ? bytes : alignment;
  return TFKParameter{type,    Parsed::kText.text, ElementDType<Bare<T>>(),
                      Device,  alignment,          Access,
                      kLayout, optional,           kIsOneOf<inplace, Options...>};
}

template <int Access, int Device, class T, class Parsed, class... Options>
constexpr Rule Argument<Access, Device, T, Parsed, Options...>::MakeRule(bool optional) {
  return {optional || Access == kTFKOut ? IsTensorOrNone : IsTensor, &Parsed::kDims, false, true,
          kIsOneOf<zeroed, Options...>};
}

template <int Access, int Device, class T, class Parsed, class... Options>
template <class Any>
TFK_ALWAYS_INLINE void Argument<Access, Device, T, Parsed, Options...>::Fill(const Any& value) {
  const DLTensor& tensor = *tfk_tensor_of(&value);
  this->data_ = reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset);
  if constexpr (Parsed::kRank == 1 && !Parsed::kDims.batch && kLayout != kTFKStrided) {
    this->sizes_[0] = tensor.shape[0], this->strides_[0] = 1;
  } else {
    FillAxes(tensor, Parsed::kRank, Parsed::kDims.batch, kLayout == kTFKContiguous, this->sizes_,
             this->strides_);
  }
}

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

}  // namespace tfk::detail

#include <tfk/detail/lists.h>

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/list_call.h>
#endif
#endif  // TFK_TYPED_H_
