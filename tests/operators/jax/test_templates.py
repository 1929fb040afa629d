"""Templates as jax functions. They share instances with the torch tests."""

import pickle

import jax
import jax.numpy as jnp
import pytest

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels.jax import op


@pytest.fixture
def times(templates):
    return op(templates.times, backward=templates.times_backward)


def factors(function, *shape, **keywords):
    """What the forward and the backward multiply by, under jit."""
    mean = jax.value_and_grad(lambda x: function(x, **keywords).sum())
    total, gradient = jax.jit(mean)(jnp.ones(shape))
    return total.item() / gradient.size, jnp.unique(gradient).item()


def test_sizes_dtypes_and_keywords_pick_the_instance(times):
    x = jnp.ones(2)
    assert times(x).tolist() == [2, 2]
    assert times(x=x, NEGATE=True, K=3).tolist() == [-6, -6]
    assert times(jnp.ones(3)).tolist() == [3] * 3
    assert times(x, O=jnp.int32).dtype == jnp.int32


def test_a_template_backward_gets_the_forwards_arguments(times):
    assert factors(times, 2) == (2, 2)
    assert factors(times, 2, NEGATE=True, K=3) == (-6, -6)


def test_a_python_backward_may_name_them(templates):
    seen = []

    def backward(grad_y, T, D, NEGATE):
        seen.append((T, D, NEGATE))
        return grad_y

    factors(op(templates.times, backward=backward), 2)
    assert seen == [(jnp.float32, 2, False)]


def test_sizes_and_keywords_pick_among_listed_instances(templates):
    listed = op(templates.listed, backward=templates.listed_backward)
    assert factors(listed, 4, 2) == (2, 2)
    assert factors(listed, 4, 3) == (3, 3)
    assert factors(listed, 4, 3, K=5) == (15, 15)
    assert factors(
        op(templates.listed.specialize(K=5), backward=templates.listed_backward), 4, 3
    ) == (15, 15)
    with pytest.raises((TypeError, ValueError), match=r"listed\(\): .*5"):
        listed(jnp.ones((4, 5)))


@pytest.mark.parametrize(("keywords", "expected"), [({}, 31), ({"K": 5}, 35)])
def test_a_default_that_a_backward_takes_comes_from_the_right_instance(
    templates, keywords, expected
):
    listed = op(templates.listed, backward=lambda grad_y, mark: grad_y * mark)
    assert factors(listed, 4, 3, **keywords)[1] == expected


def test_a_pickled_operator_keeps_what_was_fixed(templates):
    fixed = op(templates.times.specialize(NEGATE=True), backward=templates.times_backward)
    assert factors(pickle.loads(pickle.dumps(fixed)), 2, K=3) == (-6, -6)


def test_a_scalar_may_have_the_templates_type(templates):
    spread = op(templates.spread)
    assert spread(jnp.ones(1)).tolist() == [[11, 11]]
    assert spread(jnp.ones(1), 0.5).tolist() == [[1.5, 1.5]]
    assert spread(jnp.zeros(1, jnp.int32), 2**30 + 1, K=1).tolist() == [[2**30 + 1]]


@pytest.mark.parametrize("batched", [False, True])
def test_vmap_keeps_the_keywords(templates, batched):
    times = op(templates.times, backward=templates.times_backward, batched=batched)
    assert factors(jax.vmap(lambda x: times(x, NEGATE=True, K=3)), 4, 2) == (-6, -6)


def test_only_what_decides_an_instance_must_be_constant(times):
    def export(shape):
        like = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), jnp.float32)
        return jax.eval_shape(times, like)

    assert str(export("rows, 2").shape) == "(rows, 2)"
    with pytest.raises(Exception, match=r"(?i)symbolic \w+ .?columns"):
        export("2, columns")
    with pytest.raises(TypeError, match=r"K is being traced.*static_argnames"):
        jax.jit(times)(jnp.ones(2), K=3)


def test_the_default_wins_among_listed_instances_though_it_is_not_the_first():
    source = """template <int K = 1>
    void fill(tfk::cpu::In<float, "n"> x, tfk::cpu::Out<float, "n"> y) { y(0) = K; }"""
    fill = op(tfk.load_inline("second", source, functions=["fill<2>", "fill<>"]).fill)
    assert (fill(jnp.ones(1)).item(), fill(jnp.ones(1), K=2).item()) == (1, 2)
