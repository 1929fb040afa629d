import os
import shutil
import sys
from pathlib import Path

import pytest
from optional_programs import HOST_COMPILERS

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._machine import programs
from tvm_ffi_kernels._machine.toolkit import probe

from .support import GXX, call, dynamic_section, returning, value_of, write, write_program


@pytest.fixture
def toolkit():
    return probe(programs.find_toolchain(with_nvcc=True).nvcc, GXX, os.environ)


def real_root(toolkit):
    return next(Path(path).parents[1] for path in toolkit.programs if path.endswith("/ptxas"))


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
    assert os.path.realpath(GXX) in programs.find_toolchain(with_nvcc=False).programs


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
        return Path(programs.find_toolchain(with_nvcc=True).nvcc).relative_to(tmp_path).parts[0]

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


@pytest.mark.nvcc
@pytest.mark.parametrize("layout", ["pip", "conda"])
def test_toolkit_layout_is_understood_behind_a_wrapper(toolkit, tmp_path, layout):
    root = tmp_path / "toolkit"
    (root / "bin").mkdir(parents=True)
    for name in ("nvcc", "nvcc.profile"):
        shutil.copy(real_root(toolkit) / "bin" / name, root / "bin")
    target = "x86_64-linux" if os.uname().machine == "x86_64" else "sbsa-linux"
    home = root if layout == "pip" else root / "targets" / target
    (home / "include").mkdir(parents=True)
    cudart = write(home / "lib" / os.path.basename(toolkit.cudart), "")
    wrapper = write_program(tmp_path / "usr/bin/nvcc", f'exec {root}/bin/nvcc "$@"')
    found = probe(str(wrapper), GXX, os.environ)
    assert (found.cudart, found.include_folders) == (str(cudart), (str(home / "include"),))


@pytest.mark.nvcc
def test_cuda_entry_follows_what_nvcc_is_and_not_how_it_is_reached(toolkit, tmp_path, monkeypatch):
    header = write(tmp_path / "include/device.h", "#define ON_DEVICE 1")
    device_only = "#ifdef __CUDA_ARCH__\n#include <device.h>\n#endif"
    source = write(tmp_path / "a/m.cu", returning(1, before=device_only))
    options = {"cuda_archs": "8.0", "extra_include_paths": header.parent}
    monkeypatch.setenv("CUDA_HOME", str(real_root(toolkit)))
    library = tfk.build("m", source, **options)
    assert f"[{os.path.dirname(toolkit.cudart)}]" in dynamic_section(library)

    monkeypatch.setenv("TFK_NO_JIT", "1")
    (tmp_path / "link").symlink_to(real_root(toolkit))
    for home in ("link", "no toolkit"):
        monkeypatch.setenv("CUDA_HOME", str(tmp_path / home))
        assert tfk.build("m", source, **options) == library
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "link"))
    with monkeypatch.context() as patch, pytest.raises(tfk.BuildError, match="NVCC_APPEND_FLAGS"):
        patch.setenv("NVCC_APPEND_FLAGS", "--use_fast_math")
        tfk.build("m", source, **options)
    write(header, "#define ON_DEVICE 2")
    with pytest.raises(tfk.BuildError, match=r"device\.h has changed"):
        tfk.build("m", source, **options)


@pytest.mark.nvcc
@pytest.mark.needs("ccache")
@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_one_host_compiler_serves_both_languages(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    wrapper = write_program(tmp_path / compiler, f'exec {shutil.which(compiler)} -DVALUE=5 "$@"')
    monkeypatch.setenv("CXX", f"ccache {wrapper}")
    cpp = returning("VALUE", "from_cpp", before="#include <cuda_runtime.h>")
    library = tfk.build_inline("m", cpp, returning("VALUE", "from_cuda"), cuda_archs="8.0")
    assert call(library, "from_cpp") == call(library, "from_cuda") == 5


@pytest.mark.nvcc
def test_host_compiler_that_nvcc_rejects_gets_a_message_naming_what_would_do(tmp_path, monkeypatch):
    future = write_program(tmp_path / "g++", f'exec {GXX} -U__GNUC__ -D__GNUC__=99 -w "$@"')
    monkeypatch.setenv("CXX", str(future))
    with pytest.raises(tfk.ToolchainError, match=r"it takes g\+\+ \d+ or older; .*CXX"):
        tfk.build_inline("m", cuda_sources="//", cuda_archs="8.0")
