import logging
import subprocess

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.projects import call, returning
from tests.optional_programs import path_of
from tvm_ffi_kernels._build import builder, inline_spec
from tvm_ffi_kernels._build.cache.inputs import Snapshot
from tvm_ffi_kernels._build.request import Request
from tvm_ffi_kernels._machine import arch, devices
from tvm_ffi_kernels._machine.toolkit import known_archs


def archs_for(**options):
    return Request(inline_spec("m", None, "//", None, options), Snapshot()).target.cuda_archs


def test_the_most_specific_setting_wins(monkeypatch):
    monkeypatch.setattr(devices, "gpu_archs", lambda: ("7.5",))
    assert archs_for() == ("7.5",)
    for name, value in (
        ("TORCH_CUDA_ARCH_LIST", "8.0"),
        ("TVM_FFI_CUDA_ARCH_LIST", "8.6"),
        ("TFK_CUDA_ARCHS", "8.9"),
    ):
        monkeypatch.setenv(name, value)
        assert archs_for() == (value,)
    assert archs_for(cuda_archs="90") == ("9.0",)
    assert archs_for(extra_cuda_cflags=["-arch=sm_90"]) == ("9.0+PTX",)
    assert archs_for(extra_cuda_cflags=["-gencode", "arch=compute_90a,code=sm_90a"]) == ("9.0a",)


def test_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "fast")
    with pytest.raises(ValueError, match="TORCH_CUDA_ARCH_LIST holds 'fast'"):
        archs_for()


def test_choosing_twice_is_refused():
    with pytest.raises(ValueError, match="both cuda_archs and extra_cuda_cflags"):
        archs_for(cuda_archs="8.0", extra_cuda_cflags=["-arch=sm_90"])


@pytest.mark.nvcc
def test_without_a_gpu_the_build_is_for_8_0_with_ptx_and_says_so(monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    source = returning("__CUDA_ARCH_LIST__", before="__global__ void kernel() {}")
    assert call(tfk.build_inline("m", cuda_sources=source)) == 800
    ((logger, level, message),) = caplog.record_tuples
    assert (logger, level) == ("tvm_ffi_kernels", logging.WARNING)
    assert message.startswith("no GPU is visible, so m is built for 8.0+PTX; cuda_archs")

    monkeypatch.setenv("TFK_NO_JIT", "1")
    with pytest.raises(tfk.BuildError, match=r"architectures 8\.0\+PTX, not 9\.0"):
        tfk.build_inline("m", cuda_sources=source, cuda_archs=90)


@pytest.fixture
def load_with(monkeypatch):
    """Loads on a machine with these GPUs. No CUDA 12 or later can build for 3.5."""
    builder._say_too_old.cache_clear()

    def load(*gpus, name="m", **options):
        monkeypatch.setattr(devices, "gpu_archs", lambda: gpus)
        source = "#include <array>\nint count() { return std::array{__CUDA_ARCH_LIST__}.size(); }"
        return tfk.load_inline(name, None, source, "count", **options)

    return load


@pytest.mark.nvcc
def test_gpus_that_nvcc_lacks_do_not_stop_a_build(load_with, monkeypatch, caplog):
    newest = known_archs(path_of("nvcc"))[-1]
    module = load_with("3.5", "8.0", "99.0")
    assert module.count() == 2
    assert module.count.signatures[0].cuda_archs == ("8.0", f"{newest}+PTX")
    assert module.__tfk__.library.cuda_archs == ("8.0", f"{newest}+PTX")
    load_with("3.5", "8.0", name="another")
    (message,) = caplog.messages
    assert "as old as 3.5, so kernels are built for the other GPUs; to use that" in message

    with pytest.raises(tfk.BuildError, match="this nvcc cannot build for"):
        load_with("3.5", "8.0", "99.0", cuda_archs="3.5;8.0;99.0")
    monkeypatch.setenv("TFK_NO_JIT", "1")
    monkeypatch.setattr(subprocess, "Popen", None)
    assert load_with("3.5", "8.0", "99.0").__file__ == module.__file__
    with pytest.raises(tfk.BuildError, match="it is for the CUDA architectures"):
        load_with("3.5", "9.0", "99.0")


@pytest.mark.nvcc
def test_with_only_an_old_gpu_cpu_functions_run(load_with, caplog):
    module = load_with("3.5")
    assert (module.count(), module.count.signatures[0].cuda_archs) == (1, arch.FALLBACK)
    assert "as old as 3.5, so only CPU functions will run" in caplog.text
