"""`ship_sources`, and a GPU that a wheel has no code for. The GPU is a stand-in."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import names_in, unpack, write_all
from tests.helpers.processes import run
from tests.helpers.wheels import run_with
from tests.installed.test_installed import LOADER_1
from tests.optional_programs import path_of

pytestmark = pytest.mark.nvcc

FILES = {
    "src/ops.cu": """
        #include "../common/answer.h"
        #if __CUDA_ARCH__ >= 900
        #include <only_for_later_gpus.h>
        #endif
        __global__ void Nothing() {}
        void launch() { Nothing<<<1, 1, 0, tfk::stream()>>>(); }
        int answer() { return ANSWER + EXTRA; }
    """,
    "common/answer.h": "#define ANSWER 40",
    "common/secret.h": "",
    "vendor/only_for_later_gpus.h": "",
}
REPORT = """
    import os, warnings
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        import shipped
    print(shipped.answer(), shipped.launch.signatures[0].cuda_archs, shipped.__tfk__.import_name)
    print(*(warning.message for warning in caught))
    try:
        shipped.launch()
    except RuntimeError as error:
        print(error)
"""
# As released wheels hold it. Never edit it.
MANIFEST_1 = """{
    "format": 1, "dist_info": "shipped-1.dist-info", "cuda_archs": ["8.0"],
    "recipe": {
        "name": "ops", "functions": {"launch": null, "answer": null}, "defines": ["EXTRA=2"],
        "cuda_files": ["${SOURCES}/src/ops.cu"], "extra_cuda_cflags": ["-I${SOURCES}/vendor"]
    }
}"""


@pytest.fixture(scope="session")
def gpu(once):
    def fill(folder):
        source = Path(__file__).with_name("stand_in_gpu.cc")
        flags = ["-shared", "-Xcompiler=-fPIC", "--cudart=none", "--no-device-link"]
        run(path_of("nvcc"), *flags, source, "-o", folder / "libcuda.so.1")
        (folder / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")

    folder = once("gpu", fill)
    variables = {"LD_LIBRARY_PATH": folder, "LD_PRELOAD": folder / "libcuda.so.1"}
    return lambda major: {**variables, "CUDA_VISIBLE_DEVICES": 0, "STAND_IN_MAJOR": major}


@pytest.fixture(scope="session")
def shipped_wheel(once):
    def fill(folder):
        root = write_all(folder / "project", FILES)
        flags = [f"-I{root}/vendor", "-arch=sm_75"]
        options = {"extra_cuda_cflags": flags, "defines": {"EXTRA": 2}}
        module = tfk.load("ops", root / "src/ops.cu", ["launch", "answer"], **options)
        tfk.build_wheel(module, "shipped", "1", folder, cuda_archs="8.0", ship_sources=True)
        shutil.rmtree(root)

    (wheel,) = once("shipped", fill).glob("*.whl")
    return wheel


@pytest.fixture
def site(shipped_wheel, tmp_path):
    return unpack(shipped_wheel, tmp_path / "site")


def test_wheel_holds_the_sources_that_any_gpu_needs_and_no_others(shipped_wheel, site):
    held = [name.partition("/tfk-sources/")[2] for name in names_in(shipped_wheel)]
    assert set(filter(None, held)) == set(FILES) - {"common/secret.h"}
    assert json.loads((site / "shipped/tfk.json").read_text()) == json.loads(MANIFEST_1)


def test_sources_are_built_on_a_gpu_that_the_wheel_has_no_code_for(site, gpu):
    write_all(site / "shipped", {"__init__.py": LOADER_1, "tfk.json": MANIFEST_1})
    assert run_with(site, REPORT, gpu(9)).startswith("42 ('9.0',) shipped\n\n")


def test_sources_are_built_as_ptx_for_a_gpu_that_is_newer_than_nvcc(site, gpu):
    assert re.match(r"42 \('[\d.]+\+PTX',\) shipped\n\n", run_with(site, REPORT, gpu(99)))


def test_nothing_is_built_on_a_gpu_that_it_has_code_for_or_with_no_gpu(site, gpu):
    for machine in (gpu(8), {"CUDA_VISIBLE_DEVICES": ""}):
        said = run_with(site, REPORT, {**machine, "TFK_NO_JIT": 1})
        assert said.startswith("42 ('8.0',) shipped\n\n")


def test_with_no_compiler_it_still_imports_and_says_why_the_gpu_will_fail(site, gpu, tmp_path):
    said = run_with(
        site, REPORT, {**gpu(9), "PATH": os.devnull, "CXX": "", "TFK_CACHE_DIR": tmp_path}
    )
    assert said.startswith("42 ('8.0',) shipped\n")
    assert "shipped holds CUDA code for 8.0, and none for this machine's GPU (9.0)" in said
    assert "no C++ compiler was found" in said


def test_with_no_sources_the_error_names_the_gpu_and_what_the_wheel_holds(site, gpu):
    manifest = json.loads(MANIFEST_1)
    del manifest["recipe"]
    write_all(site / "shipped", {"tfk.json": json.dumps(manifest)})
    said = run_with(site, REPORT, gpu(9))
    assert said.startswith("42 ('8.0',) shipped\n\n")
    assert "the GPU is Stand-in GPU (9.0) and the library holds code for 8.0" in said


def test_inline_sources_are_shipped_and_built_for_the_gpus_own_instructions(tmp_path, gpu):
    cuda = "__global__ void Nothing() {}\nvoid launch() { Nothing<<<1, 1>>>(); }"
    cpp = 'int answer() { return sizeof "${SOURCES}"; }'
    module = tfk.load_inline("ops", cpp, cuda, ["launch", "answer"], cuda_archs="9.0a")
    wheel = tfk.build_wheel(module, "shipped", "1", tmp_path, ship_sources=True)
    said = run_with(unpack(wheel, tmp_path / "site"), REPORT, gpu(10))
    assert said.startswith("11 ('10.0a',) shipped\n\n")


def test_torchs_files_with_cuda_and_no_cuda_file_are_built_again(tmp_path, gpu):
    from tvm_ffi_kernels.torch import load

    source = """#include <torch/extension.h>
        #include <cuda_runtime.h>
        PYBIND11_MODULE(ops, m) { m.def("answer", [] { return 42 + int{cudaSuccess}; }); }"""
    folder = write_all(tmp_path / "project", {"ops.cpp": source})
    module = load("ops", [folder / "ops.cpp"], with_cuda=True, cuda_archs="8.0")
    wheel = tfk.build_wheel(module, "shipped", "1", tmp_path, ship_sources=True)
    script = "import shipped; print(shipped.answer(), *shipped.__tfk__.library.cuda_archs)"
    assert run_with(unpack(wheel, tmp_path / "site"), script, gpu(9)) == "42 9.0\n"
