// y = x + 1 on the CPU. Build it with functions="add_one", and openmp=True to use every core.
using namespace tfk::cpu;

/// Adds one to each element.
void add_one(In<float, "..."> x, Out<float, "...", tfk::inplace> y) {
  tfk::parallel_for(0, x.size(0), 1 << 15, [=](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) y(i) = x(i) + 1;
  });
}
