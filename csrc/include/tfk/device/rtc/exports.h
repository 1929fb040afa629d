// Serves the code by which NVRTC finds the exported kernels. The launcher's compiler reads the same
// selection with tfk/detail/templates.h, and it is the one that reports a misfit.
#ifndef TFK_DEVICE_RTC_EXPORTS_H_
#define TFK_DEVICE_RTC_EXPORTS_H_

#include <tfk/detail/cuda_layouts.h>
#include <tfk/device/agreement.h>

namespace tfk::detail {

template <class Declaration, class Function>
struct Selected : Is<Declaration> {};

struct NoMatch {
  static constexpr auto tfk_facts = &tfk_agreed<>;
  static consteval auto tfk_global() { return tfk_facts; }
};

template <int64_t kNumber>
struct Number {
  template <class T>
  constexpr operator T() const {
    return static_cast<T>(kNumber);
  }
};

}  // namespace tfk::detail

TFK_DETAIL_FUNDAMENTAL_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
#if __CUDACC_VER_MAJOR__ >= 13
TFK_DETAIL_CUDA_13_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
#endif

#endif  // TFK_DEVICE_RTC_EXPORTS_H_
