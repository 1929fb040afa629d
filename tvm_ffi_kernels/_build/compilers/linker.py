"""The command that makes a library of the objects."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple

from ..._errors import BuildError
from ..._machine.programs import which
from ..._package import HIDE_LIBSTDCXX, SUPPORT_ARCHIVE
from ..._runtime.library_file import INITIALISER, Elf
from ..flags import has_flag, is_shared_library, library_names, paths_in
from ..spec import BuildSpec
from .interface import Runtime

LIBRARY = "library.so"
# Compiler flags that the link needs too. Not -ffast-math, with which a library flushes subnormals
# to zero in any other host that loads it.
_LINKED_TOO = ("-fsanitize", "-fopenmp", "-flto", "-pthread", "--coverage", "-stdlib=", "--sysroot")
_TRACED = (
    r"(?m)^(?:\S+: )?(?:[Aa]ttempt to open |opened script file |\()?(/.+?)"
    r"(?: (failed)| succeeded|\(.*\)|\)[^/]*)?$"
)


class Trace(NamedTuple):
    found: list[str]  # the files that the linker read
    absent: list[str]  # those that it would have read first


def read_trace(output: str, folders: Sequence[str]) -> Trace:
    """Only GNU's linkers say where they looked in vain, so the user's `folders` count too."""
    lines = output.split("\n")
    # Nine in ten of gold's lines are about its locks and descriptors.
    said = (line for line in lines if not (line.endswith('"') and ".gold: " in line))
    traced = dict(re.findall(_TRACED, "\n".join(said)))
    # A name with brackets can look like a member of an archive.
    whole = (line for line in lines if line.startswith("/") and "(" in line)
    found = [path for path in (*traced, *whole) if not traced.get(path) and os.path.isfile(path)]
    stems = {os.path.basename(path).removesuffix(".a").removesuffix(".so") for path in found}
    names = [stem + end for stem in sorted(stems) if stem[:3] == "lib" for end in (".so", ".a")]
    absent = [path for path, has_failed in traced.items() if has_failed]
    guessed = (f"{folder}/{name}" for folder in folders for name in names if folder[0] == "/")
    return Trace(found, list(dict.fromkeys(absent + [p for p in guessed if not os.path.exists(p)])))


def link_commands(
    spec: BuildSpec, cxx: Sequence[str], runtime: Runtime, objects: Sequence[str], support: bool
) -> list[list[str]]:
    """To be tried in turn. Each writes LIBRARY, and prints the files that it reads."""
    shared = [flag for flag in spec.cflags if flag.startswith(_LINKED_TOO)]
    is_plain = not (shared or spec.ldflags or spec.portable or has_flag(cxx, "-"))
    shared += ["-fopenmp"] if spec.openmp or "-fopenmp" in " ".join(spec.cuda_cflags) else []
    command = [*cxx, "-shared", *shared, "-o", LIBRARY, "-Wl,--trace,--verbose,-Bsymbolic"]
    command.append(f"-Wl,{HIDE_LIBSTDCXX}")
    if support:
        command.append(f"-Wl,-init={INITIALISER},--undefined={INITIALISER}")
    if not has_flag([*shared, *spec.ldflags], "-fsanitize"):
        command.append("-Wl,-z,defs")  # clang leaves a sanitizer's runtime to the program
    if spec.portable and not spec.debug:
        command.append("-s")  # the symbol table names nvcc's temporary files
    command += [*objects, *_with_files(spec, runtime)]
    command += [SUPPORT_ARCHIVE] if support else []
    command += [*(f"-L{folder}" for folder in runtime.library_folders), *runtime.link_flags]
    for folder in run_path(spec, runtime):
        command += ["-Xlinker", "-rpath", "-Xlinker", folder]
    command.append("-ldl")
    # gold takes a third of the default linker's time, but knows fewer flags.
    if is_plain and os.uname().machine == "x86_64" and which("ld.gold"):
        return [[*command, "-fuse-ld=gold"], command]
    return [command]


def merge_command(spec: BuildSpec, cxx: Sequence[str], objects: Sequence[str]) -> list[str]:
    """Writes one object file as LIBRARY. Libraries and their flags are left to the user's link."""
    given = [path for path in paths_in(spec.ldflags)[1] if path.endswith((".o", ".a"))]
    return [*cxx, "-r", "-nostdlib", "-o", LIBRARY, "-Wl,--trace,--verbose", *objects, *given]


def run_path(spec: BuildSpec, runtime: Runtime) -> list[str]:
    """The folders of the shared libraries linked, so that loading finds those same files."""
    if spec.portable:
        return []
    folders, files = paths_in([*_with_files(spec, runtime), *runtime.link_flags])
    folders += os.environ.get("LIBRARY_PATH", "").split(":")
    names = library_names(spec.ldflags)
    searched = [next(iter(_shared(f"{f}/{name}" for f in folders)), "") for name in names]
    # For each folder, the names that the loader will ask for. A file that was given by its path,
    # and has no soname, is loaded by that path.
    wanted: dict[str, list[str]] = {}
    for path in _shared([*files, *searched]):
        folder, name = os.path.split(path)
        asked = wanted.setdefault(folder, [])
        with suppress(OSError):  # it may be a linker script
            asked += filter(None, [Elf.open(path).soname() or name * (path in searched)])
    return _in_order(wanted)


def _shared(paths: Iterable[str]) -> list[str]:
    found = (p for p in paths if os.path.isabs(p) and is_shared_library(p) and os.path.exists(p))
    return [path for path in found if os.path.basename(os.path.dirname(path)) != "stubs"]


def _in_order(wanted: dict[str, list[str]]) -> list[str]:
    """No folder comes ahead of one whose library it would hide."""
    order: list[str] = []
    while rest := [folder for folder in wanted if folder not in order]:
        hidden = {
            folder: f"{folder}/{name} hides {other}/{name}"
            for folder, other in permutations(rest, 2)
            for name in wanted[other]
            if _differ(f"{folder}/{name}", f"{other}/{name}")
        }
        if len(hidden) == len(rest):
            raise BuildError(
                "the loader would not find the libraries that are linked, in any order of their "
                f"folders: {', and '.join(hidden.values())}; put those that you link in one folder"
            )
        order.append(next(folder for folder in rest if folder not in hidden))
    return order


def _differ(one: str, other: str) -> bool:
    import filecmp

    return os.path.isfile(one) and os.path.isfile(other) and not filecmp.cmp(one, other)


def _with_files(spec: BuildSpec, runtime: Runtime) -> list[str]:
    return [dict(runtime.libraries).get(flag, flag) for flag in spec.ldflags]
