#include <tvm/ffi/extra/stl.h>

#include <set>
#include <thread>

using namespace tvm::ffi;
using namespace tfk::cpu;

Any call(Function f, Array<Any> args) {
  std::vector<Any> held(args.begin(), args.end());
  std::vector<AnyView> views(held.begin(), held.end());
  Any result;
  f.CallPacked(views.data(), views.size(), &result);
  return result;
}

Any call_with_each_kind(Function f) {
  return f(1, 2.5, true, nullptr, "raw", std::string("a\0b", 3), DLDataType{kDLFloat, 16, 1},
           std::vector<int>{1, 2}, Array<int>(), Optional<int>(), UINT64_MAX,
           Map<String, int>{{"k", 1}});
}

double integrate(std::function<double(double)> f, int steps) {
  double sum = 0;
  for (int i = 0; i < steps; ++i) sum += f((i + 0.5) / steps);
  return sum / steps;
}

int64_t typed(TypedFunction<int64_t(int64_t, String)> f = nullptr) {
  return f == nullptr ? -1 : f(2, "x");
}

String describe_failure(Function f) {
  try {
    f();
  } catch (const Error& error) {
    return error.kind() + ": " + error.message();
  }
  return "none";
}

void copy_and_rethrow(Function f, Function cleanup) {
  try {
    f();
  } catch (const Error& error) {
    describe_failure(cleanup);
    throw error;
  }
}

void throw_the_last(Array<Function> functions) {
  std::optional<Error> last;
  for (Function f : functions) {
    try {
      f();
    } catch (const Error& error) {
      last = error;
    }
  }
  throw *last;
}

void notify(Function f, std::function<void()> g) { f(), g(); }

void pass_output(Function f, Out<float, "2"> y) { f(y); }

// Gives how many addresses they had.
int64_t pass_scratch(Function f, In<float, "n"> like, int times) {
  std::set<void*> addresses;
  for (int i = 0; i < times; ++i) {
    auto scratch = tfk::zeros<float>(like, {2});
    scratch(0) = i;
    f(scratch.slice({0}, {1}));
    addresses.insert(scratch.data());
  }
  return addresses.size();
}

void replace_failure(Function f) {
  describe_failure(f);
  TVM_FFI_THROW(IndexError) << "the kernel's own";
}

Any pass_view(Function f, TensorView x) { return f(x); }
Any pass_owner(Function f, Tensor x) { return f(x); }

void pass_typed(Function f, In<float, "m n"> x, Out<float, "m n"> y) { f(x, y); }

void pass_rows(Function f, In<float, "m n"> x) {
  for (int64_t i = 0; i < x.size(0); ++i) f(x.slice({i, 1}, {1, x.size(1) - 1}));
}

void pass_stack_memory(Function f) {
  float local[2] = {};
  f(tfk::Span<float, 1>(local, {2}));
}

float pass_fresh(Function f, TensorView like) {
  Tensor fresh = Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, {2}, like.dtype(), like.device());
  f(fresh);
  return static_cast<float*>(fresh.data_ptr())[1];
}

float sum_returned(TypedFunction<Tensor()> make, int times) {
  float sum = 0;
  while (times--) sum += *static_cast<float*>(make().data_ptr());
  return sum;
}

void on_threads(Function f, TensorView x, int count) {
  std::vector<std::thread> threads;
  std::vector<std::exception_ptr> failures(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, f, i] {
      try {
        f(i, x);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    });
  }
  for (std::thread& each : threads) each.join();
  for (std::exception_ptr failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

static Function kept;
void keep(Function f) { kept = f; }
Function get_kept() { return kept; }
Any call_kept(TensorView x) { return kept(x); }
void drop_on_a_thread() {
  std::thread([] { kept = nullptr; }).join();
}

// It goes on until the process ends.
void call_for_ever(Function f) {
  std::thread([f] {
    for (;;) describe_failure(f);
  }).detach();
}

std::function<int64_t(int64_t)> adder(int64_t by) {
  return [by](int64_t x) {
    TVM_FFI_CHECK(x >= 0, ValueError) << "negative";
    if (x == 13) throw std::runtime_error("unlucky");
    return x + by;
  };
}

Function twice(Function f) {
  return Function::FromPacked([f](PackedArgs args, Any* result) { *result = f(f(args[0])); });
}

Function zeros_maker() {
  return Function::FromTyped(
      [](TensorView like) {
        Tensor made =
            Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, like.shape(), like.dtype(), like.device());
        memset(made.data_ptr(), 0, GetDataSize(made));
        return made;
      },
      "zeros_like");
}
