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
auto second_state() { return std::make_shared<State>(); }
double read_second(shared_ptr<State> state) { return state->value; }
