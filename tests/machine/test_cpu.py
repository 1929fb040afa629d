import os

import pytest

from tests.helpers.files import write
from tests.helpers.projects import returning
from tvm_ffi_kernels._build import file_spec, obtain
from tvm_ffi_kernels._machine import cpu


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="these are flags for x86-64")
@pytest.mark.parametrize(
    ("compiler", "flags", "needed", "not_needed"),
    [
        ("g++", [], "", "sse4_2 avx"),
        ("g++", ["-mavx2", "-mno-bmi2"], "avx avx2", "bmi2 fma"),
        ("g++", ["-mavx512vl", "-mamx-tile", "-mbmi"], "avx512f avx512vl amx_tile bmi1", "bmi2"),
        ("g++", ["-march=znver2"], "avx2 sse4a", "avx512f"),
        ("g++ -march=x86-64-v3", [], "avx2 fma", "avx512f"),
    ],
)
def test_features_are_the_compilers(tmp_path, monkeypatch, compiler, flags, needed, not_needed):
    monkeypatch.setenv("CXX", compiler)
    source = write(tmp_path / "m.c", returning(1))
    spec = file_spec("m", source, None, None, None, {"extra_cflags": flags})
    features = set(obtain(spec._replace(portable=True)).cpu_features)
    assert features >= set(needed.split())
    assert not features & set(not_needed.split())


@pytest.mark.parametrize(
    ("macros", "features"),
    [
        ("__x86_64__ __AVX512FP16__ __SSE3__ __SGX__", {"avx512_fp16", "pni"}),
        ("__aarch64__ __ARM_FEATURE_SVE __ARM_FEATURE_DOTPROD", {"sve", "asimddp"}),
    ],
)
def test_macros_become_the_kernels_names(macros, features):
    assert cpu.features_in_macros("".join(f"#define {m} 1\n" for m in macros.split())) == features


def test_no_instruction_set_is_left_out_of_the_cpus_features():
    instructions = """abm adx aes amx_bf16 amx_tile asimd asimddp atomics avx avx2 avx512_bf16
        avx512_fp16 avx512f avx_vnni bf16 bmi1 bmi2 cx16 f16c fma fphp gfni i8mm movbe pclmulqdq
        pmull popcnt rdrand sha_ni sme sme2 sse4_2 sse4a ssse3 sve sve2 svebf16 vaes vpclmulqdq"""
    ignored = tuple(cpu._NOT_INSTRUCTIONS.split())
    assert [name for name in instructions.split() if name.startswith(ignored)] == []
