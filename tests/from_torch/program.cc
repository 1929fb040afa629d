// Written for torch's builder, and built by it too. Like most such programs, it includes none of
// the standard headers that it uses.
#include <ATen/AccumulateType.h>
#include <torch/extension.h>

using torch::Tensor;
using namespace pybind11::literals;

#define CHECK_CONTIGUOUS(x) TORCH_CHECK(x.is_contiguous(), #x " must be contiguous")

Tensor add_one(Tensor x) {
  CHECK_CONTIGUOUS(x)
  auto y = torch::empty_like(x);
  const float* from = x.data_ptr<float>();
  float* to = y.data_ptr<float>();
  for (const auto i : c10::irange(x.numel())) to[i] = from[i] + 1;
  return y;
}

auto describe(const Tensor& x) {
  return std::make_tuple(x.dim(), x.numel(), x.sizes().vec(), x.strides().vec(), x.is_contiguous(),
                         x.element_size(), x.is_floating_point(), x.is_cuda(), x.storage_offset(),
                         x.requires_grad(), x.scalar_type(), x.device(), int(x.get_device()));
}

std::string spell(Tensor x) {
  return c10::str(x.sizes(), " ", x.scalar_type(), " ", x.dtype(), " ", x.device(), " ",
                  x.device().type(), " ", 1.5, " ", true);
}

std::string stream_out(Tensor x) {
  std::ostringstream out;
  out << x.sizes() << x.scalar_type() << x.device();
  return out.str();
}

std::vector<bool> compare(Tensor a, Tensor b) {
  return {a.sizes() == b.sizes(),         a.sizes() == std::vector<int64_t>{2, 3},
          a.dtype() == b.dtype(),         a.dtype() == torch::kFloat32,
          a.type() == b.type(),           a.type().scalarType() == at::ScalarType::Float,
          a.device() == b.device(),       a.device() == torch::kCPU,
          a.device().type() == at::kCUDA, a.type().is_cuda()};
}

auto describe_undefined() {
  Tensor x;
  return std::make_tuple(x.defined(), x.dim(), x.numel(), x.is_cuda(), x.sizes().vec(), x);
}

Tensor make(const std::string& how, Tensor x) {
  auto ints = torch::TensorOptions().dtype(torch::kInt32).device(x.device());
  if (how == "empty") return torch::empty(x.sizes(), x.options());
  if (how == "empty_like") return torch::empty_like(x);
  if (how == "zeros") return torch::zeros(x.sizes(), x.type());
  if (how == "zeros_like") return torch::zeros_like(x);
  if (how == "ones") return at::ones(x.sizes(), x.scalar_type());
  if (how == "ones_like") return torch::ones_like(x);
  if (how == "full") return torch::full(x.sizes(), 3, x.options());
  if (how == "full_like") return torch::full_like(x, 3);
  if (how == "int_like") return torch::zeros_like(x, ints);
  if (how == "dense_like") return torch::zeros_like(x, {}, at::MemoryFormat::Contiguous);
  if (how == "new_zeros") return x.new_zeros({x.numel(), 2});
  if (how == "new_full") return x.new_full({2}, 1, torch::kByte);
  if (how == "clone") return x.clone();
  if (how == "dense_clone") return x.clone(at::MemoryFormat::Contiguous);
  if (how == "contiguous") return x.contiguous();
  if (how == "to_double") return x.to(torch::kFloat64);
  if (how == "to_itself") return x.to(x.options());
  if (how == "to_copy") return x.to(x.device(), x.scalar_type(), false, true);
  if (how == "cpu") return x.cpu();
  if (how == "copy_") return torch::empty(x.sizes(), torch::kDouble).copy_(x);
  if (how == "reshape") return x.reshape({-1});
  if (how == "view") return x.view({-1});
  if (how == "flatten") return x.flatten();
  if (how == "unsqueeze") return x.unsqueeze(0).expand_as(x.unsqueeze(0)).squeeze();
  if (how == "transpose") return x.transpose(0, -1);
  if (how == "slice") return x.slice(-1, 1);
  if (how == "open_slice")
    return x.slice(-1, 1, {}).slice(0, c10::nullopt, std::optional<int64_t>(2));
  if (how == "open_format") return torch::zeros_like(x.clone({}), {}, {});
  if (how == "no_format") return torch::zeros({1, 2, 2, 2}, at::MemoryFormat::ChannelsLast);
  if (how == "no_grad") return x.new_ones({1}, torch::requires_grad());
  if (how == "narrow") return x.narrow(0, 0, 1);
  if (how == "index") return x[-1];
  if (how == "permute") return x.t().permute({1, 0}).reshape_as(x);
  if (how == "bits") return x.view(torch::kInt16);
  if (how == "type_as") return x.type_as(torch::empty(1, torch::kChar));
  if (how == "channels_last") return x.contiguous(at::MemoryFormat::ChannelsLast);
  if (how == "detach") return x.detach();
  AT_ERROR("no way called ", how);
}

std::vector<Tensor> make_from_nothing(int64_t n) {
  return {torch::zeros({n}),
          torch::zeros(n, torch::kLong),
          torch::full({n, 1}, 2),
          torch::full({}, 2.5),
          torch::full({n}, true),
          torch::ones({n}, torch::dtype<double>().device("cpu").requires_grad(true))};
}

void write_in_place(Tensor& x, Tensor y) {
  x.zero_();
  x[0] = y;
  x[1][0] = 7;
  x.select(0, 2).fill_(0.5);
}

double sum(Tensor x) {
  double total = 0;
  AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "sum", [&] {
    auto rows = x.accessor<scalar_t, 2>();
    at::acc_type<scalar_t, true> partial = 0;
    for (int i = 0; i < rows.size(0); ++i) {
      for (int j = 0; j < rows[i].size(0); ++j) partial += rows[i][j];
    }
    total = partial;
  });
  return total;
}

Tensor transposed(Tensor x) {
  Tensor y = torch::empty({x.size(1), x.size(0)}, x.options());
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "transposed", ([&] {
                               auto from = x.packed_accessor32<scalar_t, 2>();
                               auto to = y.packed_accessor64<scalar_t, 2>();
                               at::parallel_for(0, from.size(0), 1,
                                                [&](int64_t begin, int64_t end) {
                                                  for (int64_t i = begin; i < end; ++i) {
                                                    for (int j = 0; j < from.size(1); ++j)
                                                      to[j][i] = from[i][j];
                                                  }
                                                });
                             }));
  return y;
}

// Each column is one mixed expression. A double shows to what it was rounded.
Tensor small_arithmetic(Tensor x) {
  Tensor y = torch::empty({x.numel(), 12}, torch::kDouble);
  auto rows = y.accessor<double, 2>();
  AT_DISPATCH_REDUCED_FLOATING_TYPES(x.scalar_type(), "small_arithmetic", [&] {
    for (int64_t i = 0; i < x.numel(); ++i) {
      scalar_t a = x.const_data_ptr<scalar_t>()[i], b = 0.3f, c = a;
      float wide = 0.1f;
      c += 0.1f, wide *= a;
      double row[] = {a * a + b,
                      a * 0.1f,
                      a * 0.1,
                      a / 3,
                      2051 - a,
                      -a,
                      c,
                      wide,
                      exp(a),
                      std::max(a, b),
                      double(a < b),
                      std::numeric_limits<scalar_t>::lowest()};
      for (int j = 0; j < 12; ++j) rows[i][j] = row[j];
    }
  });
  return y;
}

double convert(Tensor x, const std::string& to) {
  at::Scalar value = x.item();
  if (to == "bool") return value.toBool();
  if (to == "uint8") return value.to<uint8_t>();
  if (to == "int") return value.toInt();
  if (to == "long") return value.toLong();
  return to == "half" ? float(value.to<at::Half>()) : value.toFloat();
}

void fail(int how, Tensor x) {
  TORCH_CHECK(how != 0);
  TORCH_CHECK(how != 1, "x has shape ", x.sizes(), " and dtype ", x.scalar_type());
  TORCH_CHECK_VALUE(how != 2, "a value");
  TORCH_CHECK_INDEX(how != 3, "an index");
  if (how == 4) x.size(5);
  if (how == 5) x.data_ptr<double>();
  if (how == 6) x.accessor<float, 3>();
  if (how == 7) x.view({5});
  if (how == 8) torch::empty({-1}, x.options());
  if (how == 9) throw std::invalid_argument("an argument");
  if (how == 10) std::vector<int>().at(0);
  if (how == 11) throw std::runtime_error("at run time");
  if (how == 12) Tensor().data_ptr<float>();
  if (how == 13) x.item<float>();
  if (how == 14) AT_DISPATCH_INTEGRAL_TYPES(x.scalar_type(), "whole", [] {});
  if (how == 15) TORCH_CHECK_EQ(x.scalar_type(), torch::kLong) << "by TORCH_CHECK_EQ";
}

std::string caught(Tensor x) {
  try {
    x.view({5});
  } catch (const c10::Error& error) {
    return error.what();
  }
  return "";
}

// What it was last given.
Tensor swap_kept(c10::optional<Tensor> x) {
  static Tensor kept;
  return std::exchange(kept, x.value_or(Tensor()));
}

// Keeps a tensor of the given kind, or describes the kept one and reads its last element.
auto use_kept(const std::string& how, std::optional<Tensor> x) {
  static Tensor kept;
  if (x) kept = make(how, *x);
  double last = 0;
  AT_DISPATCH_FLOATING_TYPES(kept.scalar_type(), "use_kept",
                             [&] { last = kept.data_ptr<scalar_t>()[kept.numel() - 1]; });
  return std::make_tuple(kept, kept.sizes().vec(), kept.strides().vec(), intptr_t(kept.data_ptr()),
                         last);
}

// It relies on the GIL, for the initialiser and for the scratch.
double through_static_scratch(double value) {
  static Tensor scratch = torch::zeros({1 << 16}, torch::kDouble);
  scratch.fill_(value);
  return scratch.clone()[-1].item<double>();
}

// The number of different addresses that temporaries had.
size_t churn(Tensor x, int rounds) {
  std::set<void*> seen;
  for (int i = 0; i < rounds; ++i) {
    seen.insert(x.clone().data_ptr());
    seen.insert(torch::empty_like(x).data_ptr());
  }
  return seen.size();
}

auto classify(at::ScalarType type) {
  return std::make_tuple(int(type), toString(type), c10::elementSize(type), isFloatingType(type),
                         at::isIntegralType(type, false), at::isComplexType(type),
                         c10::str(c10::scalarTypeToTypeMeta(type)));
}

float first_of_float8(Tensor x) { return static_cast<float>(*x.data_ptr<at::Float8_e4m3fn>()); }

// Copies of a borrowed argument come and go on several threads, and one outlives the call.
Tensor share_among_threads(Tensor x) {
  std::vector<Tensor> kept(4);
  std::vector<std::thread> threads;
  for (Tensor& each : kept) {
    threads.emplace_back([x, &each] {
      for (int i = 0; i < 1000; ++i) each = x;
    });
  }
  for (std::thread& each : threads) each.join();
  return swap_kept(kept[0]);
}

std::vector<int> factors = {2, 3};

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "A test program.";
  m.def("add_one", &add_one, "Adds one.");
#define DEF(name) m.def(#name, name)
  DEF(describe), DEF(spell), DEF(stream_out), DEF(compare), DEF(describe_undefined);
  DEF(make), DEF(make_from_nothing), DEF(write_in_place), DEF(sum), DEF(transposed);
  DEF(small_arithmetic), DEF(convert), DEF(fail), DEF(caught), DEF(swap_kept), DEF(use_kept);
  DEF(through_static_scratch), DEF(churn), DEF(share_among_threads), DEF(classify),
      DEF(first_of_float8);
  m.def("identity", [](Tensor& x) -> Tensor& { return x; }).def("warn", [] {
    TORCH_WARN("careful: ", 1);
  });
  m.def(
      "echo",
      [](Tensor x, std::optional<Tensor> bias, float scale, std::string mode, bool flag) {
        return std::tuple(x, bias, scale, mode, flag);
      },
      py::arg("x"), py::arg("bias") = py::none(), "scale"_a = factors[0], py::arg("mode") = "sum",
      py::arg("flag") = false);
  m.def("nested", [](std::vector<Tensor> xs, at::IntArrayRef sizes) {
    return std::make_pair(
        std::vector<std::tuple<Tensor, std::vector<int64_t>>>{{xs[1], sizes.vec()}},
        std::array<int64_t, 1>{std::accumulate(sizes.begin(), sizes.end(), 0)});
  });
  m.def("sizes", [](const Tensor& x) { return x.sizes(); });
  m.def("numbers", [](int whole, std::optional<double> real, bool flag, std::vector<int64_t> list,
                      std::pair<int, float> pair, std::vector<Tensor> tensors) {
    return std::make_tuple(whole, real, flag, list, pair, tensors.size());
  });
  m.def("make_as", [](at::ScalarType type, at::Device place) {
    return torch::ones({1}, torch::device(place).dtype(type));
  });
  m.def("clone_unrecorded", [](Tensor x) {
    torch::NoGradGuard guard;
    return x.clone();
  });
  m.def(
      "wait_for",
      [](Tensor flag) {
        Tensor first = flag[0];
        volatile int* at = first.data_ptr<int>();
        *at = 1;
        while (*at == 1) std::this_thread::yield();
      },
      py::call_guard<py::gil_scoped_release>());
}
