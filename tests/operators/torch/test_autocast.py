"""Operators under torch.autocast."""

import pickle

import pytest
import torch

from tvm_ffi_kernels.torch import op

THIRD = 1 / 3  # bfloat16 rounds it, so it shows whether a value went through that type.


def bfloat16():
    return torch.autocast("cpu", torch.bfloat16)


class Model(torch.nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale, self.w = scale, torch.nn.Parameter(torch.full((2,), THIRD))

    def forward(self, x):
        return self.scale(x @ torch.eye(2), self.w)


@pytest.fixture
def scale(mod):
    return op(mod.scale, backward=mod.scale_backward, autocast=torch.float32)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda model, x: model,
        lambda model, x: torch.vmap(model),
        lambda model, x: pickle.loads(pickle.dumps(model)),
        lambda model, x: torch.compile(model, fullgraph=True, backend="aot_eager"),
        lambda model, x: torch.export.export(model, (x,)).module(),
        lambda model, x: bfloat16()(torch.export.export)(model, (x,), strict=True).module(),
    ],
)
def test_inputs_are_cast_and_gradients_come_back(scale, prepare):
    x = torch.ones(1, 2, requires_grad=True)
    model = prepare(Model(scale), x)
    with bfloat16():
        y = model(x)
    y.sum().backward()
    assert torch.equal(y, torch.full((1, 2), 2 * THIRD))
    assert torch.equal(x.grad, y.bfloat16().float())


def test_a_call_that_skips_the_dispatcher_casts_too(scale):
    half, double = torch.ones(2).half(), torch.ones(2).double()
    with bfloat16():
        assert scale(half, half.bfloat16()).dtype == torch.float32
        assert scale(double, double).dtype == torch.float64


def test_nothing_is_cast_unless_autocast_is_on_and_asked_for(mod, scale):
    half = torch.ones(2).half()
    with pytest.raises(TypeError, match="x is float16"):
        scale(half, half)
    with bfloat16(), pytest.raises(TypeError, match="x is float16"):
        op(mod.scale, backward=mod.scale_backward)(half, half)


def test_lists_are_cast_and_written_tensors_are_not(mod):
    half, total = torch.ones(1).half(), torch.ones(1)
    with bfloat16():
        op(mod.add_each, writes="totals", autocast=torch.float32)([half], [total])
        with pytest.raises(TypeError, match="y is float16"):
            op(mod.axpy, autocast=torch.float32)(1, total, half)
    assert total.item() == 2


def test_a_compiled_backward_keeps_the_precision_of_the_cast(mod):
    def backward(w, grad_y):
        return None, (grad_y * w) @ torch.eye(2)

    scale = op(mod.scale, backward=backward, autocast=torch.float32)
    w = torch.full((2,), THIRD, requires_grad=True)
    with bfloat16():
        y = torch.compile(scale, fullgraph=True, backend="aot_eager")(torch.ones(2).half(), w)
    y.sum().backward()
    assert torch.equal(w.grad, w)


def test_an_operator_that_does_not_cast_pickles_as_it_did(mod):
    assert list(op(mod.scale).__reduce__()[1][-1]) == ["backward", "writes", "batched"]


@pytest.mark.parametrize(
    ("value", "error"), [(True, TypeError), ("float32", TypeError), (torch.int32, ValueError)]
)
def test_a_bad_value_is_refused(mod, value, error):
    with pytest.raises(error, match=f"autocast must be a floating dtype.*got {value!r}"):
        op(mod.scale, autocast=value)
