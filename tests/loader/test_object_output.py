"""`output="x.o"`."""

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers import ROOT
from tests.helpers.processes import run

TYPED = """
/// Adds one.
void add(tfk::cpu::In<float, "n"> x, tfk::cpu::Out<float, "n"> y, float by = 1) {
  y(0) = x(0) + by;
}
"""


def test_objects_link_into_one_library_by_us_or_by_hand(tmp_path):
    (tmp_path / "one.cc").write_text("int helper(); int seven() { return helper(); }")
    (tmp_path / "helper.cc").write_text("int helper() { return 7; }")
    sources = [tmp_path / "one.cc", tmp_path / "helper.cc"]
    objects = [
        tfk.build_inline("typed", TYPED, functions="add", output=tmp_path / "typed.o"),
        tfk.build("plain", sources, "seven", output="plain.o", build_directory=tmp_path),
    ]
    assert objects[1] == str(tmp_path / "plain.o")
    run("g++", *objects, *tfk.link_flags(), "-o", tmp_path / "both.so")
    for module in (tfk.load_module(tmp_path / "both.so"), tfk.load("both", objects)):
        assert module.add(x=np.ones(1, "f")).tolist() == [2]
        assert (module.seven(), module.add.__doc__) == (7, "Adds one.")
        with pytest.raises(TypeError, match="x is float64"):
            module.add(np.ones(1))


def test_every_rarer_header_works_without_the_prebuilt_support(tmp_path):
    sources = [ROOT / "tests/headers/containers.cc", ROOT / "tests/extension/callbacks.cc"]
    made = tfk.build("rare", sources, "twice", output=tmp_path / "rare.o", extra_cflags=["-O0"])
    module = tfk.load("rare", made)
    assert module.ranks({"x": np.ones(1)})["x"] == module.twice(abs)(-1) == 1


def test_object_may_leave_a_symbol_undefined_and_never_stands_for_the_library(tmp_path):
    arguments = "open", "int helper(); int f() { return helper(); }", None, "f"
    tfk.build_inline(*arguments, output=tmp_path / "open.o")
    with pytest.raises(tfk.BuildError, match="undefined reference"):
        tfk.build_inline(*arguments)


@pytest.mark.nvcc
def test_cuda_object_links_with_a_cuda_source(tmp_path):
    kernel = "[[tfk::launch(1, 1)]] __global__ void nothing() {}"
    made = tfk.build_inline(
        "bare", None, kernel, "nothing", output=tmp_path / "k.o", cuda_archs="8.0"
    )
    (tmp_path / "empty.cu").write_text("")
    module = tfk.load("linked", [tmp_path / "empty.cu", made], cuda_archs="8.0")
    assert module.nothing.signatures[0].cuda_archs == ("8.0",)
