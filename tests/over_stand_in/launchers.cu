// Launchers as the loader writes them for bare kernels. nvcc compiles this, and so does the host
// compiler with TFK_DRIVER_LAUNCH, where the kernels are only names in images that hold no code.
#include <tfk/detail/bare.h>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define KERNEL(name, ...) \
  __global__ void name(__VA_ARGS__) {}
#define LAUNCH(kernel, ...) tfk::launch(kernel, __VA_ARGS__)
#else
#include <tfk/detail/driver_launch.h>
#define KERNEL(name, ...) void name(__VA_ARGS__);
#define LAUNCH(kernel, ...) tfk::detail::LaunchLoaded<decltype(kernel)>(__VA_ARGS__)
#endif

using namespace tfk::cuda;
using tfk::detail::GivenExtent, tfk::detail::Received;

struct Triple {
  int x;
  float y, z;
};

KERNEL(Scale, const float* __restrict__, float*, float)
KERNEL(Pointers, const void*, float4*, const float2*, half2*, Triple*)
KERNEL(Numbers, int, unsigned long, bool, double, half, nv_bfloat16)
KERNEL(Hungry, float*)

void scale(Received<void(const float* __restrict__ x)> x, Received<void(float y[])> y, float by = 2,
           GivenExtent grid = {}, GivenExtent block = {}, size_t shared_bytes = 0) {
  LAUNCH(Scale, grid, block, shared_bytes)(x, y, by);
}

void pointers(Received<void(const void*)> any = nullptr, Received<void(float4*)> fours = nullptr,
              Received<void(const float2*)> pairs = nullptr,
              Received<void(half2*)> halves = nullptr, Received<void(Triple*)> triples = nullptr) {
  LAUNCH(Pointers, 1, 1)(any, fours, pairs, halves, triples);
}

void numbers(int a, unsigned long b, bool c, double d, half e, nv_bfloat16 f = 1.0f) {
  LAUNCH(Numbers, {min(a, 3), max(a, 3)}, dim3(1, 2, 3))(a, b, c, d, e, f);
}

void add_into(Received<void(const float*)> x, int64_t n, Out<float, "n", tfk::zeroed> y) {
  LAUNCH(Scale, tfk::sm_count(), 32)(x, y.data(), float(n));
}

void cooperate(Received<void(float*)> y, int blocks) {
  LAUNCH(Hungry, blocks, 1024, 0, tfk::cooperative)(y);
}

void reside(Received<void(float*)> y, int threads, size_t bytes) {
  LAUNCH(Hungry, tfk::resident_grid, threads, bytes, tfk::dependent, tfk::cooperative)(y);
}

void group(Received<void(float*)> y, int blocks, int size) {
  if (blocks < 0) return LAUNCH(Hungry, tfk::resident_grid, 1024, 0, tfk::cluster(size, 2))(y);
  LAUNCH(Hungry, blocks, 32, 0, tfk::cluster(size))(y);
}

#ifndef __CUDACC__
#define SCALE "_Z5ScalePKfPff"
#define POINTERS "_Z8PointersPKvP6float4PK6float2P7__half2P6Triple"
#define NUMBERS "_Z7Numbersimbd6__half13__nv_bfloat16"
#define HUNGRY "_Z6HungryPf"
#define IMAGE(arch)                                                                                \
  ".target sm_" #arch " .entry " SCALE "( .entry " POINTERS "( .entry " NUMBERS "( .entry " HUNGRY \
  "("
const char* const tfk_kernel_names[] = {SCALE, POINTERS, NUMBERS, HUNGRY};
const void* const tfk_device_images[] = {IMAGE(90), IMAGE(80), nullptr};

template <auto kLauncher, int kKernel>
struct Declaration {
  static constexpr auto tfk_function = kLauncher;
  static constexpr const char *tfk_names = nullptr, *tfk_doc = nullptr;
  static constexpr int tfk_kernel = kKernel;
};
TFK_DETAIL_DESCRIBE(scale, scale, Declaration<scale, 0>)
TFK_DETAIL_DESCRIBE(add_into, add_into, Declaration<add_into, 0>)
TFK_DETAIL_DESCRIBE(pointers, pointers, Declaration<pointers, 1>)
TFK_DETAIL_DESCRIBE(numbers, numbers, Declaration<numbers, 2>)
TFK_DETAIL_DESCRIBE(cooperate, cooperate, Declaration<cooperate, 3>)
TFK_DETAIL_DESCRIBE(reside, reside, Declaration<reside, 3>)
TFK_DETAIL_DESCRIBE(group, group, Declaration<group, 3>)
#endif
