// The types that both units of test_handles.py's module know.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

struct Plan {
  explicit Plan(int size) : size(size) { ++alive; }
  ~Plan() {
    --alive;
    if (size < 0) puts("destroyed");
  }

  static inline std::atomic<int> alive;
  int size;
  tvm::ffi::Tensor table;
};

namespace shapes {
template <class T, int N = 2>
struct Box {
  T value;
};
}  // namespace shapes
using Words = shapes::Box<std::vector<std::string>>;

struct Hidden;  // Only the first unit has its definition.
