#include <tfk/detail/bare.h>
#include <tfk/detail/driver_launch.h>
#include <tfk/detail/templates.h>

using namespace tfk::cpu;
using tfk::detail::GivenExtent, tfk::detail::Received;

// The last default is left to C++, as it has a name in it.
constexpr float kStep = 1;
void count(In<int, "m"> x, int n, Out<float, "n", tfk::zeroed> y,
           Optional<Out<int, "1", tfk::zeroed>> total = {}, float step = kStep) {
  for (int64_t i = 0; i < x.size(0); ++i) y(x(i)) += step;
}

void add_each(tvm::ffi::Array<In<float, "n">> xs,
              tvm::ffi::Array<Out<float, "n", tfk::zeroed>> ys) {
  for (size_t item = 0; item < xs.size(); ++item) {
    for (int64_t i = 0; i < xs[item].size(0); ++i) ys[item](i) += xs[item](i);
  }
}

void extents(In<float, "n"> x, Out<int, "7"> y, int first = 2, GivenExtent grid = {},
             GivenExtent block = {}, size_t shared_bytes = 0) {
  tfk::detail::Planned plan(grid, block, shared_bytes);
  y(0) = first;
  for (int i = 0; i < 3; ++i) y(1 + i) = plan.grid[i], y(4 + i) = plan.block[i];
}

void untyped(Received<void(const void*)> any, Received<void(float2*)> pairs,
             tfk::cuda::In<float, "..."> x, tfk::cuda::Out<float, "..."> y) {}

template <class Function>
constexpr bool Takes(const char* dims, DLDataType dtype, int access) {
  TFKParameter has = tfk::detail::Passed<Received<Function>>::kParameter;
  return has.dims[1] == dims[1] && has.dtype.code == dtype.code && has.dtype.bits == dtype.bits &&
         has.access == access;
}

struct Opaque;
static_assert(Takes<void(const float x[][3])>("*3", {kDLFloat, 32, 1}, kTFKIn));
static_assert(Takes<void(volatile int* const x)>("*", {kDLInt, 32, 1}, kTFKInOut));
static_assert(Takes<void(const volatile int* x)>("*", {kDLInt, 32, 1}, kTFKIn));
static_assert(Takes<void(uchar4* x)>("*4", {kDLUInt, 8, 1}, kTFKInOut));
static_assert(Takes<void(nv_bfloat162* x)>("*2", {kDLBfloat, 16, 1}, kTFKInOut));
static_assert(Takes<void(__nv_fp8x4_e4m3* x)>("*4", {kDLFloat8_e4m3fn, 8, 1}, kTFKInOut));
static_assert(Takes<void(const float** x)>("*8", {}, kTFKInOut));
static_assert(Takes<void(Opaque* x)>("*", {}, kTFKInOut));
static_assert(Takes<void(const tfk::detail::Placeholder<0, int>* x)>("*", {255, 8, 3}, kTFKIn));
static_assert(min(-1, 2u) == 2 && max(1, 2.5) == 2.5 && min(__builtin_nanf(""), 1.0f) == 1);
