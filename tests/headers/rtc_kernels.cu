// Device code that nvcc and NVRTC must turn into the same instructions.
using namespace tfk::cuda;

#define KERNEL(name, ...) extern "C" __global__ void name(__VA_ARGS__)
#define GIVES(name, expression)                                           \
  KERNEL(name, void* out, float f, double d, int i, long l, tfk::f16 h) { \
    auto result = expression;                                             \
    *static_cast<decltype(result)*>(out) = result;                        \
  }

GIVES(exp_of_float, std::exp(f))
GIVES(root_of_half, std::sqrt(h))
GIVES(size_of_float, abs(f))
GIVES(size_of_long, std::abs(l))
GIVES(power_of_float, pow(f, f))
GIVES(power_by_int, std::pow(f, i))
GIVES(power_by_double, pow(f, d))
GIVES(is_nan, std::isnan(f))
GIVES(sign_of_double, signbit(d))
GIVES(to_f16, tfk::f16(f))
GIVES(to_bf16, tfk::bf16(f))
GIVES(to_f8, tfk::f8_e4m3fn(f))
GIVES(add_atomically, atomicAdd(static_cast<tfk::f16*>(out), h))

KERNEL(add_bias, In<float, "... n"> x, Optional<In<float, "n", tfk::strided>> bias,
       Out<tfk::bf16, "... n", tfk::zeroed> y) {
  y(blockIdx.x, threadIdx.x) = x(blockIdx.x, threadIdx.x) + (bias ? (*bias)(threadIdx.x) : 0);
}

KERNEL(move_tile, In<float, "n"> x, Out<float, "n"> y) {
  float tile[2];
  tfk::load_tile(tile, x, {2 * threadIdx.x}, -INFINITY);
  tfk::store_tile(y, {2 * threadIdx.x}, tile);
}
