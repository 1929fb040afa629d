import sys

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tvm_ffi_kernels._machine import nvrtc


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "conda"))
    monkeypatch.setattr(nvrtc, "_SYSTEM_TOOLKITS", ())
    monkeypatch.setattr(nvrtc, "_DRIVER_VERSION", tmp_path / "driver")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "toolkit"))
    for name in ("CUDA_PATH", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def install(libraries, version, headers=None):
    library = write(libraries / f"libnvrtc.so.{version[0]}", "")
    builtins = write(libraries / "libnvrtc-builtins.so.{}.{}".format(*version), "")
    if headers:
        write(headers / "cuda_fp16.h", "")
    return nvrtc.Installation(str(library), str(builtins), headers and str(headers), version)


def test_pips_newest_copy_goes_first_unless_the_driver_is_too_old(tmp_path):
    wheels, root = tmp_path / "site/nvidia", tmp_path / "toolkit"
    assert install(root / "lib64", (13, 1), root / "include") == nvrtc.find_nvrtc()
    older = install(wheels / "cuda_nvrtc/lib", (12, 8), wheels / "cuda_runtime/include")
    assert nvrtc.find_nvrtc() == older
    assert install(wheels / "cu13/lib", (13, 0), wheels / "cu13/include") == nvrtc.find_nvrtc()
    write(tmp_path / "driver", "570.86.15\n")
    assert nvrtc.find_nvrtc() == older


def test_a_copy_without_headers_is_the_last_resort(tmp_path):
    assert install(tmp_path / "site/nvidia/cu13/lib", (13, 0)) == nvrtc.find_nvrtc()
    target = tmp_path / "conda/targets/x86_64-linux"
    conda = install(target / "lib", (12, 4), target / "include")
    (tmp_path / "conda/lib").mkdir()
    (tmp_path / "conda/lib/libnvrtc.so.12").symlink_to(conda.library)
    assert nvrtc.find_nvrtc() == conda


def test_an_old_or_partial_copy_is_none(tmp_path):
    install(tmp_path / "toolkit/lib64", (12, 2))
    write(tmp_path / "site/nvidia/cu13/lib/libnvrtc.so.13", "")
    with pytest.raises(tfk.ToolchainError, match=r"no NVRTC .* pip install .*\[nvrtc\]"):
        nvrtc.find_nvrtc()
