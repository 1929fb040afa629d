// How C++ values cross the ABI. A type crosses if it has a Codec, with:
//   kName               its spelling as a Python annotation
//   Fits(value, why)    whether `value` can be read as this type; if not, `why` says where not
//   Read(value)         the C++ value, given that it fits
//   Write(value)        an owned ABI value; a type that only borrows has no Write
#ifndef TFK_DETAIL_CODEC_H_
#define TFK_DETAIL_CODEC_H_

#include <tvm/ffi/dtype.h>
#include <tvm/ffi/optional.h>

namespace tfk::detail {

template <class T, class = void>
struct Codec {};

template <class T, class = void>
inline constexpr bool kReadable = false;
template <class T>
inline constexpr bool kReadable<T, Void<decltype(&Codec<T>::Read)>> = true;

template <class T, class = void>
inline constexpr bool kWritable = false;
template <class T>
inline constexpr bool kWritable<T, Void<decltype(Codec<T>::Write(Declval<T>()))>> = true;

template <class T, class = void>
inline constexpr bool kViewsTensor = kSame<T, DLTensor*> || kSame<T, const DLTensor*>;
template <class T>
inline constexpr bool kViewsTensor<T, typename T::BorrowsDLTensor> = true;

struct Mismatch {
  static constexpr int kMaxDepth = 8;

  // Both give false.
  bool Reject(const TVMFFIAny& found, const char* wanted, bool range = false);
  bool Within(int64_t index);

  const TVMFFIAny* value;
  const char* expected;
  bool out_of_range;
  int depth;
  // The innermost index first. In a map, it is -1 for a key, and for a value its key's address,
  // negated.
  int64_t path[kMaxDepth];
};

TFK_ALWAYS_INLINE bool IsWhole(const TVMFFIAny& value) {
  return value.type_index == kTVMFFIInt || value.type_index == kTVMFFIBool;
}
TFK_ALWAYS_INLINE bool IsStr(const TVMFFIAny& value) {
  int32_t tag = value.type_index;
  return tag == kTVMFFIRawStr || tag == kTVMFFISmallStr || tag == kTVMFFIStr;
}
TFK_ALWAYS_INLINE bool IsBytes(const TVMFFIAny& value) {
  int32_t tag = value.type_index;
  return tag == kTVMFFIByteArrayPtr || tag == kTVMFFISmallBytes || tag == kTVMFFIBytes;
}

bool IsTensor(const TVMFFIAny& value, Mismatch& why);

TFK_ALWAYS_INLINE TVMFFIAny Tagged(int32_t type_index, int64_t payload = 0) {
  TVMFFIAny value;
  value.type_index = type_index, value.zero_padding = 0, value.v_int64 = payload;
  return value;
}
TFK_ALWAYS_INLINE TVMFFIAny Tagged(int32_t type_index, const void* pointer) {
  return Tagged(type_index, static_cast<int64_t>(reinterpret_cast<intptr_t>(pointer)));
}
TFK_ALWAYS_INLINE TVMFFIAny SharedValue(const TVMFFIObject* object) {
  return object ? Tagged(object->type_index, Shared(object).object) : Tagged(kTVMFFINone);
}

[[noreturn]] void FailMismatch(const char* subject, const Mismatch& why);

// The tensor object that keeps a borrowed descriptor alive. Only an argument of the current call
// has one: a view never becomes an owner.
TVMFFIObject* RetainArgument(const TVMFFIAny& value);

// The same value, owning what it had only borrowed.
TVMFFIAny OwnedCopy(const TVMFFIAny& value);

template <>
struct Codec<bool> {
  static constexpr auto kName = Join("bool");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return IsWhole(value) || why.Reject(value, "bool");
  }
  static bool Read(const TVMFFIAny& value) { return value.v_int64 != 0; }
  static TVMFFIAny Write(bool value) { return Tagged(kTVMFFIBool, int64_t{value}); }
};

template <class T>
struct IntegerCodec {
  static constexpr bool kSigned = kIsSigned<T>;
  static constexpr bool kPastInt64 = !kSigned && sizeof(T) == 8;

  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    if (!IsWhole(value)) return why.Reject(value, "int");
    int64_t number = value.v_int64;
    bool fits =
        value.zero_padding == kTFKUnsigned
            ? kPastInt64
            : static_cast<int64_t>(static_cast<T>(number)) == number && (kSigned || number >= 0);
    constexpr const char* kUnsignedName = sizeof(T) == 1   ? "uint8"
                                          : sizeof(T) == 2 ? "uint16"
                                          : sizeof(T) == 4 ? "uint32"
                                                           : "uint64";
    return fits || why.Reject(value, kUnsignedName + kSigned, true);
  }

  static TVMFFIAny Write(T number) {
    TVMFFIAny value = Tagged(kTVMFFIInt, static_cast<int64_t>(number));
    if (kPastInt64 && value.v_int64 < 0) value.zero_padding = kTFKUnsigned;
    return value;
  }
};

template <class T, bool = __is_enum(T)>
struct UnderlyingOf {
  using type = T;
};
template <class T>
struct UnderlyingOf<T, true> : Is<__underlying_type(T)> {};

template <class T>
struct Codec<T, EnableIf<kIsIntegral<T> || __is_enum(T)>>
    : IntegerCodec<typename UnderlyingOf<T>::type> {
  using Integer = typename UnderlyingOf<T>::type;
  static constexpr auto kName = Join("int");
  static T Read(const TVMFFIAny& value) { return static_cast<T>(value.v_int64); }
  static TVMFFIAny Write(T number) {
    return IntegerCodec<Integer>::Write(static_cast<Integer>(number));
  }
};

template <class T>
struct Codec<T, EnableIf<kSame<T, float> || kSame<T, double>>> {
  static constexpr auto kName = Join("float");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    if (value.type_index != kTVMFFIFloat) return IsWhole(value) || why.Reject(value, "float");
    // The first double that rounds to infinity as a float, and the largest finite one.
    double size = __builtin_fabs(value.v_float64);
    bool overflows = sizeof(T) == 4 && size >= 0x1.ffffffp127 && size <= 0x1.fffffffffffffp1023;
    return !overflows || why.Reject(value, "float32", true);
  }
  static T Read(const TVMFFIAny& value) {
    return value.type_index == kTVMFFIFloat     ? static_cast<T>(value.v_float64)
           : value.zero_padding == kTFKUnsigned ? static_cast<T>(value.v_uint64)
                                                : static_cast<T>(value.v_int64);
  }
  static TVMFFIAny Write(T number) {
    TVMFFIAny value = Tagged(kTVMFFIFloat);
    value.v_float64 = number;
    return value;
  }
};

// A small float, so that `T value` works for every element type.
template <class T>
struct Codec<T, Void<typename T::Twin>> : Codec<float> {
  static T Read(const TVMFFIAny& value) { return Codec<float>::Read(value); }
};

template <>
struct Codec<std::nullptr_t> {
  static constexpr auto kName = Join("None");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return value.type_index == kTVMFFINone || why.Reject(value, "None");
  }
  static std::nullptr_t Read(const TVMFFIAny&) { return nullptr; }
  static TVMFFIAny Write(std::nullptr_t) { return Tagged(kTVMFFINone); }
};

template <>
struct Codec<void*> {
  static constexpr auto kName = Join("c_void_p | None");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return value.type_index == kTVMFFIOpaquePtr || value.type_index == kTVMFFINone ||
           why.Reject(value, "a ctypes.c_void_p or None");
  }
  static void* Read(const TVMFFIAny& value) {
    return value.type_index == kTVMFFINone ? nullptr : value.v_ptr;
  }
  static TVMFFIAny Write(void* pointer) {
    return Tagged(pointer ? kTVMFFIOpaquePtr : kTVMFFINone, pointer);
  }
};

template <>
struct Codec<DLDataType> {
  static constexpr auto kName = Join("dtype");
  static bool Parse(const TVMFFIAny& value, DLDataType* dtype) {
    *dtype = value.v_dtype;
    if (!IsStr(value)) return value.type_index == kTVMFFIDataType;
    TVMFFIByteArray name = tfk_bytes_of(&value);
    return ParseDType(name.data, name.size, dtype);
  }
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    DLDataType dtype;
    return Parse(value, &dtype) || why.Reject(value, "a dtype or the name of one");
  }
  static DLDataType Read(const TVMFFIAny& value) {
    DLDataType dtype;
    Parse(value, &dtype);
    return dtype;
  }
  static TVMFFIAny Write(DLDataType dtype) {
    TVMFFIAny value = Tagged(kTVMFFIDataType);
    value.v_dtype = dtype;
    return value;
  }
};

template <>
struct Codec<DLDevice> {
  static constexpr auto kName = Join("device");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return value.type_index == kTVMFFIDevice || why.Reject(value, "a device");
  }
  static DLDevice Read(const TVMFFIAny& value) { return value.v_device; }
  static TVMFFIAny Write(DLDevice device) {
    TVMFFIAny value = Tagged(kTVMFFIDevice);
    value.v_device = device;
    return value;
  }
};

template <int32_t kTypeIndex>
struct Codec<::tvm::ffi::ByteString<kTypeIndex>> {
  using Value = ::tvm::ffi::ByteString<kTypeIndex>;
  static constexpr bool kStr = kTypeIndex == kTVMFFIStr;
  static constexpr auto kName = kStr ? Literal<6>{"str"} : Literal<6>{"bytes"};
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return (kStr ? IsStr(value) : IsBytes(value)) || why.Reject(value, kName.text);
  }
  static Value Read(const TVMFFIAny& value) {
    if (value.type_index == kTypeIndex) return Value(Shared(value.v_obj));
    TVMFFIByteArray bytes = tfk_bytes_of(&value);
    return Value(bytes.data, bytes.size);
  }
  static TVMFFIAny Write(const Value& text) {
    return SharedValue(text.defined() ? text.get() : Value("").get());
  }
};

template <class T>
struct Codec<T, EnableIf<kIsStringLike<T> || kSame<T, const char*>>> {
  static constexpr auto kName = Join("str");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    if constexpr (kIsStringLike<T>) {
      return IsStr(value) || IsBytes(value) || why.Reject(value, "str");
    } else {
      if (!IsStr(value)) return why.Reject(value, "str");
      TVMFFIByteArray bytes = tfk_bytes_of(&value);
      return strlen(bytes.data) == bytes.size || why.Reject(value, "a str with no NUL in it");
    }
  }
  static T Read(const TVMFFIAny& value) {
    TVMFFIByteArray bytes = tfk_bytes_of(&value);
    if constexpr (kIsStringLike<T>) {
      return T(bytes.data, bytes.size);
    } else {
      return value.type_index == kTVMFFINone ? nullptr : bytes.data;
    }
  }
  static TVMFFIAny Write(const T& text) {
    if constexpr (!kIsStringLike<T>) {
      if (!text) return Tagged(kTVMFFINone);
    }
    return SharedValue(::tvm::ffi::String(text).get());
  }
};

// tvm::ffi::Optional and std::optional.
template <class O>
struct Codec<O, EnableIf<kIsOptionalLike<O> && kReadable<typename O::value_type>>> {
  using Item = typename O::value_type;
  static constexpr auto kName = Join(Codec<Item>::kName.text, " | None");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return value.type_index == kTVMFFINone || Codec<Item>::Fits(value, why);
  }
  static O Read(const TVMFFIAny& value) {
    return value.type_index == kTVMFFINone ? O() : O(Codec<Item>::Read(value));
  }
  template <class T = Item, Require<kWritable<T>> = 0>
  static TVMFFIAny Write(const O& optional) {
    return optional.has_value() ? Codec<T>::Write(*optional) : Tagged(kTVMFFINone);
  }
};

}  // namespace tfk::detail

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/values.h>
#endif
#endif  // TFK_DETAIL_CODEC_H_
