import pytest

from tvm_ffi_kernels._machine import arch


@pytest.mark.parametrize(
    ("typed", "archs"),
    [
        *((typed, ("9.0",)) for typed in ("9.0", "90", "sm_90", "SM90", 90, 9.0, ["9.0", "90"])),
        ("9.0a", ("9.0a",)),
        ("sm_90a", ("9.0a",)),
        ("10.0f", ("10.0f",)),
        ("100", ("10.0",)),
        ("sm_120", ("12.0",)),
        ("compute_80", ("8.0+PTX",)),
        ("8.0;9.0+PTX", ("8.0", "9.0+PTX")),
        (" 10.0, 8.6+ptx  8.6;", ("8.6+PTX", "10.0")),
        (["8.0;8.9", 90], ("8.0", "8.9", "9.0")),
        ("Hopper", ("9.0+PTX",)),
        ("native", ()),
    ],
)
def test_architectures_are_read_as_people_type_them(typed, archs):
    assert arch.parse(typed) == archs


@pytest.mark.parametrize("typed", ["9", "h100", "9.0b", "9.0+", "8.0$(x)", "1.0", True, [(9, 0)]])
def test_anything_else_is_refused(typed):
    with pytest.raises(ValueError, match=r"cuda_archs holds .* no CUDA architecture"):
        arch.parse(typed)


@pytest.mark.parametrize(
    ("gpu", "built"),
    [
        ("6.1", None),
        ("7.5", "7.5"),
        ("9.0a", "9.0a"),
        ("10.3", "10.0+PTX"),
        ("11.0", "10.0+PTX"),
        ("13.0a", "12.0+PTX"),
    ],
)
def test_a_gpu_gets_the_nearest_architecture_that_nvcc_knows(gpu, built):
    assert arch.for_gpu(gpu, ("7.5", "9.0", "10.0", "12.0")) == built


@pytest.mark.parametrize(
    ("built", "serves"),
    [
        ("8.0", "8.0 8.6"),
        ("8.6", "8.6"),
        ("8.6+PTX", "8.6 9.0 10.0 10.3 12.0"),
        ("10.0a+PTX", "10.0"),
        ("10.0f+PTX", "10.0 10.3"),
    ],
)
def test_which_gpus_an_architecture_serves(built, serves):
    gpus = ["7.5", "8.0", "8.6", "9.0", "10.0", "10.3", "12.0"]
    assert [gpu for gpu in gpus if arch.has_code_for([built], gpu)] == serves.split()
