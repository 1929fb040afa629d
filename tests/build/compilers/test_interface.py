"""A new compiler is one class and one route."""

import tvm_ffi_kernels as tfk
from tests.helpers.projects import call, returning
from tvm_ffi_kernels._build import compilers
from tvm_ffi_kernels._build.compilers.host import HostCompiler


class CudaAsCpp(HostCompiler):
    version = 1

    def identity(self):
        return [f"CUDA as C++ {self.version}"]

    def prelude(self, unit):
        return ["#define __global__", f"#define VERSION {self.version}"]

    def _arguments(self, unit):
        return super()._arguments(unit._replace(source=unit.source._replace(language="c++")))


def test_listed_compiler_builds_its_sources_and_is_part_of_their_identity(monkeypatch):
    monkeypatch.setattr(compilers, "Nvcc", CudaAsCpp)
    source = returning("VERSION", before="__global__ void kernel() {}")
    for version in (1, 2):
        monkeypatch.setattr(CudaAsCpp, "version", version)
        assert call(tfk.build_inline("m", cuda_sources=source, cuda_archs="8.0")) == version
