// Moves a block between a span and a C array, masking whatever lies outside the span.
//
// On the device, a __shared__ tile is moved by the whole block together: every thread must make
// the call, which has a barrier before and after. Any other tile is the calling thread's own.
#ifndef TFK_DEVICE_TILE_H_
#define TFK_DEVICE_TILE_H_

#include <tfk/device/span.h>

// Only a tile whose every index is known at compile time can live in a GPU's registers.
#if defined(__CUDACC__) && defined(TFK_DETAIL_ON_GPU)
#define TFK_DETAIL_UNROLL _Pragma("unroll (FitsRegisters ? kSize : 1)")
#else
#define TFK_DETAIL_UNROLL
#endif

namespace tfk {
namespace detail {

// Calls `visit(item, data, offset, inside)` for each item of the tile.
template <int Axis, bool FitsRegisters, class Tile, class T, int Rank, class Layout, class Visit>
TFK_HOST_DEVICE TFK_ALWAYS_INLINE void VisitAll(Tile& tile, const Span<T, Rank, Layout>& span,
                                                const PerAxis<Rank>& offsets, int64_t at,
                                                bool inside, Visit visit) {
  constexpr int kSize = sizeof(Tile) / sizeof(tile[0]);
  int64_t first = offsets.at[Axis], size = span.size(Axis), stride = span.stride(Axis);
  if constexpr (Axis + 1 < Rank) {
    TFK_DETAIL_UNROLL
    for (int64_t i = 0; i < kSize; ++i) {
      bool here = inside && first + i >= 0 && first + i < size;
      VisitAll<Axis + 1, FitsRegisters>(tile[i], span, offsets, at + (first + i) * stride, here,
                                        visit);
    }
  } else if (inside && first >= 0 && first + kSize <= size) {
    // With no test for each item, this loop vectorises.
    TFK_DETAIL_UNROLL
    for (int64_t i = 0; i < kSize; ++i)
      visit(tile[i], span.data(), at + (first + i) * stride, true);
  } else {
    TFK_DETAIL_UNROLL
    for (int64_t i = 0; i < kSize; ++i) {
      bool here = inside && first + i >= 0 && first + i < size;
      visit(tile[i], span.data(), at + (first + i) * stride, here);
    }
  }
}

// The same for the one item that is number `item` in row-major order.
template <int Axis, class Tile, class T, int Rank, class Layout, class Visit>
TFK_HOST_DEVICE TFK_ALWAYS_INLINE void VisitOne(Tile& tile, const Span<T, Rank, Layout>& span,
                                                const PerAxis<Rank>& offsets, unsigned item,
                                                int64_t at, bool inside, Visit visit) {
  if constexpr (Axis == Rank) {
    visit(tile, span.data(), at, inside);
  } else {
    constexpr unsigned kStep = sizeof(tile[0]) / sizeof(typename CArray<Tile>::Item);
    int64_t index = offsets.at[Axis] + item / kStep;
    VisitOne<Axis + 1>(tile[item / kStep], span, offsets, item % kStep,
                       at + index * span.stride(Axis),
                       inside && index >= 0 && index < span.size(Axis), visit);
  }
}

template <class Tile, class T, int Rank, class Layout, class Visit>
TFK_HOST_DEVICE TFK_ALWAYS_INLINE void VisitTile(Tile& tile, const Span<T, Rank, Layout>& span,
                                                 const PerAxis<Rank>& offsets, Visit visit) {
  static_assert(Rank > 0 && CArray<Tile>::kRank == Rank,
                "tfk: a tile is a C array with as many axes as the span");
#if defined(__CUDA_ARCH__) || defined(TFK_SIMULATE)
  if (__isShared(&tile)) {
    constexpr unsigned kItems = sizeof(Tile) / sizeof(typename CArray<Tile>::Item);
    unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    __syncthreads();
    for (unsigned item = thread; item < kItems; item += threads) {
      VisitOne<0>(tile, span, offsets, item, 0, true, visit);
    }
    __syncthreads();
    return;
  }
#endif
  VisitAll<0, sizeof(Tile) <= 512>(tile, span, offsets, 0, true, visit);
}

#undef TFK_DETAIL_UNROLL

}  // namespace detail

/// Fills `tile` from the block of `span` at `offsets`, and with `fill` where there is none.
template <class Tile, class T, int Rank, class Layout>
TFK_HOST_DEVICE void load_tile(Tile& tile, const Span<T, Rank, Layout>& span,
                               detail::Identity<detail::PerAxis<Rank>> offsets,
                               typename detail::CArray<Tile>::Item fill = {}) {
  using Item = typename detail::CArray<Tile>::Item;
  detail::VisitTile(tile, span, offsets, [fill](Item& item, T* data, int64_t at, bool inside) {
    item = inside ? static_cast<Item>(data[at]) : fill;
  });
}

/// Writes `tile` to the block of `span` at `offsets`, leaving out what falls outside.
template <class Tile, class T, int Rank, class Layout>
TFK_HOST_DEVICE void store_tile(const Span<T, Rank, Layout>& span,
                                detail::Identity<detail::PerAxis<Rank>> offsets, const Tile& tile) {
  using Item = typename detail::CArray<Tile>::Item;
  detail::VisitTile(tile, span, offsets, [](const Item& item, T* data, int64_t at, bool inside) {
    if (inside) data[at] = static_cast<T>(item);
  });
}

}  // namespace tfk
#endif  // TFK_DEVICE_TILE_H_
