"""An operator's scalars are those that the bare call would get."""

import io
import math

import jax
import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk
import tvm_ffi_kernels.jax
import tvm_ffi_kernels.torch

SOURCE = """
using namespace tfk::cpu;
static int64_t seeds, width = 2;
int64_t next_seed() { return ++seeds; }
void set_width(int64_t value) { width = value; }

void noise(In<float, "1"> x, Out<float, "1"> y, int64_t seed = next_seed()) { y(0) = x(0) * seed; }
void sign(In<float, "1">, Out<float, "1"> y, double z = 0.0) { y(0) = __builtin_copysign(1, z); }
void maybe(In<float, "1">, Out<float, "1"> y, Optional<double> z = 5.0) { y(0) = z.value_or(-1); }
void spread(In<float, "1"> x, Out<float, "n"> y, int64_t n = width) {
  for (int64_t i = 0; i < n; ++i) y(i) = x(0);
}
void widen(In<float, "1"> x, Out<float, "1"> y, int64_t by = width) { y(0) = x(0) * by; }
void tile(In<float, "1">, Out<float, "n">, int64_t n = 4) {}
void tile(In<int32_t, "1">, Out<int32_t, "n">, int64_t n = 8) {}

// The later overload would change what a copy of this default means, so there is no copy.
int pick(long) { return 6; }
void picked(In<float, "1">, Out<float, "1"> y, int by = pick(0)) { y(0) = by; }
int pick(int) { return 7; }
"""
X = np.ones(1, "f")

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated:DeprecationWarning")


@pytest.fixture
def mod():
    functions = "next_seed set_width noise sign maybe spread widen tile picked"
    module = tfk.load_inline("defaults", SOURCE, functions=functions.split(), extra_cflags=["-O0"])
    module.set_width(2)
    torch.compiler.reset()
    return module


def compiled(function):
    return torch.compile(function, fullgraph=True, backend="aot_eager")


def exported(function, strict=False):
    class Layer(torch.nn.Module):
        def forward(self, x):
            return function(x)

    file = io.BytesIO()
    torch.export.save(torch.export.export(Layer(), (torch.ones(1),), strict=strict), file)
    return torch.export.load(io.BytesIO(file.getvalue())).module()


def as_it_is(function):
    return function


def leaf():
    return torch.ones(1, requires_grad=True)


EAGER = {
    "eager": (tfk.torch.op, as_it_is, torch.ones(1)),
    "autograd": (tfk.torch.op, as_it_is, leaf()),
    "jax": (tfk.jax.op, as_it_is, X),
}
GRAPHS = {
    "compiled": (tfk.torch.op, compiled, torch.ones(1)),
    "compiled with autograd": (tfk.torch.op, compiled, leaf()),
    "exported": (tfk.torch.op, exported, torch.ones(1)),
    "exported strictly": (tfk.torch.op, lambda f: exported(f, strict=True), torch.ones(1)),
    "jax.jit": (tfk.jax.op, jax.jit, X),
}


def through(routes):
    return pytest.mark.parametrize(("op", "wrap", "x"), routes.values(), ids=list(routes))


@through(EAGER | GRAPHS)
def test_a_default_is_evaluated_once_for_each_call(mod, op, wrap, x):
    noise = op(mod.noise)
    twice = wrap(lambda x: (noise(x) + 0, noise(x) + 0))
    twice(x)
    last = mod.next_seed()
    seeds = [each.item() for _ in range(2) for each in twice(x)]
    assert sorted(seeds) == [last + 1, last + 2, last + 3, last + 4]


@through(EAGER | GRAPHS)
def test_zero_keeps_its_sign(mod, op, wrap, x):
    sign = op(mod.sign)
    signs = wrap(lambda x: (sign(x) + 0, sign(x, -0.0) + 0, sign(x, 0.0) + 0))(x)
    assert [each.item() for each in signs] == [1, -1, 1]


@through(EAGER | GRAPHS)
def test_none_is_not_a_missing_argument(mod, op, wrap, x):
    maybe = op(mod.maybe)
    seen = wrap(lambda x: (maybe(x), maybe(x, None), maybe(x, 2.0)))(x)
    assert [each.item() for each in seen] == [5, -1, 2]


@through(EAGER | GRAPHS)
def test_a_default_that_only_cpp_can_evaluate_is_left_to_it(mod, op, wrap, x):
    assert wrap(op(mod.picked))(x).item() == 6


def test_a_backward_cannot_take_a_default_that_only_cpp_can_evaluate(mod):
    picked = tfk.torch.op(mod.picked, backward=lambda grad_y, by: grad_y * by)
    with pytest.raises(TypeError, match=r"picked\(\): .* needs by, but .*; pass by"):
        picked(leaf())


@through(EAGER)
def test_a_default_size_is_that_of_the_moment(mod, op, wrap, x):
    spread = op(mod.spread)
    for width in (2, 3):
        mod.set_width(width)
        assert spread(x).shape == (width,)


@through(GRAPHS)
def test_a_graph_refuses_a_default_size_that_has_changed(mod, op, wrap, x):
    spread = op(mod.spread)
    mod.set_width(3)
    total = wrap(lambda x: (y := spread(x)).sum() * y.shape[0])
    assert total(x).item() == 9
    mod.set_width(4)
    with pytest.raises(Exception, match=r"spread\(\): the default of n has changed.*pass n"):
        total(x).item()


def test_each_overload_has_its_own_default_size(mod):
    tile, whole = tfk.torch.op(mod.tile), torch.ones(1, dtype=torch.int32)
    assert (tile(leaf()).shape, tile(whole).shape) == ((4,), (8,))
    assert jax.jit(tfk.jax.op(mod.tile))(whole.numpy()).shape == (8,)
    with pytest.raises(Exception, match="different defaults, 4 and 8; pass n"):
        compiled(tile)(whole)


def test_the_backward_gets_the_default_that_the_forward_got(mod):
    def backward(grad_y, seed):
        return grad_y * seed

    x, noise = leaf(), tfk.torch.op(mod.noise, backward=backward)
    first, second = noise(x), noise(x)
    assert first != second
    assert [torch.autograd.grad(y, x)[0] for y in (first, second)] == [first, second]
    noise = tfk.jax.op(mod.noise, backward=backward)
    value, gradient = jax.value_and_grad(lambda x: noise(x).sum())(X)
    assert value == gradient[0]


def test_a_graph_refuses_a_changed_default_that_its_backward_takes(mod):
    def backward(grad_y, by):
        return grad_y * by

    x, in_torch = leaf(), compiled(tfk.torch.op(mod.widen, backward=backward))
    widen = tfk.jax.op(mod.widen, backward=backward)
    in_jax = jax.jit(jax.value_and_grad(lambda x: widen(x).sum()))
    assert torch.autograd.grad(in_torch(x), x)[0].item() == in_jax(X)[1].item() == 2
    mod.set_width(3)
    for run in (lambda: in_torch(x), lambda: in_jax(X)[0].item()):
        with pytest.raises(Exception, match=r"widen\(\): the default of by has changed"):
            run()


def test_the_backward_gets_the_sign_of_zero(mod):
    sign = tfk.torch.op(mod.sign, backward=lambda grad_y, z: grad_y * math.copysign(1, z))
    x = leaf()
    assert torch.autograd.grad(compiled(lambda x: sign(x, -0.0))(x), x)[0].item() == -1
