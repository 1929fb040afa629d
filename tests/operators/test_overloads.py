"""An operator runs the overload that the bare call runs, and foresees that one's outputs."""

import jax
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import tvm_ffi_kernels as tfk
import tvm_ffi_kernels.jax
import tvm_ffi_kernels.torch

# Each overload fills its output with a number of its own.
OVERLOADS = {
    "by_size": ['In<float, "n 3">, Out<float, "n 3">', 'In<float, "n 4">, Out<float, "4">'],
    "fast_path": ['In<float, "n 4">, Out<float, "n 4">', 'In<float, "n k">, Out<float, "n k">'],
    "by_layout": [
        'In<float, "n k">, Out<float, "n">',
        'In<float, "n k", tfk::rows>, Out<float, "k">',
        'In<float, "n k", tfk::strided>, Out<float, "1">',
    ],
    "by_rank": ['In<float, "n">, Out<float, "n">', 'In<float, "... a b">, Out<float, "b">'],
    "by_address": [
        'In<float, "n", tfk::aligned<16>>, Out<float, "n">',
        'In<float, "n">, Out<float, "1">',
    ],
}
GRID = torch.ones(6, 8)


@pytest.fixture(scope="module")
def mod():
    source = "using namespace tfk::cpu;" + "".join(
        f"void {name}({parameters} y) {{ for (int i = 0; i < y.numel(); ++i) y.data()[i] = {i}; }}"
        for name, overloads in OVERLOADS.items()
        for i, parameters in enumerate(overloads, 1)
    )
    return tfk.load_inline("overloads", source, functions=list(OVERLOADS), extra_cflags=["-O0"])


class Summary(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        y = self.function(x)
        return y.sum() + 1000 * y.numel()  # A tracer puts the size that it foresaw in the graph.


def compiled(module, **options):
    torch.compiler.reset()
    return torch.compile(module, **{"fullgraph": True, "backend": "aot_eager", **options})


@pytest.mark.parametrize(
    ("name", "x", "mark"),
    [
        ("by_size", torch.ones(5, 3), 1),
        ("by_size", torch.ones(5, 4), 2),
        ("fast_path", torch.ones(5, 4), 1),
        ("fast_path", torch.ones(5, 7), 2),
        ("by_layout", GRID, 1),
        ("by_layout", GRID[:, :5], 2),
        ("by_layout", GRID.T, 3),
        ("by_rank", GRID[0], 1),
        ("by_rank", GRID.view(2, 3, 8), 2),
    ],
)
def test_every_route_agrees_with_the_bare_call(mod, name, x, mark):
    wanted = mod[name](x)
    assert wanted.unique().tolist() == [mark]
    summary = Summary(tfk.torch.op(mod[name]))
    sizes = [dict.fromkeys(range(x.ndim), torch.export.Dim.AUTO)]
    found = [
        summary(x),
        summary(x.detach().requires_grad_()),
        compiled(summary, dynamic=False)(x),
        compiled(summary, dynamic=True)(x),
        torch.export.export(summary, (x,), dynamic_shapes=sizes).module()(x),
    ]
    assert [each.item() for each in found] == [Summary(mod[name])(x).item()] * len(found)
    if x.is_contiguous():
        assert tfk.jax.op(mod[name])(x.numpy()).tolist() == wanted.tolist()


def test_an_input_is_copied_for_the_overload_that_its_sizes_fit(mod):
    assert tfk.torch.op(mod.by_size)(torch.ones(4, 5).T).tolist() == [2] * 4


@pytest.mark.parametrize(("name", "graphs"), [("by_size", 2), ("fast_path", 1)])
def test_a_graph_is_specialised_only_if_its_shapes_depend_on_the_choice(mod, name, graphs):
    counter = CompileCounterWithBackend("aot_eager")
    summary = compiled(Summary(tfk.torch.op(mod[name])), dynamic=True, backend=counter)
    for x in (torch.ones(5, 3), torch.ones(5, 4), torch.ones(6, 3)):
        assert summary(x) == Summary(mod[name])(x)
    assert counter.frame_count == graphs


def test_a_choice_that_a_tracer_cannot_make_is_refused(mod):
    by_address = tfk.torch.op(mod.by_address)
    assert (by_address(GRID[0, :3]).tolist(), by_address(GRID[0, 1:]).tolist()) == ([1] * 3, [2])
    with pytest.raises(Exception, match=r"by_address\(\): .* alignment of an address"):
        compiled(by_address)(GRID[0])
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, k"), "float32")
    assert jax.eval_shape(tfk.jax.op(mod.fast_path), shape).shape == shape.shape
    with pytest.raises(TypeError, match=r"by_size\(\): .* symbolic.*make that size a constant"):
        jax.eval_shape(tfk.jax.op(mod.by_size), shape)
