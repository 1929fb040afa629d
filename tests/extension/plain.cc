// Kernels on the tvm::ffi surface, shared by the tests of the call path.
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/tvm_ffi.h>

#include <stdexcept>
#include <string>
#include <thread>

namespace ffi = tvm::ffi;
using ffi::Array;
using ffi::Tensor;
using ffi::TensorView;

namespace kernels {

void add_one(TensorView x, TensorView y) {
  TVM_FFI_CHECK_EQ(x->ndim, 1, ValueError) << "x must be a vector";
  for (int64_t i = 0; i < x.size(0); ++i) {
    static_cast<float*>(y.data_ptr())[i * y.stride(0)] =
        static_cast<float*>(x->data)[i * x->strides[0]] + 1;
  }
}

ffi::Tuple<int64_t, ffi::Shape, ffi::Shape, DLDataType, DLDevice, uint64_t, bool> describe(
    TensorView x) {
  return {reinterpret_cast<int64_t>(x.data_ptr()),
          x.shape(),
          x.strides(),
          x.dtype(),
          x.device(),
          x.byte_offset(),
          x.IsContiguous()};
}

// The items in row-major order, each found through the strides.
ffi::Bytes items(TensorView x) {
  std::string bytes;
  int64_t size = x.dtype().bits / 8;
  for (int64_t item = 0; item < x.numel(); ++item) {
    int64_t offset = 0, rest = item;
    for (int axis = x.ndim() - 1; axis >= 0; rest /= x.size(axis--)) {
      offset += rest % x.size(axis) * x.stride(axis);
    }
    bytes.append(static_cast<char*>(x.data_ptr()) + offset * size, size);
  }
  return bytes;
}

int last_byte(DLTensor* x) { return static_cast<uint8_t*>(x->data)[x->shape[0] - 1]; }

Tensor allocate(ffi::AnyView, ffi::Shape shape, DLDataType dtype) {
  Tensor out = Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, shape, dtype, {kDLCPU, 0});
  if (out.numel()) memset(out.data_ptr(), 0, ffi::GetDataSize(out));
  return out;
}

int64_t live_blocks = 0;

struct Counting {
  void AllocData(DLTensor* tensor, bool reversed) {
    block = static_cast<float*>(aligned_alloc(64, 64));
    for (int i = 0; i < 4; ++i) block[i] = i;
    tensor->data = block + (reversed ? 3 : 0);
    ++live_blocks;
  }
  void FreeData(DLTensor*) { free(block), --live_blocks; }
  float* block;
};

Tensor own_memory(ffi::AnyView, bool reversed = false) {
  return Tensor::FromNDAllocStrided(Counting(), {4}, {reversed ? -1 : 1}, {kDLFloat, 32, 1},
                                    {kDLCPU, 0}, reversed);
}

Tensor kept;
void keep(Tensor x) { kept = x; }
Tensor take() { return std::move(kept); }
void drop_on_a_thread() {
  std::thread([] { kept = Tensor(); }).join();
}

void fail(std::string how, int64_t mark = 0) {
  if (how == "check") TVM_FFI_ICHECK(mark < 0) << "mark " << mark;
  if (how == "bare") TVM_FFI_ICHECK_LT(size_t{3}, -1);
  if (how == "std") throw std::out_of_range("from the library");
  if (how == "int") throw 7;
  if (how == "axis") ffi::Shape({1}).at(3);
  if (how == "latin1") TVM_FFI_THROW(ValueError) << "caf\xe9";
  throw ffi::Error(how, "mark " + std::to_string(mark), "");
}

// Returns only once another thread has written to `flag`.
void wait_for(TensorView flag) {
  auto* items = static_cast<int32_t*>(flag.data_ptr());
  __atomic_store_n(items + 1, 1, __ATOMIC_SEQ_CST);
  while (!__atomic_load_n(items, __ATOMIC_SEQ_CST)) std::this_thread::yield();
}

template <class T, class Unused = void>
T echo(T value) {
  return value;
}

enum class Mode : uint8_t { kFast, kExact };

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_one, add_one);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(describe, describe);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(items, items);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(last_byte, last_byte);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(allocate, allocate);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(own_memory, own_memory);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(live_blocks, [] { return live_blocks; });
TVM_FFI_DLL_EXPORT_TYPED_FUNC(keep, keep);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(take, take);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(drop_on_a_thread, drop_on_a_thread);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fail, fail);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(wait_for, wait_for);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(any, (echo<ffi::Any, int>));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(tensor, echo<Tensor>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(boolean, echo<bool>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(int8, echo<int8_t>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(int32, echo<int32_t>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(int64, echo<int64_t>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(uint16, echo<uint16_t>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(uint64, echo<uint64_t>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(mode, echo<Mode>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(float32, echo<float>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(float64, echo<double>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(pointer, echo<void*>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(dtype, echo<DLDataType>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(device, echo<DLDevice>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(string, echo<ffi::String>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(std_string, echo<std::string>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(c_string, echo<const char*>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(optional, echo<ffi::Optional<int32_t>>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(nested, echo<Array<Array<int32_t>>>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(tensors, echo<Array<Tensor>>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(pair, (echo<ffi::Tuple<int, ffi::String>>));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(std_tuple, (echo<std::tuple<double, std::vector<std::string>>>));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(total_numel,
                              [](const std::vector<TensorView>& xs, std::optional<TensorView> y) {
                                int64_t total = y ? y->numel() : 0;
                                for (TensorView x : xs) total += x.numel();
                                return total;
                              });

}  // namespace kernels
