// `refused` reaches many kinds of variable, and through `Harmless` what must not be named.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <functional>
#include <iostream>
#include <mutex>
#include <vector>

int counter;
int größe;
static int set_by_export = 1;
static int read_by_export;
static int in_default = 1;
thread_local int per_thread;
static thread_local int static_per_thread = 1;
inline int inline_variable;
static const char* pointer_to_const = "a";
static const long seed = time(nullptr);
static const std::vector<int> const_vector = {1, 2};
static int behind_pointer, behind_table, behind_vtable, behind_lambda;
static int* const pointer = &behind_pointer;
extern int in_other_unit;
extern "C" int from_c();

namespace ns {
float table[] = {1, 2};
namespace {
int anonymous = 1;
}
}  // namespace ns

struct Memo {
  mutable int last;
  static inline int member;
  int operator<(int) const {
    static int in_operator;
    return ++in_operator;
  }
};
static const Memo memo = {1};

template <class T>
struct Cache {
  static inline T value;
};

template <class T>
int helper(const std::vector<T>&) {
  static int n;
  return ++n;
}

static int next_seed() {
  static int state;
  return ++state;
}

struct Announcer {
  Announcer() { puts("once"); }
};
inline void announce() { [[maybe_unused]] static Announcer only_guarded; }

static int zero() { return 0; }
static int bump() { return ++behind_table; }
static int (*const steps[])() = {zero, bump};

struct Base {
  virtual int get() const { return 0; }
};
struct Derived : Base {
  int get() const override { return behind_vtable; }
};
[[gnu::noinline]] int get(const Base& base) { return base.get(); }

[[maybe_unused]] static int exported(int value) {
  set_by_export = static_per_thread = ns::anonymous = in_default = value;
  pointer_to_const = "b";
  return read_by_export;
}

int unrelated;
std::function<int()> touches_unrelated() {
  return [] { return ++unrelated; };
}

const float literal[] = {1, 2};
constexpr const char* labels[] = {"a", "b"};

template <class T>
T Harmless(tfk::cpu::In<T, "n"> x, std::vector<T>& scratch, int i) {
  static const int local_table[] = {3, 4};
  TVM_FFI_ICHECK(i < 2) << "i is " << i;
  scratch.resize(x.size(0));
  tfk::parallel_for(0, x.size(0), 1, [&](int64_t from, int64_t) { printf("%d", x(from)); });
  std::sort(scratch.begin(), scratch.end());
  std::cout << labels[i] << std::endl;
  return literal[i] + local_table[i];
}

template <class T>
T refused(tfk::cpu::In<T, "n"> x, int i, int j = in_default) {
  // These are the instance's own.
  static std::once_flag once;
  static bool configured;
  static thread_local std::vector<T> scratch;
  std::call_once(once, [] {
    static int in_lambda;
    configured = ++in_lambda;
  });
  if (configured) return Harmless(x, scratch, i);

  read_by_export = j;
  announce();
  std::function<int()> lambda = [] { return behind_lambda; };
  return counter + größe + set_by_export + per_thread + static_per_thread + inline_variable +
         *pointer_to_const + seed + const_vector[i] + *pointer + ns::table[i] + ns::anonymous +
         Memo::member + memo.last++ + (memo < 1) + Cache<T>::value + helper<T>({}) + next_seed() +
         steps[i]() + get(Derived()) + lambda() + in_other_unit + from_c();
}
