// A parameter that is a std::optional in torch, without the time that <optional> takes to compile.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/macros/Macros.h>
#include <tfk/detail/traits.h>

namespace tfk::aten {

// With a plain `T`, an argument of `{}` would mean zero and not "none".
template <class T>
class Maybe {
 public:
  Maybe() = default;
  Maybe(T value) : value_(value), has_value_(true) {}
  template <class Nullopt, Require<__is_empty(Nullopt)> = 0>
  Maybe(Nullopt) {}
  template <class Optional, Require<kIsOptionalLike<Optional>> = 0>
  Maybe(const Optional& given) : Maybe(given ? Maybe(*given) : Maybe()) {}

  explicit operator bool() const { return has_value_; }
  T value_or(T otherwise) const { return has_value_ ? value_ : otherwise; }

 private:
  T value_{};
  bool has_value_ = false;
};

}  // namespace tfk::aten
