"""Operators that take lists of typed tensors."""

import pytest
import torch

from tvm_ffi_kernels.torch import op

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated:DeprecationWarning")


def values(tensors):
    return [each.tolist() for each in tensors]


@pytest.fixture(params=[None, "aot_eager"])
def prepare(request):
    torch.compiler.reset()
    return torch.compile(fullgraph=True, backend=request.param) if request.param else lambda f: f


def test_inductor_compiles_an_optimisers_step(mod):
    step = op(mod.step)
    params = [torch.nn.Parameter(torch.ones(shape)) for shape in [(2, 2), (3,), ()]]
    grads = [torch.tensor([[2.0, 4], [6, 8]]).T, torch.full((3,), 2.0), torch.tensor(4.0)]
    compiled = torch.compile(torch.no_grad()(lambda: step(params, grads, 0.25)), fullgraph=True)
    compiled(), compiled()
    assert values(params) == [[[0, -2], [-1, -3]], [0, 0, 0], -1]


def test_the_first_item_picks_the_overload_and_the_rest_must_agree(mod, prepare):
    step, params = prepare(op(mod.step)), [torch.zeros(1).int()]
    step(params, [torch.full((1,), 7).int()], 1.0)
    step([], [], 1.0)
    assert values(params) == [[7]]
    with pytest.raises(Exception, match=r"grads\[1\] is float64"):
        step([torch.ones(1), torch.ones(1)], [torch.ones(1), torch.ones(1).double()], 1.0)
    with pytest.raises(Exception, match=r"grads\[1\] has shape \(2,\)"):
        step([torch.ones(1), torch.ones(1)], [torch.ones(1), torch.ones(2)], 1.0)


def test_an_item_that_another_overwrites_is_read_as_it_was(mod):
    flat = torch.tensor([1.0, 2, 3, 4, 5])
    op(mod.step)([flat[3:], flat[:1], flat[1:2]], [flat[1:3], flat[4:], flat[:1]], 1)
    assert flat.tolist() == [-4, 1, 3, 2, 2]


def test_a_leaf_in_a_list_is_refused_before_it_is_written(mod):
    params = [torch.ones(1), torch.ones(1, requires_grad=True)]
    with pytest.raises(RuntimeError, match="params is written, but is a leaf"):
        op(mod.step)(params, [torch.ones(1)] * 2, 1)
    assert values(params) == [[1], [1]]


def test_a_list_of_outs_is_passed(mod, prepare):
    ys = [torch.zeros(1), torch.zeros(2)]
    count = prepare(op(mod.negate_each))([torch.ones(1), torch.ones(2)], ys)
    assert (count.item(), values(ys)) == (2, [[-1], [-1, -1]])


def test_vmap_takes_each_example_of_each_item(mod):
    def update(param, grad):
        op(mod.step, batched=True)([param], [grad], 1)
        return param

    assert torch.vmap(update, (0, None))(torch.ones(2, 1), torch.ones(1)).tolist() == [[0], [0]]
