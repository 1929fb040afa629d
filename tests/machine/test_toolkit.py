import os
import shutil
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write, write_program
from tests.helpers.projects import GXX, call, dynamic_section, returning
from tests.optional_programs import HOST_COMPILERS
from tvm_ffi_kernels._machine import programs
from tvm_ffi_kernels._machine.toolkit import probe

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def toolkit():
    return probe(programs.find_nvcc(), GXX)


def real_root(toolkit):
    return next(Path(path).parents[1] for path in toolkit.programs if path.endswith("/ptxas"))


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
    found = probe(str(wrapper), GXX)
    assert (found.cudart, found.include_folders) == (str(cudart), (str(home / "include"),))


@pytest.mark.nvcc
def test_toolkit_made_of_symlinks_is_found(toolkit, tmp_path, monkeypatch):
    real, root = real_root(toolkit), tmp_path / "site/nvidia/cu13"
    (root / "bin").mkdir(parents=True)
    (store := tmp_path / "store/bin").mkdir(parents=True)
    for file in (real / "bin").iterdir():
        is_copied = file.name in ("nvcc", "nvcc.profile")
        (root / "bin" / file.name).symlink_to(shutil.copy(file, store) if is_copied else file)
    (root / "nvvm").symlink_to(real / "nvvm")
    (root / "include").symlink_to(toolkit.include_folders[0])
    (root / "lib").symlink_to(os.path.dirname(toolkit.cudart))
    for name in ("CUDA_HOME", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert programs.find_nvcc() == str(root / "bin/nvcc")
    assert call(tfk.build("m", write(tmp_path / "m.cu", returning(1)), cuda_archs="8.0")) == 1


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
