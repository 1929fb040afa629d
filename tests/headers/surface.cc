// The C++ side of the tvm::ffi surface, checked from C++. Each export is one test.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

#include <iomanip>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

// Names that published sources take for themselves.
namespace ffi = tvm::ffi;
constexpr DLDevice cpu{kDLCPU, 0};
constexpr DLDataType dl_float32{kDLFloat, 32, 1};
inline bool operator==(DLDevice a, DLDevice b) { return a.device_type == b.device_type; }

using namespace ffi;

// Not one of the macros under test.
#define EXPECT(...) \
  if (!(__VA_ARGS__)) return "line " + std::to_string(__LINE__) + ": " #__VA_ARGS__
#define TEST(name)                           \
  std::string name();                        \
  TVM_FFI_DLL_EXPORT_TYPED_FUNC(name, name); \
  std::string name()
#define THROWN(...)                                 \
  [&]() -> std::string {                            \
    try {                                           \
      __VA_ARGS__;                                  \
    } catch (const Error& error) {                  \
      return error.kind() + ": " + error.message(); \
    }                                               \
    return "nothing";                               \
  }()

struct Malloc {
  void AllocData(DLTensor* tensor) { tensor->data = malloc(GetDataSize(*tensor)), ++*live; }
  void FreeData(DLTensor* tensor) { free(tensor->data), --*live; }
  int* live;
};

static_assert(!std::is_default_constructible_v<TensorView>);
static_assert(!std::is_constructible_v<TensorView, Tensor&&>);
static_assert(!std::is_constructible_v<Tensor, TensorView>);

TEST(tensor_accessors) {
  int live = 0;
  Tensor x = Tensor::FromNDAlloc(Malloc{&live}, {1, 2, 3}, dl_float32, cpu);
  TensorView view = x;
  EXPECT(x.strides() == Shape({6, 3, 1}) && view.shape() == x.sizes());
  EXPECT(view->shape[2] == 3 && view.size(-1) == 3 && x->ndim == 3 && view.stride(-2) == 3);
  EXPECT(view.numel() == 6 && GetDataSize(x) == 24 && GetDataSize(view) == 24);
  EXPECT(view.is_contiguous() && view.device() == cpu && view.dtype() == dl_float32);
  EXPECT(THROWN(view.size(3)) == "IndexError: axis 3 is out of range for a tensor of rank 3");
  EXPECT(THROWN(Tensor().ndim()) == "ValueError: the Tensor is null");
  EXPECT(GetDataSize(3, DLDataType{kDLInt, 4, 1}) == 2);
  return "ok";
}

TEST(tensor_ownership) {
  int live = 0;
  {
    Tensor x = Tensor::FromNDAlloc(Malloc{&live}, {4}, dl_float32, cpu);
    Tensor again = GetRef<Tensor>(x.get());
    EXPECT(again.same_as(x) && x.use_count() == 2);
    Tensor legacy = Tensor::FromDLPack(x.ToDLPack());
    Tensor versioned = Tensor::FromDLPackVersioned(x.ToDLPackVersioned());
    x = again = Tensor();
    EXPECT(live == 1 && !x.defined() && legacy.data_ptr() == versioned.data_ptr());
  }
  EXPECT(live == 0);
  EXPECT(THROWN(Tensor::FromNDAlloc(Malloc{&live}, {-1}, dl_float32, cpu)) != "nothing");
  return "ok";
}

TEST(null_strides_are_filled) {
  int64_t shape[] = {1, 2, 3};
  float data[6];
  DLManagedTensor managed = {{data, cpu, 3, dl_float32, shape, nullptr, 0}, nullptr, nullptr};
  EXPECT(IsContiguous(managed.dl_tensor));
  EXPECT(Tensor::FromDLPack(&managed).strides() == Shape({6, 3, 1}));
  return "ok";
}

TEST(any_owns_and_view_borrows) {
  int live = 0;
  Tensor x = Tensor::FromNDAlloc(Malloc{&live}, {4}, dl_float32, cpu);
  Any owner = x;
  AnyView borrowed = x;
  EXPECT(x.use_count() == 2 && owner.as<Tensor>().value().same_as(x));
  EXPECT(borrowed.as<TensorView>().value().data_ptr() == x.data_ptr());
  TensorView view = x;
  EXPECT(!AnyView(view).as<Tensor>().has_value() && AnyView(view).as<TensorView>().has_value());
  EXPECT(Any(3).cast<double>() == 3.0 && !Any(3).as<double>() && Any() == nullptr);
  EXPECT(Any(std::string("text")).cast<String>() == "text");
  EXPECT(THROWN(Any(1.5).cast<int>()) == "TypeError: the value must be int, got float");
  return "ok";
}

TEST(optional) {
  Optional<TensorView> none = std::nullopt;
  Optional<String> text = "a";
  Optional<int64_t> number = std::optional<int>(4);
  EXPECT(!none && none == std::nullopt && *text == "a" && number.value_or(1) == 4);
  EXPECT(!Optional<Tensor>(Tensor()).has_value() && Optional<String>(String()).has_value());
  text = Optional<String>();
  EXPECT(text.value_or("b") == "b");
  EXPECT(THROWN(none.value()) == "RuntimeError: value() of an empty Optional");
  return "ok";
}

TEST(arrays_copy_on_write) {
  Array<int64_t> a = {1, 2}, b = a;
  for (int i = 3; i <= 40; ++i) b.push_back(i);
  b.Set(0, 9);
  std::vector<int64_t> items(b.begin(), b.end());
  EXPECT(a.size() == 2 && a[0] == 1 && items.size() == 40 && items[0] == 9 && b.back() == 40);
  EXPECT(Array<int64_t>(items).size() == 40 && Shape(items).size() == 40 && Shape(a).back() == 2);
  EXPECT(Array<char>({'a', 'b'})[1] == 'b' && Array<Array<String>>({{"x"}})[0][0] == "x");
  EXPECT(THROWN(a[2]) == "IndexError: index 2 is out of range for size 2");
  auto [number, text] = Tuple<int, String>(1, "b");
  EXPECT(number == 1 && text == "b");
  return "ok";
}

TEST(loops_over_an_array_of_tensors) {
  int live = 0;
  Array<Tensor> tensors = {Tensor::FromNDAlloc(Malloc{&live}, {4}, dl_float32, cpu)};
  int64_t total = 0;
  for (TensorView view : tensors) total += view.numel();
  for (auto& tensor : tensors) total += tensor.numel();
  EXPECT(total == 8);
  return "ok";
}

TEST(strings_and_dtypes) {
  std::string text = String("ab") + std::string("c");
  EXPECT(text == "abc" && String(text) == text && std::string(String("a")) < "b");
  EXPECT(DLDataTypeToString({kDLBfloat, 16, 1}) == "bfloat16");
  EXPECT(StringToDLDataType("float4_e2m1fnx2") == DLDataType{kDLFloat4_e2m1fn, 4, 2});
  EXPECT(THROWN(StringToDLDataType("float")) == "ValueError: unknown dtype \"float\"");
  std::ostringstream stream;
  stream << Shape({2, 3}) << dl_float32 << String("!");
  EXPECT(stream.str() == "(2, 3)float32!");
  return "ok";
}

struct Point {};
std::ostream& operator<<(std::ostream& stream, Point) { return stream << "point"; }
enum class Color { kRed, kBlue };

namespace elsewhere {
// Neither in the namespace of its operand nor declared before the headers.
std::ostream& operator<<(std::ostream& stream, const std::vector<int>&) { return stream << "ints"; }

TEST(messages_stream_anything) {
  EXPECT(THROWN(TVM_FFI_THROW(KeyError)
                << 1 << ' ' << 2.5 << uint8_t{7} << Color::kBlue << cpu << Shape({4})
                << std::string("s")) == "KeyError: 1 2.571cpu(4,)s");
  EXPECT(THROWN(TVM_FFI_THROW(E) << "a " << Point() << std::hex << 255 << dl_float32) ==
         "E: a pointfffloat32");
  EXPECT(THROWN(TVM_FFI_THROW(E) << std::setw(3) << 1 << std::endl) == "E:   1\n");
  EXPECT(THROWN(TVM_FFI_THROW(E) << std::vector<int>() << 1) == "E: ints1");
  return "ok";
}
}  // namespace elsewhere

TEST(checks) {
  int calls = 0;
  TVM_FFI_ICHECK_EQ(++calls, 1u) << ++calls;
  TVM_FFI_ICHECK_LT(-1, size_t{0});
  TVM_FFI_DCHECK_NE(Color::kRed, Color::kBlue);
  EXPECT(calls == 1 && TVM_FFI_ICHECK_NOTNULL(&calls) == &calls);
  DLDataType half = {kDLFloat, 16, 1};
  EXPECT(THROWN(TVM_FFI_ICHECK_EQ(half, dl_float32) "with no shift") ==
         "InternalError: Check failed: half == dl_float32 (float16 vs. float32): with no shift");
  EXPECT(THROWN(TVM_FFI_CHECK(calls > 1, ValueError)) == "ValueError: Check failed: calls > 1");
  return "ok";
}
