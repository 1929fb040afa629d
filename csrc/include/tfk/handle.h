// A std::shared_ptr crosses the ABI as a handle: an object that only its own module can open.
#ifndef TFK_HANDLE_H_
#define TFK_HANDLE_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/hide_letters.h>

#include <tfk/detail/codec.h>
#include <tfk/detail/type_name.h>

// The loader's name for this source, which is the same when it builds an instance from it.
#ifndef TFK_UNIT
#define TFK_UNIT nullptr
#endif

namespace tfk::detail {

bool IsHandleTo(const TVMFFIAny& value, const TFKHandleType& type, bool may_be_const);

template <class T>
struct __attribute__((visibility("hidden"))) HandleType {
  static constexpr auto kName = NameOfType<T>();
  static constexpr TFKHandleType kType = {kName.text, kName.is_local ? TFK_UNIT : "", &tfk_library};
};

// Its layout does not depend on the type, so a handle to T can be read as one to const T.
template <class Untyped>
struct HandleObject : TFKHandle {
  static void Delete(void* object, int flags) {
    auto* self = static_cast<HandleObject*>(object);
    if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) self->pointer.~Untyped();
    tfk_delete_flat(object, flags);
  }

  Untyped pointer;
};

template <template <class> class Pointer, class T>
struct Codec<Pointer<T>, Void<typename Pointer<T>::weak_type>> {
  using Object = HandleObject<Pointer<const void>>;
  using Type = HandleType<Bare<T>>;
  static constexpr bool kConst = !kSame<T, Bare<T>>;
  static constexpr auto kName =
      Join("Handle[", (kConst ? Literal<7>{"const "} : Literal<7>{}).text, Type::kName.text, "]");

  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return value.type_index == kTVMFFINone || IsHandleTo(value, Type::kType, kConst) ||
           why.Reject(value, kName.text);
  }
  static Pointer<T> Read(const TVMFFIAny& value) {
    if (value.type_index == kTVMFFINone) return nullptr;
    const auto& held = static_cast<Object*>(reinterpret_cast<TFKHandle*>(value.v_obj))->pointer;
    return {held, static_cast<typename Pointer<T>::element_type*>(const_cast<void*>(held.get()))};
  }
  static TVMFFIAny Write(const Pointer<T>& pointer) {
    if (!pointer) return Tagged(kTVMFFINone);
    auto* self = new (Allocated(malloc(sizeof(Object))))
        Object{{{}, kName.text, &Type::kType, nullptr, kConst}, pointer};
    tfk_object_init(&self->header, kTVMFFIStaticObjectBegin, Object::Delete);
    self->header.__padding = kTFKHandleMark;
    return Tagged(kTVMFFIStaticObjectBegin, &self->header);
  }
};

}  // namespace tfk::detail

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/handle.h>
#endif

#include <tfk/detail/restore_letters.h>

#endif  // TFK_HANDLE_H_
