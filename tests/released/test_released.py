"""What release 0.1.0 stored, byte for byte. make.py made the files, and they never change."""

import inspect
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import unpack

FILES = Path(__file__).with_name("0.1.0")
X = np.ones(2, "f")

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="they are for x86-64")


def unpickled(name):
    return pickle.loads((FILES / f"{name}.pickle").read_bytes())


def install(name, folder):
    (wheel,) = FILES.glob(f"{name}-*.whl")
    unpack(wheel, folder)


def assert_works(module):
    assert module.scale(X).tolist() == [45, 45]
    assert module.scale(X, by=1).tolist() == [43, 43]
    assert module.scale.__doc__ == "Multiplies, then adds a step."
    assert module.kind(X) == ("float32", "cpu")
    with pytest.raises(ValueError, match=r"code 7 \(ops\.cc:\d+\)"):
        module.refuse(7)
    with pytest.raises(TypeError, match="x is float64"):
        module.scale(np.ones(2))


@pytest.fixture
def no_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")


@pytest.fixture(scope="module")
def library():
    return tfk.load_module(FILES / "library.so")


def test_library_runs(library):
    assert_works(library)


def test_wheel_imports_and_runs(no_compiler, run_python, tmp_path):
    install("released_cpu", tmp_path)
    script = "import numpy, released_cpu; print(released_cpu.scale(numpy.ones(2, 'f')))"
    assert run_python(script) == "[45. 45.]\n"


@pytest.mark.nvcc
def test_wheel_builds_its_sources_for_another_gpu(run_python, tmp_path):
    install("released_cuda", tmp_path)
    script = """
        from tvm_ffi_kernels._machine import devices
        devices.gpu_archs = lambda: ("9.0",)
        from released_cuda import answer
        print(answer(), *answer.signatures[0].cuda_archs)
    """
    assert run_python(script) == "42 9.0\n"


def test_pickled_module_runs_its_binary(no_compiler):
    assert_works(unpickled("module"))


def test_pickled_module_builds_its_sources():
    assert_works(unpickled("module_with_no_binary"))


def test_pickled_values_are_those_of_today(library):
    values = unpickled("values")
    assert [(type(each), each) for each in values["kind"]] == [
        (type(each), each) for each in library.kind(X)
    ]
    assert values["signatures"] == library.scale.signatures + library.refuse.signatures
    assert str(values["python_signature"]) == str(inspect.signature(library.scale))
    errors = [(type(each), str(each)) for each in values["errors"]]
    assert errors == [(tfk.BuildError, "b"), (tfk.ToolchainError, "t"), (tfk.CompilerWarning, "c")]
    assert [row.size for row in values["report"].rows] == [2]
    assert repr(values["report"]).startswith("scale against reference")


def test_pickled_torch_operator_trains(no_compiler):
    import torch

    x = torch.ones(2, requires_grad=True)
    y = unpickled("torch_operator")(x)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([45, 45], [3, 3])


def test_pickled_jax_operator_trains(no_compiler):
    import jax

    scale = unpickled("jax_operator")
    with jax.default_device(jax.devices("cpu")[0]):
        total, gradient = jax.value_and_grad(lambda x: scale(x).sum())(jax.numpy.ones(2))
    assert (total, gradient.tolist()) == (90, [3, 3])


def test_exported_program_finds_its_operator(library):
    import torch

    from tvm_ffi_kernels.torch import op

    op(library.scale, backward=library.scale_backward)
    program = torch.export.load(FILES / "program.pt2").module()
    assert program(torch.ones(2)).tolist() == [47, 47]


def test_exported_program_finds_an_operator_whose_name_had_a_suffix(library):
    import torch

    from tvm_ffi_kernels.torch import op

    op(library.scale)
    program = torch.export.load(FILES / "third_load.pt2")
    assert "_2.default" in str(program.graph)
    assert program.module()(torch.ones(2)).tolist() == [45, 45]


def test_jax_program_finds_its_kernel(library):
    import jax

    from tvm_ffi_kernels.jax import op

    op(library.scale)
    text = (FILES / "third_load.mlir").read_text()
    (target,) = re.findall(r"custom_call @(\w+)", text)
    attributes = dict(re.findall(r'(arguments|kernel) = "(.*?)"', text))
    assert jax.ffi.ffi_call(target, jax.typeof(X))(X, **attributes).tolist() == [45, 45]
