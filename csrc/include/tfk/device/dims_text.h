// The dims string of a typed parameter, as a template argument.
#ifndef TFK_DEVICE_DIMS_TEXT_H_
#define TFK_DEVICE_DIMS_TEXT_H_

#include <tfk/device/base.h>

namespace tfk::detail {

// It is packed into integers, with a constructor from them,
// because nvcc cannot write the launch stub of a kernel whose parameter type holds an array.
struct DimsText {
  using Word = uint64_t;
  static constexpr size_t kMaxSize = 96;

  template <size_t N>
  constexpr DimsText(const char (&text)[N])
      : DimsText(Pack(text, N, 0), Pack(text, N, 1), Pack(text, N, 2), Pack(text, N, 3),
                 Pack(text, N, 4), Pack(text, N, 5), Pack(text, N, 6), Pack(text, N, 7),
                 Pack(text, N, 8), Pack(text, N, 9), Pack(text, N, 10), Pack(text, N, 11)) {
    static_assert(N - 1 <= kMaxSize, "tfk: a dims string has at most 96 characters");
  }
  constexpr DimsText(Word a = 0, Word b = 0, Word c = 0, Word d = 0, Word e = 0, Word f = 0,
                     Word g = 0, Word h = 0, Word i = 0, Word j = 0, Word k = 0, Word l = 0)
      : a(a), b(b), c(c), d(d), e(e), f(f), g(g), h(h), i(i), j(j), k(k), l(l) {}

  static constexpr Word Pack(const char* text, size_t size, size_t index) {
    Word word = 0;
    for (size_t at = 8 * index; at < size && at < 8 * index + 8; ++at) {
      word |= Word{static_cast<unsigned char>(text[at])} << at % 8 * 8;
    }
    return word;
  }

  constexpr Literal<kMaxSize + 1> Unpack() const {
    Literal<kMaxSize + 1> unpacked = {};
    Word words[] = {a, b, c, d, e, f, g, h, i, j, k, l};
    for (size_t at = 0; at < kMaxSize && words[at / 8]; ++at) {
      unpacked.text[at] = static_cast<char>(words[at / 8] >> at % 8 * 8);
    }
    return unpacked;
  }

  // Each word is an axis, and so is `...`.
  constexpr int Rank() const {
    auto unpacked = Unpack();
    int rank = 0;
    for (const char* at = unpacked.text; *at; ++at) rank += *at != ' ' && (at[1] == ' ' || !at[1]);
    return rank;
  }

  Word a, b, c, d, e, f, g, h, i, j, k, l;
};

// It has `kRank`. The host's, in detail/dims.h, also reads and checks the axes.
template <DimsText Text>
struct ParsedDims;

}  // namespace tfk::detail
#endif  // TFK_DEVICE_DIMS_TEXT_H_
