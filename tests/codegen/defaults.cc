// Defaults that a copy at the end of the unit would get wrong, and templates with constraints.
#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

using namespace tfk::cpu;

constexpr int kHidden = 1, kListed = 1, kBraced = 1, kUsed = 1, kUnnamed = 1;
int Pick(double) { return 1; }
int Later();

namespace other {
constexpr int kUsed = 2;
}

namespace ops {
int hidden(int x = kHidden, int y = 0) { return x + y; }
int listed(int x = kListed, int y = 0) { return x + y; }
int braced(int x = kBraced, int y = 0) { return x + y; }
int used(int x = kUsed, int y = 0) { return x + y; }
constexpr int kHidden = 2;
enum { kFirst = 1, kListed };
constexpr int kOther = 0, kBraced{2};
using other::kUsed;
}  // namespace ops

namespace {
int unnamed(int x = kUnnamed, int y = 0) { return x + y; }
[[maybe_unused]] constexpr int kUnnamed = 2;
}  // namespace

int overloaded(int x = Pick(0), int y = 0) { return x + y; }
int Pick(int) { return 2; }

template <int M, int N>
int swapped(int x = M, int y = 0);
template <int N, int M>
int swapped(int x, int y) {
  return x + y;
}

template <int kSize, class T = int>
T renamed(T x = kSize, T y = 0);
template <int B, class U>
U renamed(U x, U y) {
  return x + y;
}

// No name in its default is declared again.
struct Unit {};
constexpr int operator+(Unit, double) { return 1; }
int by_operator(int x = Unit() + 0, int y = 0) { return x + y; }
constexpr int operator+(Unit, int) { return 2; }

int Called() { return 1; }
int Two() { return 2; }
constexpr int kEnumerated = 1;
enum class Scoped { kEnumerated = 2 };
namespace more {
int by_pointer(int x = Called(), int y = 0) { return x + y; }
int (*Called)() = Two;
int by_using_enum(int x = kEnumerated, int y = 0) { return x + y; }
using enum Scoped;
}  // namespace more

// A definition of what was declared before changes nothing.
int defined_later(int x = Later(), int y = 0) { return x + y; }
int Later() { return 1; }

static int alive;
struct Counted {
  Counted() { ++alive; }
  ~Counted() { --alive; }
  int value = 7;
};
int temporaries(void* p = &const_cast<int&>(static_cast<const int&>(Counted().value))) {
  return alive * *static_cast<int*>(p);
}

static std::string Long(char letter) { return std::string(40, letter); }
std::string_view viewed(std::string_view s = Long('a'), const char* t = Long('b').c_str(),
                        bool second = false) {
  return second ? t : s;
}

static int calls;
int counted(int n = ++calls) { return n; }

constexpr int kLength = 3;
void sized(In<float, "n"> x, Out<float, "n"> y, int n = kLength, float by = Pick(0)) {
  for (int i = 0; i < n; ++i) y(i) = x(i) * by;
}

/// Of floats.
template <std::floating_point T>
int by_concept(In<T, "n">, int n = 3, int floats = 1) {
  return n * 10 + floats;
}
template <std::integral T>
int by_concept(In<T, "n">, int n = 2, int integers = 2) {
  return n * 10 + integers;
}
template <std::signed_integral T>
int by_concept(In<T, "n">, int n = 1, int signed_ones = 3) {
  return n * 10 + signed_ones;
}

template <class T>
  requires(sizeof(T) == 4)
int by_clause(In<T, "n">, int n = 4);
template <class T>
int by_clause(In<T, "n">, int n = 8)
  requires(sizeof(T) == 8)
{
  return n;
}
template <typename U>
  requires(sizeof(U) == 4)
int by_clause(In<U, "n">, int n) {
  return n;
}

template <class T, std::enable_if_t<std::is_integral_v<T>>* = nullptr>
int by_enable_if(T x = 1) {
  return int(x);
}
template <class T, std::enable_if_t<!std::is_integral_v<T>>* = nullptr>
int by_enable_if(T x = 2) {
  return int(x);
}

template <std::floating_point T>
int by_count(In<T, "n">, int extra = 5) {
  return extra;
}
template <std::integral T>
int by_count(In<T, "n">) {
  return 6;
}
