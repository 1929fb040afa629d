"""What `embed_cubin` adds to a build: the images, and CUDA's runtime to load them with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..cache.inputs import read
from . import cuda_links
from .host import HostCompiler
from .interface import Prelink, Runtime, Unit
from .nvcc import Nvcc

if TYPE_CHECKING:
    from ..._machine.programs import HostProgram
    from ..spec import BuildSpec


class HostWithToolkit(HostCompiler):
    """For a build with no CUDA source. It never runs nvcc to compile."""

    def __init__(self, spec: BuildSpec, program: HostProgram) -> None:
        super().__init__(spec, program)
        self._nvcc = Nvcc(spec, program)

    def identity(self) -> list[str]:
        return [*super().identity(), *self._nvcc.identity()]

    def homes(self) -> dict[str, str]:
        return self._nvcc.homes()

    def runtime(self) -> Runtime:
        return self._nvcc.runtime()

    def prelude(self, unit: Unit) -> list[str]:
        return [] if unit.source.language == "c" else ["#include <tfk/detail/cuda.h>"]

    def prelink(self, units: Sequence[Unit]) -> Prelink:
        objects = [read(f"{unit.work_folder}/{unit.file}.o") for unit in units]
        return Prelink(cuda_links.driver_stub(units[0], objects, self._cxx) if units else ())


def write_cubins(write: Callable[[str, bytes], object], cubins: Sequence[tuple[str, bytes]]) -> str:
    """Gives the file to link. It has the symbols that TVM_FFI_EMBED_CUBIN declares."""
    lines = ['.section .note.GNU-stack,""', ".section .rodata"]
    for index, (name, image) in enumerate(cubins):
        write(f"cubin{index}", image)
        start, end = (
            f".globl {symbol}; .hidden {symbol}; {symbol}:"
            for symbol in (f"__tvm_ffi__cubin_{name}", f"__tvm_ffi__cubin_{name}_end")
        )
        # The NUL ends an image that is PTX.
        lines += [".balign 64", start, f'.incbin "cubin{index}"', end, ".byte 0"]
    write("tfk_cubins.s", "\n".join([*lines, ""]).encode())
    return "tfk_cubins.s"
