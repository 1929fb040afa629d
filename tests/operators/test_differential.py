"""Every route to a generated kernel agrees with plain torch operations, in values and gradients.

For a longer run, set TFK_TEST_KERNELS to the number of kernels. Those beyond the usual ones go
through inductor as well, which is slow.
"""

import os
from functools import cache

import jax
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import tvm_ffi_kernels as tfk
import tvm_ffi_kernels.jax
import tvm_ffi_kernels.torch

from . import generated

USUAL, PER_LIBRARY = 14, 14
SEEDS = range(int(os.environ.get("TFK_TEST_KERNELS", USUAL)))

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated:DeprecationWarning")


@cache
def library(index):
    kernels = [generated.Kernel(index * PER_LIBRARY + i) for i in range(PER_LIBRARY)]
    source = generated.PRELUDE + "".join(each.source() for each in kernels)
    functions = [name for each in kernels for name in each.functions()]
    return tfk.load_inline("generated", source, functions=functions, extra_cflags=["-O0"])


class Program(torch.nn.Module):
    """Gives what `call.reference` does."""

    def __init__(self, call, function):
        super().__init__()
        self.case, self.function = call, function

    def forward(self, *leaves):
        # A base that needs no gradient is written where it is, as an input of the graph.
        bases = [each * 1 if each.requires_grad else each for each in leaves]
        return *self.outs(bases), *(each * 1 for each in bases)

    def outs(self, bases):
        outs = self.function(**self.case.views(bases), **self.case.keywords())
        outs = () if outs is None else outs if isinstance(outs, tuple) else (outs,)
        # A tracer puts the size that it foresaw into the graph.
        return [each / each.shape[1] for each in outs]


def cotangents(results):
    return [torch.arange(each.numel()).cos().view(each.shape).to(each.dtype) for each in results]


def outcome(call, program):
    leaves = call.leaves()
    results = program(*leaves)
    loss = sum((a * b).sum() for a, b in zip(results, cotangents(results), strict=True))
    wanted = [each for each, needed in zip(leaves, call.needs_grad, strict=True) if needed]
    gradients = torch.autograd.grad(loss, wanted, materialize_grads=True) if wanted else ()
    return [each.detach() for each in results], list(gradients)


def bare(call, module):
    def function(**arguments):
        # Unlike an operator, it refuses an input that is unfit or that overlaps a written one.
        for name in call.kernel.having("In", "Plain"):
            if not call.overload.strided:
                arguments[name] = arguments[name].contiguous()
            arguments[name] = arguments[name].clone()
        outs = module[call.kernel.name](**arguments)
        names = call.kernel.having("Out", "Filled")
        named = dict(zip(names, [outs] if len(names) == 1 else outs or (), strict=True))
        return tuple(named[name] for name in call.kernel.having("Out"))

    with torch.no_grad():
        return list(Program(call, function)(*(each.clone() for each in call.values))), None


def program_of(call, module):
    return Program(call, call.kernel.operator(tfk.torch.op, module))


def eager(call, module):
    return outcome(call, program_of(call, module))


def compiled(call, module, backend="aot_eager"):
    torch.compiler.reset()
    program = program_of(call, module)
    # Either all of it, or only the call, which then writes inputs that have a history.
    part = "forward" if call.compiles_whole else "outs"
    options = {"fullgraph": True, "backend": backend, "dynamic": call.dynamic}
    setattr(program, part, torch.compile(getattr(program, part), **options))
    return outcome(call, program)


def inductor(call, module):
    # Inductor 2.13 can fail an assertion on a mutation in a graph that has specialised a size.
    call.dynamic &= not call.kernel.literals
    return compiled(call, module, "inductor")


def exported(call, module):
    leaves = call.leaves()
    auto = tuple(dict.fromkeys(range(each.ndim), torch.export.Dim.AUTO) for each in leaves)
    options = {"dynamic_shapes": (auto,) if call.dynamic else None, "strict": call.strict}
    return outcome(call, torch.export.export(program_of(call, module), leaves, **options).module())


def in_jax(call, module):
    kernel, operator = call.kernel, call.kernel.operator(tfk.jax.op, module)
    numbered = [torch.arange(each.numel()).view(each.shape) for each in call.values]
    indices = {name: view.numpy() for name, view in call.views(numbered).items()}

    def program(*leaves):
        bases = [each.ravel() for each in leaves]
        arrays = {name: bases[call.places[name][0]][at] for name, at in indices.items()}
        results = operator(**arrays, **call.keywords())
        results = results if isinstance(results, tuple) else (results,)
        outs = []
        for name, result in zip(kernel.results, results, strict=True):
            if name in indices:
                base = call.places[name][0]
                bases[base] = bases[base].at[indices[name]].set(result)
            else:
                outs.append(result / result.shape[1])
        return [*outs, *(b.reshape(leaf.shape) for b, leaf in zip(bases, leaves, strict=True))]

    @jax.jit
    def with_gradients(*leaves):
        results, pull_back = jax.vjp(program, *leaves)
        weights = [jax.numpy.cos(np.arange(r.size, dtype="f")).astype(r.dtype) for r in results]
        gradients = pull_back([w.reshape(r.shape) for w, r in zip(weights, results, strict=True)])
        return results, [g for g, needed in zip(gradients, call.needs_grad, strict=True) if needed]

    with jax.enable_x64(call.dtype == torch.float64), jax.default_device(jax.devices("cpu")[0]):
        found = with_gradients(*(each.numpy() for each in call.values))
    return tuple([torch.from_numpy(np.array(array)) for array in arrays] for arrays in found)


# How many calls of each kernel go through a route.
CALLS = {bare: 20, eager: 20, compiled: 3, exported: 2, in_jax: 2, inductor: 1}
CASES = [(s, route) for s in SEEDS for route in CALLS if route is not inductor or s >= USUAL]


@pytest.mark.parametrize(("seed", "route"), CASES)
def test_it_agrees_with_plain_torch(seed, route):
    kernel, module = generated.Kernel(seed), library(seed // PER_LIBRARY)
    first = 20 * list(CALLS).index(route)
    for number in range(first, first + CALLS[route]):
        call = generated.Call(kernel, number)
        try:
            values, gradients = route(call, module)
            wanted_values, wanted_gradients = outcome(call, call.reference)
            assert_close(values, wanted_values, rtol=1e-4, atol=1e-5)
            if gradients is not None:
                assert_close(gradients, wanted_gradients, rtol=1e-4, atol=1e-5)
        except Exception as error:
            error.add_note(f"call {number} of {call}")
            raise
