"""g++ or clang++, for C and C++."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._machine.programs import LAUNCHERS
from ..._package import CODE_FLAGS, INCLUDE_FOLDER, STANDARD, TORCH_INCLUDE_FOLDER
from ..cache.inputs import is_inside, read
from ..flag_spellings import plain_flags
from ..flags import has_flag, paths_in, without_dependency_flags
from ..spec import BuildSpec, Source
from ..target import chooses_cpu
from . import intermediates
from .interface import Compiler, Unit

if TYPE_CHECKING:
    from .messages import Diagnostics

# In a late build, clang would fold a variable that only the module writes, unless it is annotated.
KEEP_VARIABLES = b"""#if defined(__clang__) && !defined(TFK_KEEPS_VARIABLES)
#define TFK_KEEPS_VARIABLES
#pragma clang diagnostic ignored "-Wpragma-clang-attribute"
#pragma clang attribute tfk.push(__attribute__((annotate("tfk"))), apply_to = variable(is_global))
#endif"""
END_KEEP_VARIABLES = b"#ifdef TFK_KEEPS_VARIABLES\n#pragma clang attribute tfk.pop\n#endif"
# Included first. A compiler takes a precompiled header only before any code, and does not check
# that it is up to date.
FIRST_HEADER = "tfk_first.h"
PRECOMPILED = FIRST_HEADER + ".gch"
FIRST_HEADER_TEXT = (
    b"struct tfk_no_precompiled_header;\n#ifdef TFK_LATE\n%s\n#endif\n" % KEEP_VARIABLES
)

# For this CPU, for most, and for every one.
_NATIVE, _PORTABLE, _OLDEST = {
    "x86_64": (["-march=native"], ["-march=x86-64-v2"], ["-march=x86-64"]),
    "aarch64": (["-mcpu=native"], ["-march=armv8-a"], ["-march=armv8-a"]),
}.get(os.uname().machine, ([], [], []))
# Those that name the user's own folders are part of the key; these describe the installation.
_VARIABLES = """CCC_OVERRIDE_OPTIONS COMPILER_PATH GCC_EXEC_PREFIX LD_RUN_PATH LIBRARY_PATH
    NIX_CFLAGS_COMPILE NIX_LDFLAGS SOURCE_DATE_EPOCH"""
_LONGEST_SCRIPT = 1 << 16
_RECORDS_PATHS = ("-g", "-G", "-lineinfo", "--generate-line-info", "--device-debug", "--debug")


class HostCompiler(Compiler):
    def identity(self) -> list[str]:
        files = [path for path in self.program.files if os.path.basename(path) not in LAUNCHERS]
        flags = [w for w in self.program.command if w in self.program.flags or not os.path.isabs(w)]
        return [*files, *flags, *settings(_VARIABLES)]

    def outside_flags(self) -> dict[str, Sequence[str]]:
        folders = filter(None, os.environ.get("LIBRARY_PATH", "").split(":"))
        return {"CXX": self.program.flags, "LIBRARY_PATH": [f"-L{each}" for each in folders]}

    def ambient_folders(self) -> list[str]:
        return paths_in(plain_flags(self.program.flags, for_nvcc=False))[0]

    def preprocess(self, unit: Unit, file: str) -> list[str]:
        flags = self._reading_flags(unit, file)
        return [*self.editor_arguments(unit), *flags, "-E", file, "-o", file + ".i"]

    def compile(self, unit: Unit, is_clang: bool, threads: int) -> list[str]:
        first = [] if intermediates.is_asked(self.spec.cflags) else ["-pipe"]
        first += ["-include", FIRST_HEADER]
        first += ["-DTFK_LATE"] if self.spec.late else []  # for the files that flags include
        command = [*self._cxx, *first, *self._arguments(unit)]
        return [*command, *self._object_flags(unit, is_clang), *self._outputs(unit), unit.file]

    def list_macros(self, unit: Unit) -> list[str]:
        unfitted = type(self)(self.spec._replace(portable=False), self.program)
        command = unfitted._macros_command(unit)
        return [re.sub("-m(?:arch|cpu)=native", "".join(_OLDEST), word) for word in command]

    def files_read(self, unit: Unit, output: str) -> list[str]:
        return [file.replace("$$", "$") for file in self._read_depfile(unit, output)]

    def programs(self) -> list[str]:
        return list(self.program.files)

    def is_called_directly(self) -> bool:
        """A wrapper or a launcher could be any compiler, and may count or keep what it is given."""
        compiler, *others = self.program.files
        return not others and os.path.getsize(compiler) >= _LONGEST_SCRIPT

    def diagnostics(self, output: str) -> Diagnostics:
        from .messages import Diagnostics, read_messages

        return Diagnostics(output, read_messages(output))

    def editor_arguments(self, unit: Unit) -> list[str]:
        return [*self._cxx, *self._arguments(unit)]

    @property
    def _cxx(self) -> list[str]:
        return without_dependency_flags(self.program.command)

    @property
    def _optimisation(self) -> str:
        """Of host code, unless the user's flags choose. Even at -Og, gdb loses variables."""
        return "-O0" if self.spec.debug else "-O3"

    def _macros_command(self, unit: Unit) -> list[str]:
        return [*self.editor_arguments(unit), "-w", "-dM", "-E", os.devnull]

    def _arguments(self, unit: Unit) -> list[str]:
        language = unit.source.language
        # One list of flags serves C and C++ files, so each takes only its own -std.
        flags = [
            flag
            for flag in self.spec.cflags
            if not flag.startswith("-std=") or ("++" in flag) == (language == "c++")
        ]
        # Ours come after the flags in CXX, where they would win. Our headers need C++20.
        is_new = has_flag(self.program.flags, "-std=c++2", "-std=gnu++2")
        return [
            *([STANDARD] if language == "c++" and not (is_new or chooses_standard(flags)) else []),
            *([] if has_flag(self.program.flags, "-O") else [self._optimisation]),
            *self._code_flags([*flags, *self.program.command]),
            *self._preprocessor_flags(),
            *flags,
            *(f"-isystem{folder}" for folder in unit.runtime.include_folders),
            *("-x", language),
        ]

    def _code_flags(self, user_flags: Sequence[str]) -> list[str]:
        cpu = _PORTABLE if self.spec.portable else _NATIVE
        return [
            *([] if chooses_cpu(user_flags) else cpu),
            *CODE_FLAGS,
            *(["-fopenmp"] if self.spec.openmp else []),
            *(["-g"] if self.spec.debug else []),
        ]

    def _preprocessor_flags(self) -> list[str]:
        spec = self.spec
        defines = ("TFK_DEBUG", *spec.defines) if spec.debug else spec.defines
        torch = [TORCH_INCLUDE_FOLDER] if spec.has_torch_headers else []
        folders = (INCLUDE_FOLDER, *torch, *spec.include_paths)
        return [*(f"-D{define}" for define in defines), *(f"-I{folder}" for folder in folders)]

    def _reading_flags(self, unit: Unit, file: str) -> list[str]:
        return ["-v", "-w", "-MD", f"-MF{file}.i.d", *_relative_file_names(unit)]

    def _object_flags(self, unit: Unit, is_clang: bool) -> list[str]:
        flags = _relative_file_names(unit)
        if records_paths(self.spec, unit.source):
            work_folder = os.path.realpath(unit.work_folder)
            flags.append(f"-fdebug-prefix-map={work_folder}={unit.debug_folder}")
        if not is_clang:
            flags.append("-fdiagnostics-column-unit=byte")
        if not is_clang and unit.source.language != "c":
            # The user's file is included by ours, so g++ warns as it would in a header.
            flags += ["-fno-gnu-unique", "-Wno-subobject-linkage"]
        if self.spec.late:  # The module's exports are left out, so a static one has no use.
            flags += ["-Wno-unused-function", *_traceable(is_clang)]
        return flags

    def _outputs(self, unit: Unit) -> list[str]:
        return ["-o", unit.file + ".o", "-MD", "-MF", unit.file + ".o.d", "-c"]

    def _read_depfile(self, unit: Unit, output: str) -> list[str]:
        """The absolute paths in a makefile rule; the others are our own, in the work folder."""
        text = os.fsdecode(read(f"{unit.work_folder}/{output}.d")).replace("\\\n", " ")
        words = re.findall(r"(?:\\[ \t]|[^ \t])+", text.partition("\n")[0].partition(":")[2])
        files = [word for word in words if word.startswith("/") and word != os.devnull]
        files = [re.sub(r"\\([ \t#])", r"\1", f) if "\\" in f else f for f in files]
        for root in unit.roots.paths.values():
            if "\\" in root:  # clang turns it into a slash
                garbled = root.replace("\\", "/").replace("$", "$$")
                whole = root.replace("$", "$$")
                files = [whole + f[len(garbled) :] if is_inside(f, garbled) else f for f in files]
        return files


def settings(names: str) -> list[str]:
    return [f"{name}={os.environ[name]}" for name in names.split() if os.environ.get(name)]


def records_paths(spec: BuildSpec, source: Source) -> bool:
    """Whether the object will say where its sources are, for a debugger or a profiler."""
    return spec.debug or any(
        flag in _RECORDS_PATHS
        or flag.startswith(("-fsanitize", "--coverage"))
        or (flag.startswith("-g") and not flag.startswith(("-gencode", "-g0")))
        for flag in spec.flags_for(source)
    )


def chooses_standard(flags: Sequence[str]) -> bool:
    return has_flag(flags, "-std=", "--std=") or "-std" in flags or "--std" in flags


def _traceable(is_clang: bool) -> list[str]:
    """Leaves each use of a variable in the object, for `statics` to find."""
    flags = ["-ffunction-sections", "-fdata-sections", "-fno-lto"]
    if not is_clang:  # a variable that only the module writes would be folded into a constant
        return [*flags, "-fno-ipa-reference-addressable"]
    return [*flags, "-mno-global-merge"] if os.uname().machine == "aarch64" else flags


def _relative_file_names(unit: Unit) -> list[str]:
    """Makes __FILE__ relative to the project, so that moving it needs no rebuild."""
    return [f"-fmacro-prefix-map={root.rstrip('/')}/=" for root in unit.roots.paths.values()]
