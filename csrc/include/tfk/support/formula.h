// The value of an axis such as "(k+31)//32", as far as the names known so far give it.
// _runtime/dims.py takes the same steps, so that both overflow at the same point.
#ifndef TFK_SUPPORT_FORMULA_H_
#define TFK_SUPPORT_FORMULA_H_

#include <tfk/detail/dims.h>

namespace tfk::detail {

// Steps through the names in part of a dims string.
class NamesIn {
 public:
  TFK_ALWAYS_INLINE NamesIn(const char* dims, const Axis& axis)
      : end_(dims + axis.begin), stop_(dims + axis.end) {}

  TFK_WARM bool Next() {
    while (end_ != stop_) {
      text = end_;
      while (DimsReader::IsNameCharacter(*end_)) ++end_;
      length = static_cast<int>(end_ - text);
      if (!length) ++end_;
      if (!length || *text <= '9' || (*text == '_' && length == 1)) continue;
      id = NameId(text, end_);
      return true;
    }
    return false;
  }

  // Skips ahead to `name`.
  TFK_WARM bool Find(uint64_t name) {
    while (Next()) {
      if (id == name) return true;
    }
    return false;
  }

  const char* text = nullptr;
  int length = 0;
  uint64_t id = 0;

 private:
  const char *end_, *stop_;
};

// An argument, or an item of one that is a typed list.
struct Place {
  int parameter;
  int item = -1;
};

struct KnownSize {
  uint64_t name;
  int64_t value;
  Place place;  // The parameter is -1 for a template argument.
  int axis;     // -1 unless it comes from a tensor.
};

struct KnownSizes {
  TFK_ALWAYS_INLINE const KnownSize* Find(uint64_t name) const {
    for (int i = 0; i < count; ++i) {
      if (items[i].name == name) return &items[i];
    }
    return nullptr;
  }
  TFK_ALWAYS_INLINE void Add(const KnownSize& size) { items[count++] = size; }

  KnownSize* items;
  int count;
};

class Formula {
 public:
  // As `unknown`: it has several unknowns, or is not linear in its one.
  static constexpr uint64_t kUnsolvable = 1;

  // (scale * unknown + offset) / divisor, or `dividend` over that unless it is 0.
  struct Value {
    int64_t offset = 0;
    uint64_t unknown = 0;
    int64_t scale = 0, divisor = 1, dividend = 0;
  };

  // The compiler has refused a malformed text.
  TFK_ALWAYS_INLINE Formula(const char* dims, const Axis& axis, const KnownSizes& known)
      : at_(dims + axis.begin), known_(known) {
    value = ReadSum();
  }

  // The only number that the unknown can be, if any number gives the formula this size.
  TFK_WARM int64_t Solve(int64_t size) {
    if (value.dividend) size = Divide(value.dividend, size);
    return Divide(Add(Multiply(size, value.divisor), value.offset, true), value.scale);
  }

  Value value;
  const char* error = nullptr;  // If it has no value: the end of a message, which may be empty.
  bool lacks_a_name = false;    // A zero factor gives it a value even so.

 private:
  TFK_WARM Value ReadSum() {
    Value sum = ReadProduct();
    while (*at_ == '+' || *at_ == '-') {
      bool subtracts = *at_++ == '-';
      sum = Sum(sum, ReadProduct(), subtracts);
    }
    return sum;
  }

  TFK_WARM Value ReadProduct() {
    Value product = ReadOperand();
    while (*at_ == '*' || *at_ == '/') {
      bool divides = *at_++ == '/', floors = *at_ == '/';
      at_ += floors;
      Value operand = ReadOperand();
      product = divides ? Quotient(product, operand, floors) : Product(product, operand);
    }
    return product;
  }

  TFK_WARM Value ReadOperand() {
    const char* begin = at_;
    Value operand;
    if (*at_ == '(') {
      ++at_, operand = ReadSum(), ++at_;
    } else if (*at_ <= '9') {
      while (*at_ >= '0' && *at_ <= '9') operand.offset = operand.offset * 10 + (*at_++ - '0');
    } else {
      while (DimsReader::IsNameCharacter(*at_)) ++at_;
      uint64_t name = NameId(begin, at_);
      const KnownSize* known = known_.Find(name);
      if (!known) return lacks_a_name = true, Value{0, name, 1};
      operand.offset = known->value < 0 ? Refuse("") : known->value;
    }
    return operand;
  }

  static TFK_ALWAYS_INLINE bool IsZero(const Value& x) { return !x.unknown && !x.offset; }
  static TFK_ALWAYS_INLINE bool IsLinear(const Value& x) {
    return x.unknown != kUnsolvable && !x.dividend;
  }

  TFK_WARM Value Sum(const Value& a, const Value& b, bool subtracts) {
    if (!a.unknown && !b.unknown) return {Add(a.offset, b.offset, subtracts)};
    if (!IsLinear(a) || !IsLinear(b) || (a.unknown && b.unknown && a.unknown != b.unknown)) {
      return {0, kUnsolvable};
    }
    Value sum = {Add(Multiply(a.offset, b.divisor), Multiply(b.offset, a.divisor), subtracts),
                 a.unknown | b.unknown,
                 Add(Multiply(a.scale, b.divisor), Multiply(b.scale, a.divisor), subtracts),
                 Multiply(a.divisor, b.divisor)};
    return sum.scale ? sum : Value{Divide(sum.offset, sum.divisor)};
  }

  TFK_WARM Value Product(const Value& a, const Value& b) {
    if (IsZero(a) || IsZero(b)) return {};
    if (!IsLinear(a) || !IsLinear(b) || (a.unknown && b.unknown)) return {0, kUnsolvable};
    const Value& x = b.unknown ? b : a;
    int64_t factor = b.unknown ? a.offset : b.offset;
    return {Multiply(x.offset, factor), x.unknown, Multiply(x.scale, factor), x.divisor};
  }

  TFK_WARM Value Quotient(const Value& a, const Value& b, bool floors) {
    if (!b.unknown && (!a.unknown || !b.offset)) return {Divide(a.offset, b.offset, floors)};
    if (IsZero(a)) return {};
    if (floors || !IsLinear(a) || !IsLinear(b) || (a.unknown && b.unknown)) return {0, kUnsolvable};
    if (b.unknown) return {b.offset, b.unknown, b.scale, b.divisor, a.offset};
    return {a.offset, a.unknown, a.scale, Multiply(a.divisor, b.offset)};
  }

  TFK_ALWAYS_INLINE int64_t Add(int64_t a, int64_t b, bool subtracts) {
    bool overflows =
        subtracts ? __builtin_sub_overflow(a, b, &a) : __builtin_add_overflow(a, b, &a);
    return overflows ? Refuse("") : a;
  }

  TFK_ALWAYS_INLINE int64_t Multiply(int64_t a, int64_t b) {
    return __builtin_mul_overflow(a, b, &a) ? Refuse("") : a;
  }

  TFK_WARM int64_t Divide(int64_t a, int64_t b, bool floors = false) {
    if (!b) return Refuse("; that divides by zero");
    if (b == 1 || b == -1) return Multiply(a, b);  // INT64_MIN / -1 would trap.
    if (a % b && !floors) return Refuse("; that leaves a remainder");
    return a / b - (a % b && (a < 0) != (b < 0));
  }

  // The first error counts. Reading goes on to the end, with numbers that mean nothing.
  TFK_ALWAYS_INLINE int64_t Refuse(const char* ending) {
    if (!error) error = ending;
    return 0;
  }

  const char* at_;
  const KnownSizes& known_;
};

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_FORMULA_H_
