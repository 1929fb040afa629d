// `for (auto i : c10::irange(n))`.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/macros/Macros.h>

namespace tfk::aten {

template <class Integer>
struct Range {
  struct iterator {
    constexpr Integer operator*() const { return value; }
    constexpr iterator& operator++() { return ++value, *this; }
    constexpr bool operator==(iterator other) const { return value == other.value; }
    constexpr bool operator!=(iterator other) const { return value != other.value; }
    Integer value;
  };
  constexpr iterator begin() const { return {first}; }
  constexpr iterator end() const { return {last < first ? first : last}; }

  Integer first, last;
};

}  // namespace tfk::aten

namespace c10 {

template <class First, class Integer>
constexpr ::tfk::aten::Range<Integer> irange(First begin, Integer end) {
  return {static_cast<Integer>(begin), end};
}

template <class Integer>
constexpr ::tfk::aten::Range<Integer> irange(Integer end) {
  return {0, end};
}

}  // namespace c10
