// The tests compile this as C++ and as CUDA.
#include "handles.h"

using std::shared_ptr;

int twice(shared_ptr<Plan> plan) { return 2 * plan->size; }
std::string last_word(shared_ptr<Words> words) { return words->value.back(); }
shared_ptr<Hidden> pass_on(shared_ptr<Hidden> hidden) { return hidden; }

namespace {
struct State {
  double value = 2;
};
}  // namespace
[[maybe_unused]] auto second_state() { return std::make_shared<State>(); }
[[maybe_unused]] double read_second(shared_ptr<State> state) { return state->value; }

template <int kMore>
auto later(shared_ptr<const Words> words, shared_ptr<State> state) {
  return std::make_shared<Words>(
      Words{{words->value[0] + std::to_string(kMore + int(state ? state->value : 0))}});
}
