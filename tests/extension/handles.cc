#include "handles.h"

#include <thread>

using std::shared_ptr;

shared_ptr<Plan> make(int size) { return size ? std::make_shared<Plan>(size) : nullptr; }
shared_ptr<const Plan> frozen(shared_ptr<Plan> plan) { return plan; }
int size_of(const shared_ptr<const Plan>& plan = nullptr) { return plan ? plan->size : 0; }
void grow(shared_ptr<Plan> plan) { ++plan->size; }
int alive() { return Plan::alive; }

void attach(shared_ptr<Plan> plan, tvm::ffi::Tensor table) { plan->table = table; }

void fill(shared_ptr<Plan> plan, int64_t n, tfk::cpu::Out<int32_t, "n"> y) {
  for (int64_t i = 0; i < n; ++i) y(i) = plan->size;
}

std::vector<shared_ptr<Plan>> backwards(tvm::ffi::Array<shared_ptr<Plan>> plans,
                                        std::optional<shared_ptr<Plan>> first,
                                        tfk::Optional<shared_ptr<Plan>> second) {
  std::vector<shared_ptr<Plan>> all(plans.begin(), plans.end());
  if (first.has_value()) all.push_back(*first);
  if (second.has_value()) all.push_back(*second);
  return {all.rbegin(), all.rend()};
}

static shared_ptr<Plan> kept;
void keep(shared_ptr<Plan> plan) { kept = plan; }
void drop_on_a_thread() {
  std::thread([] { kept = nullptr; }).join();
}

shared_ptr<Words> words() { return std::make_shared<Words>(Words{{"a", "b"}}); }

struct Hidden {
  int value;
};
shared_ptr<Hidden> hide(int value) { return std::make_shared<Hidden>(Hidden{value}); }
int reveal(shared_ptr<Hidden> hidden) { return hidden->value; }

namespace {
struct State {
  int value = 1;
};
}  // namespace
auto first_state() { return std::make_shared<State>(); }
int read_first(shared_ptr<State> state) { return state->value; }
