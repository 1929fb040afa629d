"""Operators whose kernels return tensors of a size that depends on the data."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from tvm_ffi_kernels.torch import op

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated:DeprecationWarning"),
    pytest.mark.filterwarnings("error:Dynamo does not know how to trace"),
]


class Calls(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def compiled(**options):
    return lambda function: torch.compile(function, **{"backend": "aot_eager", **options})


def exported(function):
    return torch.export.export(Calls(function), (torch.ones(3),)).module()


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.fixture
def positives(mod):
    return op(mod.positives, backward=mod.positives_backward)


@pytest.mark.parametrize(
    "prepare",
    [lambda f: f, compiled(), compiled(fullgraph=True, backend="inductor"), exported],
    ids=["eager", "broken", "inductor", "exported"],
)
def test_one_graph_serves_every_size_with_its_gradient(positives, prepare):
    doubled = prepare(lambda x: 2 * positives(x))
    for values in ([1.0, -2, 3], [-1.0, -2, -3], [-1.0, 2, -3]):
        x = torch.tensor(values, requires_grad=True)
        y = doubled(x)
        y.sum().backward()
        assert y.tolist() == [2 * each for each in values if each > 0]
        assert x.grad.tolist() == [2 * (each > 0) for each in values]


@pytest.mark.parametrize("prepare", [lambda f: f, compiled(fullgraph=True), exported])
@pytest.mark.parametrize("needs_grad", [False, True])
def test_a_tuple_comes_before_the_outs_as_in_the_bare_call(mod, prepare, needs_grad):
    def backward(result0, grad_result1, grad_rest):
        return grad_rest.scatter(0, result0, grad_result1)

    x = torch.tensor([1.0, -2, 3], requires_grad=needs_grad)
    (places, values), rest = prepare(op(mod.split_signs, backward=backward))(x)
    assert (places.tolist(), values.tolist(), rest.tolist()) == ([0, 2], [1, 3], [0, -2, 0])
    if needs_grad:
        (5 * values.sum() + rest.sum()).backward()
        assert x.grad.tolist() == [5, 1, 5]


def test_an_out_that_is_passed_is_not_returned(mod):
    rest = torch.ones(2)
    places, values = op(mod.split_signs, writes="rest")(torch.tensor([-1.0, 2]), rest)
    assert (places.tolist(), values.tolist(), rest.tolist()) == ([1], [2], [-1, 0])


def test_a_result_that_the_kernel_keeps_is_copied(mod):
    table, pair = op(mod.kept_table), op(mod.kept_pair)
    for _ in range(3):  # The first call allocates it, and the others find it.
        assert table(torch.ones(2)).add_(1).tolist() == [2, 2]
        assert [each.add_(1).item() for each in pair(torch.ones(1))[0]] == [2, 2]
    reusing = torch.compile(lambda x: table(x) * 2 + 1, fullgraph=True)
    assert [reusing(torch.ones(2)).tolist() for _ in range(2)] == [[3, 3]] * 2


@pytest.mark.parametrize("prepare", [lambda f: f, compiled(fullgraph=True)])
def test_a_result_that_is_returned_twice_is_two_tensors(mod, prepare):
    first, second = prepare(op(mod.same_twice))(torch.ones(1))
    assert (first.add_(1).item(), second.item()) == (2, 1)


@pytest.mark.parametrize("prepare", [lambda f: f, compiled(fullgraph=True)])
def test_a_fresh_result_is_not_copied(mod, prepare):
    result = prepare(op(mod.own_address))(torch.ones(1))
    assert result.item() == result.data_ptr()


@pytest.mark.parametrize("prepare", [lambda f: f, compiled(fullgraph=True)])
@pytest.mark.parametrize(("name", "result"), [("null_result", "result"), ("null_item", "result1")])
def test_a_null_result_is_refused_by_name(mod, prepare, name, result):
    with pytest.raises(ValueError, match=rf"{name}\(\): {result} is a tfk::Owned with no memory"):
        prepare(op(mod[name]))(torch.ones(1))


def test_opcheck_passes(positives):
    x = torch.tensor([1.0, -2, 3], requires_grad=True)
    assert set(torch.library.opcheck(positives, (x,)).values()) == {"SUCCESS"}


def test_a_graph_refuses_the_result_of_another_overload(mod):
    graph = make_fx(lambda x: op(mod.by_layout)(x))(torch.ones(4)[::2])
    assert graph(torch.ones(6)[::3]).tolist() == [[0, 0]]
    with pytest.raises(RuntimeError, match=r"result is float32 with shape \(1,\).*traced as int32"):
        graph(torch.ones(2))


def test_vmap_and_jax_refuse_it(mod, positives):
    from tvm_ffi_kernels.jax import op as jax_op

    with pytest.raises(ValueError, match="depends on the data, so vmap cannot stack"):
        torch.vmap(positives)(torch.ones(2, 3))
    with pytest.raises(TypeError, match="depends on the data, and jax must know every shape"):
        jax_op(mod.positives)
