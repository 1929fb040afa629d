"""The command that makes a library of the objects."""

import os
from collections.abc import Sequence

from ..._machine.programs import which
from ..._package import SUPPORT_ARCHIVE
from ..flags import has_flag, is_shared_library, library_names, paths_in
from ..spec import BuildSpec
from .interface import Runtime

LIBRARY = "library.so"
# Compiler flags that the link needs too. Not -ffast-math: linking with it changes the rounding of
# the whole process.
_LINKED_TOO = ("-fsanitize", "-fopenmp", "-flto", "-pthread", "--coverage", "-stdlib=", "--sysroot")


def link_commands(
    spec: BuildSpec, cxx: Sequence[str], runtime: Runtime, objects: Sequence[str], support: bool
) -> list[list[str]]:
    """To be tried in turn. Each writes LIBRARY, and prints the files that it reads."""
    shared = [flag for flag in spec.cflags if flag.startswith(_LINKED_TOO)]
    is_plain = not (shared or spec.ldflags or spec.portable or has_flag(cxx, "-"))
    shared += ["-fopenmp"] if spec.openmp or "-fopenmp" in " ".join(spec.cuda_cflags) else []
    command = [*cxx, "-shared", *shared, "-o", LIBRARY, "-Wl,--trace,-Bsymbolic"]
    if not has_flag([*shared, *spec.ldflags], "-fsanitize"):
        command.append("-Wl,-z,defs")  # clang leaves a sanitizer's runtime to the program
    if spec.portable and not spec.debug:
        command.append("-s")  # the symbol table names nvcc's temporary files
    command += [*objects, *(_library_flag(flag, runtime) for flag in spec.ldflags)]
    if support:
        command += ["-Wl,--undefined=__tfk_library", SUPPORT_ARCHIVE]
    command += [*(f"-L{folder}" for folder in runtime.library_folders), *runtime.link_flags]
    for folder in run_path(spec, runtime):
        command += ["-Xlinker", "-rpath", "-Xlinker", folder]
    command.append("-ldl")
    # gold takes a third of the default linker's time, but knows fewer flags.
    if is_plain and os.uname().machine == "x86_64" and which("ld.gold"):
        return [[*command, "-fuse-ld=gold"], command]
    return [command]


def run_path(spec: BuildSpec, runtime: Runtime) -> list[str]:
    """The folders of the shared libraries linked, so that loading finds those same files."""
    if spec.portable:
        return []
    folders, files = paths_in([*spec.ldflags, *runtime.link_flags])
    files += [f"{folder}/{name}" for folder in folders for name in library_names(spec.ldflags)]
    found = (os.path.dirname(f) for f in files if is_shared_library(f) and os.path.exists(f))
    return list(dict.fromkeys(f for f in found if os.path.basename(f) != "stubs"))


def _library_flag(flag: str, runtime: Runtime) -> str:
    """pip's CUDA libraries lack the unversioned names that -l looks for."""
    if runtime.library_folders and flag.startswith("-l"):
        folder = runtime.library_folders[0]
        names = sorted(n for n in os.listdir(folder) if n.startswith(f"lib{flag[2:]}.so"))
        if names and not names[0].endswith(".so") and not folder.startswith("/usr/lib/"):
            return "-l:" + names[0]
    return flag
