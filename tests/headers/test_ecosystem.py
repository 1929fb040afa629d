"""Kernels that FlashInfer wrote for apache-tvm-ffi build unchanged (`make test-ecosystem`)."""

import inspect
import sys
import zipfile
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import run

pytestmark = [pytest.mark.network, pytest.mark.nvcc]

REQUIREMENT = "flashinfer-python==0.7.8"
# What FlashInfer's own builder passes.
FLAGS = [
    "-std=c++17",
    "--expt-relaxed-constexpr",
    "-DFLASHINFER_ENABLE_F16",
    "-DFLASHINFER_ENABLE_BF16",
]

# Each module's sources, and the first parameter of each function that it exports.
MODULES = {
    "concat_mla": (["concat_mla.cu"], {"concat_mla_k": "k"}),
    "fp4_kv_quantization": (["fp4_kv_quantization.cu"], {"nvfp4_kv_quant": "input"}),
    "mla_kv_pack_fp8": (["mla_kv_pack_fp8.cu"], {"concat_mla_kv_quant_fp8": "kv_nope"}),
    "fp4_kv_dequantization": (
        ["fp4_kv_dequantization.cu"],
        {"nvfp4_kv_dequant": "fp4_data", "nvfp4_paged_kv_dequant": "paged_k_cache"},
    ),
    "cascade": (
        ["cascade.cu", "flashinfer_cascade_binding.cu"],
        {"merge_state": "v_a", "merge_state_in_place": "v", "merge_states": "v"},
    ),
}


@pytest.fixture(scope="module")
def flashinfer(tmp_path_factory):
    """The wheel's folder of sources."""
    folder = tmp_path_factory.mktemp("flashinfer")
    download = ["download", "--no-deps", "--only-binary", ":all:", "--dest", folder, REQUIREMENT]
    run(sys.executable, "-m", "pip", *download)
    (wheel,) = folder.glob("*.whl")
    wanted = tuple(f"flashinfer/data/{part}/" for part in ("csrc", "include", "cutlass/include"))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if name.startswith(wanted)])
    return folder / "flashinfer" / "data"


@pytest.mark.parametrize("name", MODULES)
def test_kernel_builds_unchanged_and_exports_its_names(flashinfer, name):
    files, expected = MODULES[name]
    module = tfk.load(
        name,
        [flashinfer / "csrc" / file for file in files],
        extra_include_paths=[flashinfer / part for part in ("csrc", "include", "cutlass/include")],
        extra_cuda_cflags=FLAGS,
        cuda_archs="9.0",
    )
    functions = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    first = {name: next(iter(inspect.signature(f).parameters)) for name, f in functions.items()}
    assert first == expected


def build(flashinfer, file, **options):
    includes = [flashinfer / part for part in ("csrc", "include", "cutlass/include")]
    return tfk.build("part", flashinfer / "csrc" / file, extra_include_paths=includes, **options)


def test_sequence_of_functions_runs(flashinfer):
    module = tfk.load_module(build(flashinfer, "cake_dsv4/cake_dsv4_launch_sequence.cc"))
    seen = []
    module.run_sequence(seen.append, 1, "first", seen.extend, 1, [2, 3])
    assert seen == ["first", 2, 3]


def test_binding_of_a_cubin_builds_unchanged(flashinfer):
    name = "request_ordered_paged_decode"
    file = f"cake_fmha/{name}/generated/sm_103a/cake_fmha_{name}_fallback_binding.cpp"
    options = {"defines": ["CAKE_RO_MODULE_IDENT=k"], "extra_ldflags": ["-lcuda"]}
    library = build(flashinfer, file, embed_cubin={"k": b"an image"}, **options)
    assert b"an image\0" in Path(library).read_bytes()


def test_binding_with_variants_builds_unchanged_as_an_object(flashinfer, tmp_path):
    options = {"extra_cuda_cflags": FLAGS, "cuda_archs": "10.0a", "output": tmp_path / "a.o"}
    made = build(flashinfer, "cake_fmha/cake_fmha_jit_binding.cu", **options)
    assert b"float | Tensor" in Path(made).read_bytes()


def test_cpp_module_is_one_plain_error(flashinfer):
    with pytest.raises(tfk.BuildError, match=r"attention_resolve\.cu:.*a C\+\+ Module is not part"):
        build(
            flashinfer,
            "sparse_mla_sm120/attention_resolve.cu",
            extra_cuda_cflags=FLAGS,
            cuda_archs="12.0a",
        )
