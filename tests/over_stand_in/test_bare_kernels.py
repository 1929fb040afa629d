"""The launchers that are generated for bare kernels, from each CUDA compiler."""

import inspect

import pytest

import tvm_ffi_kernels as tfk
from tests.stand_in.producers import framework

from .library import HERE

pytestmark = pytest.mark.nvcc

SIDE = 0x700
Tensor = framework(SIDE)
FUNCTIONS = ["scale", "declared", "raw", "raw_template<double>", "raw_template", "constrained"]


@pytest.fixture(params=["nvrtc", "nvcc"])
def bare(request, cuda):
    return tfk.load("bare", HERE / "bare.cu", FUNCTIONS, cuda_compiler=request.param)


def plans(cuda):
    return [(each.grid[:2], each.block[0], each.shared) for each in cuda.launches]


def test_attribute_sees_parameters_template_arguments_macros_and_constants(cuda, bare):
    x, y = Tensor(300, 2, dtype="float16"), Tensor(300, 2, dtype="float16")
    bare.scale(x, y, BLOCK=128)
    bare.declared(Tensor())
    bare.declared(to=Tensor(), count=5)
    assert plans(cuda) == [((3, 1), 128, 272), ((3, 2), 64, 0), ((5, 2), 64, 0)]
    assert (cuda.launches[0].stream, cuda.launches[0].device) == (SIDE + 2, 2)
    assert "Multiplies." in bare.scale.__doc__


def test_kernel_with_no_attribute_takes_its_extents_at_the_call(cuda, bare):
    x, y = Tensor(), Tensor(dtype="float16")
    bare.raw(x, y, 7, by=2, grid=(2, 3), block=32, shared_bytes=8)
    doubles = Tensor(dtype="float64")
    bare.raw_template(doubles, doubles, 3, grid=1, block=1)
    assert plans(cuda) == [((2, 3), 32, 8), ((1, 1), 1, 0)]
    assert cuda.launches[1].arguments == (doubles.address, doubles.address, 3.0)
    assert list(inspect.signature(bare.raw).parameters)[-3:] == ["grid", "block", "shared_bytes"]
    with pytest.raises(TypeError, match="grid"):
        bare.raw(x, y, 7, 2)


def test_instances_follow_pointers_and_constraints(cuda):
    bare = tfk.load("bare", HERE / "bare.cu", FUNCTIONS, cuda_compiler="nvrtc")
    whole = Tensor(dtype="int32")
    bare.raw_template(whole, whole, 3, grid=1, block=1)
    bare.constrained(Tensor(4))
    bare.constrained(Tensor(12))
    assert cuda.launches[0].arguments == (whole.address, whole.address, 3)
    assert plans(cuda)[1:] == [((1, 1), 4, 0), ((2, 1), 12, 0)]


def test_star_exports_the_kernels_that_have_the_attribute(cuda):
    names = tfk.load("star", HERE / "bare.cu", "*", cuda_compiler="nvrtc").__all__
    assert sorted(names) == ["constrained", "declared", "scale"]
