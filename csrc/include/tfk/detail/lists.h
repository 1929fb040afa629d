// std::vector and Array of typed parameters. Part of typed.h.
#ifndef TFK_DETAIL_LISTS_H_
#define TFK_DETAIL_LISTS_H_

/// The checked items of a list argument. It holds their spans rather than the tensors, so there
/// is no way to make one from another Array, whose items nothing has checked.
template <class T>
  requires requires { typename T::IsTypedParameter; }
class tvm::ffi::Array<T> {
 public:
  using value_type = T;
  using iterator = const T*;

  size_t size() const { return size_; }
  bool empty() const { return !size_; }
  const T* data() const { return items_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  const T& front() const { return (*this)[0]; }
  const T& back() const { return (*this)[static_cast<int64_t>(size_) - 1]; }
  const T& operator[](int64_t index) const {
    if (static_cast<size_t>(index) >= size_) ::tfk::detail::FailIndex(index, size_);
    return items_[index];
  }

  Array() = default;
  // With no move, an Array that was moved from still has its items.
  Array(const Array&) = default;
  Array& operator=(const Array&) = default;

 private:
  template <class, class>
  friend struct ::tfk::detail::Passed;

  void reserve(size_t count) {
    auto* block = static_cast<TVMFFIObject*>(
        ::tfk::detail::Allocated(malloc(sizeof(TVMFFIObject) + count * sizeof(T))));
    tfk_object_init(block, kTVMFFIStaticObjectBegin, tfk_delete_flat);
    block_ = ObjectRef(::tfk::detail::Adopted{block});
    items_ = reinterpret_cast<T*>(block + 1);
  }
  void push_back(const T& item) { new (items_ + size_++) T(item); }

  ObjectRef block_;
  T* items_ = nullptr;
  size_t size_ = 0;
};

namespace tfk::detail {

bool IsTensorList(const TVMFFIAny& value, Mismatch& why);
bool IsTensorListOrNone(const TVMFFIAny& value, Mismatch& why);
void RunWithLists(Frame& frame);

template <class T>
concept TypedList = requires { typename T::value_type::IsTypedParameter; } &&
                    (kIsVectorLike<T> || kSame<T, ::tvm::ffi::Array<typename T::value_type>>);

template <class T>
concept TypedListOrNone = TypedList<T> || (TypedList<typename T::value_type> && kIsOptionalLike<T>);

template <TypedListOrNone T>
inline constexpr bool kIsTypedParameter<T> = true;

template <TypedListOrNone T>
struct Passed<T, void> {
  using List = typename Unwrapped<T>::type;
  using Item = typename List::value_type;
  static constexpr bool kOptional = kIsOptionalLike<T>;
  static constexpr TFKParameter kParameter =
      Item::Describe(kOptional ? "list[Tensor] | None" : "list[Tensor]", kOptional);
  static constexpr Rule kRule = {
      kOptional || kParameter.access == kTFKOut ? IsTensorListOrNone : IsTensorList,
      Passed<Item>::kRule.dims, false, false, Passed<Item>::kRule.zeroed};

  static T Read(const TVMFFIAny& value) {
    if (value.type_index == kTVMFFINone) return T();
    List items;
    int64_t count = tfk_array_cell(value.v_obj)->size;
    items.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      items.push_back(Passed<Item>::Read(tfk_array_items(value.v_obj)[i]));
    }
    return T(static_cast<List&&>(items));
  }
};

// Calls with no lists never meet the code for them.
template <int HasLists>
  requires(HasLists != 0)
struct Typed<Index<HasLists>> {
  static constexpr TypedSteps kSteps = {Choose, RunWithLists, NamesASize};
};

}  // namespace tfk::detail
#endif  // TFK_DETAIL_LISTS_H_
