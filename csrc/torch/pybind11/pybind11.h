// PYBIND11_MODULE and m.def, which fill our table of exports. There is no Python.h behind them.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk_torch/definition.h>

namespace pybind11 {

struct none {};

struct arg_v {
  const char* name;
  TVMFFIAny value;  // It lasts as long as the library.
};

struct arg {
  explicit constexpr arg(const char* name) : name(name) {}

  template <class T>
  arg_v operator=(const T& value) const {
    using namespace ::tfk::aten;
    if constexpr (kIsCText<T>) {
      return {name, Codec<const char*>::Write(value)};
    } else if constexpr (__is_empty(T)) {  // py::none() or nullopt
      return {name, Tagged(kTVMFFINone)};
    } else {
      return {name, Codec<T>::Write(value)};
    }
  }

  const char* name;
};

namespace literals {
constexpr arg operator""_a(const char* name, size_t) { return arg(name); }
}  // namespace literals

class gil_scoped_release {
 public:
  gil_scoped_release() : could_run_(Let(true)) {}
  gil_scoped_release(const gil_scoped_release&) = delete;
  ~gil_scoped_release() { Let(could_run_); }

 private:
  static bool Let(bool may_run) {
    return ::tfk::aten::Torch("gil_scoped_release").let_threads_run(tfk_current_host(), may_run);
  }

  bool could_run_;
};

template <class... Guards>
struct call_guard {};

class module_ {
 public:
  // `Function` is taken by value, so that a function's name becomes a pointer.
  template <class Function, class... Extras>
  TFK_COLD module_& def(const char* name, Function function, const Extras&... extras) {
    using Bound = ::tfk::aten::Bound<Function>;
    using Table = typename Bound::Table;
    Definition& made = *new Definition();
    made.name = name, made.body = Bound::Body;
    if constexpr (::tfk::aten::kIsPointer<Function>) {
      made.callable = made.function = reinterpret_cast<void*>(function);
    } else {
      made.function = new Function(static_cast<Function&&>(function));
      made.callable = reinterpret_cast<void*>(made.body);  // Where tfk.code looks.
    }
    made.parameters = Table::kParameters, made.rules = Table::kRules;
    made.result_type = Table::kResult, made.has_result = Table::kHasResult;
    made.num_parameters = made.first_default = Table::kCount;
    made.default_values = new TVMFFIAny[Table::kCount + 1]();
    (Add(made, extras), ...);
    return Finish(made);
  }

  // A module's docstring is not kept.
  const char*& doc() { return doc_; }

 private:
  using Definition = ::tfk::aten::Definition;

  static void Add(Definition& made, const char* doc);
  static void Add(Definition& made, call_guard<gil_scoped_release>);
  static void Add(Definition& made, const arg& named);
  static void Add(Definition& made, const arg_v& named);
  static void Name(Definition& made, const char* name);
  module_& Finish(Definition& made);
  [[noreturn]] static void Refuse(const Definition& made, const char* reason);

  const char* doc_ = nullptr;
};

using module = module_;

}  // namespace pybind11

namespace py = pybind11;

namespace torch {
// Errors are translated for every function.
template <class Function>
Function wrap_pybind_function(Function function) {
  return function;
}
}  // namespace torch

namespace tfk::aten {

// The host calls this after the library's own initialisers, as Python would.
const char* DefineModule(void (*body)(pybind11::module_&));

inline const TFKTorch* Lend(const TFKTorch* torch) {
  const TFKTorch* previous = lent_torch;
  lent_torch = torch;
  return previous;
}

}  // namespace tfk::aten

#define PYBIND11_MODULE(name, variable)                                                 \
  static void tfk_define_module(::pybind11::module_&);                                  \
  extern "C" __attribute__((visibility("default"))) const TFKTorchExtension*            \
  __tfk_torch_extension() {                                                             \
    static const TFKTorchExtension extension = {                                        \
        TFK_TORCH_VERSION, [] { return ::tfk::aten::DefineModule(tfk_define_module); }, \
        ::tfk::aten::Lend};                                                             \
    return &extension;                                                                  \
  }                                                                                     \
  __attribute__((cold)) static void tfk_define_module(                                  \
      [[maybe_unused]] ::pybind11::module_& variable)

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk_torch/support/module.h>
#endif
