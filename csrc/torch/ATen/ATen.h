// All of ATen that these headers have.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <ATen/AccumulateType.h>
#include <ATen/Dispatch.h>
#include <ATen/Parallel.h>
#include <c10/util/irange.h>

namespace at {

// While it lives, views and copies of a tensor that requires grad are not recorded.
class NoGradGuard {
 public:
  NoGradGuard() : was_enabled_(::tfk::aten::Ask<bool>("swap_grad_mode", false)) {}
  NoGradGuard(const NoGradGuard&) = delete;
  ~NoGradGuard() { ::tfk::aten::Ask<void>("swap_grad_mode", was_enabled_); }

 private:
  bool was_enabled_;
};

}  // namespace at

#define TORCH_LIBRARY(name, m)                                                   \
  static_assert(false,                                                           \
                "tfk: TORCH_LIBRARY needs libtorch; bind with PYBIND11_MODULE, " \
                "and make an operator with tvm_ffi_kernels.torch.op");           \
  template <class Library>                                                       \
  void tfk_torch_library(Library& m)
#define TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define TORCH_LIBRARY_IMPL(name, key, m) TORCH_LIBRARY(name, m)
