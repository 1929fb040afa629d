"""nvcc, for CUDA sources. It hands their host code to the host compiler."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ..._machine import arch
from ..._machine.programs import HostProgram, find_nvcc, which
from ..._package import STANDARD, WRAPPED_LAUNCHES
from ..cache.inputs import read
from ..flag_spellings import plain_flags
from ..flags import has_flag, paths_in, preprocessor_flags, values_of, without_dependency_flags
from ..spec import BuildSpec
from ..target import Target
from . import cuda_links, intermediates
from .host import HostCompiler, chooses_standard, settings
from .interface import Prelink, Runtime, Unit
from .nvcc_quoting import SHELL_CHARACTERS, check_path, for_host, quote_flags

if TYPE_CHECKING:
    from ..._machine.toolkit import Toolkit
    from .messages import Diagnostics

_VARIABLES = """CUDAFE_FLAGS INCLUDES NVCC_APPEND_FLAGS NVCC_CCBIN NVCC_PREPEND_FLAGS PTXAS_FLAGS
    SYSTEM_INCLUDES"""
_LTO = ("-dlto", "--dlink-time-opt")
ALLOW_UNUSED = "--diag-suppress=177"
_MESSAGE = r"(.+?)\((\d+)\):() (?:\w+ )?(error|warning|note)(?: #[\w-]+)?: (.*)"
_PTXAS_LINE = r"(?m)^(?:ptxas info (?!.*Compile time).*| +\d+ bytes stack frame.*)\n"


class Nvcc(HostCompiler):
    bytes_per_job = 2 << 30
    preprocesses_once = False

    def __init__(self, spec: BuildSpec, program: HostProgram) -> None:
        super().__init__(spec, program)
        self._nvcc = find_nvcc()
        # The -c that these stand for is ours to give.
        self._flags = ["-rdc=true" if f in ("-dc", "--device-c") else f for f in spec.cuda_cflags]
        if not spec.portable:  # They are kept in the work folder, and copied from there.
            self._flags = intermediates.split_keep_dir(self._flags)[1]
        before, after = arch.nvcc_settings().values()
        self._every_flag = [*before, *self._flags, *after]

    def identity(self) -> list[str]:
        return ["nvcc" if self.homes() else self._nvcc, *settings(_VARIABLES)]

    def outside_flags(self) -> dict[str, Sequence[str]]:
        return dict(arch.nvcc_settings())

    def ambient_folders(self) -> list[str]:
        flags = [flag for each in arch.nvcc_settings().values() for flag in each]
        return paths_in(plain_flags(flags, for_nvcc=True))[0]

    def homes(self) -> dict[str, str]:
        if not os.path.exists(self._nvcc + ".profile"):  # a wrapper script hides the toolkit
            return {}
        return {"<cuda>": os.path.dirname(os.path.dirname(self._nvcc))}

    def fit(self, target: Target) -> Target:
        from ..._machine.toolkit import images_of, known_archs

        archs = target.cuda_archs
        if target.gpus:
            known = known_archs(self._nvcc)
            archs = arch.parse(filter(None, (arch.for_gpu(gpu, known) for gpu in target.gpus)))
        held = archs = archs or arch.FALLBACK
        if arch.split_flags(self._every_flag)[1] != self._every_flag or self._has_lto:
            images = images_of(self._building(archs))
            # A library that is linked with LTO keeps no PTX.
            dropped = "compute" if self._has_lto else None
            words = (f"{kind}_{n}".replace("lto", "sm") for kind, n in images if kind != dropped)
            held = arch.parse(words) or archs
        return target._replace(cuda_archs=archs, held_archs=held)

    def runtime(self) -> Runtime:
        toolkit = self._toolkit
        libraries = cuda_links.libraries_for(self.spec.ldflags, toolkit)
        homes = [os.path.dirname(path) for _, path in libraries if os.path.isabs(path)]
        others = [home for home in dict.fromkeys(homes) if home not in toolkit.library_folders]
        includes = (os.path.join(os.path.dirname(home), "include") for home in others)
        wrapped = "-Wl," + ",".join(f"--wrap={name}" for name in WRAPPED_LAUNCHES)
        return Runtime(
            include_folders=(*toolkit.include_folders, *includes),
            library_folders=toolkit.library_folders,
            link_flags=(toolkit.cudart, wrapped),
            libraries=libraries,
        )

    def prelude(self, unit: Unit) -> list[str]:
        # It does not know [[tfk::launch]], which is ours to read.
        return [
            *("#include <tfk/detail/cuda.h>", "#pragma nv_diag_suppress 2803"),
            "#if __GNUC__ >= 12 && !defined(__clang__)",  # Under -rdc it reaches g++ too.
            *('#pragma GCC diagnostic ignored_attributes "tfk::launch"', "#endif"),
        ]

    def preprocess(self, unit: Unit, file: str) -> list[str]:
        # nvcc preprocesses for one device only, and what we need is the host's view.
        command = [*self._for_no_arch(), *arch.nvcc_flags(unit.target.cuda_archs[:1])]
        command += for_host([*self._reading_flags(unit, file), "-U__CUDA_ARCH__"])
        return [*command, *self._system_folders(unit), "-E", file, "-o", file + ".i"]

    def compile(self, unit: Unit, is_clang: bool, threads: int) -> list[str]:
        command = self._building(unit.target.cuda_archs)
        if self.spec.late or self.spec.with_ptx:
            command += _with_plain_ptx(command, unit.target)
        command += [ALLOW_UNUSED] if self.spec.late else []
        command += self._system_folders(unit)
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

    def prelink(self, units: Sequence[Unit]) -> Prelink:
        """Links device code across files, and makes a stub of the driver, where needed."""
        first, names = units[0], [unit.file + ".o" for unit in units]
        contents = [read(f"{first.work_folder}/{name}") for name in names]
        commands = cuda_links.driver_stub(first, contents, self._cxx)
        if not any(b"__cudaRegisterLinkedBinary" in content for content in contents):
            return Prelink(commands)
        if self._has_lto:
            command = [*self._for_no_arch(), "-dlto", *arch.nvcc_flags(first.target.held_archs)]
            command[command.index(self._nvcc)] = cuda_links.nvcc_for_lto(first, self._toolkit)
        else:
            command = self._building(first.target.cuda_archs)
        command += ["-no-compress"] if self.spec.with_ptx else []
        ldflags, home = self.spec.ldflags, self._toolkit.library_folders[0]
        folders, files = paths_in(ldflags)
        command += [*(f"-L{folder}" for folder in (*folders, home)), "-dlink", *names]
        command += [path for path in files if path.endswith((".a", ".o"))]
        command += [f"-l{name}" for name in values_of(ldflags, "-l") if name[:1] != ":"]
        objects = ["tfk_device_link.o", *filter(os.path.exists, [f"{home}/libcudadevrt.a"])]
        return Prelink([*commands, [*command, "-o", objects[0]]], objects)

    def files_read(self, unit: Unit, output: str) -> list[str]:
        if output.endswith(".o"):  # nvcc's own list does not double a dollar sign
            return self._read_depfile(unit, output)
        return super().files_read(unit, output)

    def programs(self) -> list[str]:
        return [*super().programs(), *self._toolkit.programs]

    def diagnostics(self, output: str) -> Diagnostics:
        return read_diagnostics(output)

    def editor_arguments(self, unit: Unit) -> list[str]:
        """clangd does not know nvcc's flags, so it gets clang's for those that change meaning."""
        flags = self.spec.cuda_cflags
        ptxas = next(path for path in self._toolkit.programs if path.endswith("/ptxas"))
        gpu = arch.digits(unit.target.cuda_archs[0])
        return [
            *("clang++", "-x", "cuda", "--cuda-host-only", f"--cuda-gpu-arch=sm_{gpu}"),
            f"--cuda-path={os.path.dirname(os.path.dirname(ptxas))}",
            *("--no-cuda-version-check", "-Wno-unknown-cuda-version", STANDARD),
            *self._preprocessor_flags(),
            *(flag for flag in flags if flag.startswith("-std=")),
            *preprocessor_flags(flags),
            *(f"-isystem{folder}" for folder in unit.runtime.include_folders),
        ]

    @cached_property
    def _toolkit(self) -> Toolkit:
        from ..._machine.toolkit import probe

        host = self._named_host or self.program.compiler
        check_path(host, SHELL_CHARACTERS, "the host compiler's path")
        return probe(self._nvcc, host)

    @cached_property
    def _named_host(self) -> str | None:
        """The host compiler, if nvcc's own flags or settings choose one."""
        flags = [flag.replace("--compiler-bindir", "-ccbin") for flag in self._every_flag]
        named = [value.lstrip("=").strip("\"'") for value in values_of(flags, "-ccbin")]
        return named[-1] if named else os.environ.get("NVCC_CCBIN") or None

    @property
    def _has_lto(self) -> bool:
        return any(flag in _LTO or re.search(r"\blto_\d", flag) for flag in self._every_flag)

    def _building(self, archs: Sequence[str]) -> list[str]:
        """With the architectures, unless the user's flags give them."""
        if not self.spec.cuda_archs and arch.split_flags(self._every_flag)[0]:
            return self._command(self._flags)
        if self._has_lto:  # nvcc refuses -dlto beside -gencode
            return [*self._for_no_arch(), "-rdc=true", *arch.nvcc_flags(archs, lto=True)]
        return [*self._command(self._flags), *arch.nvcc_flags(archs)]

    def _for_no_arch(self) -> list[str]:
        def rest(flags: Sequence[str]) -> list[str]:
            return [flag for flag in arch.split_flags(flags)[1] if flag not in _LTO]

        variables = arch.nvcc_settings().items()
        changed = [f"{name}={' '.join(rest(old))}" for name, old in variables if rest(old) != old]
        return [*(["env", *changed] if changed else []), *self._command(rest(self._flags))]

    def _macros_command(self, unit: Unit) -> list[str]:
        return [*self._for_no_arch(), *for_host(["-w", "-dM"]), "-E", "-x", "c++", os.devnull]

    def _system_folders(self, unit: Unit) -> list[str]:
        for path in (*unit.roots.paths.values(), unit.source.path):
            check_path(path, '"\\', "the path of a source or header")
        others = (f for f in unit.runtime.include_folders if f not in self._toolkit.include_folders)
        return for_host([f"-idirafter{folder}" for folder in others])

    def _command(self, flags: Sequence[str]) -> list[str]:
        every = self._every_flag
        host_flags = [] if self._named_host else without_dependency_flags(self.program.flags)
        return [
            self._nvcc,
            *([] if self._named_host else ["-ccbin", self.program.compiler]),
            *([] if chooses_standard(every) else [STANDARD]),
            *([] if has_flag([*every, *host_flags], "-O", "--optimize") else [self._optimisation]),
            *(["-lineinfo"] if self.spec.debug and "-G" not in every else []),
            *for_host([*host_flags, *self._code_flags([*every, *host_flags])]),
            *quote_flags([*self._preprocessor_flags(), *flags]),
        ]


def read_diagnostics(output: str) -> Diagnostics:
    from .messages import Diagnostics, read_messages

    messages = read_messages(output.replace("At end of source:", "end(0):"), _MESSAGE)
    report = "".join(re.findall(_PTXAS_LINE, output))
    return Diagnostics(output, messages, _rejected_host_compiler(output), report)


def _with_plain_ptx(command: Sequence[str], target: Target) -> list[str]:
    """The flags to add so that the object holds PTX, in which `statics` finds what kernels use."""
    outside = [] if command[0] == "env" else arch.nvcc_settings().values()
    words = [*command, *(flag for flags in outside for flag in flags)]
    if any(word in _LTO for word in words):  # it keeps the PTX, and refuses -gencode
        return ["-no-compress"]
    numbers = re.findall(r"(?:arch|architecture)[= ]compute_(\w+)", " ".join(words))
    numbers = numbers or [arch.digits(each) for each in target.held_archs]
    return ["-no-compress", *(f"-gencode=arch=compute_{n},code=compute_{n}" for n in numbers)]


def _rejected_host_compiler(output: str) -> str | None:
    """A message that names what would do, if nvcc refused the host compiler."""
    if match := re.search(r"unsupported GNU version! gcc versions later than (\d+)", output):
        family, newest = "g++", int(match[1])
    elif match := re.search(r"unsupported clang version!.* less than (\d+)", output):
        family, newest = "clang++", int(match[1]) - 1
    else:
        return None
    candidates = (f"{family}-{version}" for version in range(newest, 10, -1))
    installed = next(filter(which, candidates), None)
    remedy = f"set CXX={installed}" if installed else f"install {family}-{newest} and set CXX to it"
    return (
        f"nvcc does not accept the host compiler ({os.environ.get('CXX') or 'c++'}): it takes "
        f"{family} {newest} or older; {remedy}, or use a newer CUDA toolkit"
    )
