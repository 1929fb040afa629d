"""The argument lists that preprocess, compile and link. They run in a build's work folder."""

import os
from collections.abc import Sequence

from ..._machine import arch
from ..._package import CODE_FLAGS, STANDARD, WRAPPED_LAUNCHES
from ..flags import paths_in, values_of
from ..cache.inputs import Roots, digest_of
from .nvcc_quoting import SHELL_CHARACTERS, check_path, for_host, quote_flags
from ..request import Request, chooses_cpu
from ..spec import Language
from ..._package import INCLUDE_FOLDER, SUPPORT_ARCHIVE
from ..._machine.programs import LAUNCHERS, Toolchain, which
from ..._machine.toolkit import Toolkit, probe

# Included first. A compiler takes a precompiled header only before any code, and does not check
# that it is up to date.
FIRST_HEADER = "tfk_first.h"
FIRST_HEADER_TEXT = b"struct tfk_no_precompiled_header;\n"

_CPU_FLAGS = {  # machine: (for this CPU, for any)
    "x86_64": (["-march=native"], ["-march=x86-64-v2"]),
    "aarch64": (["-mcpu=native"], ["-march=armv8-a"]),
}
# Compiler flags that the link needs too. Not -ffast-math: linking with it changes the rounding of
# the whole process.
_LINKED_TOO = ("-fsanitize", "-fopenmp", "-flto", "-pthread", "--coverage", "-stdlib=", "--sysroot")
_RECORDS_PATHS = ("-g", "-G", "-lineinfo", "--generate-line-info", "--device-debug", "--debug")


class Commands:
    def __init__(self, request: Request, toolchain: Toolchain, work: str) -> None:
        self._request = request
        self._spec = request.spec
        self._work = work
        self._cxx = toolchain.cxx
        self.environment = _environment(request, toolchain)
        self.toolkit: Toolkit | None = None
        if toolchain.nvcc:
            programs = [word for word in self._cxx if os.path.isabs(word)]
            self._host = programs[-1]
            if len(programs) == 1 and os.path.basename(toolchain.programs[0]) in LAUNCHERS:
                self._host = toolchain.programs[-1]
            self._host_flags = self._cxx[self._cxx.index(programs[-1]) + 1 :]
            check_path(self._host, SHELL_CHARACTERS, "the host compiler's path")
            self.toolkit = probe(toolchain.nvcc, self._host, self.environment)

    def user_flags(self, language: Language) -> tuple[str, ...]:
        return self._spec.cuda_cflags if language == "cuda" else self._spec.cflags

    def records_paths(self, language: Language) -> bool:
        """Whether the object will say where its sources are, for a debugger or a profiler."""
        return self._spec.debug or any(
            flag in _RECORDS_PATHS
            or flag.startswith(("-fsanitize", "--coverage"))
            or (flag.startswith("-g") and not flag.startswith(("-gencode", "-g0")))
            for flag in self.user_flags(language)
        )

    def preprocess(
        self, language: Language, file: str, roots: Roots, keep_comments: bool
    ) -> list[str]:
        """Also prints the compiler's version, programs and search path."""
        host_flags = ["-v", "-w", "-MD", f"-MF{file}.i.d", *_relative_file_names(roots)]
        host_flags += ["-C"] if keep_comments else []
        outputs = ["-E", file, "-o", file + ".i"]
        if language != "cuda":
            return [*self.compiler(language), *host_flags, *outputs]
        # nvcc preprocesses for one device only, and what we need is the host's view.
        first_arch = arch.nvcc_flags(self._request.cuda_archs[:1])
        flags = arch.split_flags(self._spec.cuda_cflags)[1]
        return [
            *self._nvcc(flags),
            *first_arch,
            *for_host([*host_flags, "-U__CUDA_ARCH__"]),
            *outputs,
        ]

    def list_declarations(self, header: str, output: str) -> list[str]:
        """Writes out all the code and macros that a header brings."""
        return [
            *self.compiler("c++"),
            "-E",
            "-dD",
            "-P",
            "-include",
            header,
            os.devnull,
            "-o",
            output,
        ]

    def compile(
        self, language: Language, file: str, roots: Roots, is_clang: bool, seed: str, threads: int
    ) -> list[str]:
        host_flags = _relative_file_names(roots)
        if self.records_paths(language):
            host_flags.append(f"-fdebug-prefix-map={os.path.realpath(self._work)}=.")
        if not is_clang:
            host_flags.append("-fdiagnostics-column-unit=byte")
        if not is_clang and language != "c":
            # The user's file is included by ours, which g++ takes for a sign of a header.
            host_flags += ["-fno-gnu-unique", "-Wno-subobject-linkage"]
        outputs = ["-o", file + ".o", "-MD", "-MF", file + ".o.d"]
        if language != "cuda":
            first = ["-pipe", "-include", FIRST_HEADER]
            command = self.compiler(language)
            command[len(self._cxx) : len(self._cxx)] = first
            return [*command, *host_flags, "-c", file, *outputs]
        assert self.toolkit
        command = [*self.compiler(language), *for_host(host_flags), "-Xptxas", "-v", *outputs, "-c"]
        if threads > 1:
            command.append(f"--threads={threads}")
        if self.toolkit.major >= 13:
            command.append(f"-frandom-seed={seed}")
        # nvcc hashes its input's real path into symbols, and hands that path to a shell.
        if self._spec.portable or set(os.path.realpath(self._work)) & set(SHELL_CHARACTERS):
            return [*command, "-include", file, "-x", "cu", os.devnull]
        return [*command, file]

    def compiler(self, language: Language) -> list[str]:
        """The compiler with every flag that decides what the source means, and no file."""
        if language == "cuda":
            flags = self._spec.cuda_cflags
            has_own = arch.split_flags(flags)[0]
            return self._nvcc(flags) + (
                [] if has_own else arch.nvcc_flags(self._request.cuda_archs)
            )
        # One list of flags serves C and C++ files, so each takes only its own -std.
        flags = tuple(
            flag
            for flag in self._spec.cflags
            if not flag.startswith("-std=") or ("++" in flag) == (language == "c++")
        )
        toolkit_folders = self.toolkit.include_folders if self.toolkit else ()
        return [
            *self._cxx,
            *([STANDARD] if language == "c++" and not _chooses_standard(flags) else []),
            "-O3",
            *self._code_flags(flags),
            *self._preprocessor_flags(),
            *flags,
            *(f"-isystem{folder}" for folder in toolkit_folders),
            *("-x", language),
        ]

    def link(
        self, objects: Sequence[str], output: str, with_support: bool, fast: bool
    ) -> list[str]:
        """Also prints each file that the linker reads."""
        spec = self._spec
        shared = [flag for flag in spec.cflags if flag.startswith(_LINKED_TOO)]
        shared += ["-fopenmp"] if spec.openmp or "-fopenmp" in " ".join(spec.cuda_cflags) else []
        command = [*self._cxx, "-shared", *shared, "-o", output, "-Wl,--trace,-Bsymbolic"]
        if not any(flag.startswith("-fsanitize") for flag in (*shared, *spec.ldflags)):
            command.append("-Wl,-z,defs")  # clang leaves a sanitizer's runtime to the program
        if fast:
            command.append("-fuse-ld=gold")
        if spec.portable and not spec.debug:
            command.append("-s")  # the symbol table names nvcc's temporary files
        command += [*objects, *map(self._library_flag, spec.ldflags)]
        if with_support:
            command += ["-Wl,--undefined=__tfk_library", SUPPORT_ARCHIVE]
        if self.toolkit:
            command += [f"-L{folder}" for folder in self.toolkit.library_folders]
            command += [
                self.toolkit.cudart,
                "-Wl," + ",".join(f"--wrap={f}" for f in WRAPPED_LAUNCHES),
            ]
        for folder in self.run_path():
            command += ["-Xlinker", "-rpath", "-Xlinker", folder]
        return [*command, "-ldl"]

    def can_link_fast(self) -> bool:
        """gold takes a third of the default linker's time, but only plain links are left to it."""
        spec = self._spec
        is_plain = not spec.ldflags and not any(f.startswith(_LINKED_TOO) for f in spec.cflags)
        is_plain &= not spec.portable and not any(w.startswith("-") for w in self._cxx)
        return is_plain and os.uname().machine == "x86_64" and which("ld.gold") is not None

    def run_path(self) -> list[str]:
        """The folders of the shared libraries linked, so that loading finds those same files."""
        if self._spec.portable:
            return []
        folders, files = paths_in(self._spec.ldflags)
        names = library_names(self._spec.ldflags)
        files += [f"{folder}/{name}" for folder in folders for name in names]
        files += [self.toolkit.cudart] if self.toolkit else []
        found = (os.path.dirname(f) for f in files if is_shared_library(f) and os.path.exists(f))
        return list(dict.fromkeys(f for f in found if os.path.basename(f) != "stubs"))

    def _library_flag(self, flag: str) -> str:
        """pip's CUDA libraries lack the unversioned names that -l looks for."""
        if self.toolkit and flag.startswith("-l"):
            folder = self.toolkit.library_folders[0]
            names = sorted(n for n in os.listdir(folder) if n.startswith(f"lib{flag[2:]}.so"))
            if names and not names[0].endswith(".so") and not folder.startswith("/usr/lib/"):
                return "-l:" + names[0]
        return flag

    def _nvcc(self, flags: Sequence[str]) -> list[str]:
        assert self.toolkit
        ours = [*self._host_flags, *self._code_flags(flags)]
        return [
            self.toolkit.nvcc,
            *([] if _has(flags, "-ccbin", "--compiler-bindir") else ["-ccbin", self._host]),
            *([] if _chooses_standard(flags) else [STANDARD]),
            *([] if _has(flags, "-O", "--optimize") else ["-O3"]),
            *(["-lineinfo"] if self._spec.debug and "-G" not in flags else []),
            *for_host(ours),
            *quote_flags([*self._preprocessor_flags(), *flags]),
        ]

    def _code_flags(self, user_flags: Sequence[str]) -> list[str]:
        spec = self._spec
        native, baseline = _CPU_FLAGS.get(os.uname().machine, ([], []))
        cpu = baseline if spec.portable else native
        return [
            *([] if chooses_cpu([*user_flags, *self._cxx]) else cpu),
            *CODE_FLAGS,
            *(["-fopenmp"] if spec.openmp else []),
            *(["-g"] if spec.debug else []),
        ]

    def _preprocessor_flags(self) -> list[str]:
        spec = self._spec
        defines = ("TFK_DEBUG", *spec.defines) if spec.debug else spec.defines
        return [
            *(f"-D{define}" for define in defines),
            *(f"-I{folder}" for folder in (INCLUDE_FOLDER, *spec.include_paths)),
        ]


def library_names(ldflags: Sequence[str]) -> list[str]:
    """The file names that the -l flags may stand for."""
    words = [w for flag in ldflags for w in (flag.split(",") if flag[:4] == "-Wl," else [flag])]
    return [
        name
        for stem in values_of(words, "-l")
        for name in ([stem[1:]] if stem.startswith(":") else [f"lib{stem}.so", f"lib{stem}.a"])
    ]


def is_shared_library(path: str) -> bool:
    return path.endswith(".so") or ".so." in os.path.basename(path)


def _relative_file_names(roots: Roots) -> list[str]:
    """__FILE__ is relative to the project, so that the binary holds wherever that is moved."""
    return [f"-fmacro-prefix-map={root.rstrip('/')}/=" for root in roots.paths.values()]


def _has(flags: Sequence[str], *prefixes: str) -> bool:
    return any(flag.startswith(prefixes) for flag in flags)


def _chooses_standard(flags: Sequence[str]) -> bool:
    return _has(flags, "-std=", "--std=") or "-std" in flags or "--std" in flags


def _environment(request: Request, toolchain: Toolchain) -> dict[str, str]:
    # These would divert the dependency list, or let a parent make decide our parallelism.
    dropped = ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "MAKEFLAGS", "CLICOLOR_FORCE")
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    environment |= {name: ":".join(paths) for name, paths in request.include_variables.items()}
    environment |= {"LC_ALL": "C", "TMPDIR": "."}  # we read the messages, and remove the folder
    # ccache's shortcuts miss a header that newly shadows another, a compiler behind a wrapper
    # script, and what -march=native meant.
    programs = [request.snapshot.look(path, program=True) for path in toolchain.programs]
    compiler = digest_of([seen and seen.digest for seen in programs], request.cpu_features)
    environment |= {"CCACHE_NODIRECT": "1", "CCACHE_NODEPEND": "1"}
    return environment | {"CCACHE_COMPILERCHECK": f"string:{compiler}"}
