// Tables of X(type, size, alignment). The host compiler asserts them of its stand-ins, and NVRTC of
// CUDA's own types, which proves that a launcher and its kernel agree. This includes nothing.
#ifndef TFK_DETAIL_CUDA_LAYOUTS_H_
#define TFK_DETAIL_CUDA_LAYOUTS_H_

// Where char is unsigned, the build tells both compilers. Were each to ask itself, both would pass.
#ifndef TFK_DETAIL_CHAR_IS_SIGNED
#define TFK_DETAIL_CHAR_IS_SIGNED 1
#endif

// clang-format off
#define TFK_DETAIL_FUNDAMENTAL_LAYOUTS(X)                                                   \
  X(bool, 1, 1) X(short, 2, 2) X(int, 4, 4) X(long, 8, 8) X(long long, 8, 8)                \
  X(float, 4, 4) X(double, 8, 8) X(wchar_t, 4, 4) X(void*, 8, 8) X(decltype(sizeof 0), 8, 8) \
  X(char[(char(-1) < 0) == TFK_DETAIL_CHAR_IS_SIGNED ? 1 : 2], 1, 1)                        \
  X(decltype(::tfk::Span<float, 1>()), 24, 8) X(decltype(::tfk::Span<char, 3>()), 56, 8)

// CUDA 13 deprecates the five types that are 32 bytes long.
#define TFK_DETAIL_CUDA_LAYOUTS(X)                                                        \
  X(dim3, 12, 4)                                                                          \
  X(char1, 1, 1) X(char2, 2, 2) X(char3, 3, 1) X(char4, 4, 4)                             \
  X(uchar1, 1, 1) X(uchar2, 2, 2) X(uchar3, 3, 1) X(uchar4, 4, 4)                         \
  X(short1, 2, 2) X(short2, 4, 4) X(short3, 6, 2) X(short4, 8, 8)                         \
  X(ushort1, 2, 2) X(ushort2, 4, 4) X(ushort3, 6, 2) X(ushort4, 8, 8)                     \
  X(int1, 4, 4) X(int2, 8, 8) X(int3, 12, 4) X(int4, 16, 16)                              \
  X(uint1, 4, 4) X(uint2, 8, 8) X(uint3, 12, 4) X(uint4, 16, 16)                          \
  X(float1, 4, 4) X(float2, 8, 8) X(float3, 12, 4) X(float4, 16, 16)                      \
  X(long1, 8, 8) X(long2, 16, 16) X(long3, 24, 8) X(long4, 32, 16)                        \
  X(ulong1, 8, 8) X(ulong2, 16, 16) X(ulong3, 24, 8) X(ulong4, 32, 16)                    \
  X(longlong1, 8, 8) X(longlong2, 16, 16) X(longlong3, 24, 8) X(longlong4, 32, 16)        \
  X(ulonglong1, 8, 8) X(ulonglong2, 16, 16) X(ulonglong3, 24, 8) X(ulonglong4, 32, 16)    \
  X(double1, 8, 8) X(double2, 16, 16) X(double3, 24, 8) X(double4, 32, 16)

#define TFK_DETAIL_CUDA_13_LAYOUTS(X)                                                     \
  X(long4_16a, 32, 16) X(ulong4_16a, 32, 16) X(double4_16a, 32, 16)                       \
  X(long4_32a, 32, 32) X(ulong4_32a, 32, 32) X(double4_32a, 32, 32)                       \
  X(longlong4_16a, 32, 16) X(ulonglong4_16a, 32, 16)                                      \
  X(longlong4_32a, 32, 32) X(ulonglong4_32a, 32, 32)

#define TFK_DETAIL_CUDA_FP16_LAYOUTS(X) X(__half, 2, 2) X(__half2, 4, 4)

#define TFK_DETAIL_CUDA_BF16_LAYOUTS(X) X(__nv_bfloat16, 2, 2) X(__nv_bfloat162, 4, 4)

#define TFK_DETAIL_CUDA_FP8_LAYOUTS(X)                                       \
  X(__nv_fp8_e4m3, 1, 1) X(__nv_fp8x2_e4m3, 2, 2) X(__nv_fp8x4_e4m3, 4, 4)   \
  X(__nv_fp8_e5m2, 1, 1) X(__nv_fp8x2_e5m2, 2, 2) X(__nv_fp8x4_e5m2, 4, 4)

// These are in cuda_fp8.h from CUDA 12.8 on.
#define TFK_DETAIL_CUDA_E8M0_LAYOUTS(X) \
  X(__nv_fp8_e8m0, 1, 1) X(__nv_fp8x2_e8m0, 2, 2) X(__nv_fp8x4_e8m0, 4, 4)
// clang-format on

// An X for the tables.
#define TFK_DETAIL_ASSERT_LAYOUT(type, size, alignment)             \
  static_assert(sizeof(type) == size && alignof(type) == alignment, \
                "tfk: the host and the device disagree on " #type);

#endif  // TFK_DETAIL_CUDA_LAYOUTS_H_
