// One of each kind of signature that a stub has to spell.
#include <tvm/ffi/tvm_ffi.h>

#include <limits>

using namespace tfk::cpu;
namespace ffi = tvm::ffi;

/// Scales x.
///
/// A """quoted""" word, a \n backslash and an é.
template <class T>
void scale(In<T, "n"> x, Out<T, "n"> y, double factor = 2.5, bool negate = false) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) * (negate ? -factor : factor);
}

int64_t fill(Out<float, "n"> y, int64_t n) {
  for (int64_t i = 0; i < n; ++i) y(i) = 1;
  return n;
}

/// Ends with a "quote"
ffi::String str(ffi::String text = "it's",
                double lambda = std::numeric_limits<double>::infinity()) {
  return text;
}

ffi::Array<int64_t> tuple(ffi::Array<int64_t> items, ffi::Optional<int64_t> limit) { return items; }

DLDataType unnamed(ffi::TensorView x, DLDevice, void* pointer = nullptr) { return x.dtype(); }

int pass() { return 1; }

bool has_avx2() {
#ifdef __AVX2__
  return true;
#else
  return false;
#endif
}

extern "C" int __tvm_ffi_by_hand(void*, const TVMFFIAny*, int32_t, TVMFFIAny*) { return 0; }
