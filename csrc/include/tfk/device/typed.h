// In, Out and InOut, as far as a kernel sees them.
#ifndef TFK_DEVICE_TYPED_H_
#define TFK_DEVICE_TYPED_H_

#include <tfk/device/dims_text.h>
#include <tfk/device/span.h>

namespace tvm::ffi {
template <class T>
class Optional;
}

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

// The numbers of abi.h and dlpack.h, which need libc.
constexpr int kIn = 1, kOut = 2, kInOut = 3, kCpu = 1, kCuda = 2;

struct Rule;

template <class Option>
inline constexpr unsigned kAlignmentOf = 0;
template <unsigned Bytes>
inline constexpr unsigned kAlignmentOf<aligned<Bytes>> = Bytes;

template <class... Options>
using LayoutOf = Conditional<kIsOneOf<strided, Options...>, strided,
                             Conditional<kIsOneOf<rows, Options...>, rows, contiguous>>;

// nvcc prints a span with the arguments that first named it, and ours mean nothing in user code.
template <class T, int Rank, class Layout>
struct SpanOf {
  using type = Span<T, Rank, Layout>;
};

template <int Access, int Device, class T, class Parsed, class... Options>
class Argument : public SpanOf<Conditional<Access == kIn, const T, T>, Parsed::kRank,
                               LayoutOf<Options...>>::type {
  static_assert(((kIsOneOf<Options, contiguous, rows, strided, inplace, zeroed> ||
                  kAlignmentOf<Options>) &&
                 ...),
                "tfk: an option is tfk::contiguous, rows, strided, aligned<N>, inplace or zeroed");
  static_assert((0 + ... + kIsOneOf<Options, contiguous, rows, strided>) <= 1,
                "tfk: a parameter has one layout");
  static_assert(Access == kOut || !kIsOneOf<inplace, Options...>,
                "tfk: only an Out can be tfk::inplace");
  static_assert(Access == kOut || !kIsOneOf<zeroed, Options...>,
                "tfk: only an Out can be tfk::zeroed");
  static_assert(!kIsOneOf<zeroed, Options...> || !kIsOneOf<inplace, Options...>,
                "tfk: a tfk::zeroed output cannot be tfk::inplace, as that would clear the input");
  static_assert(!kIsOneOf<zeroed, Options...> || kSame<LayoutOf<Options...>, contiguous>,
                "tfk: a tfk::zeroed output is contiguous; remove tfk::rows or tfk::strided");

  template <class, class>
  friend struct Passed;

  static constexpr int kLayout = LayoutOf<Options...>::value;

  // Only the host has these, from tfk/typed.h.
  static constexpr auto Describe(const char* type, bool optional);
  static constexpr Rule MakeRule(bool optional);
  template <class Any>
  TFK_ALWAYS_INLINE void Fill(const Any& value);

 public:
  using IsTypedParameter = void;
};

}  // namespace detail

// Classes, because nvcc garbles an alias with a string argument inside a function template.
#define TFK_DETAIL_PARAMETER(Name, Device)                                                     \
  template <class T, detail::DimsText Dims, class... Options>                                  \
  struct Name : detail::Argument<detail::k##Name, detail::Device, T, detail::ParsedDims<Dims>, \
                                 Options...> {};

namespace cpu {
TFK_DETAIL_PARAMETER(In, kCpu)
TFK_DETAIL_PARAMETER(Out, kCpu)
TFK_DETAIL_PARAMETER(InOut, kCpu)
using ::tvm::ffi::Optional;
}  // namespace cpu

namespace cuda {
TFK_DETAIL_PARAMETER(In, kCuda)
TFK_DETAIL_PARAMETER(Out, kCuda)
TFK_DETAIL_PARAMETER(InOut, kCuda)
using ::tvm::ffi::Optional;
}  // namespace cuda

#undef TFK_DETAIL_PARAMETER

using ::tvm::ffi::Optional;

}  // namespace tfk
#endif  // TFK_DEVICE_TYPED_H_
