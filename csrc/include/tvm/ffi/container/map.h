// Map, and how it, std::map and std::unordered_map cross the ABI.
#ifndef TVM_FFI_CONTAINER_MAP_H_
#define TVM_FFI_CONTAINER_MAP_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/hide_letters.h>

#include <tfk/detail/map_items.h>

#include <optional>
#include <utility>

#ifdef __GLIBCXX__
namespace std {
struct bidirectional_iterator_tag;  // As in array.h.
}
#endif

namespace tvm::ffi {

/// A Python dict, in the order of its insertions. Copies share the items until one is changed.
template <class Key, class Value>
class Map : public ::tfk::detail::MapItems {
 public:
  using key_type = Key;
  using mapped_type = Value;

  class iterator {
   public:
    using iterator_category = std::bidirectional_iterator_tag;
    using difference_type = ptrdiff_t;
    using value_type = std::pair<Key, Value>;
    using reference = const value_type;
    struct pointer {
      const value_type* operator->() const { return &item; }
      value_type item;
    };

    iterator() = default;
    reference operator*() const {
      return {::tfk::detail::Codec<Key>::Read(key_[0]), ::tfk::detail::Codec<Value>::Read(key_[1])};
    }
    pointer operator->() const { return {**this}; }
    iterator& operator++() { return key_ += 2, *this; }
    iterator& operator--() { return key_ -= 2, *this; }
    iterator operator++(int) { return std::exchange(*this, ++iterator(*this)); }
    iterator operator--(int) { return std::exchange(*this, --iterator(*this)); }
    bool operator==(const iterator& other) const {
      return key_ == other.key_ || (key_ == end_ && other.key_ == other.end_);
    }
    bool operator!=(const iterator& other) const { return !(*this == other); }

   private:
    friend Map;
    iterator(const Map& map, size_t position, ObjectRef kept = {})
        : key_(map.Items() + 2 * position), end_(map.Items() + 2 * map.size()), kept_(kept) {}

    const TVMFFIAny *key_ = nullptr, *end_ = nullptr;
    ObjectRef kept_;
  };

  Map() = default;
  Map(std::initializer_list<std::pair<Key, Value>> items) : Map(items.begin(), items.end()) {}
  template <class Iterator, class = typename ::tfk::detail::IteratorValue<Iterator>::first_type>
  Map(Iterator first, Iterator last) {
    for (; first != last; ++first) {
      const auto& item = *first;
      Set(item.first, item.second);
    }
  }
  template <class Other, ::tfk::detail::Require<
                             ::tfk::detail::kConvertible<typename Other::key_type, Key>&& ::tfk::
                                 detail::kConvertible<typename Other::mapped_type, Value>> = 0>
  Map(const Other& other) : Map(other.begin(), other.end()) {}

  /// It keeps the items as they are now, so a loop over the map may change the map.
  iterator begin() const { return {*this, 0, *this}; }
  iterator end() const { return {*this, size()}; }
  iterator find(const Key& key) const { return {*this, Find(Any(key).raw())}; }
  size_t count(const Key& key) const { return find(key) != end(); }

  /// A KeyError if there is none.
  const Value at(const Key& key) const {
    return ::tfk::detail::Codec<Value>::Read(At(Any(key).raw()));
  }
  const Value operator[](const Key& key) const { return at(key); }
  std::optional<Value> Get(const Key& key) const {
    iterator found = find(key);
    return found == end() ? std::nullopt : std::optional<Value>((*found).second);
  }

  void Set(const Key& key, const Value& value) {
    static_assert(
        ::tfk::detail::kWritable<Key> && ::tfk::detail::kWritable<Value>,
        "tfk: a Map owns its items, so it cannot store this type; use Tensor for a tensor");
    Put(Any(key), Any(value));
  }
  void erase(const Key& key) { Remove(Any(key).raw()); }
  void clear() { *this = Map(); }
};

/// `first`, with the items of `second` set in it.
template <class Key, class Value>
Map<Key, Value> Merge(Map<Key, Value> first, const Map<Key, Value>& second) {
  for (const auto& item : second) first.Set(item.first, item.second);
  return first;
}

}  // namespace tvm::ffi

namespace tfk::detail {

// A multimap has no `at`, and would lose items in a dict.
template <class T, class = void>
inline constexpr bool kHasUniqueKeys = false;
template <class T>
inline constexpr bool
    kHasUniqueKeys<T, Void<decltype(Declval<T&>().at(Declval<typename T::key_type>()))>> = true;

template <class T>
struct Codec<T, EnableIf<kHasUniqueKeys<T> && kReadable<typename T::key_type> &&
                         kReadable<typename T::mapped_type>>> {
  using Key = typename T::key_type;
  using Item = typename T::mapped_type;
  static constexpr bool kIsOurs = __is_base_of(MapItems, T);
  static constexpr auto kName =
      Join("dict[", Codec<Key>::kName.text, ", ", Codec<Item>::kName.text, "]");

  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    if (!tfk_is_map(&value)) return why.Reject(value, kName.text);
    const TVMFFIAny* items = tfk_array_items(value.v_obj);
    for (int64_t i = 0; i < tfk_array_cell(value.v_obj)->size; i += 2) {
      if (!Codec<Key>::Fits(items[i], why)) return why.Within(-1);
      if (!Codec<Item>::Fits(items[i + 1], why))
        return why.Within(-reinterpret_cast<intptr_t>(&items[i]));
    }
    return true;
  }

  // Each key is converted first, so that a search for 2.0 finds what came as 2.
  static T Read(const TVMFFIAny& value) {
    T map;
    const TVMFFIAny* items = tfk_array_items(value.v_obj);
    int64_t count = tfk_array_cell(value.v_obj)->size / 2;
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (kIsOurs) {
        map.Put(Codec<Key>::Read(items[2 * i]),
                ::tvm::ffi::AnyView::CopyFromTVMFFIAny(items[2 * i + 1]));
      } else {
        map.emplace(Codec<Key>::Read(items[2 * i]), Codec<Item>::Read(items[2 * i + 1]));
      }
    }
    if (map.size() != static_cast<size_t>(count)) {
      Fail("ValueError", "two keys of a %s are equal once they are converted", kName.text);
    }
    return map;
  }

  template <bool kOwns = kWritable<Key> && kWritable<Item>, Require<kOwns> = 0>
  static TVMFFIAny Write(const T& map) {
    if constexpr (kIsOurs) {
      return map.ToValue();
    } else {
      return ::tvm::ffi::Map<Key, Item>(map).ToValue();
    }
  }
};

}  // namespace tfk::detail

#include <tfk/detail/restore_letters.h>

#endif  // TVM_FFI_CONTAINER_MAP_H_
