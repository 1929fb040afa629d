"""`load_inline` and `load`: their arguments, their errors, and the modules that they give."""

import inspect
import pickle
import re

import pytest
import torch
from torch.utils import cpp_extension

import tvm_ffi_kernels as tfk
import tvm_ffi_kernels.torch
from tests.helpers import ROOT
from tests.helpers.files import unpack, write, write_all
from tests.helpers.processes import run
from tests.helpers.wheels import run_with
from tvm_ffi_kernels._pickling.parcel import Sealed
from tvm_ffi_kernels.torch import load, load_inline

HEADERS = ROOT / "csrc/torch"
SOURCE = """
namespace ops {
void twice(torch::Tensor x, torch::Tensor y) {
  for (int i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = FACTOR * x.data_ptr<float>()[i];
}
}
using ops::twice;
std::vector<at::Tensor> both(at::Tensor x) { return {x.clone(), torch::ones_like(x)}; }
"""
FUNCTIONS = {"twice": 'Doubles "x",\nnaïvely.', "both": ""}


@pytest.fixture(scope="module")
def module():
    return load_inline("inline", SOURCE, None, None, FUNCTIONS, ["-O1 -std=c++17", "-DFACTOR=2"])


@pytest.mark.parametrize("name", ["load", "load_inline"])
def test_arguments_are_torchs_in_torchs_order(name):
    def listed(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.default) for each in parameters if each.kind != each.VAR_KEYWORD]

    assert listed(tfk.torch) == listed(cpp_extension)


def test_functions_are_bound_with_their_docstrings(module):
    x, y = torch.ones(2), torch.zeros(2)
    module.twice(x, y)
    assert y.tolist() == [2, 2]
    assert (module.twice.__doc__, module.both.__doc__) == (FUNCTIONS["twice"], "both")


def test_files_share_headers_and_define_in_any_of_them(tmp_path):
    files = {
        "include/ops.h": "#include <torch/extension.h>\nvoid bind(py::module& m);",
        "main.cpp": """\ufeff#include "ops.h"\r
            extern std::string later;\r
            PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {\r
              bind(m);\r
              m.def("get_" "later", [](std::string s) { return s; }, py::arg("s") = later);\r
              if (false) m.def("never", [] {});\r
            }\r\n""",
        "ops.cpp": """#include "ops.h"
            std::string later(20, 'a');
            void bind(py::module& m) { m.def("rank", [](at::Tensor x) { return x.dim(); }); }""",
    }
    folder = write_all(tmp_path / "a projéct", files)
    sources = [str(folder / "main.cpp"), str(folder / "ops.cpp")]
    module = load("files", sources, extra_include_paths=[str(folder / "include")])
    assert (module.rank(torch.ones(1, 1)), module.get_later()) == (2, "a" * 20)
    with pytest.raises(RuntimeError, match="has not defined this function"):
        module.never()


def test_other_builds_do_not_see_the_headers():
    with pytest.raises(tfk.BuildError, match=r"use tvm_ffi_kernels\.torch\.load_inline"):
        tfk.load_inline("plain", "#include <torch/extension.h>\nvoid f() {}", functions="f")


USES_OF_LIBTORCH = [
    ("return x.sin();", "Tensor::sin"),
    ("return torch::matmul(x, x);", "torch::matmul"),
    ("return 2 * x;", r"operator\* of a Tensor"),
    ("return sigmoid(x);", "sigmoid"),
    ("return exp(x);", "exp"),
    ("return -x;", "operator-"),
    ("torch::nn::Linear layer(1, 1); return x;", "torch::nn"),
    ("return x; }\n#include <ATen/TensorIterator.h>\nvoid g() {", "<ATen/TensorIterator.h>"),
    ('return x; }\nTORCH_LIBRARY(ops, m) { m.def("f", f); ', "TORCH_LIBRARY"),
]


@pytest.mark.parametrize(("body", "name"), USES_OF_LIBTORCH)
def test_a_use_of_libtorch_is_named(body, name):
    with pytest.raises(tfk.BuildError, match=rf"(?s)uses\.cpp:\d.*{name}.* needs libtorch"):
        load_inline("uses", f"at::Tensor f(at::Tensor x) {{ {body} }}", functions="f")


@pytest.mark.needs("clang++")
def test_clang_builds_the_headers_and_names_an_operator(monkeypatch):
    monkeypatch.setenv("CXX", "clang++")
    flags = ["-O0 -Wall -Wextra -Werror -DTFK_HEADER_WARNINGS -Wno-sign-compare"]
    module = load("program", [ROOT / "tests/from_torch/program.cc"], flags)
    assert module.sum(torch.ones(2, 2).half()) == 4
    with pytest.raises(ValueError, match="an argument"):
        module.fail(9, torch.ones(1))
    with pytest.raises(tfk.BuildError, match=r"Tensor::sin.* needs libtorch"):
        load_inline("uses", "void f(at::Tensor x) { x.sin(); }", functions="f")


@pytest.mark.nvcc
def test_nvcc_names_an_operator():
    with pytest.raises(tfk.BuildError, match=r"torch::relu.* needs libtorch"):
        load_inline("uses", "", "void f(torch::Tensor x) { torch::relu(x); }", cuda_archs="8.0")


@pytest.mark.nvcc
def test_with_cuda_gives_cpp_the_runtime():
    source = """#include <ATen/cuda/CUDAContext.h>
        const char* name() { return cudaGetErrorName(cudaSuccess); }"""
    module = load_inline("host", source, functions="name", with_cuda=True, cuda_archs="8.0")
    assert module.name() == "cudaSuccess"


def test_a_mistake_of_another_kind_does_not_blame_libtorch():
    with pytest.raises(tfk.BuildError, match="'y' was not declared") as raised:
        load_inline("typo", "at::Tensor f(at::Tensor x) { return y; }", functions="f")
    assert "libtorch" not in str(raised.value)


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        ("m.def(name, f);", tfk.BuildError, r"bad\.cpp:2: the name in this def\(\) must be"),
        ('m.def("f", f).def("f", [] {});', OSError, "defined twice"),
        ('m.def("f", f, py::arg("a") = "text");', OSError, "default does not fit"),
        ('m.def("f", [](std::vector<char>) {});', tfk.BuildError, "takes and returns only"),
        ("", ImportError, "defines no function"),
    ],
)
def test_a_definition_that_cannot_be_exported_is_refused(body, kind, message):
    source = f'void f(int) {{}} const char* name = "f";\nPYBIND11_MODULE(bad, m) {{ {body} }}'
    with pytest.raises(kind, match=message):
        load_inline("bad", source)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"is_python_module": False}, ValueError, "is_python_module=False needs libtorch"),
        ({"sycl_sources": "void f();"}, ValueError, "SYCL"),
        ({"openmp": True}, TypeError, "no option 'openmp'"),
    ],
)
def test_what_only_torch_can_build_is_refused(options, kind, message):
    with pytest.raises(kind, match=message):
        load_inline("refused", "void f() {}", functions="f", **options)


def test_a_worker_thread_cannot_ask_torch():
    source = """void f(at::Tensor x) {
      at::parallel_for(0, 2, 1, [&](int64_t first, int64_t) { x[first]; });
    }"""
    module = load_inline("workers", source, functions="f", extra_cflags=["-fopenmp"])
    torch.set_num_threads(max(2, before := torch.get_num_threads()))
    try:
        with pytest.raises(RuntimeError, match=r"select needs torch.*only on the calling thread"):
            module.f(torch.ones(2))
    finally:
        torch.set_num_threads(before)


def test_a_global_tensor_is_refused_at_load():
    with pytest.raises(OSError, match="global variable threw: a new tensor needs torch"):
        load_inline("early", "auto all = torch::zeros({2}); void f() {}", functions="f")


def test_a_build_that_cannot_use_the_support_archive_stands_alone():
    flags = ["-O0 -DFACTOR=2 -fno-rtti -fsanitize=undefined -fsanitize-undefined-trap-on-error"]
    module = load_inline("alone", SOURCE, functions="both", extra_cflags=flags)
    assert [each.item() for each in module.both(torch.zeros(1))] == [0, 1]


def test_a_pickle_runs_elsewhere_and_rebuilds_from_no_path_of_ours(module, tmp_path, run_python):
    restore, sealed = module.__reduce__()
    parcel = Sealed(*sealed).open()
    assert str(ROOT) not in repr(parcel.manifest) and parcel.files == []
    assert str(ROOT).encode() not in parcel.binary
    pickles = [
        pickle.dumps(module),
        pickle.dumps((restore, parcel._replace(binary=None).seal()[:])),
    ]
    script = f"""
        import pickle, torch
        restore, sealed = pickle.loads({pickles[1]!r})
        for module in pickle.loads({pickles[0]!r}), restore(*sealed):
            print(module.both(torch.zeros(1)))
    """
    printed = run_python(script, env={"TFK_CACHE_DIR": str(tmp_path / "other")})
    assert printed == "[tensor([0.]), tensor([1.])]\n" * 2


def test_a_wheel_runs_and_holds_no_path_of_ours(module, tmp_path):
    wheel = tfk.build_wheel(module, "shipped", "1", tmp_path, ship_sources=True)
    unpack(wheel, site := tmp_path / "site")
    files = filter(lambda path: path.is_file(), site.rglob("*"))
    assert [path for path in files if str(ROOT).encode() in path.read_bytes()] == []
    script = "import shipped, torch; print(shipped.both(torch.zeros(1)))"
    assert run_with(site, script) == "[tensor([0.]), tensor([1.])]\n"


def test_a_function_becomes_an_operator(module):
    twice = tfk.torch.op(module.twice, writes=[1])
    x, y = torch.ones(2), torch.zeros(2)
    for step in range(1, 4):  # The later calls take the native route.
        twice(x * step, y)
        assert (y.tolist(), y._version) == ([2 * step] * 2, step)
    torch.compile(lambda x, y: twice(x, y), fullgraph=True, backend="aot_eager")(x, y)
    assert y.tolist() == [2, 2]


def test_the_code_of_a_function_or_a_lambda_can_be_shown(ours):
    assert "add_one" in tfk.code(ours.add_one).assembly
    assert "add_one" not in tfk.code(ours.identity).assembly != ""


def test_a_function_can_be_tuned():
    source = """std::vector<at::Tensor> f(at::Tensor x, int step) { return {x.clone()}; }
        PYBIND11_MODULE(tuned, m) { m.def("f", f, py::arg("x"), py::arg("step")); }"""
    tuned = tfk.autotune(load_inline("tuned", source).f, {"step": [1, 2]})
    for _ in range(2):
        result = tuned(torch.ones(1))
        assert result == [torch.ones(1)]


def test_each_header_compiles_alone_with_warnings_as_errors(tmp_path):
    paths = [path for path in HEADERS.rglob("*.h") if re.search("#pragma once", path.read_text())]
    paths = [
        p
        for p in paths
        if not re.search("cuda|device_guard|methods|support", str(p.relative_to(HEADERS)))
    ]
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-DTFK_HEADER_WARNINGS"]
    flags += ["-DTFK_PREBUILT_SUPPORT", f"-I{HEADERS}", f"-I{tfk.include_dir()}"]
    units = [write(tmp_path / f"{i}.cc", f'#include "{path}"\n') for i, path in enumerate(paths)]
    assert len(units) > 15
    run("c++", *flags, *units)
