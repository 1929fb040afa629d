// One library that every kind of host is given.
using namespace tfk::cpu;
namespace ffi = tvm::ffi;

void add_one(In<float, "n"> x, Out<float, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) + 1;
}

template <class T>
void scale(In<T, "n", tfk::strided> x, Out<T, "n"> y, double by = 2) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = static_cast<T>(x(i) * by);
}

int64_t split(In<float, "n"> x, Out<float, "n"> low, Out<float, "n"> high) {
  for (int64_t i = 0; i < x.size(0); ++i) low(i) = x(i) - 1, high(i) = x(i) + 1;
  return x.size(0);
}

bool is_aligned(In<float, "n">, Out<float, "n", tfk::aligned<65536>> y) {
  return reinterpret_cast<uintptr_t>(y.data()) % 65536 == 0;
}

ffi::Tensor full(ffi::TensorView like, int64_t count, float value) {
  auto y = ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, {count}, like.dtype(), like.device());
  for (int64_t i = 0; i < count; ++i) static_cast<float*>(y.data_ptr())[i] = value;
  return y;
}

ffi::Tensor empty_on(DLDevice device) {
  return ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, {1}, {kDLFloat, 32, 1}, device);
}

// Written as plain kernels are: it trusts that strides exist and that the offset is zero.
float last(ffi::TensorView x) {
  return static_cast<float*>(x.data_ptr())[(x.size(0) - 1) * x.stride(0)];
}

ffi::Tensor same_tensor(ffi::Tensor x) { return x; }
ffi::Any echo(ffi::Any value) { return value; }
double mix(int32_t a, float b, bool negate) { return negate ? -(a + b) : a + b; }
int64_t or_seven(ffi::Optional<int64_t> value) { return value.value_or(7); }
bool has_tensor(ffi::Optional<ffi::TensorView> x) { return x.has_value(); }
uint64_t twice(uint64_t value) { return 2 * value; }
ffi::String same_text(ffi::String text) { return text; }
ffi::Bytes same_bytes(ffi::Bytes data) { return data; }
int64_t length(const char* text) { return strlen(text); }
int64_t product(ffi::Shape shape) { return shape.Product(); }
ffi::Shape shape_of(ffi::TensorView x) { return x.shape(); }

ffi::Array<int64_t> appended(ffi::Array<int64_t> items, int64_t item) {
  items.push_back(item);
  return items;
}

int64_t stream_of(int32_t device) {
  return reinterpret_cast<int64_t>(TVMFFIEnvGetStream(kDLCUDA, device));
}

void fail(ffi::String kind, ffi::String message) { throw ffi::Error(kind, message); }

extern "C" int __tvm_ffi_fail_by_hand(void*, const TVMFFIAny*, int32_t, TVMFFIAny*) {
  TVMFFIErrorSetRaisedFromCStr("KeyError", "from C");
  return -1;
}
