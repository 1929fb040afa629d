// A typed view of a tensor, for host and device code.
#ifndef TFK_DEVICE_SPAN_H_
#define TFK_DEVICE_SPAN_H_

#include <tfk/device/base.h>

#if defined(TFK_DEBUG) && !defined(__CUDACC_RTC__)
#include <tfk/detail/failure.h>
#endif

namespace tfk {

namespace detail {
template <int Value>
struct Constant {
  static constexpr int value = Value;
};
}  // namespace detail

/// Layouts, from the strictest: row-major with no gaps; the last axis dense; any strides.
struct contiguous : detail::Constant<0> {};
struct rows : detail::Constant<1> {};
struct strided : detail::Constant<2> {};

namespace detail {

// Under TFK_DEBUG, the user's line, as a default argument is evaluated where the call is.
struct Caller {
#ifdef TFK_DEBUG
  TFK_HOST_DEVICE explicit Caller(const char* path = __builtin_FILE(),
                                  int number = __builtin_LINE())
      : file(path), line(number) {}

  const char* file;
  int line;
#endif
};

#ifdef TFK_DEBUG
// An operator() with a pack has no room for a default argument, but a conversion has.
struct FirstIndex {
  template <class Integer>
  TFK_HOST_DEVICE TFK_ALWAYS_INLINE FirstIndex(Integer index, const char* file = __builtin_FILE(),
                                               int line = __builtin_LINE())
      : value(static_cast<int64_t>(index)), caller(file, line) {
    static_assert(!kIsFloatingPoint<Integer>, "tfk: an index is an integer");
  }

  int64_t value;
  Caller caller;
};
#endif

// One integer for each axis, from a brace list of any integer types.
template <int Rank>
struct PerAxis {
  template <class... Integers, Require<sizeof...(Integers) == Rank> = 0>
  TFK_HOST_DEVICE PerAxis(Integers... integers) : at{static_cast<int64_t>(integers)...} {}

  int64_t at[Rank ? Rank : 1];
};

// Under TFK_DEBUG, that `count` items from `index` lie on an axis.
TFK_HOST_DEVICE TFK_ALWAYS_INLINE void CheckBounds([[maybe_unused]] Caller caller,
                                                   [[maybe_unused]] int axis,
                                                   [[maybe_unused]] int64_t size,
                                                   [[maybe_unused]] int64_t index,
                                                   [[maybe_unused]] int64_t count = 1) {
#ifdef TFK_DEBUG
  if (index >= 0 && count >= 0 && count <= size - index) return;
  long outside = index < 0 || index >= size ? index : index + count - 1;
#ifdef TFK_DETAIL_ON_GPU
  printf(
      "IndexError: index %ld is out of bounds for axis %d with size %ld (%s:%d, block (%u, %u, "
      "%u), "
      "thread (%u, %u, %u))\n",
      outside, axis, long(size), caller.file, caller.line, blockIdx.x, blockIdx.y, blockIdx.z,
      threadIdx.x, threadIdx.y, threadIdx.z);
  __trap();
#else
  Text text;
  text.Format("index %ld is out of bounds for axis %d with size %ld", outside, axis, long(size));
#ifdef TFK_SIMULATE
  if (sim::IsOnDevice()) sim::Trap(text.c_str());
#endif
  FailAt("IndexError", text.c_str(), caller.file, caller.line);
#endif
#endif
}

}  // namespace detail

/// A pointer with sizes and strides, in elements. It owns nothing and is passed by value.
template <class T, int Rank, class Layout = contiguous>
class Span {
 public:
  using element_type = T;
  using value_type = detail::Bare<T>;
  static constexpr int rank = Rank;

  Span() = default;

  /// Over row-major memory.
  TFK_HOST_DEVICE Span(T* data, detail::PerAxis<Rank> sizes) : data_(data) {
    int64_t stride = 1;
    for (int axis = Rank - 1; axis >= 0; --axis) {
      strides_[axis] = stride;
      stride *= sizes_[axis] = sizes.at[axis];
    }
  }

  /// From a span that promises more: writable, or of a stricter layout.
  template <class U, class Stricter,
            detail::Require<detail::kSame<U, T> || detail::kSame<const U, T>> = 0,
            detail::Require<Stricter::value <= Layout::value> = 0>
  TFK_HOST_DEVICE Span(const Span<U, Rank, Stricter>& other) : data_(other.data_) {
    for (int axis = 0; axis < Rank; ++axis) {
      sizes_[axis] = other.sizes_[axis];
      strides_[axis] = other.stride(axis);
    }
  }

  /// From a temporary Owned, whose memory then lasts until the call ends.
  template <class O, class = typename O::OwnsMemory,
            detail::Require<detail::kConvertible<const O&, Span>> = 0>
  TFK_HOST_DEVICE Span(O&& owned) : Span(owned.Kept()) {}
  template <class O, class = typename O::OwnsMemory>
  TFK_HOST_DEVICE Span& operator=(O&& owned) {
    return *this = owned.Kept();
  }

  TFK_HOST_DEVICE T* data() const { return data_; }

  /// A negative axis counts from the end.
  TFK_HOST_DEVICE int64_t size(int axis, detail::Caller caller = detail::Caller()) const {
    return sizes_[Wrap(axis, caller)];
  }
  TFK_HOST_DEVICE int64_t stride(int axis, detail::Caller caller = detail::Caller()) const {
    axis = Wrap(axis, caller);
    return Layout::value != strided::value && axis == Rank - 1 ? 1 : strides_[axis];
  }

  TFK_HOST_DEVICE int64_t numel() const {
    int64_t count = 1;
    for (int axis = 0; axis < Rank; ++axis) count *= sizes_[axis];
    return count;
  }

#ifdef TFK_DEBUG
  template <class... Integers>
  TFK_HOST_DEVICE T& operator()(detail::FirstIndex first, Integers... others) const {
    return At(first.caller, detail::IndicesTo<1 + sizeof...(Integers)>(), first.value, others...);
  }
  TFK_HOST_DEVICE T& operator()() const { return At(detail::Caller(), detail::IndicesTo<0>()); }
#else
  template <class... Integers>
  TFK_HOST_DEVICE TFK_ALWAYS_INLINE T& operator()(Integers... indices) const {
    return At(detail::Caller(), detail::IndicesTo<sizeof...(Integers)>(), indices...);
  }
#endif

  /// The block of `sizes` that starts at `offsets`, which must lie within this span.
  TFK_HOST_DEVICE auto slice(detail::PerAxis<Rank> offsets, detail::PerAxis<Rank> sizes,
                             detail::Caller caller = detail::Caller()) const {
    Span<T, Rank, detail::Conditional<Layout::value == strided::value, strided, rows>> block =
        *this;
    for (int axis = 0; axis < Rank; ++axis) {
      detail::CheckBounds(caller, axis, sizes_[axis], offsets.at[axis], sizes.at[axis]);
      block.data_ += offsets.at[axis] * stride(axis);
      block.sizes_[axis] = sizes.at[axis];
    }
    return block;
  }

 protected:
  template <class, int, class>
  friend class Span;

  T* data_;
  int64_t sizes_[Rank ? Rank : 1];
  int64_t strides_[Rank ? Rank : 1];

 private:
  TFK_HOST_DEVICE static TFK_ALWAYS_INLINE int Wrap(int axis,
                                                    [[maybe_unused]] detail::Caller caller) {
#if defined(TFK_DEBUG) && !defined(TFK_DETAIL_ON_GPU)
    if (axis < -Rank || axis >= Rank) {
      detail::Text text;
      text.Format("axis %d is out of range for a span of rank %d", axis, Rank);
      detail::FailAt("IndexError", text.c_str(), caller.file, caller.line);
    }
#endif
    return axis < 0 ? axis + Rank : axis;
  }

  template <int... Axis, class... Integers>
  TFK_HOST_DEVICE TFK_ALWAYS_INLINE T& At([[maybe_unused]] detail::Caller caller,
                                          detail::Indices<Axis...>, Integers... indices) const {
    static_assert(sizeof...(Integers) == Rank, "tfk: a span takes one index for each axis");
    static_assert((!detail::kIsFloatingPoint<Integers> && ...), "tfk: an index is an integer");
    (detail::CheckBounds(caller, Axis, sizes_[Axis], indices), ...);
    return data_[(int64_t{0} + ... +
                  (static_cast<int64_t>(indices) *
                   (Layout::value != strided::value && Axis == Rank - 1 ? 1 : strides_[Axis])))];
  }
};

}  // namespace tfk
#endif  // TFK_DEVICE_SPAN_H_
