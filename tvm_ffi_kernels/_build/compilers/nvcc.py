"""nvcc, for CUDA sources. It hands their host code to the host compiler."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ..._machine import arch
from ..._machine.programs import HostProgram, find_nvcc
from ..._package import STANDARD, WRAPPED_LAUNCHES
from ..flags import has_flag, values_of
from ..spec import BuildSpec, Source
from ..target import Target
from .host import HostCompiler, chooses_standard, settings
from .interface import Runtime, Unit
from .nvcc_quoting import SHELL_CHARACTERS, check_path, for_host, quote_flags

if TYPE_CHECKING:
    from ..._machine.toolkit import Toolkit
    from .messages import Diagnostics

_VARIABLES = (
    "CUDAFE_FLAGS INCLUDES NVCC_APPEND_FLAGS NVCC_PREPEND_FLAGS PTXAS_FLAGS SYSTEM_INCLUDES"
)
_MESSAGE = r"(.+?)\((\d+)\):() (?:\w+ )?(error|warning|note)(?: #[\w-]+)?: (.*)"
_PTXAS_LINE = r"(?m)^(?:ptxas info (?!.*Compile time).*| +\d+ bytes stack frame.*)\n"


class Nvcc(HostCompiler):
    bytes_per_job = 2 << 30

    def __init__(self, spec: BuildSpec, program: HostProgram) -> None:
        super().__init__(spec, program)
        self._nvcc = find_nvcc()

    @staticmethod
    def takes(source: Source, spec: BuildSpec) -> bool:
        return source.language == "cuda"

    def identity(self) -> list[str]:
        return ["nvcc" if self.homes() else self._nvcc, *settings(_VARIABLES)]

    def homes(self) -> dict[str, str]:
        if not os.path.exists(self._nvcc + ".profile"):  # a wrapper script hides the toolkit
            return {}
        return {"<cuda>": os.path.dirname(os.path.dirname(self._nvcc))}

    def fit(self, target: Target) -> Target:
        from ..._machine.toolkit import known_archs

        if not target.gpus:
            return target
        known = known_archs(self._nvcc)
        fitted = arch.parse(filter(None, (arch.for_gpu(gpu, known) for gpu in target.gpus)))
        return target._replace(cuda_archs=fitted or arch.FALLBACK)

    def runtime(self) -> Runtime:
        toolkit = self._toolkit
        wrapped = "-Wl," + ",".join(f"--wrap={name}" for name in WRAPPED_LAUNCHES)
        return Runtime(toolkit.include_folders, toolkit.library_folders, (toolkit.cudart, wrapped))

    def prelude(self, unit: Unit) -> list[str]:
        return ["#include <tfk/detail/cuda.h>"]

    def preprocess(self, unit: Unit, file: str) -> list[str]:
        # nvcc preprocesses for one device only, and what we need is the host's view.
        command = self._command(unit, arch.split_flags(self.spec.cuda_cflags)[1])
        command += arch.nvcc_flags(unit.target.cuda_archs[:1])
        command += for_host([*self._reading_flags(unit, file), "-U__CUDA_ARCH__"])
        return [*command, "-E", file, "-o", file + ".i"]

    def compile(self, unit: Unit, is_clang: bool, threads: int) -> list[str]:
        command = self._command(unit, self.spec.cuda_cflags)
        if not arch.split_flags(self.spec.cuda_cflags)[0]:
            command += arch.nvcc_flags(unit.target.cuda_archs)
        command += [*for_host(self._object_flags(unit, is_clang)), "-Xptxas", "-v"]
        command += self._outputs(unit)
        if threads > 1:
            command.append(f"--threads={threads}")
        if self._toolkit.major >= 13:
            command.append(f"-frandom-seed={unit.key}")
        # nvcc hashes its input's real path into symbols, and hands that path to a shell.
        if self.spec.portable or set(os.path.realpath(unit.work_folder)) & set(SHELL_CHARACTERS):
            return [*command, "-include", unit.file, "-x", "cu", os.devnull]
        return [*command, unit.file]

    def files_read(self, unit: Unit, output: str) -> list[str]:
        if output.endswith(".o"):  # nvcc's own list does not double a dollar sign
            return self._read_depfile(unit, output)
        return super().files_read(unit, output)

    def programs(self) -> list[str]:
        return [*super().programs(), *self._toolkit.programs]

    def diagnostics(self, output: str) -> Diagnostics:
        from .hints import rejected_host_compiler
        from .messages import Diagnostics, read_messages

        messages = read_messages(output.replace("At end of source:", "end(0):"), _MESSAGE)
        report = "".join(re.findall(_PTXAS_LINE, output))
        return Diagnostics(output, messages, rejected_host_compiler(output), report)

    def editor_arguments(self, unit: Unit) -> list[str]:
        """clangd does not know nvcc's flags, so it gets clang's for those that change meaning."""
        flags = self.spec.cuda_cflags
        ptxas = next(path for path in self._toolkit.programs if path.endswith("/ptxas"))
        gpu = unit.target.cuda_archs[0].removesuffix("+PTX").replace(".", "")
        return [
            *("clang++", "-x", "cuda", "--cuda-host-only", f"--cuda-gpu-arch=sm_{gpu}"),
            f"--cuda-path={os.path.dirname(os.path.dirname(ptxas))}",
            *("--no-cuda-version-check", "-Wno-unknown-cuda-version", STANDARD),
            *self._preprocessor_flags(),
            *(flag for flag in flags if flag.startswith("-std=")),
            *(
                word
                for option in ("-D", "-U", "-I", "-isystem", "-include")
                for value in values_of(flags, option)
                for word in (option, value)
            ),
            *(f"-isystem{folder}" for folder in unit.runtime.include_folders),
        ]

    @cached_property
    def _toolkit(self) -> Toolkit:
        from ..._machine.toolkit import probe

        check_path(self.program.compiler, SHELL_CHARACTERS, "the host compiler's path")
        return probe(self._nvcc, self.program.compiler)

    def _command(self, unit: Unit, flags: Sequence[str]) -> list[str]:
        for path in (*unit.roots.paths.values(), unit.source.path):
            check_path(path, '"\\', "the path of a source or header")
        has_host = has_flag(flags, "-ccbin", "--compiler-bindir")
        return [
            self._nvcc,
            *([] if has_host else ["-ccbin", self.program.compiler]),
            *([] if chooses_standard(flags) else [STANDARD]),
            *([] if has_flag(flags, "-O", "--optimize") else ["-O3"]),
            *(["-lineinfo"] if self.spec.debug and "-G" not in flags else []),
            *for_host([*self.program.flags, *self._code_flags(flags)]),
            *quote_flags([*self._preprocessor_flags(), *flags]),
        ]
