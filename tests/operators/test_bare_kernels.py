"""A kernel that is not an operator never vanishes from a trace: it fails, and points to `op`."""

import jax
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated:DeprecationWarning")


def with_fake_tensors(function, x):
    with FakeTensorMode() as mode:
        function(mode.from_tensor(x))


def exported(function, x, strict):
    class Model(torch.nn.Module):
        def forward(self, x):
            return function(x)

    torch.export.export(Model(), (x,), strict=strict)


TORCH_TRACERS = {
    "autograd": lambda f, x: f(x.requires_grad_()),
    "fake": with_fake_tensors,
    "fx": lambda f, x: torch.fx.symbolic_trace(f),
    "vmap": lambda f, x: torch.vmap(f)(x[None]),
    "func.grad": lambda f, x: torch.func.grad(f)(x),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "compile": lambda f, x: torch.compile(f, fullgraph=True, backend="eager")(x),
    "export": lambda f, x: exported(f, x, strict=False),
    "strict export": lambda f, x: exported(f, x, strict=True),
    "jit.trace": lambda f, x: torch.jit.trace(f, x),
    "make_fx": lambda f, x: make_fx(f)(x),
    "make_fx before dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
    "symbolic make_fx": lambda f, x: make_fx(f, tracing_mode="symbolic")(x),
}


@pytest.mark.parametrize("tracer", TORCH_TRACERS)
def test_torch_tracers_point_to_op(mod, tracer):
    mod.total(torch.ones(3))  # The second call of a kind may take a shorter route.
    with pytest.raises(Exception, match=r"tvm_ffi_kernels\.torch\.op"):
        TORCH_TRACERS[tracer](lambda x: mod.total(x), torch.ones(3))


def test_compile_may_break_the_graph_round_it(mod):
    compiled = torch.compile(lambda x: mod.total(x + 1) * 2, backend="eager")
    assert [compiled(torch.full((3,), value)).item() for value in (0.0, 1.0)] == [6, 12]


@pytest.mark.parametrize("transform", [jax.jit, jax.vmap, jax.grad])
def test_jax_tracers_point_to_op(mod, transform):
    with pytest.raises(TypeError, match=r"tvm_ffi_kernels\.jax\.op"):
        transform(lambda x: mod.total(x))(jax.numpy.ones(3))


@pytest.mark.parametrize(
    ("module", "absent"),
    [("", ["torch", "jax"]), (".jax", ["torch"]), ("._operators.base", ["torch", "jax"])],
)
def test_a_framework_is_imported_only_with_its_operators(run_python, module, absent):
    script = f"import sys, tvm_ffi_kernels{module}; print(set({absent}) & set(sys.modules))"
    assert run_python(script).strip() == "set()"
