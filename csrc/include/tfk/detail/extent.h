// The sizes of a grid, a block or a cluster. `dim3` is CUDA's, or that of cuda_types.h.
#ifndef TFK_DETAIL_EXTENT_H_
#define TFK_DETAIL_EXTENT_H_

#include <tfk/detail/failure.h>

namespace tfk::detail {

// A dim3 that refuses the 64-bit sizes which dim3 would silently cut short.
struct Extent {
  Extent(dim3 sizes) : sizes(sizes) {}
  template <class X, class Y = int, class Z = int, Require<kIsIntegral<X>> = 0>
  Extent(X x, Y y = 1, Z z = 1) : sizes(Narrow(x), Narrow(y), Narrow(z)) {}

  static unsigned Narrow(int64_t size) {
    if (size < 0 || size > INT32_MAX) {
      Fail("ValueError", "a launch cannot have %ld blocks or threads on one axis", long(size));
    }
    return static_cast<unsigned>(size);
  }

  dim3 sizes;
};

}  // namespace tfk::detail
#endif  // TFK_DETAIL_EXTENT_H_
