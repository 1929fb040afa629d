// What a cell may hold. test_offers.py says which of these are exported.
#include <iosfwd>
#include <vector>

using namespace tfk::cpu;

struct Point {
  int x;
  int twice() const;
};
int Point::twice() const { return 2 * x; }
inline bool operator<(Point a, Point b) { return a.x < b.x; }
extern std::ostream& sink;

/// Adds.
int add(int a, int b = 2) { return a + b; }
inline int inlined() { return 1; }
constexpr int folded(int x) noexcept { return x; }
extern "C" int with_c_linkage() { return 3; }
int declared_first(int x = 4);
int declared_first(int x) { return x; }
int only_declared(int x);
namespace ns {
int nested() { return 5; }
}  // namespace ns
#define DEFINE(name) \
  int name() { return 6; }
DEFINE(from_macro)
#if 0
int disabled() { return 0; }
#endif

static int is_static() { return 7; }
namespace {
int anonymous() { return is_static(); }
}  // namespace
consteval int immediate() { return 1; }
int by_macro() { return anonymous() + immediate(); }
TVM_FFI_DLL_EXPORT_TYPED_FUNC(by_macro, by_macro);

void fill(float* to, int count) {
  while (count--) to[count] = 1;
}
void fill(Out<float, "3"> y) { fill(y.data(), 3); }
void fill(InOut<double, "n"> y) { y(0) = 2; }

template <class Item>
Item generic(Item x) {
  return x;
}
template <class Item>
Item instantiated(Item x) {
  return x;
}
void abbreviated(auto) {}
float pointer(const float* x) { return *x; }
Point returns_struct(int x) { return {x}; }
void writes_back(int& x) { ++x; }
void appends(std::vector<int>& list) { list.push_back(1); }
void streams(int, std::ostream& = sink) {}
int variadic(int x, ...) { return x; }
float overloaded(float x) { return x; }
double overloaded(double x) { return x; }
namespace a {
int twin() { return 1; }
}  // namespace a
namespace b {
int twin() { return 2; }
}  // namespace b

#define T must_not_reach_our_headers
