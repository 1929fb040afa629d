#ifndef TVM_FFI_CONTAINER_ARRAY_H_
#define TVM_FFI_CONTAINER_ARRAY_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tvm/ffi/any.h>

#include <initializer_list>

#ifdef __GLIBCXX__
namespace std {
struct random_access_iterator_tag;  // All that is needed of <iterator>, which reads <string>.
}
#else
#include <iterator>
#endif

namespace tfk::detail {

// What Array and Tuple share: an array object, copied on write. Null stands for an empty one.
class Sequence : public ::tvm::ffi::ObjectRef {
 public:
  using ObjectRef::ObjectRef;
  size_t size() const { return object_ ? tfk_array_cell(object_)->size : 0; }
  bool empty() const { return size() == 0; }

  TVMFFIAny ToValue() const {
    return object_ ? SharedValue(object_) : Tagged(kTVMFFIArray, Allocated(tfk_new_array(0)));
  }

  template <class T>
  void Append(const T& item) {
    static_assert(kWritable<T>, "tfk: an array owns its items, so it cannot store this type");
    Unshare(size() + 1);
    TVMFFIAny value = Codec<T>::Write(item);
    tfk_array_items(object_)[tfk_array_cell(object_)->size++] = value;
  }

 protected:
  TVMFFIAny& At(int64_t index) const {
    if (static_cast<size_t>(index) >= size()) FailIndex(index, size());
    return tfk_array_items(object_)[index];
  }

  template <class T>
  void Replace(int64_t index, const T& item) {
    Unshare(size());
    TVMFFIAny previous = At(index);
    At(index) = Codec<T>::Write(item);
    tfk_value_release(&previous);
  }

  // Makes the array this reference's alone, with room for `needed` items.
  void Unshare(size_t needed) {
    if (unique() && needed <= static_cast<size_t>(tfk_array_cell(object_)->capacity)) return;
    size_t count = size();
    Sequence copy(Adopted{Allocated(tfk_new_array(needed > 2 * count ? needed : 2 * count))});
    for (size_t i = 0; i < count; ++i) {
      tfk_array_items(copy.object_)[i] = OwnedCopy(At(i));
      ++tfk_array_cell(copy.object_)->size;
    }
    *this = static_cast<Sequence&&>(copy);
  }
};

template <class T>
bool ItemsFit(const TVMFFIAny& value, Mismatch& why, const char* expected) {
  if (value.type_index != kTVMFFIArray) return why.Reject(value, expected);
  for (int64_t i = 0; i < tfk_array_cell(value.v_obj)->size; ++i) {
    if (!Codec<T>::Fits(tfk_array_items(value.v_obj)[i], why)) return why.Within(i);
  }
  return true;
}

}  // namespace tfk::detail

namespace tvm::ffi {

/// A Python list or tuple whose items are all T. Copies share the items until one is changed.
template <class T>
class Array : public ::tfk::detail::Sequence {
  // A const object binds to `auto&` and to a view's constructor, as a reference would.
  using Item = ::tfk::detail::Conditional<__is_class(T), const T, T>;

 public:
  using value_type = T;

  class iterator {
   public:
    using iterator_category = std::random_access_iterator_tag;
    using difference_type = ptrdiff_t;
    using value_type = T;
    using reference = Item;
    using pointer = void;

    explicit iterator(const TVMFFIAny* item = nullptr) : item_(item) {}
    Item operator*() const { return ::tfk::detail::Codec<T>::Read(*item_); }
    Item operator[](ptrdiff_t steps) const { return *(*this + steps); }
    iterator& operator+=(ptrdiff_t steps) { return item_ += steps, *this; }
    iterator& operator-=(ptrdiff_t steps) { return item_ -= steps, *this; }
    iterator& operator++() { return *this += 1; }
    iterator& operator--() { return *this -= 1; }
    iterator operator++(int) { return iterator(item_++); }
    iterator operator--(int) { return iterator(item_--); }
    iterator operator+(ptrdiff_t steps) const { return iterator(item_ + steps); }
    iterator operator-(ptrdiff_t steps) const { return iterator(item_ - steps); }
    ptrdiff_t operator-(iterator other) const { return item_ - other.item_; }
    bool operator==(iterator other) const { return item_ == other.item_; }
    bool operator!=(iterator other) const { return item_ != other.item_; }
    bool operator<(iterator other) const { return item_ < other.item_; }
    bool operator>(iterator other) const { return item_ > other.item_; }
    bool operator<=(iterator other) const { return item_ <= other.item_; }
    bool operator>=(iterator other) const { return item_ >= other.item_; }
    friend iterator operator+(ptrdiff_t steps, iterator start) { return start + steps; }

   private:
    const TVMFFIAny* item_;
  };

  using Sequence::Sequence;
  Array() = default;
  Array(std::initializer_list<T> items) : Array(items.begin(), items.end()) {}
  Array(size_t count, const T& item) {
    while (count--) push_back(item);
  }
  template <class Iterator, class = ::tfk::detail::IteratorValue<Iterator>>
  Array(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }
  template <class V, ::tfk::detail::Require<::tfk::detail::kIsVectorLike<V>> = 0,
            ::tfk::detail::Require<::tfk::detail::kConvertible<typename V::value_type, T>> = 0>
  Array(const V& items) : Array(items.begin(), items.end()) {}

  Item operator[](int64_t index) const { return ::tfk::detail::Codec<T>::Read(At(index)); }
  Item front() const { return (*this)[0]; }
  Item back() const { return (*this)[static_cast<int64_t>(size()) - 1]; }
  iterator begin() const { return iterator(object_ ? tfk_array_items(object_) : nullptr); }
  iterator end() const { return begin() + size(); }

  void push_back(const T& item) { Append(item); }
  void Set(int64_t index, const T& item) { Replace(index, item); }
  void reserve(size_t capacity) { Unshare(capacity); }
  void clear() { *this = Array(); }
};

}  // namespace tvm::ffi

namespace tfk::detail {

template <class T>
struct ListCodec {
  static constexpr auto kName = Join("list[", Codec<T>::kName.text, "]");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return ItemsFit<T>(value, why, kName.text);
  }
};

template <class T>
struct Codec<::tvm::ffi::Array<T>, ::tfk::detail::EnableIf<kReadable<T>>> : ListCodec<T> {
  static ::tvm::ffi::Array<T> Read(const TVMFFIAny& value) {
    return ::tvm::ffi::Array<T>(Shared(value.v_obj));
  }
  static TVMFFIAny Write(const Sequence& items) { return items.ToValue(); }
};

// std::vector.
template <class V>
struct Codec<V, ::tfk::detail::EnableIf<kIsVectorLike<V> && kReadable<typename V::value_type>>>
    : ListCodec<typename V::value_type> {
  using Item = typename V::value_type;
  static V Read(const TVMFFIAny& value) {
    ::tvm::ffi::Array<Item> items(Shared(value.v_obj));
    return V(items.begin(), items.end());
  }
  template <class T = Item, Require<kWritable<T>> = 0>
  static TVMFFIAny Write(const V& items) {
    return ::tvm::ffi::Array<T>(items).ToValue();
  }
};

}  // namespace tfk::detail
#endif  // TVM_FFI_CONTAINER_ARRAY_H_
