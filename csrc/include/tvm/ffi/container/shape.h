#ifndef TVM_FFI_CONTAINER_SHAPE_H_
#define TVM_FFI_CONTAINER_SHAPE_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tvm/ffi/container/array.h>

namespace tfk::detail {

// What a Shape and a ShapeView can both do, given data() and size().
template <class Self>
class ShapeAccess {
 public:
  using value_type = int64_t;

  const int64_t* begin() const { return self().data(); }
  const int64_t* end() const { return begin() + self().size(); }
  bool empty() const { return self().size() == 0; }
  int64_t operator[](size_t index) const { return begin()[index]; }
  int64_t at(size_t index) const {
    if (index >= self().size()) FailIndex(index, self().size());
    return begin()[index];
  }
  int64_t front() const { return at(0); }
  int64_t back() const { return at(self().size() - 1); }
  int64_t Product() const {
    uint64_t product = 1;  // Unsigned, as the other axes of an empty tensor may overflow.
    for (int64_t size : *this) product *= static_cast<uint64_t>(size);
    return static_cast<int64_t>(product);
  }

  void PrintTo(Text& text) const { text.Format("%s", TupleText(begin(), self().size()).c_str()); }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace tfk::detail

namespace tvm::ffi {

/// Sizes or strides that something else owns.
class ShapeView : public ::tfk::detail::ShapeAccess<ShapeView> {
 public:
  ShapeView() = default;
  ShapeView(const int64_t* data, size_t size) : data_(data), size_(size) {}
  ShapeView(const std::initializer_list<int64_t>& sizes) : ShapeView(sizes.begin(), sizes.size()) {}
  template <class V, ::tfk::detail::Require<::tfk::detail::kIsVectorLike<V>> = 0,
            ::tfk::detail::Require<::tfk::detail::kSame<typename V::value_type, int64_t>> = 0>
  ShapeView(const V& sizes) : ShapeView(sizes.data(), sizes.size()) {}

  const int64_t* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  const int64_t* data_ = nullptr;
  size_t size_ = 0;
};

/// Sizes or strides, owned and immutable.
class Shape : public ObjectRef, public ::tfk::detail::ShapeAccess<Shape> {
 public:
  using ObjectRef::ObjectRef;
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(sizes.begin(), sizes.end()) {}
  Shape(ShapeView sizes) : Shape(sizes.begin(), sizes.end()) {}
  template <class V, ::tfk::detail::Require<::tfk::detail::kIsVectorLike<V> ||
                                            ::tfk::detail::kSame<V, Array<int64_t>>> = 0>
  Shape(const V& sizes) : Shape(sizes.begin(), sizes.end()) {}

  template <class Iterator, class = ::tfk::detail::IteratorValue<Iterator>>
  Shape(Iterator first, Iterator last) {
    size_t count = 0;
    for (Iterator at = first; at != last; ++at) ++count;
    object_ = static_cast<TVMFFIObject*>(::tfk::detail::Allocated(
        malloc(sizeof(TVMFFIObject) + sizeof(TVMFFIShapeCell) + count * sizeof(int64_t))));
    tfk_object_init(object_, kTVMFFIShape, tfk_delete_flat);
    int64_t* sizes = reinterpret_cast<int64_t*>(&cell() + 1);
    cell() = {sizes, count};
    for (; first != last; ++first) *sizes++ = *first;
  }

  operator ShapeView() const { return ShapeView(data(), size()); }
  const int64_t* data() const { return object_ ? cell().data : nullptr; }
  size_t size() const { return object_ ? cell().size : 0; }

 private:
  TVMFFIShapeCell& cell() const { return *reinterpret_cast<TVMFFIShapeCell*>(object_ + 1); }
};

inline bool operator==(ShapeView a, ShapeView b) {
  return a.size() == b.size() &&
         (a.empty() || memcmp(a.data(), b.data(), a.size() * sizeof(int64_t)) == 0);
}
inline bool operator!=(ShapeView a, ShapeView b) { return !(a == b); }

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream,
                                             ShapeView shape) {
  return stream << ::tfk::detail::TupleText(shape.data(), shape.size()).c_str();
}

}  // namespace tvm::ffi

namespace tfk::detail {

template <class T>
struct Codec<T, EnableIf<kSame<T, ::tvm::ffi::Shape>>> {
  static constexpr auto kName = Join("list[int]");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return value.type_index == kTVMFFIShape ||
           ItemsFit<typename T::value_type>(value, why, kName.text);
  }
  static T Read(const TVMFFIAny& value) {
    if (value.type_index == kTVMFFIShape) return T(Shared(value.v_obj));
    return ::tvm::ffi::Array<typename T::value_type>(Shared(value.v_obj));
  }
  static TVMFFIAny Write(const T& shape) {
    return SharedValue(shape.defined() ? shape.get() : T(shape.begin(), shape.end()).get());
  }
};

}  // namespace tfk::detail
#endif  // TVM_FFI_CONTAINER_SHAPE_H_
