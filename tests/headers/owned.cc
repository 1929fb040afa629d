// Kernels for test_owned.py.
#include <tvm/ffi/extra/stl.h>

using namespace tfk::cpu;
using Vector = In<float, "n">;

auto positives(Vector x) {
  size_t count = 0;
  for (int64_t i = 0; i < x.size(0); ++i) count += x(i) > 0;
  auto places = tfk::empty<int32_t>(x, {count});
  auto values = tfk::empty<float>(places, {count});
  for (int64_t i = 0, at = 0; i < x.size(0); ++i) {
    if (x(i) > 0) places(at) = i, values(at++) = x(i);
  }
  return tvm::ffi::Tuple(places, values);
}

tfk::Owned<int32_t, 2, kDLCPU> table(Vector x, int64_t rows, uint64_t columns) {
  return tfk::zeros<int32_t>(x, {rows, columns});
}

auto total(Vector x) {
  auto sum = tfk::zeros<float>(x, {});
  for (int64_t i = 0; i < x.size(0); ++i) sum() += x(i);
  return sum;
}

auto assorted(Vector x, Out<float, "n"> y) {
  enum { kThree = 3 };
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
  auto [mask, seven] = tvm::ffi::Tuple(tfk::zeros<bool>(y, {uint8_t{1}, 2u, kThree}), 7);
  mask(0, 1, 2) = true;
  return std::tuple(mask, tfk::zeros<tfk::bf16>(x, {2}), seven);
}

Optional<tfk::Owned<float, 1, kDLCPU>> maybe(Vector x, bool wanted) {
  if (!wanted) return {};
  return tfk::zeros<float>(x, {2});
}

auto one_for_each(std::vector<Vector> xs) { return tfk::zeros<int>(xs[0], {xs.size()}); }

// Gives the sum of 1 to `rounds`, by way of fresh scratch in each round.
int64_t churn(Vector x, int64_t rounds, int64_t bytes) {
  auto sum = tfk::zeros<int64_t>(x, {1});
  for (int64_t round = 1; round <= rounds; ++round) {
    auto next = tfk::zeros<int64_t>(x, {bytes / 8});
    next(0) += sum(0) + round;
    sum = next;
  }
  return sum(0);
}

// Each view would share its memory with a later one if its temporary had freed it.
std::vector<int> views_of_temporaries(Vector x) {
  constexpr int kSize = 1 << 14;
  tfk::Span<int, 1> made = tfk::empty<int>(x, {kSize}), assigned;
  assigned = tfk::empty<int>(x, {kSize});
  tfk::Span<const int, 1, tfk::strided> converted = tfk::empty<int>(x, {kSize});
  int* pointer = tfk::empty<int>(x, {kSize}).data();
  auto part = tfk::empty<int>(x, {kSize}).slice({0}, {1});
  auto last = tfk::empty<int>(x, {kSize});
  int* all[] = {made.data(), assigned.data(), const_cast<int*>(converted.data()),
                pointer,     part.data(),     last.data()};
  for (int i = 0; i < 6; ++i) *all[i] = i;
  return {*all[0], *all[1], *all[2], *all[3], *all[4], *all[5]};
}

auto squares(Vector x) {
  auto result = tfk::empty<float>(x, {x.size(0)});
  tfk::parallel_for(0, x.size(0), 1, [&](int64_t begin, int64_t end) {
    auto own = tfk::zeros<float>(x, {});
    for (int64_t i = begin; i < end; ++i) own() = x(i), result(i) = own() * own();
  });
  return result;
}

// A program that has these names already, and opens our namespace.
namespace older {
using namespace tfk;
using namespace std;
bool empty(Span<const float, 1> x) { return x.size(0) == 0; }
template <class T>
vector<T> zeros(size_t count, T more) {
  return vector<T>(count, more);
}
}  // namespace older

using namespace tfk;
template <class T>
T zeros(Vector, int count) {
  return T(count);
}
bool empty(int count) { return !count; }

int own_names(Vector x) {
  int found = zeros<int>(x, 5) + empty(0) + older::empty(x) + older::zeros<int>(2, 10)[1];
  int zeros = 100, empty = 1000;
  return found + zeros + empty;
}
