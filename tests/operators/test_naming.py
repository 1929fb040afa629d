import os
import shutil
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk
import tvm_ffi_kernels.jax
import tvm_ffi_kernels.torch
from tvm_ffi_kernels._operators import old_names
from tvm_ffi_kernels._operators.backward import Backward
from tvm_ffi_kernels._operators.kernel import Kernel
from tvm_ffi_kernels._operators.naming import code_fingerprint, name_of

from .support import load_times

COUNTER = """
using namespace tfk::cpu;
static int calls, seeds;
void count(In<float, "1">, Out<float, "1"> y, int seed = ++seeds) { y(0) = ++calls; }
"""


def load_copy(module, path):
    return tfk.load_module(shutil.copy(module.__file__, path))


def name_with(backward):
    kernel = Kernel(load_times(2))
    return name_of(kernel, Backward(kernel, backward))


def test_a_name_follows_the_loaded_code_and_not_its_file(tmp_path):
    double, triple = load_times(2), load_times(3)
    kernel = Kernel(load_copy(double._module, tmp_path / "cell.so").times)
    os.remove(tmp_path / "cell.so")
    assert name_of(kernel) == name_of(Kernel(double)) != name_of(Kernel(triple))
    shutil.copy(triple._module.__file__, tmp_path / "cell.so")
    assert name_of(kernel) == name_of(Kernel(double))
    assert old_names.in_jax(kernel) is None


def test_a_name_follows_the_arguments_of_op(mod):
    kernel = Kernel(mod.plain_double, "y")
    names = [
        name_of(kernel),
        name_of(kernel, batched=True),
        name_of(kernel, Backward(kernel, mod.plain_double_backward)),
        name_of(Kernel(mod.plain_double, "x")),
    ]
    assert len(set(names)) == len(names)


@dataclass
class Slope:
    by: float

    def __call__(self, grad_y):
        return self.by * grad_y

    def method(self, grad_y):
        return self.by * grad_y


def capturing(value):
    return lambda grad_y: grad_y * value


@pytest.mark.parametrize(
    "make",
    [
        capturing,
        lambda by: capturing({"by": [by]}),
        lambda by: capturing(Slope(by)),
        lambda by: capturing(load_times(by)),
        lambda by: capturing(load_times(by)._module),
        lambda by: partial(lambda grad_y, slope: slope * grad_y, slope=by),
        Slope,
        lambda by: Slope(by).method,
    ],
)
def test_a_name_follows_what_a_python_backward_has_captured(make):
    assert name_with(make(2)) == name_with(make(2)) != name_with(make(3))


def test_a_functions_fingerprint_follows_its_code_and_not_its_place():
    def of(source):
        return repr(code_fingerprint(eval(source)))

    assert of("lambda g: [2 * each for each in g]") == of("\n\nlambda g: [2 * each for each in g]")
    assert of("lambda g: [2 * each for each in g]") != of("lambda g: [3 * each for each in g]")


def test_two_loads_share_a_name_and_keep_their_own_statics(tmp_path):
    built = tfk.load_inline("counter", COUNTER, functions="count")
    first, second = (load_copy(built, tmp_path / f"{i}.so").count for i in range(2))
    for _ in range(10):
        second(torch.ones(1))
    one, other = tfk.torch.op(first), tfk.torch.op(second)
    assert one._opoverload is other._opoverload
    both = torch.compile(lambda x: (one(x), other(x)), fullgraph=True, backend="aot_eager")
    assert [each.item() for each in both(torch.ones(1, requires_grad=True))] == [1, 11]
    one, other = tfk.jax.op(first), tfk.jax.op(second)
    both = jax.jit(lambda x: (one(x), other(x)))
    assert [each.item() for each in both(np.ones(1, "f"))] == [2, 12]


def test_an_exported_program_finds_its_code_whatever_else_each_process_made(run_python, tmp_path):
    script = """
        import sys
        import torch
        import tvm_ffi_kernels as tfk
        from tvm_ffi_kernels.torch import op

        def make(path, slope):
            return op(tfk.load_module(path).times, backward=lambda grad_y: slope * grad_y)

        class Model(torch.nn.Module):
            def forward(self, x):
                return times(x)

        x = torch.ones(1, requires_grad=True)
        if sys.argv[1] == "save":
            _, _, times = make("first.so", 5), make("second.so", 7), make("second.so", 5)
            torch.export.save(torch.export.export(Model(), (x,)), "model.pt2")
        else:
            make("first.so", 9), make("first.so", 5), make("first.so", 7)
            y = torch.export.load("model.pt2").module()(x)
            print(y.item(), torch.autograd.grad(y, x)[0].item())
    """
    for name in ("first.so", "second.so"):
        shutil.copy(load_times(2)._module.__file__, tmp_path / name)
    run_python(script, "save")
    assert run_python(script, "load") == "2.0 5.0\n"
