"""Projects, through real frontends with isolated builds, into clean environments."""

import json
import os
import re
import shutil
import sys
import tarfile
import zipfile

import pytest

from tests.helpers.files import names_in, unpack
from tests.helpers.processes import run
from tests.helpers.wheels import Environment, call_hook, run_outside, run_with, write_project

USES_THE_EXAMPLE = """
    import os, sys
    import numpy as np

    def forbid(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        assert not writes and event not in ("os.mkdir", "subprocess.Popen", "os.posix_spawn"), event

    sys.addaudithook(forbid)
    from my_kernels.ops import add_one

    assert add_one(np.float32([[1, 2]])).tolist() == [[2, 3]]
    assert not [name for name in sys.modules if "._build" in name or "._wheel." in name]
    (cudart,) = {line.split()[-1] for line in open("/proc/self/maps") if "libcudart" in line}
    assert cudart.startswith(os.path.realpath(sys.prefix)) and "/my_kernels.libs/" in cudart
    print(sys.version_info.minor, [(each.device, each.cuda_archs) for each in add_one.signatures])
"""
ON_BOTH_DEVICES = "[('cpu', ()), ('cuda', ('8.0', '9.0+PTX'))]\n"


@pytest.mark.nvcc
@pytest.mark.parametrize(
    "name",
    [
        "this_environment",
        pytest.param("other_environment", marks=pytest.mark.needs("another Python")),
    ],
)
def test_example_runs_with_no_compiler_driver_or_writable_folder(request, name, example_wheel):
    environment = request.getfixturevalue(name)
    environment.pip("install", "--no-index", example_wheel)
    minor, signatures = environment.run_bare(USES_THE_EXAMPLE).split(" ", 1)
    assert (int(minor) == sys.version_info.minor) == (name == "this_environment")
    assert signatures == ON_BOTH_DEVICES


@pytest.mark.nvcc
def test_example_has_the_tag_that_auditwheel_grants(example_wheel):
    shown = run_outside(sys.executable, "-m", "auditwheel", "show", example_wheel)
    granted = re.search(r'following\s+platform\s+tag:\s+"(manylinux_\w+)"', shown)[1]
    start, tags = example_wheel.stem.rsplit("-", 1)
    assert start == "my_kernels-0.1.0-py3-none"
    assert granted in tags.split(".")


@pytest.mark.nvcc
def test_example_depends_on_this_package_alone_and_holds_no_source(example_wheel):
    with zipfile.ZipFile(example_wheel) as archive:
        metadata = archive.read("my_kernels-0.1.0.dist-info/METADATA").decode()
    (required,) = re.findall("^Requires-Dist: (.*)", metadata, re.MULTILINE)
    assert required.startswith("tvm-ffi-kernels>=")
    assert [name for name in names_in(example_wheel) if name.startswith("my_kernels/")] == [
        "my_kernels/__init__.py",
        "my_kernels/ops/__init__.py",
        "my_kernels/ops/__init__.pyi",
        "my_kernels/ops/library.tfk.so",
        "my_kernels/ops/py.typed",
        "my_kernels/ops/tfk.json",
    ]


@pytest.mark.nvcc
def test_example_holds_device_code_for_each_architecture(example_wheel, tmp_path):
    library = (unpack(example_wheel, tmp_path) / "my_kernels/ops/library.tfk.so").read_bytes()
    assert set(re.findall(rb"-arch (sm_\d+)", library)) == {b"sm_80", b"sm_90"}


@pytest.mark.nvcc
def test_built_again_through_its_sdist_the_example_is_byte_identical(
    example, example_wheel, wheelhouse, tmp_path
):
    environment = {
        "TFK_CACHE_DIR": tmp_path / "empty cache",
        "CCACHE_DISABLE": 1,
        "MAX_JOBS": 1,
        "TZ": "Asia/Tokyo",
        "PIP_NO_INDEX": 1,
        "PIP_FIND_LINKS": wheelhouse,
    }
    run_outside(
        sys.executable, "-m", "build", "-o", tmp_path, example, env=environment, umask=0o077
    )
    assert list((tmp_path / "empty cache").rglob("*.so"))
    assert (tmp_path / example_wheel.name).read_bytes() == example_wheel.read_bytes()


def test_pip_installs_a_project_with_its_own_python_and_brings_this_package(tmp_path, offline):
    folder = write_project(
        tmp_path / "project",
        """
        sources = "src/my_kernels/ops.cc"
        functions = {next = "One more."}

        [tool.tvm-ffi-kernels.modules."shared.kernels"]
        sources = ["other.cc"]
        functions = "next"
        defines = {STEP = 10}
        """,
        {
            "src/my_kernels/__init__.py": "from .ops import next",
            "src/my_kernels/ops.cc": "int next(int x) { return x + 1; }",
            "other.cc": "int next(int x) { return x + STEP; }",
        },
    )
    environment = Environment(tmp_path / "env")
    environment.pip("install", *offline, folder)
    shutil.rmtree(folder)
    said = environment.run_bare("""
        import my_kernels, shared.kernels
        print(my_kernels.next(1), shared.kernels.next(1), my_kernels.next.__doc__, shared.__file__)
    """)
    assert said == "2 11 One more. None\n"
    assert not list(environment.folder.rglob("ops.cc"))


def test_editable_install_follows_edits_to_sources_headers_and_the_table(tmp_path, offline):
    folder = write_project(
        tmp_path / "my project",
        """
        sources = ["ops.cc"]
        extra_cflags = ["-include", "config/step.h"]
        functions = ["next"]
        """,
        {
            "my_kernels/__init__.py": "NAME = 'mine'",
            "config/step.h": "#define STEP 1",
            "ops.cc": "int next(int x) { return x + STEP; }",
        },
    )
    environment = Environment(tmp_path / "env")
    environment.pip("install", *offline, "-e", folder)
    script = "import my_kernels.ops; print(my_kernels.NAME, my_kernels.ops.next(1))"
    hit = run(environment.python, "-c", script, cwd="/", env={"TFK_NO_JIT": 1})
    assert hit == "mine 2\n"

    (folder / "config/step.h").write_text("#define STEP 5")
    (folder / "my_kernels/__init__.py").write_text("NAME = 'edited'")
    assert environment.run(script) == "edited 6\n"

    said = environment.run(f"""
        import importlib, os, pathlib
        import tvm_ffi_kernels as tfk
        from my_kernels import ops

        os.chdir({str(folder)!r})
        source, table = pathlib.Path("ops.cc"), pathlib.Path("pyproject.toml")
        table.write_text(table.read_text().replace('["next"]', '["last"]'))
        source.write_text("int last(int x) {{ return x - oops; }}")
        try:
            importlib.reload(ops)
        except tfk.BuildError as error:
            print("ops.cc:1" in str(error), ops.next(1))
        source.write_text("int last(int x) {{ return x - STEP; }}")
        importlib.reload(ops)
        print(ops.last(1), hasattr(ops, "next"))
    """)
    assert said == "True 6\n-4 False\n"
    (stubs,) = environment.folder.rglob("my_kernels/ops/__init__.pyi")
    assert "def last(" in stubs.read_text()

    environment.pip("uninstall", "-y", "my-kernels")
    assert not list(environment.folder.rglob("*my_kernels*"))


def test_sdist_holds_what_git_ignores_and_what_only_another_machine_reads(tmp_path, monkeypatch):
    needed = {
        "src/ops.cu": '#include "../common/a.h"\n#if LATER_GPU\n#include <b.cuh>\n#endif',
        "common/a.h": '#  include "deep/c.inc"',
        "common/deep/c.inc": "",
        "vendor/b.cuh": "#include CHOSEN",
        "vendor/choices/d.h": "",
        "vendor/forced.h": "",
        "lib/libhelp.a": "",
    }
    folder = write_project(
        tmp_path / "project",
        """
        sources = ["src/ops.cu", "linked.cc"]
        extra_include_paths = ["vendor", "/usr/include"]
        extra_cuda_cflags = ["-include", "forced.h"]
        extra_ldflags = ["-Llib", "-lhelp"]
        """,
        {**needed, "common/unused.h": "", ".gitignore": "src\ncommon\nvendor\n*.a\n"},
    )
    (tmp_path / "elsewhere.cc").write_text("// elsewhere")
    (folder / "linked.cc").symlink_to(tmp_path / "elsewhere.cc")
    monkeypatch.setenv("PATH", os.devnull)
    with tarfile.open(call_hook("build_sdist", folder, tmp_path)) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
        assert archive.extractfile("my_kernels-0.1.0/linked.cc").read() == b"// elsewhere"
    assert names == {*needed, "linked.cc", "pyproject.toml", "PKG-INFO", ".gitignore"}


def test_sdist_that_would_not_build_is_refused(tmp_path):
    files = {"ops.cc": '#include "../outside.h"', "../outside.h": ""}
    folder = write_project(tmp_path / "project", 'sources = ["ops.cc"]', files)
    with pytest.raises(ValueError, match=r"needs .*outside\.h, which is outside the project"):
        call_hook("build_sdist", folder, tmp_path)
    assert not list(tmp_path.glob("*.tar.gz"))


@pytest.mark.parametrize(
    "path", ["my_kernels.py", "my_kernels/ops.py", "src/my_kernels/ops/__init__.py"]
)
def test_module_that_would_hide_python_code_is_refused(tmp_path, path):
    folder = write_project(tmp_path, 'sources = ["ops.cc"]', {"ops.cc": "", path: ""})
    with pytest.raises(ValueError, match=f"my_kernels.ops and .*{path} cannot both be imported"):
        call_hook("build_wheel", folder, tmp_path)


@pytest.mark.network
def test_toolkit_from_pip_builds_the_same_wheel_in_each_isolated_build(
    example, wheelhouse, tmp_path
):
    folder = shutil.copytree(example, tmp_path / "project")
    table = folder / "pyproject.toml"
    table.write_text(table.read_text().replace("[wheel]", "[wheel,cuda]"))
    wheels = []
    for name in ("first", "second"):
        environment = {"TFK_CACHE_DIR": tmp_path / name, "CUDA_HOME": "", "CUDA_PATH": ""}
        pip_wheel = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--find-links", wheelhouse]
        run_outside(*pip_wheel, folder, "-w", tmp_path / name, env=environment)
        (record,) = (tmp_path / name).glob("*/libraries/*/*.json")
        assert "<cuda>/bin/ptxas" in record.read_text()
        wheels += (tmp_path / name).glob("*.whl")
    assert wheels[0].read_bytes() == wheels[1].read_bytes()


def test_projects_own_hook_can_generate_a_source_and_its_version_can_be_dynamic(tmp_path):
    hook = """
from pathlib import Path
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

class Generate(BuildHookInterface):
    def initialize(self, version, build_data):
        Path(self.root, "made.cc").write_text("int one() { return 1; }")
"""
    table = """
        sources = "made.cc"
        functions = "one"
        [tool.hatch.build.hooks.custom]
        [tool.hatch.version]
        path = "my_kernels/__init__.py"
    """
    files = {"hatch_build.py": hook, "my_kernels/__init__.py": '__version__ = "1!2.0+cu13"'}
    folder = write_project(tmp_path / "project", table, files)
    text = (folder / "pyproject.toml").read_text()
    (folder / "pyproject.toml").write_text(
        text.replace('version = "0.1.0"', 'dynamic = ["version"]')
    )
    site = unpack(call_hook("build_wheel", folder, tmp_path), tmp_path / "site")
    assert run_with(site, "from my_kernels.ops import one; print(one())") == "1\n"
    assert (site / json.loads((site / "my_kernels/ops/tfk.json").read_text())["dist_info"]).is_dir()
