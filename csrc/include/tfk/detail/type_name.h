// A type's name at compile time, spelled alike by g++, clang and nvcc as far as that is possible.
#ifndef TFK_DETAIL_TYPE_NAME_H_
#define TFK_DETAIL_TYPE_NAME_H_

#include <tfk/detail/traits.h>

namespace tfk::detail {

template <size_t N>
struct TypeName {
  // From "... [with T = Plan]" or "... [T = Plan]".
  constexpr TypeName(const char (&signature)[N]) {
    const char* at = signature;
    while (*at++ != '=') {
    }
    char* to = text;
    for (++at; at < signature + N - 2; ++at) {
      bool anonymous = After(at, "{anonymous}") || After(at, "(anonymous namespace)") ||
                       After(at, "_GLOBAL__N_");
      is_local |= anonymous || After(at, ")::") || After(at, " const::") || After(at, "unnamed ");
      if (anonymous || After(at, "__cxx11::")) {
        while (*at++ != ':') {
        }
      } else if (!After(at, " >") && !After(at, " [")) {
        *to++ = *at;
      }
    }
  }

  // What follows `start` in `whole`, or null if it starts otherwise.
  static constexpr const char* After(const char* whole, const char* start) {
    while (*start && *start == *whole) ++start, ++whole;
    return *start ? nullptr : whole;
  }

  constexpr bool Is(const char* name) const { return After(text, name) && After(name, text); }

  char text[N] = {};
  bool is_local = false;  // Another unit may have another type of this name.
};

template <class T>
constexpr auto NameOfType() {
  return TypeName<sizeof __PRETTY_FUNCTION__>(__PRETTY_FUNCTION__);
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_TYPE_NAME_H_
