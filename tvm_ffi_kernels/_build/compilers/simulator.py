"""The host compiler, building a CUDA source for the simulator in csrc/simulator."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._errors import BuildError
from ..._machine import arch
from ..._machine.programs import HostProgram
from ..._package import SIMULATOR_ARCHIVE, SUPPORT_ARCHIVE
from ..flags import library_names, preprocessor_flags, values_of
from ..spec import BuildSpec, Source
from .host import FIRST_HEADER, HostCompiler
from .interface import Runtime, Unit
from .nvrtc import STAND_INS, arch_macros

# Arithmetic is the same with and without checks. As on a GPU, integers wrap and types may alias.
_ALWAYS = """-ffp-contract=off -fwrapv -fno-strict-aliasing -gdwarf-4 -Wno-attributes -Wno-narrowing
    -Wno-unknown-pragmas -Wno-dangling-else -Wno-empty-body -Wno-misleading-indentation"""
_ALWAYS_BY_GCC = "-fno-ipa-cp -fno-ipa-sra -fno-ipa-icf -Wno-volatile -fpreprocessed"
_ALWAYS_BY_CLANG = "-Wno-deprecated-volatile -Wno-unused-command-line-argument"
_CHECKED = """-fsanitize=thread,alignment,bounds,object-size,integer-divide-by-zero
    -fsanitize=return,unreachable,shift-exponent -fno-omit-frame-pointer -fno-optimize-sibling-calls
    -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset"""
# A split vector would not be checked for alignment, and a merged access would have no line.
_CHECKED_BY_GCC = """--param=tsan-distinguish-volatile=1 -fno-tree-sra -fno-tree-dominator-opts
    -fno-thread-jumps -fno-tree-dse -fno-tree-sink -Wno-tsan"""
_CHECKED_BY_CLANG = "-mllvm -tsan-distinguish-volatile -mllvm -tsan-instrument-read-before-write"


class Simulator(HostCompiler):
    preprocesses_once = False

    def __init__(self, spec: BuildSpec, program: HostProgram) -> None:
        super().__init__(spec._replace(cflags=_for_the_host(spec.cuda_cflags)), program)

    def identity(self) -> list[str]:
        return ["simulator"]

    def runtime(self) -> Runtime:
        for name in library_names(self.spec.ldflags):
            if re.match(r"lib(cu(?!da\.|dart)|nv|npp|nccl)", name):
                library = name.partition(".")[0]
                raise BuildError(f"the simulator does not run CUDA's libraries ({library})")
        if self.spec.cubins or self.spec.is_object:
            what = "run a cubin" if self.spec.cubins else "make an object file"
            raise BuildError(f"the simulator does not {what}; build {self.spec.name} for a GPU")
        whole = ("-Wl,--whole-archive", SIMULATOR_ARCHIVE, "-Wl,--no-whole-archive")
        return Runtime(
            include_folders=(STAND_INS,),
            link_flags=(*whole, SUPPORT_ARCHIVE),
            libraries=(("-lcuda", "-lm"), ("-lcudart", "-lm")),
        )

    def views(self, unit: Unit, is_clang: bool) -> list[list[str]]:
        """Commands that write the host's view to `unit.file`.host, and the device's to .device."""
        command = [*self._cxx, "-include", FIRST_HEADER, *self._arguments(unit), "-E"]
        command += [*self._object_flags(unit, is_clang), *["-DTFK_LATE"] * self.spec.late]
        command += [] if is_clang else ["-ftrack-macro-expansion=0"]
        device = [f"-D{macro}" for macro in arch_macros(unit.target.cuda_archs[-1:])]
        return [
            [*command, unit.file, "-o", unit.file + ".host"],
            [
                *command,
                *device,
                "-MD",
                f"-MF{unit.file}.o.d",
                unit.file,
                "-o",
                unit.file + ".device",
            ],
        ]

    def compile(self, unit: Unit, is_clang: bool, threads: int) -> list[str]:
        """Of `unit.file`.ii, which is made from the views."""
        flags = [_ALWAYS, _ALWAYS_BY_CLANG if is_clang else _ALWAYS_BY_GCC]
        if self._checks:
            flags += [_CHECKED, _CHECKED_BY_CLANG if is_clang else _CHECKED_BY_GCC]
        return [
            *(*self._cxx, "-pipe", *self._arguments(unit), *self._object_flags(unit, is_clang)),
            *(*" ".join(flags).split(), "-g" if self.spec.debug else "-g1", self._optimisation),
            *("-x", "c++-cpp-output", "-c", unit.file + ".ii", "-o", unit.file + ".o"),
        ]

    @property
    def _checks(self) -> bool:
        return self.spec.simulate == "checked"

    @property
    def _optimisation(self) -> str:
        return "-O0" if self.spec.debug else "-O1" if self._checks else "-O2"

    def _arguments(self, unit: Unit) -> list[str]:
        major, minor = arch.number(unit.target.cuda_archs[-1])
        macros = [
            *("__CUDACC__", "__NVCC__", "__CUDACC_VER_MAJOR__=13", "__CUDACC_VER_MINOR__=0"),
            f"TFK_SIMULATE={1 + self._checks}",
            f"TFK_SIMULATED_ARCH={100 * major + 10 * minor}",
            f"__CUDA_ARCH_LIST__={100 * major + 10 * minor}",
        ]
        return [
            *(f"-D{macro}" for macro in macros),
            *("-U_FORTIFY_SOURCE", "-include", "tfk/simulator/cuda.h"),
            *super()._arguments(unit._replace(source=Source("c++"))),
        ]


def _for_the_host(flags: Sequence[str]) -> tuple[str, ...]:
    """Those of nvcc's flags that change what a source means. The others are for a GPU's code."""
    spelled = [
        re.sub("^--(?=std)", "-", f).replace("--compiler-options", "-Xcompiler") for f in flags
    ]
    passed_on = (value.lstrip("=") for value in values_of(spelled, "-Xcompiler"))
    return (
        *(f"-std={value.lstrip('=')}" for value in values_of(spelled, "-std")),
        # In a system header, the checks could name no line of the user's.
        *("-I" if word == "-isystem" else word for word in preprocessor_flags(spelled)),
        *(flag for value in passed_on for flag in re.split(r"[,\s]+", value) if flag),
    )
