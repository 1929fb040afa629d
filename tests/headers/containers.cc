// Variants and maps. apache-tvm-ffi builds this too, for tests/under_apache.
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/function.h>

#include <unordered_map>

using namespace tvm::ffi;

#define EXPORT(name) TVM_FFI_DLL_EXPORT_TYPED_FUNC(name, name)

String scale_kind(Variant<double, Tensor> scale) {
  std::optional<double> number = scale.as<double>();
  return number ? std::to_string(*number) : "rank " + std::to_string(scale.get<Tensor>().ndim());
}
EXPORT(scale_kind);

using Wide = Variant<double, bool, int64_t, String, Array<double>, Array<int64_t>>;
int which(Wide value) {
  return value.as<double>()          ? 0
         : value.as<bool>()          ? 1
         : value.as<int64_t>()       ? 2
         : value.as<String>()        ? 3
         : value.as<Array<double>>() ? 4
                                     : 5;
}
EXPORT(which);

Variant<int64_t, String> number_or_word(bool word) {
  if (word) return String("seven");
  return int64_t{7};
}
EXPORT(number_or_word);

bool is_list(Variant<Array<int>, int> value) { return value.as<Array<int>>().has_value(); }
EXPORT(is_list);

int64_t get_number(Variant<int64_t, String> value) { return value.get<int64_t>(); }
EXPORT(get_number);

int64_t std_which(std::variant<int64_t, std::string> value) { return value.index(); }
EXPORT(std_which);

std::variant<int64_t, std::string> std_echo(std::variant<int64_t, std::string> value) {
  return value;
}
EXPORT(std_echo);

int block_for(Map<int, int> blocks, int key) { return blocks[key]; }
EXPORT(block_for);

Map<int, int> one_item() { return {{1, 2}}; }
EXPORT(one_item);

double find_double(Map<double, double> items, double key) { return items.Get(key).value_or(-1); }
EXPORT(find_double);

// Each step sets a key, or erases it if the value is negative.
Array<Map<int64_t, int64_t>> edit(Map<int64_t, int64_t> items, Array<Array<int64_t>> steps) {
  Map<int64_t, int64_t> before = items;
  for (Array<int64_t> step : steps) {
    step[1] < 0 ? items.erase(step[0]) : items.Set(step[0], step[1]);
    TVM_FFI_ICHECK_EQ(items.count(step[0]), step[1] >= 0);
  }
  return {before, items};
}
EXPORT(edit);

Map<int64_t, int64_t> double_the_even(Map<int64_t, int64_t> items) {
  for (auto [key, value] : items) value % 2 ? items.erase(key) : items.Set(key, 2 * value);
  return items;
}
EXPORT(double_the_even);

double widest(Variant<float, double> value) { return value.get<double>(); }
EXPORT(widest);

int64_t which_pair(std::variant<std::tuple<double, double>, std::array<int64_t, 2>> value) {
  return value.index();
}
EXPORT(which_pair);

Map<String, int64_t> ranks(Map<String, Tensor> tensors) {
  Map<String, int64_t> found = {{"none", 0}};
  for (auto [name, tensor] : tensors) found.Set(name, tensor.ndim());
  return Merge(found, {{"none", -1}});
}
EXPORT(ranks);

Map<Any, Any> echo_map(Map<Any, Any> items) { return items; }
EXPORT(echo_map);

bool is_map(Any value) { return value.type_index() == kTVMFFIMap; }
EXPORT(is_map);

std::map<std::string, std::vector<int>> sorted(
    std::unordered_map<std::string, std::vector<int>> items) {
  return {items.begin(), items.end()};
}
EXPORT(sorted);

int64_t count_floats(std::map<float, int> items) { return items.size(); }
EXPORT(count_floats);

TVM_FFI_DLL_EXPORT_TYPED_FUNC_DOC(block_for, "The block size for a key.");

extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_by_hand(void*, const TVMFFIAny* args, int32_t count,
                                                    TVMFFIAny* result) {
  TVM_FFI_SAFE_CALL_BEGIN();
  TVM_FFI_CHECK(count == 1, TypeError) << "expected one argument";
  int64_t number = reinterpret_cast<const AnyView*>(args)[0].cast<int64_t>();
  if (number < 0) throw std::runtime_error("negative");
  *reinterpret_cast<Any*>(result) = number * 2;
  TVM_FFI_SAFE_CALL_END();
}
