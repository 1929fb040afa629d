// Each form of declaration that the generated code has to repeat, as C++ and as CUDA.
#include <math.h>

using namespace tfk::cpu;
using tvm::ffi::Array;
using tvm::ffi::Optional;
using tvm::ffi::String;

namespace outer::inner {
using Count = int;
constexpr Count kStep = 5;
int nested(Count x, Count step = kStep);
}  // namespace outer::inner

/// Defined outside its namespace.
int outer::inner::nested(int x, Count step) { return x + step; }

inline namespace v1 {
int versioned() { return 1; }
}  // namespace v1

namespace {
int hidden(void) { return 2; }
}  // namespace

extern "C" {
static int internal(int, int second = 3) noexcept { return second; }
}

[[nodiscard]] auto trailing(int x) -> decltype(x + 0.5) { return x + 0.5; }
auto deduced(int x) { return x * 2; }

// The library has functions and templates of these names.
using std::tanh;
int tanh(int x, int y) { return x + y; }
int norm(int x) { return -x; }

template <typename T>
T helped(T x, T y) {
  return x + y;
}
int helped(int x) { return helped<int>(x, x); }

template <int A, int B>
constexpr int kSum = A + B;

/// "Quoted", back\slash\n, 100%s, größe, 大小.
///
///   Indented.
int64_t defaults(
    Array<int64_t> list = {1, 2}, Optional<int> none = {}, const String& s = "a, b)",
    int sum = kSum<1, 2>, int called = [](int a, int b) { return a * b; }(2, 3),
    float limit = INFINITY) {
  return list.size() + none.has_value() + s.size() + sum + called + (limit > 1e30f);
}

#ifdef WIDE
int branch(int wide = 64) { return wide; }
#else
int branch(int narrow = 32) { return narrow; }
#endif

#define MAKE(name, value) \
  int name(int base) { return base + value; }
MAKE(made, 7)

template <typename... Rest>
int packed(int first, Rest... rest) {
  return (first + ... + rest);
}

constexpr auto closure = [](int x) { return x + 8; };

template <typename T, int Factor = 2, std::enable_if_t<(Factor > 0), int> = 0>
void scale(In<T, "n"> x, Out<T, "n"> y, T offset = T(Factor)) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) * Factor + offset;
}

using Floats = In<float, "n">;
int width(Floats floats) { return 4 * floats.size(0); }
int width(In<double, "n"> doubles) { return 8 * doubles.size(0); }

/// From the comment.
int overridden(int x) { return x; }

/// Exported by the source.
int own(int x, int y = 9) { return x + y; }
TVM_FFI_DLL_EXPORT_TYPED_FUNC(own, own);

namespace late {
TVM_FFI_DLL_EXPORT_TYPED_FUNC(own_lambda, [](int x) { return x; });
int leaning(int count) { return std::vector<std::string>(count).size(); }
int shadowed(String text, int base = 10) { return text.size() + base; }
namespace other {
struct String;
}
}  // namespace late

// Neither of these may reach back into the declarations above.
#define step 0
namespace late {
using namespace other;
}
