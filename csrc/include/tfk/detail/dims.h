// The dims string of a typed parameter, read at compile time.
#ifndef TFK_DETAIL_DIMS_H_
#define TFK_DETAIL_DIMS_H_

#include <tfk/detail/call.h>
#include <tfk/device/dims_text.h>

namespace tfk::detail {

// A size of `scale * name + offset`. A literal has no name, and `_` has neither name nor offset.
// Any other formula is read again at each call. Its scale is 0, and its whole text is its name.
struct Axis {
  static constexpr int64_t kAnySize = -1;

  uint64_t name;
  int64_t scale, offset;
  uint8_t begin, end;  // Where it stands in the string.
};

struct Dims {
  static constexpr int kMaxAxes = 12;
  static constexpr int kMaxNames = 48;  // As many as fit in the longest string.

  bool valid, batch;
  bool untied;  // The batch axes are matched with no others. Only a pointer's are so.
  int count;    // Without the batch axes.
  Axis axes[kMaxAxes];
};

class DimsReader {
 public:
  explicit constexpr DimsReader(const char* text) : text_(text) {}

  constexpr Dims Read() {
    Dims dims = {};
    SkipSpaces();
    if (Take('.')) {
      if (!Take('.') || !Take('.') || !AtBreak()) return dims;
      dims.batch = true;
    }
    for (SkipSpaces(); text_[at_]; SkipSpaces()) {
      if (dims.count == Dims::kMaxAxes) return dims;
      Axis& axis = dims.axes[dims.count++];
      if (!ReadAxis(axis) && !ReadFormula(axis)) return dims;
    }
    dims.valid = true;
    return dims;
  }

  static constexpr bool IsNameCharacter(char c) {
    return c == '_' || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
  }

 private:
  constexpr bool ReadAxis(Axis& axis) {
    axis.begin = at_;
    axis.scale = 1;
    int64_t number = ReadNumber();
    if (number >= 0 && !Take('*')) {
      axis.offset = number;
    } else if (number < 0 && text_[at_] == '_' && AtBreak(1)) {
      ++at_;
      axis.offset = Axis::kAnySize;
    } else {
      if (!ReadName(axis)) return false;
      if (number >= 0) {
        axis.scale = number;
      } else if (Take('*')) {
        axis.scale = ReadNumber();
      }
      if (int sign = Take('+') ? 1 : Take('-') ? -1 : 0) {
        if ((number = ReadNumber()) < 0) return false;
        axis.offset = sign * number;
      }
    }
    axis.end = at_;
    return axis.scale > 0 && AtBreak();
  }

  constexpr bool ReadFormula(Axis& axis) {
    at_ = axis.begin;
    int depth = 0;
    do {
      while (Take('(')) ++depth;
      if (ReadNumber() < 0 && !ReadName(axis)) return false;
      while (depth && Take(')')) --depth;
    } while (Take('+') || Take('-') || Take('*') || (Take('/') && (Take('/'), true)));
    axis = {NameId(text_ + axis.begin, text_ + at_), 0, 0, axis.begin, at_};
    return !depth && AtBreak();
  }

  constexpr bool ReadName(Axis& axis) {
    if (IsDigit() || (text_[at_] == '_' && !IsNameCharacter(text_[at_ + 1]))) return false;
    int begin = at_;
    while (IsNameCharacter(text_[at_])) ++at_;
    axis.name = NameId(text_ + begin, text_ + at_);
    return at_ > begin;
  }

  // Gives -1 if there is none. It stops short of overflow, and the digits left are then refused.
  constexpr int64_t ReadNumber() {
    int64_t number = IsDigit() ? 0 : -1;
    while (IsDigit() && number < INT64_MAX / 100) number = number * 10 + (text_[at_++] - '0');
    return number;
  }

  constexpr bool IsDigit() const { return text_[at_] >= '0' && text_[at_] <= '9'; }
  constexpr bool AtBreak(int ahead = 0) const {
    return text_[at_ + ahead] == ' ' || !text_[at_ + ahead];
  }
  constexpr bool Take(char c) { return text_[at_] == c && ++at_; }
  constexpr void SkipSpaces() {
    while (text_[at_] == ' ') ++at_;
  }

  const char* text_;
  uint8_t at_ = 0;
};

template <DimsText Text>
struct ParsedDims {
  static constexpr auto kText = Text.Unpack();
  static constexpr Dims kDims = DimsReader(kText.text).Read();
  static constexpr int kRank = Text.Rank();
  static_assert(kDims.valid,
                "tfk: malformed dims string; it is up to 12 axes like n, 3, _, h*d or (k+31)//32, "
                "with spaces only between them and an optional leading ...");
};

}  // namespace tfk::detail
#endif  // TFK_DETAIL_DIMS_H_
