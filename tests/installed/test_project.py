import re

import pytest

from tests.helpers.files import write_all
from tests.helpers.wheels import PYPROJECT, TABLE, call_hook, write_project
from tvm_ffi_kernels._installed.project import read_project

SOURCES = TABLE + 'sources = ["ops.cc"]\n'


@pytest.mark.parametrize("hook", ["build_wheel", "build_editable", "build_sdist"])
def test_unknown_key_is_an_error_with_the_nearest_name(tmp_path, hook):
    folder = write_project(tmp_path, 'sources = ["ops.cc"]\ncuda-arch = "9.0"', {"ops.cc": ""})
    with pytest.raises(ValueError) as caught:
        call_hook(hook, folder, tmp_path)
    assert str(caught.value) == (
        f'{folder}/pyproject.toml, [tool.tvm-ffi-kernels.modules."my_kernels.ops"]: '
        "there is no option 'cuda-arch'; did you mean cuda_archs?"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there is no kernel module; add [tool.tvm-ffi-kernels.modules."),
        ("[tool.tvm-ffi-kernels.module.ops]", "did you mean modules?"),
        ("[tool.tvm-ffi-kernels.modules]\nops = 1", "it must be a table of options, not 1"),
        ('[tool.tvm-ffi-kernels.modules.a.b]\nsources = "ops.cc"', 'modules."a.b"]'),
        ('[tool.tvm-ffi-kernels.modules."my-kernels"]', "'my-kernels' cannot be imported"),
        ('[tool.tvm-ffi-kernels.modules."../up"]', "'../up' cannot be imported"),
        ('[tool.tvm-ffi-kernels.modules."a.class"]', "'a.class' cannot be imported"),
        (TABLE, "there is nothing to build; pass sources"),
        (TABLE + 'sources = ["gone.cc"]', "there is no source file"),
        (TABLE + "sources = [1]", "sources must be a string or a list of them, not [1]"),
        (SOURCES + "ship_source = true", "did you mean ship_sources?"),
        (SOURCES + 'openmp = "false"', "openmp must be true or false, not 'false'"),
        (SOURCES + 'cuda_archs = ["fast"]', "'fast', which is no CUDA architecture"),
        (SOURCES + 'extra_cflags = ["-march=native"]', "extra_cflags holds -march=native"),
        (SOURCES + 'extra_ldflags = ["-mcpu=native"]', "extra_ldflags holds -mcpu=native"),
        (SOURCES + 'extra_cuda_cflags = ["-arch", "native"]', "name the GPUs in cuda_archs"),
        (SOURCES + 'extra_cuda_cflags = "-Xcompiler=-march=native"', "holds -march=native"),
    ],
)
def test_unfit_table_says_what_is_wrong(tmp_path, text, message):
    folder = write_all(tmp_path, {"pyproject.toml": PYPROJECT + text, "ops.cc": ""})
    with pytest.raises(ValueError, match=re.escape(message)):
        call_hook("build_wheel", folder, tmp_path)
    assert not list(tmp_path.glob("*.whl"))


def test_paths_are_from_the_project_whatever_the_current_folder(tmp_path):
    table = """
        sources = ["ops.cc"]
        extra_include_paths = "include"
        extra_cflags = ["-Iother", "-include", "first.h", "-DFILE=first.h"]
        extra_ldflags = ["-L", "lib", "-Wl,--version-script=map.txt"]
    """
    root = write_project(tmp_path.resolve(), table, {"ops.cc": "", "first.h": "", "map.txt": ""})
    spec = read_project(str(root))["my_kernels.ops"].spec()
    assert [source.path for source in spec.sources] == [f"{root}/ops.cc"]
    assert spec.include_paths == (f"{root}/include",)
    assert spec.cflags == (f"-I{root}/other", "-include", f"{root}/first.h", "-DFILE=first.h")
    assert spec.ldflags == ("-L", f"{root}/lib", f"-Wl,--version-script={root}/map.txt")
