"""Operators that take lists of typed tensors."""

import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk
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


def test_a_list_with_a_default_may_be_left_out(mod, prepare):
    count, xs = prepare(op(mod.count_more)), [torch.ones(1), torch.ones(2)]
    assert values([count(xs), count(xs, scale=3), count(xs, None), count(xs, xs)]) == [2, 6, 2, 4]
    assert mod.count_more(xs, more=None).item() == 2


@pytest.mark.parametrize(
    ("grads", "message"),
    [
        (torch.ones(2, 1), "grads must be a list of tensors, got Tensor"),
        (None, "grads must be a list of tensors, got None"),
        (np.ones((2, 1)), "grads must be a list of tensors, got ndarray"),
        ([torch.ones(1), None], r"grads\[1\] must be a torch tensor, got None"),
        ([np.ones(1)], r"grads\[0\] must be a torch tensor, got ndarray"),
    ],
)
def test_what_is_no_list_of_tensors_is_refused_by_name(mod, grads, message):
    with pytest.raises(TypeError, match=rf"step\(\): {message}"):
        op(mod.step)([torch.ones(1)] * 2, grads, 1.0)


def test_a_bad_item_is_named_while_compiling_too(mod, prepare):
    with pytest.raises(Exception, match=r"step\(\): grads\[0\] must be a torch tensor, got None"):
        prepare(op(mod.step))([torch.ones(1)], [None], 1.0)


def test_an_open_templates_list_and_optional_may_be_left_out():
    source = """using namespace tfk::cpu;
    template <class T>
    void count(In<T, "n"> x, Out<T, ""> y, tvm::ffi::Array<In<T, "n">> more = {},
               Optional<In<T, "n">> bias = {}) {
      y() = more.size() + (bias ? 10 : 0);
    }"""
    count, x = op(tfk.load_inline("count", source, functions="count").count), torch.ones(1)
    assert values([count(x), count(x, [x, x]), count(x, bias=x)]) == [0, 2, 10]
