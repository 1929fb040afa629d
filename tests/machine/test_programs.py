import os
import shutil
import sys
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write, write_program
from tests.helpers.projects import GXX, returning, value_of
from tvm_ffi_kernels._machine import programs

pytestmark = pytest.mark.usefixtures("cache")


def test_ninja_is_found_without_an_activated_environment(project, tmp_path, monkeypatch):
    (tools := tmp_path / "bin").mkdir()
    for name in ("g++", "as", "ld"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))
    assert project.value() == 1


def test_ninja_is_found_from_where_its_package_is(tmp_path, monkeypatch):
    (packages := tmp_path / "lib/python3/site-packages/ninja").mkdir(parents=True)
    program = write_program(tmp_path / "bin/ninja", "")
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    monkeypatch.setattr(sys, "path", [str(packages.parent)])
    assert programs.find_ninja() == str(program)


@pytest.mark.needs("ccache")
@pytest.mark.parametrize("masquerade", [False, True])
def test_ccache_works_and_hides_no_change(tmp_path, monkeypatch, masquerade):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("CXX", "g++" if masquerade else "ccache g++")
    if masquerade:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/g++").symlink_to(shutil.which("ccache"))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    source = write(tmp_path / "a/m.c", returning("VALUE", before='#include "v.h"'))
    for value, folder in ((1, "b"), (2, "a")):
        write(tmp_path / folder / "v.h", f"#define VALUE {value}")
        assert value_of(source, extra_include_paths=tmp_path / "b") == value
    assert any((tmp_path / "ccache").rglob("*R"))
    assert os.path.realpath(GXX) in programs.find_host_compiler().files


def test_cxx_may_hold_flags_or_a_path_with_spaces(tmp_path, monkeypatch):
    source = write(tmp_path / "m.c", returning("VALUE"))
    spaced = write_program(tmp_path / "my tools/cxx", f'exec {GXX} -DVALUE=3 "$@"')
    for value, setting in enumerate(["g++ -DVALUE=1", "g++ -DVALUE=2", str(spaced)], 1):
        monkeypatch.setenv("CXX", setting)
        assert value_of(source) == value


def test_missing_compiler_is_named(project, monkeypatch):
    monkeypatch.setenv("CXX", "env g++-0")
    with pytest.raises(tfk.ToolchainError, match=r"CXX is 'env g\+\+-0'.*no program 'g\+\+-0'"):
        project.value()


def test_only_cuda_sources_need_nvcc(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert project.value() == 1
    with pytest.raises(tfk.ToolchainError, match=r"CUDA_HOME is .* which has no bin/nvcc"):
        tfk.build_inline("m", cuda_sources="//", cuda_archs="8.0")


def test_nvcc_is_looked_for_in_order(tmp_path, monkeypatch):
    def found():
        return Path(programs.find_nvcc()).relative_to(tmp_path).parts[0]

    for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CXX", GXX)
    monkeypatch.setenv("PATH", str(tmp_path / "path/bin"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "conda"))
    monkeypatch.setattr(sys, "path", [str(tmp_path / "pip")])
    monkeypatch.setattr(programs, "_SYSTEM_TOOLKITS", [str(tmp_path / "system")])
    with pytest.raises(tfk.ToolchainError, match=r'pip install "tvm-ffi-kernels\[cuda\]"'):
        found()
    for place in ("system", "conda", "path"):
        write_program(tmp_path / place / "bin/nvcc", "")
        assert found() == place
    write_program(tmp_path / "pip/nvidia/cu13/bin/nvcc", "")
    assert found() == "path"  # the wheel of nvcc alone cannot compile
    for part in ("nvvm/bin/cicc", "include/cuda_runtime.h"):
        write(tmp_path / "pip/nvidia/cu13" / part, "")
    assert found() == "pip"
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "system"))
    assert found() == "system"
