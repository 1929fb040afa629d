"""An operator runs the overload that the bare call runs, and foresees that one's outputs."""

import io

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
# The first of each pair makes int32, and the second int64.
SCALARS = {
    "by_width": ["int32_t", "int64_t"],
    "by_sign": ["uint8_t", "int16_t"],
    "by_precision": ["float", "double"],
    "by_option": ["Optional<int8_t>", "Optional<int64_t>"],
    "by_item": ["tvm::ffi::Array<int32_t>", "tvm::ffi::Array<int64_t>"],
    "by_text": ["const char*", "tvm::ffi::String"],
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


@pytest.fixture(scope="module")
def scalars():
    source = "#include <tvm/ffi/container/array.h>\nusing namespace tfk::cpu;" + "".join(
        f'void {name}(In<float, "1">, {t} k, Out<int{bits}_t, "2"> y) {{ y(0) = y(1) = {bits}; }}'
        for name, kinds in SCALARS.items()
        for t, bits in zip(kinds, (32, 64), strict=True)
    )
    return tfk.load_inline("scalars", source, functions=list(SCALARS), extra_cflags=["-O0"])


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


@pytest.mark.parametrize(
    ("name", "k", "bits"),
    [
        ("by_width", 2**31 - 1, 32),
        ("by_width", -(2**31), 32),
        ("by_width", 2**31, 64),
        ("by_width", 2**33 + 5, 64),
        ("by_sign", 255, 32),
        ("by_sign", -1, 64),
        ("by_precision", 3e38, 32),
        ("by_precision", float("inf"), 32),
        ("by_precision", -1e39, 64),
        ("by_option", None, 32),
        ("by_option", 128, 64),
        ("by_item", [1, 2], 32),
        ("by_item", [1, 2**40], 64),
    ],
)
def test_a_number_picks_the_overload_whose_type_it_fits(scalars, name, k, bits):
    x, operator = torch.ones(1), tfk.torch.op(scalars[name])
    wanted = scalars[name](x, k)
    assert wanted.tolist() == [bits] * 2
    torch.testing.assert_close(compiled(lambda x: operator(x, k) + 0)(x), wanted)
    assert operator(x.to("meta"), k).dtype == wanted.dtype
    with jax.enable_x64():
        assert tfk.jax.op(scalars[name])(x.numpy(), k).tolist() == wanted.tolist()


def test_a_graph_is_guarded_by_the_range_of_a_symbolic_number(scalars):
    operator, counter = tfk.torch.op(scalars.by_width), CompileCounterWithBackend("inductor")
    function = compiled(lambda x, k: operator(x, k) + 1, dynamic=True, backend=counter)
    found = [function(torch.ones(1), k).tolist() for k in (5, 2**33 + 5, 6, 2**34)]
    assert (found, counter.frame_count) == ([[33, 33], [65, 65]] * 2, 2)


@pytest.mark.parametrize("backend", ["inductor", "aot_eager", "eager"])
def test_an_output_of_another_dtype_than_was_traced_is_an_error(scalars, backend):
    x, by_text = torch.ones(1), tfk.torch.op(scalars.by_text)
    with_nul = "a\0b"  # No const char* can hold it, which only the library knows.
    assert by_text(x, with_nul).tolist() == [64, 64]
    assert by_text(torch.ones(1, requires_grad=True), with_nul).tolist() == [64, 64]
    assert compiled(lambda x: by_text(x, "ab") + 1, backend=backend)(x).tolist() == [33, 33]
    message = r"by_text\(\): y is int64 with shape \(2,\), but was traced as int32"
    with pytest.raises(RuntimeError, match=message):
        compiled(lambda x: by_text(x, with_nul) + 1, backend=backend)(x)


@pytest.mark.parametrize("strict", [False, True])
def test_an_output_of_another_shape_than_was_exported_is_an_error(mod, strict):
    summary = Summary(tfk.torch.op(mod.by_layout))
    file = io.BytesIO()
    torch.export.save(torch.export.export(summary, (GRID,), strict=strict), file)
    program = torch.export.load(io.BytesIO(file.getvalue())).module()
    assert program(GRID) == summary(GRID)
    with pytest.raises(
        RuntimeError, match=r"y is float32 with shape \(1,\), but was traced as .*6"
    ):
        program(torch.ones(8, 6).T)


def test_rival_overloads_can_be_mapped_in_a_graph(mod):
    x, by_layout = torch.ones(2, 6, 8), tfk.torch.op(mod.by_layout)
    assert compiled(torch.vmap(by_layout))(x).tolist() == [[1] * 6] * 2
