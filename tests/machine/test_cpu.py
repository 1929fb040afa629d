import pytest

from tvm_ffi_kernels._machine import cpu


@pytest.mark.parametrize(
    ("flags", "features"),
    [
        (["-mavx2", "-msse4.1"], ["avx2", "sse4_1"]),
        (["-Xcompiler=-O2,-mfma"], ["fma"]),
        (["-mno-avx2", "-mtune=native", "-I/opt/lib-mavx", "-march=x86-64"], []),
    ],
)
def test_features_are_read_from_flags(flags, features):
    assert cpu.features_in_flags(flags) == features


def test_no_instruction_set_is_left_out_of_the_cpus_features():
    instructions = """abm adx aes amx_bf16 amx_tile asimd asimddp atomics avx avx2 avx512_bf16
        avx512_fp16 avx512f avx_vnni bf16 bmi1 bmi2 cx16 f16c fma fphp gfni i8mm movbe pclmulqdq
        pmull popcnt rdrand sha_ni sme sme2 sse4_2 sse4a ssse3 sve sve2 svebf16 vaes vpclmulqdq"""
    ignored = tuple(cpu._NOT_INSTRUCTIONS.split())
    assert [name for name in instructions.split() if name.startswith(ignored)] == []
