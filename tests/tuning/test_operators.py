import pickle
import warnings

import jax
import jax.numpy as jnp
import pytest
import torch

import tvm_ffi_kernels as tfk
import tvm_ffi_kernels.jax
import tvm_ffi_kernels.torch

from .support import PACES, STEPS, doubled

pytestmark = pytest.mark.filterwarnings("error:.*is not tuned")


def test_a_torch_operator_tunes_at_its_first_call_and_has_a_gradient(mod, searches):
    tuned = tfk.autotune(mod.scale, PACES, reference=lambda x, by: x * by)
    scale = tfk.torch.op(tuned, backward=lambda grad_y, by: grad_y * by)
    x = torch.ones(4, requires_grad=True)
    scale(x, 3.0).sum().backward()
    assert x.grad.tolist() == [3] * 4 and len(searches) == 1
    assert list(scale.__signature__.parameters) == ["x", "by"]
    assert pickle.loads(pickle.dumps(tfk.torch.op(tuned)))(x.detach(), 2.0).tolist() == [2] * 4
    with pytest.raises(ValueError, match="backward takes pace, which matches nothing"):
        tfk.torch.op(tuned, backward=lambda grad_y, pace: grad_y)


def test_a_compiled_graph_tunes_each_key_when_it_runs(mod, searches):
    twice = tfk.torch.op(tfk.autotune(mod.twice, STEPS, reference=doubled))
    assert twice is not tfk.torch.op(mod.twice)
    compiled = torch.compile(
        lambda x: twice(x) + 1, backend="aot_eager", fullgraph=True, dynamic=True
    )
    assert compiled(torch.ones(16)).tolist() == [3] * 16
    with pytest.warns(RuntimeWarning, match="candidates are wrong"):
        assert compiled(torch.ones(12)).tolist() == [3] * 12
    assert len(searches) == 2


def test_an_operator_that_updates_in_place_does_so_once(mod):
    x = torch.zeros(4)
    tfk.torch.op(tfk.autotune(mod.bump, PACES))(x)
    assert x.tolist() == [1] * 4
    assert tfk.jax.op(tfk.autotune(mod.bump, PACES))(jnp.zeros(3)).tolist() == [1] * 3


def test_a_bare_tuned_call_under_torch_compile_is_not_traced_into(mod):
    tuned = tfk.autotune(mod.scale, PACES)
    assert torch.compile(lambda x: tuned(x) + 1, backend="eager")(torch.ones(2)).tolist() == [3, 3]


def test_an_output_whose_shape_is_tuned_is_refused(mod):
    with pytest.raises(TypeError, match="shape or dtype of y depends on PARTS, which is tuned"):
        tfk.torch.op(tfk.autotune(mod.parts, {"PARTS": [1, 2]}))


def test_jax_tunes_an_eager_call_and_jit_then_takes_its_winner(mod, searches):
    twice = tfk.jax.op(tfk.autotune(mod.twice, STEPS), backward=lambda grad_y: doubled(grad_y))
    assert twice(jnp.ones(16)).tolist() == jax.jit(twice)(jnp.ones(16)).tolist() == [2] * 16
    assert jax.grad(lambda x: twice(x).sum())(jnp.ones(16)).tolist() == [2] * 16
    with pytest.warns(RuntimeWarning, match=r"as jax is tracing it\. It runs STEP=8"):
        assert jax.jit(twice)(jnp.ones(64)).tolist() == [2] * 64
    assert len(searches) == 1


def test_jax_compiles_a_tuned_scalar_in(mod):
    scale = tfk.jax.op(tfk.autotune(mod.scale, PACES))
    with warnings.catch_warnings(action="ignore"):
        assert jax.jit(scale, static_argnums=1)(jnp.ones(2), 3.0).tolist() == [3, 3]


def test_the_reference_gets_a_written_jax_array_as_one(mod):
    tuned = tfk.autotune(mod.bump, PACES, reference=lambda x: x.at[:].add(1))
    assert tfk.jax.op(tuned)(jnp.zeros(3)).tolist() == [1] * 3
