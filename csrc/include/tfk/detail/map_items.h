// What every Map has: a map object, which lists keys and values in turn, and a hash table over it.
#ifndef TFK_DETAIL_MAP_ITEMS_H_
#define TFK_DETAIL_MAP_ITEMS_H_

#include <tvm/ffi/container/array.h>

namespace tfk::detail {

// Strings and bytes are compared by content, and any other object by identity.
inline TVMFFIByteArray KeyBytes(const TVMFFIAny& key) {
  if (IsStr(key) || IsBytes(key)) return tfk_bytes_of(&key);
  static constexpr char kZero[8] = {};  // For -0.0, which Python holds equal to 0.0.
  return {key.type_index == kTVMFFIFloat && key.v_float64 == 0 ? kZero : key.v_bytes, 8};
}

inline bool IsSameKey(const TVMFFIAny& a, const TVMFFIAny& b) {
  TVMFFIByteArray one = KeyBytes(a), other = KeyBytes(b);
  return a.type_index == b.type_index && a.zero_padding == b.zero_padding &&
         one.size == other.size && !memcmp(one.data, other.data, one.size);
}

inline size_t HashOfKey(const TVMFFIAny& key) {
  TVMFFIByteArray bytes = KeyBytes(key);
  uint64_t hash = 0;
  for (size_t i = 0; i < bytes.size; ++i) {
    hash = (hash + static_cast<unsigned char>(bytes.data[i]) + 1) * 0x9e3779b97f4a7c15;
  }
  return hash >> 32;
}

class MapItems : public ::tvm::ffi::ObjectRef {
 public:
  MapItems() { Rebuild(0); }

  size_t size() const { return object_ ? tfk_array_cell(object_)->size / 2 : 0; }
  bool empty() const { return size() == 0; }

  TVMFFIAny ToValue() const { return SharedValue(object_ ? object_ : MapItems().object_); }

 protected:
  template <class, class>
  friend struct Codec;

  TVMFFIAny* Items() const { return object_ ? tfk_array_items(object_) : nullptr; }

  // The position of the item, or `size()`.
  size_t Find(const TVMFFIAny& key) const {
    uint32_t number = object_ ? Bucket(key) : 0;
    return number ? number - 1 : size();
  }

  const TVMFFIAny& At(const TVMFFIAny& key) const {
    size_t position = Find(key);
    if (position < size()) return Items()[2 * position + 1];
    if (IsStr(key)) Fail("KeyError", "the map has no key \"%.100s\"", tfk_bytes_of(&key).data);
    if (IsWhole(key)) Fail("KeyError", "the map has no key %ld", long(key.v_int64));
    Fail("KeyError", "the map has no such key");
  }

  void Put(::tvm::ffi::Any key, ::tvm::ffi::Any value) {
    if (!unique() || (size() == Capacity() && !Bucket(key.raw()))) Rebuild(size() + 1);
    uint32_t& number = Bucket(key.raw());
    if (!number) {
      tfk_array_cell(object_)->size += 2;
      number = static_cast<uint32_t>(size());
      Swap(Items()[2 * number - 2], key);
    }
    Swap(Items()[2 * number - 1], value);
  }

  void Remove(const TVMFFIAny& key) {
    if (size_t position = Find(key); position < size()) Rebuild(size(), position);
  }

 private:
  static void Swap(TVMFFIAny& item, ::tvm::ffi::Any& any) {
    TVMFFIAny previous = item;
    item = any.raw();
    const_cast<TVMFFIAny&>(any.raw()) = previous;
  }

  // A power of two. The table takes the room of that many spare values after the items, which makes
  // four buckets for each item.
  size_t Capacity() const { return tfk_array_cell(object_)->capacity / 3; }

  // It holds the item's position plus one, or 0 if the key would go there.
  uint32_t& Bucket(const TVMFFIAny& key) const {
    auto* buckets = reinterpret_cast<uint32_t*>(Items() + 2 * Capacity());
    for (size_t at = HashOfKey(key);; ++at) {
      uint32_t& number = buckets[at & (4 * Capacity() - 1)];
      if (!number || IsSameKey(Items()[2 * number - 2], key)) return number;
    }
  }

  // Makes the object this reference's alone, with room for `needed` items.
  void Rebuild(size_t needed, size_t dropped = SIZE_MAX) {
    size_t capacity = 1, count = size();
    while (capacity < needed) capacity *= 2;
    TVMFFIObject* made = Allocated(tfk_as_map(tfk_new_array(3 * capacity)));
    const TVMFFIAny* items = Items();
    ObjectRef previous(Adopted{object_});
    object_ = made;
    for (size_t i = 0; i < count; ++i) {
      using ::tvm::ffi::AnyView;
      if (i != dropped)
        Put(AnyView::CopyFromTVMFFIAny(items[2 * i]), AnyView::CopyFromTVMFFIAny(items[2 * i + 1]));
    }
  }
};

}  // namespace tfk::detail
#endif  // TFK_DETAIL_MAP_ITEMS_H_
