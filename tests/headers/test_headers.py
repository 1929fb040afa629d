import re
import string
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import attempt
from tests.optional_programs import HOST_COMPILERS

HERE = Path(__file__).parent
INCLUDE = Path(tfk.__file__).parent / "include"
CPP_TESTS = re.findall(r"^TEST\((\w+)\)", (HERE / "surface.cc").read_text(), re.M)


def compile_only(source, *flags, compiler="g++"):
    command = [compiler, "-fsyntax-only", f"-I{INCLUDE}", *flags, "-x", "c++", "-"]
    return attempt(*command, input=source)


@pytest.fixture(scope="module", params=HOST_COMPILERS)
def surface(request, load):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", request.param)
        standard = "-std=c++17" if request.param == "g++" else "-std=c++20"
        return load(HERE / "surface.cc", flags=[standard])


@pytest.mark.parametrize("name", CPP_TESTS)
def test_cpp_surface(surface, name):
    assert surface[name]() == "ok"


def test_plain_c_kernel_reaches_its_caller(load):
    module = load(HERE / "by_hand.c")
    assert module.__all__ == ["silent", "zeros_like"]
    result = module.zeros_like(np.ones(3, np.int16))
    assert type(result) is np.ndarray
    assert (result.dtype, result.tolist()) == (np.int16, [0, 0, 0])
    with pytest.raises(TypeError, match=r"^expected one tensor$"):
        module.zeros_like(1)
    with pytest.raises(RuntimeError, match=r"^silent\(\) failed without saying why$"):
        module.silent()


@pytest.mark.parametrize(
    "header",
    """dlpack/dlpack tvm/ffi/tvm_ffi tvm/ffi/c_api tvm/ffi/dtype tvm/ffi/error tvm/ffi/function
    tvm/ffi/object tvm/ffi/optional tvm/ffi/string tvm/ffi/any tvm/ffi/container/tensor
    tvm/ffi/container/shape tvm/ffi/container/array tvm/ffi/container/tuple
    tvm/ffi/container/map tvm/ffi/container/variant tvm/ffi/memory tvm/ffi/reflection/registry
    tvm/ffi/extra/module tvm/ffi/extra/c_env_api tvm/ffi/extra/stl tfk/tfk""".split(),  # noqa: SIM905
)
def test_each_header_stands_alone_in_cpp17(header):
    done = compile_only(
        f"#include <{header}.h>",
        "-DTFK_HEADER_WARNINGS",
        "-std=c++17",
        "-Wall",
        "-Wextra",
        "-Werror",
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_prelude_reads_no_heavy_standard_header():
    done = compile_only("#include <tfk/tfk.h>", "-std=c++20", "-DTFK_PREBUILT_SUPPORT", "-H")
    read = {Path(line.split()[-1]).name for line in done.stderr.splitlines() if line[0] == "."}
    assert "tensor.h" in read
    heavy = {"string", "vector", "sstream", "ostream", "optional", "memory", "cmath", "type_traits"}
    assert not read & heavy


def test_left_out_header_says_so_in_one_line():
    done = compile_only("#include <tvm/ffi/container/dict.h>")
    errors = [line for line in done.stderr.splitlines() if "error:" in line]
    assert len(errors) == 1
    assert "<tvm/ffi/container/dict.h> is not part of tvm_ffi_kernels" in errors[0]


def test_malformed_dims_are_one_error_each():
    bad = ["n ...", "2*", "n+", "..", "...n", "n,m", "-1", "_+1", "2n", "9" * 20]
    bad += ["(n", "n)", "()", "(h d)", "n + 1", "n///2", "n**2", "n%2", "2(n)", "n*-1", "n*_"]
    source = "#include <tfk/tfk.h>\n" + "".join(
        f'void f{i}(tfk::cpu::In<float, "{dims}"> x) {{}}\n' for i, dims in enumerate(bad)
    )
    stderr = compile_only(source, "-std=c++20").stderr
    errors = [line for line in stderr.splitlines() if "error:" in line]
    assert len(errors) == len(bad)
    assert all("tfk: malformed dims string" in line for line in errors)


def test_typed_parameter_cannot_hide_in_a_nested_list():
    source = 'void f(tvm::ffi::Array<std::vector<tfk::cpu::In<float, "n">>> xs) {}'
    with pytest.raises(tfk.BuildError, match="cannot cross the ABI"):
        tfk.load_inline("hidden", source, functions="f")


def test_source_may_lean_on_standard_headers_without_including_them():
    source = """
    std::string join(std::vector<int> xs) {
      std::ostringstream out;
      std::sort(xs.begin(), xs.end());
      for (int x : xs) out << std::setw(2) << x;
      return out.str();
    }"""
    assert tfk.load_inline("leaning", source, functions="join").join([3, 1]) == " 1 3"


def test_libraries_share_no_statics_and_old_handles_stay_valid():
    counter = (
        "inline int& count() { static int n; return n; }\nint bump() { return count() += %d; }"
    )
    first = tfk.load_inline("counter", counter % 1, functions="bump")
    second = tfk.load_inline("counter", counter % 10, functions="bump")
    assert [first.bump(), second.bump(), first.bump(), second.bump()] == [1, 10, 2, 20]


def test_any_single_letter_may_be_a_macro():
    source = 'int f(tfk::cpu::In<float, "n"> x, int k = N) { return k + T; }'
    defines = {letter: place for place, letter in enumerate(string.ascii_uppercase)}
    module = tfk.load_inline("letters", source, functions="f", defines=defines)
    assert module.f(np.ones(1, np.float32)) == defines["N"] + defines["T"]
