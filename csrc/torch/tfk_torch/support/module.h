// The bodies of pybind11/pybind11.h.
#pragma once

#include <pybind11/pybind11.h>
#include <tfk_torch/support/definition.h>

namespace pybind11 {

TFK_COLD inline void module_::Add(Definition& made, const char* doc) { made.doc = strdup(doc); }

TFK_COLD inline void module_::Add(Definition& made, call_guard<gil_scoped_release>) {
  made.releases_gil = true;
}

TFK_COLD inline void module_::Add(Definition& made, const arg& named) {
  if (made.first_default < made.num_named) Refuse(made, "a py::arg with no default follows one");
  Name(made, named.name);
}

TFK_COLD inline void module_::Add(Definition& made, const arg_v& named) {
  int index = made.num_named;
  Name(made, named.name);
  ::tfk::aten::Mismatch why;
  bool is_undefined_tensor =
      named.value.type_index == kTVMFFINone && !strcmp(made.parameters[index].type, "Tensor");
  if (!is_undefined_tensor && !made.rules[index].fits(named.value, why)) {
    Refuse(made, "a default does not fit its parameter");
  }
  made.default_values[index] = named.value;
  if (index < made.first_default) made.first_default = index;
}

TFK_COLD inline void module_::Name(Definition& made, const char* name) {
  if (made.num_named == made.num_parameters) Refuse(made, "it has more py::arg than parameters");
  ::tfk::aten::Text names;
  if (made.num_named++) names.Format("%s,", made.parameter_names);
  free(const_cast<char*>(made.parameter_names));
  made.parameter_names = strdup(names.Format("%s", name).c_str());
}

TFK_COLD inline module_& module_::Finish(Definition& made) {
  using namespace ::tfk::aten;
  if (made.num_named && made.num_named < made.num_parameters) {
    Refuse(made, "it has fewer py::arg than parameters");
  }
  if (FindDefinition(made.name)) Refuse(made, "it is defined twice; give each overload a name");
  made.name = strdup(made.name);
  made.device_type = tfk_cuda_hooks ? kDLCUDA : kDLCPU;
  made.invoke = InvokeDefinition, made.defaults.make = DefaultInCall;
  Register(made);
  made.default_value = DefaultOf;
  return *this;
}

TFK_COLD inline void module_::Refuse(const Definition& made, const char* reason) {
  ::tfk::aten::Fail("ImportError", "m.def(\"%s\"): %s", made.name, reason);
}

}  // namespace pybind11

namespace tfk::aten {

TFK_COLD inline const char* DefineModule(void (*body)(pybind11::module_&)) {
  static const char* failure;
  static bool is_defined;
  if (is_defined) return failure;
  is_defined = true;
  try {
    pybind11::module_ module;
    body(module);
  } catch (const std::exception& error) {
    failure = strdup(error.what());
  } catch (...) {
    failure = "something that is not a std::exception";
  }
  return failure;
}

}  // namespace tfk::aten
