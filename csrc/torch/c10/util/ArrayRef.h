// A view of consecutive values, such as a tensor's sizes.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/util/Exception.h>
#include <tvm/ffi/container/array.h>

#include <initializer_list>

// The loader adds <vector>, which takes as long as all these headers, only where it is used.
#if defined(__GLIBCXX__) && !_GLIBCXX_INLINE_VERSION && !defined(_GLIBCXX_DEBUG)
namespace std {
template <class, class>
class vector;
}
#else
#include <vector>
#endif

namespace tfk::aten {
template <class T>
using Vector = std::vector<T, std::allocator<T>>;
}

namespace c10 {

template <class T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;
  using size_type = size_t;

  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T& only) : ArrayRef(&only, 1) {}
  constexpr ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const T* begin, const T* end) : ArrayRef(begin, end - begin) {}
  constexpr ArrayRef(const std::initializer_list<T>& items)
      : ArrayRef(items.begin(), items.size()) {}
  template <size_t Size>
  constexpr ArrayRef(const T (&items)[Size]) : ArrayRef(items, Size) {}
  template <class Items, ::tfk::aten::Require<::tfk::aten::kSame<
                             decltype(::tfk::aten::Declval<const Items&>().data()), const T*>> = 0>
  constexpr ArrayRef(const Items& items) : ArrayRef(items.data(), items.size()) {}

  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return !size_; }
  constexpr iterator begin() const { return data_; }
  constexpr iterator end() const { return data_ + size_; }
  constexpr iterator cbegin() const { return begin(); }
  constexpr iterator cend() const { return end(); }
  constexpr const T& operator[](size_t index) const { return data_[index]; }

  const T& at(size_t index) const {
    if (index >= size_) {
      ::tfk::aten::Fail("RuntimeError", "index %zu is out of range for size %zu", index, size_);
    }
    return data_[index];
  }
  const T& front() const { return at(0); }
  const T& back() const { return at(size_ ? size_ - 1 : 0); }

  ArrayRef slice(size_t start, size_t count) const {
    if (start > size_ || count > size_ - start) {
      ::tfk::aten::Fail("RuntimeError", "a slice from %zu does not fit in size %zu", start, size_);
    }
    return {data_ + start, count};
  }
  ArrayRef slice(size_t start) const { return slice(start, size_ - start); }

  ::tfk::aten::Vector<T> vec() const { return {begin(), end()}; }

  bool equals(ArrayRef other) const {
    bool same = size_ == other.size_;
    for (size_t i = 0; same && i < size_; ++i) same = data_[i] == other[i];
    return same;
  }
  friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
  friend bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }

  void PrintTo(::tfk::aten::Text& text) const {
    text.Format("[");
    for (size_t i = 0; i < size_; ++i) {
      text.Format(i ? ", %s" : "%s", ::tfk::aten::Printed(data_[i]).text);
    }
    text.Format("]");
  }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

}  // namespace c10

namespace tfk::detail {

// As a parameter, it is read into a vector.
template <class T>
struct Codec<c10::ArrayRef<T>> : ListCodec<T> {
  TFK_WARM static TVMFFIAny Write(c10::ArrayRef<T> items) {
    aten::Held array(Tagged(kTVMFFIArray, Allocated(tfk_new_array(items.size()))));
    TVMFFIObject* object = array.value.v_obj;
    for (const T& item : items) {
      tfk_array_items(object)[tfk_array_cell(object)->size] = Codec<T>::Write(item);
      ++tfk_array_cell(object)->size;
    }
    return SharedValue(object);
  }
};

}  // namespace tfk::detail
