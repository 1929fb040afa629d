"""NVRTC, for a source of bare kernels. The host compiler preprocesses, and builds the launcher."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..._machine import arch
from ..._machine.nvrtc import find_nvrtc
from ..._machine.programs import HostProgram
from ..._package import INCLUDE_FOLDER, STANDARD
from ..cache.inputs import digest
from ..flags import library_names
from ..spec import BuildSpec, Source
from ..target import Target
from .host import HostCompiler
from .interface import NeedsNvcc, Prelink, Unit
from .nvcc import ALLOW_UNUSED, read_diagnostics

if TYPE_CHECKING:
    from .messages import Diagnostics

STAND_INS = "tfk_stand_ins"  # a folder of the system headers that NVRTC has something for
IMAGES = "tfk_images.s"
# Both compilers are told, so that each asserts the same of its `char`.
_CHAR_SIGN = ["-DTFK_DETAIL_CHAR_IS_SIGNED=0"] if os.uname().machine == "aarch64" else []
# A source may test these, which NVRTC expands.
_BUILT_IN_MACROS = """assert NULL __align__ __cluster_dims__ __constant__ __device__ __forceinline__
    __global__ __grid_constant__ __host__ __launch_bounds__ __managed__ __maxnreg__ __shared__"""
_TAKES_A_VALUE = r"-[DUI]|-include|-Xptxas|--?(?:ptxas-options|maxrregcount|std|ftz|fmad|prec-\w+)"
_FOR_THE_PREPROCESSOR = r"-[DUI].+|-include=.+"
_FOR_NVRTC = (
    r"--?(?:use_fast_math|restrict|extra-device-vectorization|lineinfo|generate-line-info|w"
    r"|disable-warnings|(?:maxrregcount|ftz|fmad|prec-div|prec-sqrt|Xptxas|ptxas-options)=\S+)"
)
# What NVRTC does anyway. nvcc's -O is for host code.
_IMPLIED = r"-O\d?|--?std=c\+\+20|--(?:expt-relaxed-constexpr|(?:expt-)?extended-lambda)"


class Flags(NamedTuple):
    preprocessor: list[str]
    nvrtc: list[str]
    unknown: list[str]


def why_not(spec: BuildSpec) -> str | None:
    """What sends a build to nvcc, before its text is read."""
    if sum(source.language == "cuda" for source in spec.sources) > 1:
        return "it has several CUDA sources"
    if spec.cubins or spec.is_object:
        return "it embeds a cubin" if spec.cubins else "its output is an object file"
    if not spec.exports:
        return "it names no `functions`"
    if unknown := _sorted_flags(spec).unknown:
        return f"NVRTC does not take {unknown[0]}"
    linked = (name for name in library_names(spec.ldflags) if re.match("lib(cu|nv|npp|nccl)", name))
    return next((f"it links {name.partition('.')[0]}" for name in linked), None)


class Nvrtc(HostCompiler):
    preprocesses_once = False

    def __init__(self, spec: BuildSpec, program: HostProgram) -> None:
        # The launcher's text is preprocessed already, and a macro must not touch it again.
        super().__init__(spec._replace(cflags=(), defines=(), include_paths=()), program)
        self._whole_spec = spec
        self._flags = _sorted_flags(spec)
        self.installation = find_nvrtc()

    def identity(self) -> list[str]:
        with open(self.installation.library, "rb") as file:  # Its build ID is in the first page.
            build = digest(b"%d %s" % (os.fstat(file.fileno()).st_size, file.read(4096)))
        version = "{}.{}".format(*self.installation.version)
        outside = (flag for flags in self.outside_flags().values() for flag in flags)
        return ["NVRTC", version, build[:12], *outside]

    def outside_flags(self) -> dict[str, Sequence[str]]:
        return dict(arch.nvcc_settings())

    def homes(self) -> dict[str, str]:
        folder = self.installation.include_folder
        return {"<nvrtc>": folder} if folder else {}

    def fit(self, target: Target) -> Target:
        from ..._machine import nvrtc_jobs

        nvrtc_jobs.warm_up(self.installation)
        archs = target.cuda_archs
        if target.gpus:
            known = nvrtc_jobs.known_archs(self.installation)
            archs = arch.parse(filter(None, (arch.for_gpu(gpu, known) for gpu in target.gpus)))
            if not archs:
                raise NeedsNvcc(f"this NVRTC cannot build for a GPU as old as {target.gpus[-1]}")
        return target._replace(cuda_archs=archs, held_archs=archs)

    def preprocess(self, unit: Unit, file: str) -> list[str]:
        """As nvcc would for the first of the unit's architectures, or with none for the host."""
        spec, (major, minor) = self._whole_spec, self.installation.version
        macros = [
            *("__CUDACC__", "__CUDACC_RTC__", "__NVCC__", *(["TFK_DEBUG"] * spec.debug)),
            *(f"__CUDACC_VER_MAJOR__={major}", f"__CUDACC_VER_MINOR__={minor}"),
            f"CUDART_VERSION={major * 1000 + minor * 10}",
            *(f"{name}={name}" for name in _BUILT_IN_MACROS.split()),
            *arch_macros(unit.target.cuda_archs[:1]),
            *spec.defines,
        ]
        return [
            *self._cxx,
            *(STANDARD, self._optimisation, *self._code_flags(self.program.command)),
            *(f"-D{macro}" for macro in macros),
            *(f"-I{folder}" for folder in spec.include_paths),
            *("-include", f"{INCLUDE_FOLDER}/tfk/device/rtc.h", *self._flags.preprocessor),
            *(f"-I{STAND_INS}", f"-I{INCLUDE_FOLDER}", *self._reading_flags(unit, file)),
            *("-x", "c++", "-E", file, "-o", file + ".i"),
        ]

    def options(self, architecture: str, has_patterns: bool) -> list[str]:
        spec = self._whole_spec
        # The others have done their work. These configure `assert` and CUDA's own headers.
        defines = [*(f"-D{each}" for each in spec.defines), *self._flags.preprocessor]
        return [
            f"-arch=sm_{arch.digits(architecture)}",
            *(STANDARD, "-default-device", "-device-int128", "--ptxas-options=-v"),
            *(f"-I{folder}" for folder in (INCLUDE_FOLDER, *self.homes().values())),
            *(["-lineinfo", "-DTFK_DEBUG"] if spec.debug else []),
            *_CHAR_SIGN,
            *(flag for flag in defines if re.match(r"-[DU](NDEBUG\b|__CUDA_NO_|CUDA_NO_)", flag)),
            # What only a template uses, or only the module's own exports, would be called unused.
            *([ALLOW_UNUSED] if has_patterns or spec.late else []),
            *self._flags.nvrtc,
        ]

    def prelink(self, units: Sequence[Unit]) -> Prelink:
        return Prelink(objects=[IMAGES])

    def diagnostics(self, output: str) -> Diagnostics:
        return read_diagnostics(output)

    def _arguments(self, unit: Unit) -> list[str]:
        """For the launcher."""
        as_cpp = unit._replace(source=Source("c++"))
        return ["-DTFK_DRIVER_LAUNCH", *_CHAR_SIGN, *super()._arguments(as_cpp)]


def arch_macros(archs: Sequence[str]) -> list[str]:
    macros = []
    for each in archs:
        (major, minor), suffix = arch.number(each), each.removesuffix("+PTX")[-1]
        number = major * 100 + minor * 10
        macros.append(f"__CUDA_ARCH__={number}")
        macros += [f"__CUDA_ARCH_FAMILY_SPECIFIC__={number}"] * (suffix in "af")
        if suffix == "a":
            macros += [f"__CUDA_ARCH_SPECIFIC__={number}", f"__CUDA_ARCH_FEAT_SM{major}{minor}_ALL"]
    return macros


def _sorted_flags(spec: BuildSpec) -> Flags:
    before, after = arch.nvcc_settings().values()
    every = [*before, *spec.cuda_cflags, *after]
    archs, others = arch.split_flags(every)
    flags = Flags([], [], [] if archs or others == every else ["-arch with no number"])
    words = iter(others)
    for flag in words:
        if re.fullmatch(_TAKES_A_VALUE, flag):
            flag += "=" * (len(flag) > 2) + next(words, "")
        if re.fullmatch(_FOR_THE_PREPROCESSOR, flag) and not re.match("-[DU].*[,\"']", flag):
            flags.preprocessor.extend(flag.split("=", 1) if flag[1] == "i" else [flag])
        elif re.fullmatch(_FOR_NVRTC, flag):
            flags.nvrtc.append(flag)
        elif not re.fullmatch(_IMPLIED, flag):
            flags.unknown.append(flag)
    return flags
