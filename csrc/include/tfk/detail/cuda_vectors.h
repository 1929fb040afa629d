// CUDA's vector types, for a unit with no CUDA header.
#ifndef TFK_DETAIL_CUDA_VECTORS_H_
#define TFK_DETAIL_CUDA_VECTORS_H_

// clang-format off
#define TFK_DETAIL_VECTORS(name, Item)                                                   \
  struct name##1 { Item x; };                                                            \
  struct alignas(2 * sizeof(Item)) name##2 { Item x, y; };                               \
  struct name##3 { Item x, y, z; };                                                      \
  struct alignas(sizeof(Item) < 4 ? 4 * sizeof(Item) : 16) name##4 { Item x, y, z, w; };
#define TFK_DETAIL_WIDE_VECTORS(name, Item)             \
  TFK_DETAIL_VECTORS(name, Item)                        \
  struct alignas(16) name##4_16a { Item x, y, z, w; };  \
  struct alignas(32) name##4_32a { Item x, y, z, w; };
TFK_DETAIL_VECTORS(char, signed char)
TFK_DETAIL_VECTORS(uchar, unsigned char)
TFK_DETAIL_VECTORS(short, short)
TFK_DETAIL_VECTORS(ushort, unsigned short)
TFK_DETAIL_VECTORS(int, int)
TFK_DETAIL_VECTORS(uint, unsigned)
TFK_DETAIL_VECTORS(float, float)
TFK_DETAIL_WIDE_VECTORS(long, long)
TFK_DETAIL_WIDE_VECTORS(ulong, unsigned long)
TFK_DETAIL_WIDE_VECTORS(longlong, long long)
TFK_DETAIL_WIDE_VECTORS(ulonglong, unsigned long long)
TFK_DETAIL_WIDE_VECTORS(double, double)
// clang-format on
#undef TFK_DETAIL_VECTORS
#undef TFK_DETAIL_WIDE_VECTORS

struct dim3 {
  constexpr dim3(unsigned vx = 1, unsigned vy = 1, unsigned vz = 1) : x(vx), y(vy), z(vz) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};

#endif  // TFK_DETAIL_CUDA_VECTORS_H_
