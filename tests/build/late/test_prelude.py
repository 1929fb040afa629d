import os

import pytest

import tvm_ffi_kernels as tfk

SOURCES = {
    "cpp_sources": 'template <int N> void f(tfk::cpu::Out<int, "n"> y) { y(0) = N; }',
    "cuda_sources": "template <int N> [[tfk::launch(1, N)]] __global__ void f(int* y) { *y = N; }",
}


@pytest.mark.parametrize("language", SOURCES)
def test_instance_builds_when_the_compiler_cannot_read_the_precompiled_header(
    language, cache, capsys
):
    sources = {language: SOURCES[language]}
    f = tfk.load_inline("m", functions="f", cuda_archs="8.0", verbose=True, **sources).f
    f.specialize(N=1)  # builds the header
    f.specialize(N=2)  # checks it, once for this process
    (header,) = cache.glob("*/objects/prelude-*/*.o")
    os.truncate(header, 1 << 16)
    capsys.readouterr()
    assert tfk.code(f.specialize(N=3)).assembly
    assert capsys.readouterr().err.count(" -include tfk_first.h ") == 2
