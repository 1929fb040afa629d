import os
import re
import shutil
import sys

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import names_in, unpack, write, write_all
from tests.helpers.processes import run
from tests.helpers.wheels import call_hook, run_with, write_project
from tvm_ffi_kernels._wheel import portable


def test_wheel_of_a_module_is_imported_by_the_wheels_name(kernels_wheel, site):
    assert re.fullmatch(r"my_kernels-1\.0-py3-none-manylinux.*\.whl", kernels_wheel.name)
    assert os.listdir(kernels_wheel.parent) == [kernels_wheel.name]
    script = """
        import numpy as np
        from my_kernels import scale
        print(scale(np.ones(2), negate=True).tolist(), scale.__module__)
    """
    assert run_with(site, script) == "[-2.5, -2.5] my_kernels\n"


def test_wheel_is_for_a_baseline_cpu(site):
    assert run_with(site, "import my_kernels; print(my_kernels.has_avx2())") == "False\n"


def test_inline_module_gives_the_same_bytes_from_another_cache(tmp_path, monkeypatch):
    wheels = []
    for name in ("first", "second"):
        monkeypatch.setenv("TFK_CACHE_DIR", str(tmp_path / name))
        module = tfk.load_inline("inline", "int one() { return 1; }", functions="one")
        wheels.append(tmp_path / tfk.build_wheel(module, "inline", "1", tmp_path / name))
    assert wheels[0].read_bytes() == wheels[1].read_bytes()


def test_shared_library_and_openmp_are_bundled(tmp_path):
    files = {
        "help.cc": "int help() { return 7; }",
        "ops.cc": "#include <omp.h>\nint help();\nint f() { return help() + omp_in_parallel(); }",
    }
    folder = write_all(tmp_path / "project", files)
    run("c++", "-shared", "-fPIC", "help.cc", "-o", "libhelp.so", cwd=folder)
    flags = [f"-L{folder}", "-lhelp"]
    module = tfk.load("ops", folder / "ops.cc", "f", extra_ldflags=flags, openmp=True)
    with pytest.raises(ValueError, match=r"cannot carry the shared library .*libhelp\.so"):
        tfk.build_wheel(module, "linked", "1", tmp_path, ship_sources=True)
    wheel = tfk.build_wheel(module, "linked", "1", tmp_path)
    shutil.rmtree(folder)

    bundled = [name.partition("-")[0] for name in names_in(wheel) if ".libs/" in name]
    assert bundled == ["linked.libs/libhelp"] and "linked/libgomp.so.1" in names_in(wheel)
    site = unpack(wheel, tmp_path / "site")
    assert run_with(site, "import linked; print(linked.f())") == "7\n"

    (help_library,) = site.glob("linked.libs/libhelp*")
    os.truncate(help_library, 5000)
    said = run_with(site, "try: import linked\nexcept ImportError as error: print(error)")
    assert f"{help_library} is damaged" in said


def test_wheel_imported_before_torch_follows_its_thread_count(tmp_path):
    source = """#include <atomic>
    int parts() {
      std::atomic<int> n{0};
      tfk::parallel_for(0, 1 << 20, 1, [&](int64_t, int64_t) { ++n; });
      return n;
    }"""
    module = tfk.load_inline("parts", source, functions="parts", openmp=True)
    site = unpack(tfk.build_wheel(module, "shipped", "1", tmp_path), tmp_path / "site")
    script = (
        "import shipped, torch\nfor n in 1, 3: torch.set_num_threads(n); print(shipped.parts())"
    )
    assert run_with(site, script) == "1\n3\n"


def test_source_edited_since_the_load_is_refused(tmp_path):
    source = write(tmp_path / "ops.cc", "int one() { return 1; }")
    module = tfk.load("ops", source, "one")
    source.write_text("int one() { return 2; }")
    with pytest.raises(ValueError, match=r"ops\.cc has changed since ops was loaded"):
        tfk.build_wheel(module, "ops", "1", tmp_path)


def test_module_with_no_sources_is_refused(kernels, tmp_path):
    for module in (tfk.load_module(kernels.__file__), kernels.fill, sys):
        with pytest.raises(TypeError, match="takes a module from load or load_inline"):
            tfk.build_wheel(module, "ops", "1", tmp_path)


@pytest.mark.parametrize(
    ("name", "version", "kind", "message"),
    [
        ("3d-kernels", "1", ValueError, "'3d_kernels' cannot be imported"),
        ("../up", "1", ValueError, "cannot be imported"),
        ("random", "1", ValueError, "random is the name of another module"),
        ("ops", "first", ValueError, "Invalid version `first`"),
        ("ops", 0.1, TypeError, "the wheel's version must be a str, not 0.1"),
    ],
)
def test_unfit_name_or_version_is_refused(kernels, tmp_path, name, version, kind, message):
    with pytest.raises(kind, match=message):
        tfk.build_wheel(kernels, name, version, tmp_path)
    assert not os.listdir(tmp_path)


@pytest.mark.nvcc
def test_default_architectures_cover_every_generation_and_not_the_builders_gpu(monkeypatch):
    from tvm_ffi_kernels._build import inline_spec
    from tvm_ffi_kernels._machine import arch, devices

    class Asked(Exception):
        pass

    def obtain(spec, *options):
        raise Asked(spec.cuda_archs)

    monkeypatch.setattr(portable, "obtain", obtain)
    monkeypatch.setattr(devices, "gpu_archs", lambda: ("8.6",))
    monkeypatch.setattr(arch, "from_environment", tuple)
    with pytest.raises(Asked) as caught:
        portable.build(inline_spec("ops", None, "// CUDA", None, {}))
    (archs,) = caught.value.args
    assert archs in (("7.5", "8.0", "9.0+PTX"), ("7.5", "8.0", "9.0", "10.0", "12.0+PTX"))


def test_drivers_library_is_never_bundled_and_its_use_is_warned_of(tmp_path):
    table = 'sources = "ops.cc"\nfunctions = "start"\nextra_ldflags = ["-Lstubs", "-lcuda"]'
    files = {
        "ops.cc": 'extern "C" int cuInit(int);\nint start() { return cuInit(0); }',
        "stubs/cuda.cc": 'extern "C" int cuInit(int) { return 34; }',
    }
    folder = write_project(tmp_path / "project", table, files)
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    run("c++", *flags, "cuda.cc", "-o", "libcuda.so", cwd=folder / "stubs")
    with pytest.warns(UserWarning, match=r"links libcuda\.so\.1, so it cannot be imported on a"):
        wheel = call_hook("build_wheel", folder, tmp_path)
    assert not [name for name in names_in(wheel) if "libcuda" in name]
