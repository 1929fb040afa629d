"""Operators under torch's tracers and compilers. Inductor is slow, so few tests use it."""

import pickle

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from tvm_ffi_kernels.torch import op

from ..support import load_times
from .test_operator import Layer, leaves, scale_gradients

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated:DeprecationWarning")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def traced(function, **options):
    return torch.compile(function, fullgraph=True, backend="aot_eager", **options)


@pytest.mark.parametrize(
    ("name", "options", "arguments"),
    [
        ("scale", {"backward": "scale_backward"}, lambda: leaves((2, 3), 3)),
        ("scale", {"backward": scale_gradients}, lambda: (leaves((3, 2))[0].T, torch.ones(3), 0.5)),
        ("total", {"backward": "total_backward"}, lambda: leaves((2, 3))),
        ("axpy", {}, lambda: (2.0, torch.ones(3), torch.ones(3))),
        ("counted_copy", {}, lambda: (torch.ones(3), torch.zeros(()))),
        ("plain_double", {"writes": "y"}, lambda: (torch.ones(3), torch.zeros(3))),
        ("add_each", {"writes": "totals"}, lambda: ([torch.ones(1)], [torch.ones(1)])),
        ("resize", {}, lambda: (torch.ones(2, 4, 3), 5)),
        ("square_and_cube", {}, lambda: (torch.ones(3),)),
        ("on_pages", {}, lambda: (torch.ones(3),)),
        ("iota", {}, lambda: (3,)),
    ],
)
def test_opcheck_passes(mod, name, options, arguments):
    if isinstance(options.get("backward"), str):
        options = {"backward": mod[options["backward"]]}
    report = torch.library.opcheck(op(mod[name], **options), tuple(arguments()))
    assert set(report.values()) == {"SUCCESS"}


def test_inductor_keeps_shapes_dynamic_and_mutations_and_gradients(mod):
    scale, axpy = op(mod.scale, backward=mod.scale_backward), op(mod.axpy)
    double = op(mod.plain_double, writes="y")

    def step(x, w, totals):
        y = scale(x.T, w, by=3)
        twice = torch.empty(y.shape)
        double(y.detach(), twice)
        thrice = twice.clone()  # Inductor gives both the same memory.
        axpy(0.5, twice, thrice)
        axpy(1, thrice, totals[1])  # At an offset that depends on the sizes.
        return y

    counter = CompileCounterWithBackend("inductor")
    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend=counter)
    for rows, n in [(4, 3), (7, 5)]:
        (x, w), totals = leaves((n, rows), n), torch.ones(2, rows, n)
        y = compiled(x, w, totals)
        y.backward(torch.ones_like(y))
        assert_close(y, 3 * x.T * w)
        assert_close(totals, torch.stack([torch.ones(rows, n), 1 + 3 * y]))
        assert_close((x.grad, w.grad), (3 * w[:, None].expand(n, rows), 3 * x.sum(1)))
    assert counter.frame_count == 1


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
def test_a_size_may_come_from_data(mod):
    scale, iota = op(mod.scale), op(mod.iota)

    def positive(x):
        kept = x[x > 0]
        return scale(kept, iota(kept.shape[0]))

    assert traced(positive)(torch.tensor([1.0, -1, 5])).tolist() == [0, 10]


def test_packed_fp4_goes_by_torchs_name(mod):
    x = torch.tensor([1, 2], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    for nibbles in (op(mod.nibbles), traced(op(mod.nibbles))):
        assert nibbles(x).dtype == x.dtype
        assert nibbles(x).view(torch.uint8).tolist() == [2, 1]


def test_an_operator_itself_can_be_compiled(mod):
    arguments = torch.ones(1), True, -7, 0.5, "ab", [4, 5], torch.float16
    assert_close(traced(op(mod.echo))(*arguments), op(mod.echo)(*arguments))


def test_a_compiled_gradient_flows_through_a_written_tensor(mod):
    axpy = op(mod.axpy, backward=mod.axpy_backward)

    def loss(x, start):
        y = start * 5
        axpy(3, x, y)
        return y.sum()

    x, start = leaves(3, 3)
    traced(loss)(x, start).backward()
    assert (x.grad.tolist(), start.grad.tolist()) == ([3] * 3, [5] * 3)


def test_a_missing_backward_is_an_error_only_when_a_gradient_needs_it(mod):
    scale = op(mod.scale)
    compiled = traced(lambda x, w: (x * w, scale(x, w)))
    x, w = leaves(3, 3)
    compiled(x, w)[0].sum().backward()
    assert_close(x.grad, w)
    with pytest.raises(RuntimeError, match=r"scale\(\) has no backward"):
        compiled(x, w)[1].sum().backward()


def test_checkpoints_and_compiled_autograd_reach_the_backward(mod):
    scale = op(mod.scale, backward=mod.scale_backward)
    x, w = leaves(3, 3)
    traced(lambda x, w: checkpoint(scale, x, w, use_reentrant=False))(x, w).sum().backward()
    loss = scale(x, w).sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="aot_eager")):
        loss.backward()
    assert_close(x.grad, 4 * w)


def test_torch_func_compiles(mod):
    scale = op(mod.scale, backward=mod.scale_backward)
    per_example = torch.vmap(torch.func.grad(lambda w, x: scale(x, w).sum()), (None, 0))
    x = torch.randn(2, 4, 3)
    assert_close(traced(per_example)(torch.ones(3), x), 2 * x.sum(1))


def test_a_wrong_shape_is_refused_while_tracing(mod):
    with pytest.raises(Exception, match=r'w has shape \(2,\), but "n" is 3'):
        traced(op(mod.scale))(torch.ones(3), torch.ones(2))


@pytest.mark.parametrize("strict", [False, True])
def test_export_holds_one_node_under_a_lasting_name(mod, strict, tmp_path):
    layer = Layer(op(mod.scale, backward=scale_gradients))
    rows = torch.export.Dim("rows")
    program = torch.export.export(
        layer, (torch.ones(2, 3),), dynamic_shapes=[{0: rows}], strict=strict
    )
    calls = [node.target for node in program.graph.nodes if node.op == "call_function"]
    assert calls == [layer.scale._opoverload]
    torch.export.save(program, tmp_path / "layer.pt2")
    loaded = torch.export.load(tmp_path / "layer.pt2").module()
    assert_close(loaded(torch.ones(5, 3)), torch.full((5, 3), 8.0))


@pytest.mark.parametrize(
    "trace",
    [
        lambda function, x: make_fx(function)(x),
        lambda function, x: make_fx(function, pre_dispatch=True)(x),
        lambda function, x: make_fx(function, tracing_mode="symbolic")(x),
        lambda function, x: torch.jit.trace(function, x),
        lambda function, x: torch.fx.symbolic_trace(function),
        lambda function, x: torch.func.functionalize(function),
    ],
)
def test_every_tracer_records_it(mod, trace):
    scale = op(mod.scale)
    assert trace(lambda x: scale(x, x), torch.ones(2))(torch.full((2,), 3.0)).tolist() == [18, 18]


def test_running_the_cell_again_reaches_a_compiled_function():
    notebook = {}
    exec("def model(x): return times(x)", notebook)
    compiled = traced(notebook["model"])
    for factor in (2, 3, 2):
        notebook["times"] = op(load_times(factor))
        assert compiled(torch.ones(1)).item() == factor


def test_warm_disk_caches_never_run_stale_code(mod, run_python, tmp_path):
    script = """
        import pickle, sys
        import torch
        from torch._dynamo.utils import counters
        import tvm_ffi_kernels as tfk
        from tvm_ffi_kernels.torch import op

        slope = float(sys.argv[1])

        def backward(grad_y):
            return operator(grad_y) if slope > 0 else operator(operator(grad_y))

        for path in sys.argv[2:]:
            operator = op(tfk.load_module(path).times, backward=backward)
            x = torch.ones(1, requires_grad=True)
            counters.clear()
            y = torch.compile(lambda x: operator(x), fullgraph=True)(x)
            y.backward(torch.ones(1))
            print(y.item(), x.grad.item(), counters["inductor"]["fxgraph_cache_hit"] > 0)
        with open("layer.pickle", "rb") as file:
            print(pickle.load(file)(torch.ones(1), torch.ones(1)).item())
    """
    (tmp_path / "layer.pickle").write_bytes(
        pickle.dumps(op(mod.scale, backward=mod.scale_backward))
    )
    double, triple = (load_times(factor)._module.__file__ for factor in (2, 3))
    env = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor")}
    assert run_python(script, 1, double, env=env).splitlines() == ["2.0 2.0 False", "2.0"]
    # The same kernel and the same backward, which a global now steers; then an edited kernel.
    again = run_python(script, -1, double, triple, env=env).splitlines()
    assert again == ["2.0 4.0 True", "3.0 9.0 False", "2.0"]
