// Indexing with [i][j]. A packed accessor holds its own sizes and strides, so a kernel can take it.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/util/ArrayRef.h>

namespace at {

template <class T>
struct DefaultPtrTraits {
  using PtrType = T*;
};

template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};

template <class T, size_t Rank, template <class> class PtrTraits = DefaultPtrTraits,
          class Index = int64_t>
class TensorAccessor {
 public:
  using PtrType = typename PtrTraits<T>::PtrType;

  C10_HOST_DEVICE TensorAccessor(PtrType data, const Index* sizes, const Index* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  C10_HOST_DEVICE T* data() const { return data_; }
  C10_HOST_DEVICE Index size(Index axis) const { return sizes_[axis]; }
  C10_HOST_DEVICE Index stride(Index axis) const { return strides_[axis]; }
  ArrayRef<Index> sizes() const { return {sizes_, Rank}; }
  ArrayRef<Index> strides() const { return {strides_, Rank}; }

  C10_HOST_DEVICE decltype(auto) operator[](Index index) const {
    if constexpr (Rank == 1) {
      return data_[strides_[0] * index];
    } else {
      return TensorAccessor<T, Rank - 1, PtrTraits, Index>(data_ + strides_[0] * index, sizes_ + 1,
                                                           strides_ + 1);
    }
  }

 private:
  PtrType data_;
  const Index *sizes_, *strides_;
};

template <class T, size_t Rank, template <class> class PtrTraits = DefaultPtrTraits,
          class Index = int64_t>
class GenericPackedTensorAccessor {
 public:
  using PtrType = typename PtrTraits<T>::PtrType;

  template <class Given>
  GenericPackedTensorAccessor(PtrType data, const Given* sizes, const Given* strides)
      : data_(data) {
    for (size_t axis = 0; axis < Rank; ++axis) {
      sizes_[axis] = static_cast<Index>(sizes[axis]);
      strides_[axis] = static_cast<Index>(strides[axis]);
    }
  }

  C10_HOST_DEVICE T* data() const { return data_; }
  C10_HOST_DEVICE Index size(Index axis) const { return sizes_[axis]; }
  C10_HOST_DEVICE Index stride(Index axis) const { return strides_[axis]; }

  C10_HOST_DEVICE decltype(auto) operator[](Index index) const {
    return TensorAccessor<T, Rank, PtrTraits, Index>(data_, sizes_, strides_)[index];
  }

 private:
  PtrType data_;
  Index sizes_[Rank], strides_[Rank];
};

template <class T, size_t Rank, template <class> class PtrTraits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, Rank, PtrTraits, int32_t>;
template <class T, size_t Rank, template <class> class PtrTraits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, Rank, PtrTraits, int64_t>;
template <class T, size_t Rank, template <class> class PtrTraits = DefaultPtrTraits,
          class Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, Rank, PtrTraits, Index>;

}  // namespace at
