// The dtypes, and the C++ types of their elements.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/util/Exception.h>
#include <c10/util/Half.h>

// Each has torch's name and number, its name in Python, DLPack's code and bits, and its element
// type as torch prints it. The first list has those whose element type exists here. They are
// searched in order.
#define TFK_TORCH_ELEMENTS(X)                                                  \
  X(Float, 6, float32, kDLFloat, 32, float)                                    \
  X(Half, 5, float16, kDLFloat, 16, c10::Half)                                 \
  X(BFloat16, 15, bfloat16, kDLBfloat, 16, c10::BFloat16)                      \
  X(Byte, 0, uint8, kDLUInt, 8, unsigned char)                                 \
  X(Char, 1, int8, kDLInt, 8, signed char)                                     \
  X(Short, 2, int16, kDLInt, 16, short int)                                    \
  X(Int, 3, int32, kDLInt, 32, int)                                            \
  X(Long, 4, int64, kDLInt, 64, long int)                                      \
  X(Double, 7, float64, kDLFloat, 64, double)                                  \
  X(Bool, 11, bool, kDLBool, 8, bool)                                          \
  X(Float8_e5m2, 23, float8_e5m2, kDLFloat8_e5m2, 8, c10::Float8_e5m2)         \
  X(Float8_e4m3fn, 24, float8_e4m3fn, kDLFloat8_e4m3fn, 8, c10::Float8_e4m3fn) \
  X(UInt16, 27, uint16, kDLUInt, 16, short unsigned int)                       \
  X(UInt32, 28, uint32, kDLUInt, 32, unsigned int)                             \
  X(UInt64, 29, uint64, kDLUInt, 64, long unsigned int)
#define TFK_TORCH_DTYPES(X)                                                            \
  TFK_TORCH_ELEMENTS(X)                                                                \
  X(ComplexHalf, 8, complex32, kDLComplex, 32, c10::complex<c10::Half>)                \
  X(ComplexFloat, 9, complex64, kDLComplex, 64, c10::complex<float>)                   \
  X(ComplexDouble, 10, complex128, kDLComplex, 128, c10::complex<double>)              \
  X(Float8_e5m2fnuz, 25, float8_e5m2fnuz, kDLFloat8_e5m2fnuz, 8, c10::Float8_e5m2fnuz) \
  X(Float8_e4m3fnuz, 26, float8_e4m3fnuz, kDLFloat8_e4m3fnuz, 8, c10::Float8_e4m3fnuz) \
  X(Float8_e8m0fnu, 44, float8_e8m0fnu, kDLFloat8_e8m0fnu, 8, c10::Float8_e8m0fnu)     \
  X(Float4_e2m1fn_x2, 45, float4_e2m1fn_x2, kDLFloat4_e2m1fn, 4, c10::Float4_e2m1fn_x2)

namespace c10 {

#define TFK_TORCH_ENUMERATOR(name, number, ...) name = number,
enum class ScalarType : int8_t { TFK_TORCH_DTYPES(TFK_TORCH_ENUMERATOR) Undefined = 46 };
#undef TFK_TORCH_ENUMERATOR

#define TFK_TORCH_CONSTANT(name, ...) constexpr ScalarType k##name = ScalarType::name;
TFK_TORCH_DTYPES(TFK_TORCH_CONSTANT)
#undef TFK_TORCH_CONSTANT

template <class T>
struct CppTypeToScalarType {
  static_assert(::tfk::aten::kNever<T>,
                "tfk: torch has no dtype of this element type; take at::Half for half, int64_t for "
                "long long, and so on, and cast the pointer");
  static constexpr ScalarType value = ScalarType::Undefined;
};

namespace impl {
template <ScalarType>
struct ScalarTypeToCPPType;
template <ScalarType Type>
using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<Type>::type;
}  // namespace impl

#define TFK_TORCH_ELEMENT(name, number, python, code, bits, Element) \
  template <>                                                        \
  struct CppTypeToScalarType<Element> {                              \
    static constexpr ScalarType value = k##name;                     \
    constexpr operator ScalarType() const { return value; }          \
    constexpr ScalarType operator()() const { return value; }        \
  };                                                                 \
  template <>                                                        \
  struct impl::ScalarTypeToCPPType<k##name> : ::tfk::aten::Is<Element> {};
TFK_TORCH_ELEMENTS(TFK_TORCH_ELEMENT)
#undef TFK_TORCH_ELEMENT

}  // namespace c10

namespace tfk::aten {

struct DType {
  c10::ScalarType type;
  DLDataType dlpack;
  const char *name, *python, *element;
};

// The last is for any other.
inline constexpr DType kDTypes[] = {
#define TFK_TORCH_ROW(name, number, python, code, bits, Element) \
  {c10::k##name, {code, bits, bits == 4 ? 2 : 1}, #name, #python, #Element},
    TFK_TORCH_DTYPES(TFK_TORCH_ROW)
#undef TFK_TORCH_ROW
        {c10::ScalarType::Undefined, {kDLOpaqueHandle, 0, 0}, "Undefined", nullptr, "Undefined"}};

const DType& DTypeOf(c10::ScalarType type);

c10::ScalarType ScalarTypeOf(DLDataType dtype);

}  // namespace tfk::aten

namespace c10 {

inline const char* toString(ScalarType type) { return ::tfk::aten::DTypeOf(type).name; }
inline const char* NameIn(::tfk::aten::Is<ScalarType>, ScalarType type) { return toString(type); }

inline size_t elementSize(ScalarType type) {
  DLDataType dtype = ::tfk::aten::DTypeOf(type).dlpack;
  if (!dtype.bits) ::tfk::aten::Fail("RuntimeError", "an undefined dtype has no size");
  return dtype.bits * dtype.lanes / 8;
}
inline bool isComplexType(ScalarType type) {
  return ::tfk::aten::DTypeOf(type).dlpack.code == kDLComplex;
}
inline bool isFloatingType(ScalarType type) {
  int code = ::tfk::aten::DTypeOf(type).dlpack.code;
  return code == kDLFloat || code == kDLBfloat || code > kDLBool;
}
inline bool isIntegralType(ScalarType type, bool include_bool) {
  return ::tfk::aten::DTypeOf(type).dlpack.code <= kDLUInt || (include_bool && type == kBool);
}

// What `Tensor::dtype()` gives.
class TypeMeta {
 public:
  explicit constexpr TypeMeta(ScalarType type = ScalarType::Undefined) : type_(type) {}
  template <class T>
  static constexpr TypeMeta Make() {
    return TypeMeta(CppTypeToScalarType<T>::value);
  }

  ScalarType toScalarType() const { return type_; }
  size_t itemsize() const { return elementSize(type_); }
  template <class String = std::string>
  String name() const {
    return ::tfk::aten::DTypeOf(type_).element;
  }
  void PrintTo(::tfk::aten::Text& text) const {
    text.Format("%s", ::tfk::aten::DTypeOf(type_).element);
  }

  friend bool operator==(TypeMeta a, TypeMeta b) { return a.type_ == b.type_; }
  friend bool operator!=(TypeMeta a, TypeMeta b) { return a.type_ != b.type_; }
  friend bool operator==(TypeMeta a, ScalarType b) { return a.type_ == b; }
  friend bool operator!=(TypeMeta a, ScalarType b) { return a.type_ != b; }
  friend bool operator==(ScalarType a, TypeMeta b) { return a == b.type_; }
  friend bool operator!=(ScalarType a, TypeMeta b) { return a != b.type_; }

 private:
  ScalarType type_;
};

inline ScalarType typeMetaToScalarType(TypeMeta meta) { return meta.toScalarType(); }
inline TypeMeta scalarTypeToTypeMeta(ScalarType type) { return TypeMeta(type); }

}  // namespace c10

namespace caffe2 {
using c10::TypeMeta;
}

namespace torch {
using Dtype = ScalarType;
constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr Dtype kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr Dtype kU16 = kUInt16, kU32 = kUInt32, kU64 = kUInt64;
constexpr Dtype kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr Dtype kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
}  // namespace torch

namespace tfk::detail {

template <>
struct Codec<c10::ScalarType> {
  static constexpr auto kName = Codec<DLDataType>::kName;
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return value.type_index == kTVMFFIDataType || why.Reject(value, "a dtype");
  }
  static c10::ScalarType Read(const TVMFFIAny& value) { return aten::ScalarTypeOf(value.v_dtype); }
  static TVMFFIAny Write(c10::ScalarType type) {
    const aten::DType& row = aten::DTypeOf(type);
    return row.python ? Codec<DLDataType>::Write(row.dlpack) : Tagged(kTVMFFINone);
  }
};

}  // namespace tfk::detail

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk_torch/support/dtypes.h>
#endif
