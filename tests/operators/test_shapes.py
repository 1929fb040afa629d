import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvm_ffi_kernels._operators import overloads, shapes
from tvm_ffi_kernels._operators.kernel import Kernel

SHAPES = st.lists(st.integers(0, 4), max_size=4).map(tuple)


def outcome(call):
    try:
        return call()
    except ValueError as error:
        return str(error)


def assert_foreseen(function, **arguments):
    """The library is the reference, for shapes and for the wording of errors."""
    kernel = Kernel(function)
    known = {
        name: shapes.TensorType(value.shape, "float32", "cpu") if hasattr(value, "shape") else value
        for name, value in arguments.items()
    }

    def foresee():
        (output,) = shapes.outputs(kernel, overloads.choose(kernel, known, "cpu"), known)
        return output.shape, output.dtype

    def run():
        output = function(**arguments)
        return output.shape, str(output.dtype)

    assert outcome(foresee) == outcome(run)


@given(x=SHAPES, other=SHAPES, same=st.booleans())
def test_batch_axes_agree_with_the_library(mod, x, other, same):
    other = x if same else other
    assert_foreseen(mod.count_rows, x=np.zeros(x, "f"), other=np.zeros(other, "f"))


@given(
    x=SHAPES | st.tuples(st.integers(0, 3), st.integers(0, 6), st.just(3)), extra=st.integers(-1, 3)
)
def test_arithmetic_on_sizes_agrees_with_the_library(mod, x, extra):
    assert_foreseen(mod.resize, x=np.zeros(x, "f"), extra=extra)


def test_a_dtype_that_no_implementation_takes_is_named(mod):
    given = {
        "x": shapes.TensorType((2,), "float64", None),
        "w": shapes.TensorType((2,), "int8", None),
    }
    with pytest.raises(TypeError, match=r"^scale\(\): w is int8, but must be float64 on cpu$"):
        overloads.choose(Kernel(mod.scale), given, "cpu")
