"""tfk::zeroed, and what a bare kernel's launcher takes, as far as the CPU shows them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import tvm_ffi_kernels as tfk
import tvm_ffi_kernels.jax
import tvm_ffi_kernels.torch
from tests.optional_programs import HOST_COMPILERS

from .test_headers import HERE, compile_only


@pytest.fixture(scope="module")
def mod(load):
    return load(HERE / "launchers.cc", ["count", "add_each", "extents", "untyped"])


def test_zeroed_output_starts_from_zero_whether_passed_or_made(mod):
    x, room = np.array([2, 0, 2], np.int32), np.full(5, 7, np.float32)
    assert mod.count(x, 3)[0].tolist() == [1, 0, 2]
    mod.count(x, 3, room[1:4])
    assert room.tolist() == [7, 1, 0, 2, 7]


def test_zeroed_output_is_untouched_by_a_refused_call(mod):
    y = np.full(2, 7, np.float32)
    with pytest.raises(ValueError, match="y has shape"):
        mod.count(np.zeros(1, np.int32), 3, y)
    assert y.tolist() == [7, 7]


def test_each_item_of_a_zeroed_list_is_cleared(mod):
    xs = [np.ones(size, np.float32) for size in (2, 0, 1)]
    for ys in None, [x + 5 for x in xs]:
        assert [y.tolist() for y in mod.add_each(xs, ys)] == [[1, 1], [], [1]]


def test_zeroed_is_only_for_a_contiguous_output_of_its_own():
    done = compile_only(
        """
        #include <tfk/tfk.h>
        using namespace tfk;
        cpu::InOut<float, "n", zeroed> a;
        cpu::Out<float, "n", zeroed, inplace> b;
        cpu::Out<float, "n", zeroed, strided> c;
        """,
        "-std=c++20",
        "-DTFK_PREBUILT_SUPPORT",
    )
    for reason in "only an Out can be tfk::zeroed", "cannot be tfk::inplace", "is contiguous":
        assert reason in done.stderr


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_launcher_compiles_with_no_warning_and_no_support_archive(compiler):
    flags = "-std=c++20", "-DTFK_HEADER_WARNINGS", "-Wall", "-Wextra", "-Werror", "-DT=", "-DX="
    source = "#include <tfk/detail/driver_launch.h>\n#include <tfk/detail/bare.h>"
    done = compile_only(source, *flags, compiler=compiler)
    assert (done.returncode, done.stderr) == (0, "")


def test_torch_operator_takes_extents(mod):
    op, x = tfk.torch.op(mod.extents), torch.zeros(5)
    assert op(x, grid=4, block=(1, 2, 3)).tolist() == [2, 4, 1, 1, 1, 2, 3]
    compiled = torch.compile(
        lambda x: op(x, 9, grid=x.shape[0] + 1, block=[8, x.shape[0]]),
        backend="aot_eager",
        fullgraph=True,
        dynamic=True,
    )
    assert compiled(x).tolist() == [9, 6, 1, 1, 8, 5, 1]
    assert compiled(torch.zeros(7)).tolist() == [9, 8, 1, 1, 8, 7, 1]
    with pytest.raises(TypeError, match="pass grid= and block="):
        op(x, block=1)


def test_jax_operator_takes_extents(mod):
    op = tfk.jax.op(mod.extents)
    jitted = jax.jit(lambda x: op(x, grid=x.shape[0], block=(2, 3)))
    assert jitted(jnp.zeros(5)).tolist() == [2, 5, 1, 1, 2, 3, 1]


def test_operator_traces_pointers_of_any_shape(mod):
    op = tfk.torch.op(mod.untyped)
    with FakeTensorMode():
        any_dtype = torch.empty(2, 3, 4, dtype=torch.int16, device="cuda")
        pairs = torch.empty(5, dtype=torch.complex64, device="cuda")
        x = torch.empty(6, 7, device="cuda")
        assert op(any_dtype, pairs, x).shape == (6, 7)
        with pytest.raises(TypeError, match="pairs is int16 on cuda, but must be float32 on cuda"):
            op(None, any_dtype, x)
