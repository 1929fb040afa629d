// Memory from the caller's allocator, for scratch or for a result. Needs C++20.
#ifndef TFK_OWNED_H_
#define TFK_OWNED_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#if __cplusplus >= 202002L

#include <tfk/detail/hide_letters.h>

#include <tfk/detail/dtype_names.h>
#include <tfk/typed.h>

namespace tfk {
namespace detail {

TVMFFIObject* NewOwned(DLDataType dtype, int device_type, int rank, int64_t* sizes, bool zeroed);
void KeepUntilCallEnds(TVMFFIObject* object);

// One size in a brace list, whose integers may each have their own type.
struct Size {
  template <class Integer, class = decltype(Declval<Integer>() % 1)>
  Size(Integer size) : value(static_cast<int64_t>(size)) {}
  int64_t value;
};
struct NoSizes {};

// Only the host counts references. A copy on the device ends with its kernel.
struct Share {
  TFK_HOST_DEVICE Share(TVMFFIObject* adopted = nullptr) : object(adopted) {}
  TFK_HOST_DEVICE Share(const Share& other) : object(other.object) {
#ifndef TFK_DETAIL_ON_GPU
    Shared(object);
#endif
  }
  TFK_HOST_DEVICE Share& operator=(Share other) {
    TVMFFIObject* previous = object;
    object = other.object, other.object = previous;
    return *this;
  }
  TFK_HOST_DEVICE ~Share() {
#ifndef TFK_DETAIL_ON_GPU
    if (object) tfk_object_release(object);
#endif
  }

  TVMFFIObject* object;
};

}  // namespace detail

/// A contiguous span that keeps its memory alive; copies share it. Device is kDLCPU or kDLCUDA.
template <class T, int Rank, int Device>
class Owned : public Span<T, Rank> {
  using View = Span<T, Rank>;

 public:
  using OwnsMemory = void;

  TFK_HOST_DEVICE Owned() : View() {}
  explicit Owned(detail::Adopted adopted) : View(), share_(adopted.object) {
    if (!adopted.object) return;
    auto& tensor = *reinterpret_cast<DLTensor*>(adopted.object + 1);
    this->data_ = reinterpret_cast<T*>(static_cast<char*>(tensor.data) + tensor.byte_offset);
    for (int axis = 0; axis < Rank; ++axis) this->sizes_[axis] = tensor.shape[axis];
    tfk_fill_row_major(Rank, this->sizes_, this->strides_);
  }

  // What is taken from a temporary would dangle, so the call keeps that memory until it ends.
  TFK_HOST_DEVICE T* data() const& { return View::data(); }
  TFK_HOST_DEVICE T* data() const&& { return Kept().data(); }
  TFK_HOST_DEVICE auto slice(detail::PerAxis<Rank> offsets, detail::PerAxis<Rank> sizes,
                             detail::Caller caller = detail::Caller()) const& {
    return View::slice(offsets, sizes, caller);
  }
  TFK_HOST_DEVICE auto slice(detail::PerAxis<Rank> offsets, detail::PerAxis<Rank> sizes,
                             detail::Caller caller = detail::Caller()) const&& {
    return Kept().slice(offsets, sizes, caller);
  }

 private:
  template <class, int, class>
  friend class Span;
  friend struct detail::Codec<Owned>;

  TFK_HOST_DEVICE const View& Kept() const {
#ifndef TFK_DETAIL_ON_GPU
    detail::KeepUntilCallEnds(share_.object);
#endif
    return *this;
  }

  detail::Share share_;
};

namespace detail {

template <class Like, class = void>
inline constexpr int kDeviceOf = 0;
template <class Like>
inline constexpr int kDeviceOf<Like, typename Like::IsTypedParameter> =
    Passed<Like>::kParameter.device_type;
template <class T, int Rank, int Device>
inline constexpr int kDeviceOf<Owned<T, Rank, Device>> = Device;

template <class T, int Rank, class Like>
auto MakeOwned(const Size* sizes, bool zeroed) {
  static_assert(kDeviceOf<Like> != 0,
                "tfk: the first argument of empty and zeros gives the device, so it is an In, Out, "
                "InOut or Owned");
  int64_t shape[Rank + 1] = {};
  for (int axis = 0; axis < Rank; ++axis) shape[axis] = sizes[axis].value;
  return Owned<T, Rank, kDeviceOf<Like>>(
      Adopted{NewOwned(ElementDType<T>(), kDeviceOf<Like>, Rank, shape, zeroed)});
}

template <class T, int Rank, int Device>
struct Codec<Owned<T, Rank, Device>> {
  static constexpr auto kName = Join(
      "Tensor[",
      Spell(ElementDType<T>()).Add(", ").Add(Rank).Add(Device == kDLCUDA ? ", cuda" : ", cpu").text,
      "]");
  static bool Fits(const TVMFFIAny&, Mismatch&) {
    static_assert(kNever<T>, "tfk: an Owned is only a result; a parameter is an In, Out or InOut");
    return false;
  }
  static Owned<T, Rank, Device> Read(const TVMFFIAny& value) {
    return Owned<T, Rank, Device>(Shared(value.type_index ? value.v_obj : nullptr));
  }
  static TVMFFIAny Write(const Owned<T, Rank, Device>& owned) {
    return SharedValue(owned.share_.object);
  }
};

// Argument-dependent lookup does not reach these, so a user's own `zeros` never meets ours.
namespace makers {

/// Uninitialised memory on the device of `like`, for use on the call's stream.
template <class T, class Like, int Rank>
auto empty(const Like& /*like*/, const Size (&sizes)[Rank]) {
  return MakeOwned<T, Rank, Like>(sizes, false);
}
template <class T, class Like>
auto empty(const Like& /*like*/, NoSizes) {
  return MakeOwned<T, 0, Like>(nullptr, false);
}

/// The same with every byte cleared, which on a GPU is queued on the call's stream.
template <class T, class Like, int Rank>
auto zeros(const Like& /*like*/, const Size (&sizes)[Rank]) {
  return MakeOwned<T, Rank, Like>(sizes, true);
}
template <class T, class Like>
auto zeros(const Like& /*like*/, NoSizes) {
  return MakeOwned<T, 0, Like>(nullptr, true);
}

}  // namespace makers
}  // namespace detail

using namespace detail::makers;

}  // namespace tfk

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/owned.h>
#endif

#include <tfk/detail/restore_letters.h>

#endif  // C++20
#endif  // TFK_OWNED_H_
