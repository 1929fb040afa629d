import operator
import random
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvm_ffi_kernels as tfk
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


def random_formula(rng, depth):
    if not depth or rng.random() < 0.25:
        return rng.choice("aaabbbcckk0123")
    left, right = (random_formula(rng, depth - 1) for _ in range(2))
    text = left + rng.choice(["+", "+", "-", "*", "*", "*", "/", "//"]) + right
    return f"({text})" if rng.random() < 0.3 else text


def random_dims(seed):
    """Of two inputs and an output. Every third kernel has lists, and `k` is a parameter."""
    rng = random.Random(seed)
    x, z, y = (random_formula(rng, 2) for _ in range(3))
    y = x if seed % 7 == 0 else y
    return f"{x} {random_formula(rng, 1)}", f"{rng.choice('abc')} {z}", f"0 {y}"


DIMS = [random_dims(seed) for seed in range(40)]


def lists_of(index):
    """Which of the three are lists."""
    return (False,) * 3 if index % 3 else (True, index % 2 == 0, index % 4 != 1)


@pytest.fixture(scope="module")
def generated():
    source = "#include <vector>\nusing namespace tfk::cpu;\n"
    for i, dims in enumerate(DIMS):
        kinds = zip(["In", "In", "Out"], dims, strict=True)
        types = [f'{kind}<int8_t, "{text}", tfk::strided>' for kind, text in kinds]
        x, z, y = (
            f"std::vector<{each}>" if is_list else each
            for each, is_list in zip(types, lists_of(i), strict=True)
        )
        source += f"void f{i}({x} x, {z} z, int64_t k, {y} y) {{}}\n"
    names = [f"f{i}" for i in range(len(DIMS))]
    module = tfk.load_inline("formulas", source, functions=names, extra_cflags=["-O0"])
    kernels = [Kernel(module[name]) for name in names]
    for kernel in kernels:
        kernel.made = kernel.parameters[-1:]  # Even where the declaration says it must be passed.
    return kernels


def true_shape(dims, names):
    """By Python's own arithmetic. None if there is no such shape."""

    class Exact(Fraction):
        def __truediv__(self, other):
            if self % other:
                raise ArithmeticError
            return self // other

    for name in ("add", "sub", "mul", "floordiv"):
        method = getattr(Fraction, f"__{name}__")
        setattr(Exact, f"__{name}__", lambda a, b, method=method: Exact(method(a, b)))
    try:
        texts = re.sub(r"\w+", lambda m: f"Exact({names.get(m[0], m[0])})", dims).split()
        shape = tuple(int(eval(text, {"Exact": Exact})) for text in texts)
    except ArithmeticError:
        return None
    return shape if min(shape) >= 0 else None


class Symbol:
    """A size that allows only arithmetic, and carries what it turns out to be."""

    saw_zero = False

    def __init__(self, value):
        self.value = value
        Symbol.saw_zero |= value == 0

    def __eq__(self, other):
        raise AssertionError("a symbolic size was compared")

    __hash__ = __bool__ = __lt__ = __gt__ = __le__ = __ge__ = __index__ = __eq__


def plain(size):
    return size.value if isinstance(size, Symbol) else size


for _name in ("add", "sub", "mul", "floordiv"):
    _do = getattr(operator, _name)
    setattr(Symbol, f"__{_name}__", lambda a, b, do=_do: Symbol(do(a.value, plain(b))))
    setattr(Symbol, f"__r{_name}__", lambda a, b, do=_do: Symbol(do(b, a.value)))


def each_shape(function, value):
    return list(map(function, value)) if isinstance(value, list) else function(value)


def answer(call):
    try:
        return call()
    except (TypeError, ValueError) as error:
        return f"{type(error).__name__}: {error}"


def from_library(kernel, x, z, k):
    x, z = (each_shape(lambda s: np.broadcast_to(np.int8(0), s), each) for each in (x, z))
    y = kernel.function(x, z, k)
    return [each.shape for each in y] if isinstance(y, tuple) else y.shape


def from_python(kernel, x, z, k, wrap=int):
    def tensor(shape):
        return shapes.TensorType(tuple(map(wrap, shape)), "int8", "cpu")

    given = {"x": each_shape(tensor, x), "z": each_shape(tensor, z), "k": wrap(k), "y": None}
    (y,) = shapes.outputs(kernel, 0, given)
    return each_shape(lambda each: tuple(map(plain, each.shape)), y)


@pytest.mark.parametrize("index", range(len(DIMS)))
@given(seed=st.integers(0, 2**32))
@settings(max_examples=10)
def test_formulas_agree_with_the_library(generated, index, seed):
    kernel, rng = generated[index], random.Random(seed)
    for _ in range(10):
        k = rng.choice([0, 1, 1, 2, 2, 3, 4, 4, -1, 2**62])
        names = {"k": k} | {name: rng.randint(0, 6) for name in "abc"}
        # Right shapes, which are then spoilt now and again.
        right = [true_shape(dims, names) for dims in DIMS[index]]
        is_right = None not in right and 0 <= k < 2**62 and rng.random() < 0.6
        length = rng.randint(1, 3)
        arguments = []
        for shape, is_list in zip(right[:2], lists_of(index), strict=False):
            items = [shape] * length
            if not is_right:
                items = [shape if shape and max(shape) < 2**20 else (1, 2)] * length
                items[rng.randrange(length)] = rng.choice(
                    [items[0], tuple(rng.choices(range(7), k=2))]
                )
                items = items[is_list and rng.random() < 0.1 :]
            arguments.append(items if is_list else items[0])

        actual = answer(lambda: from_library(kernel, *arguments, k))  # noqa: B023
        assert answer(lambda: from_python(kernel, *arguments, k)) == actual  # noqa: B023
        if isinstance(actual, str):
            assert not is_right or re.search("must be passed|cannot be checked", actual)
            continue
        if is_right:
            assert actual == ([right[2]] * length if lists_of(index)[2] else right[2])
        # A zero factor is one thing that a symbolic size cannot be seen to be.
        Symbol.saw_zero = False
        try:
            symbolic = from_python(kernel, *arguments, k, Symbol)
        except (ArithmeticError, TypeError, ValueError):
            symbolic = None
        assert Symbol.saw_zero or symbolic == actual
