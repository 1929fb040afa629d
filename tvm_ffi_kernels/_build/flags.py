"""The user's flags, and the paths in them.

Compilers run in a private folder, so those paths must be made absolute; and the cache must know
them, to watch the files and to leave their location out of the key.
"""

import os
import re
from collections.abc import Callable, Sequence

INCLUDE_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
FOLDER_OPTIONS = (*INCLUDE_OPTIONS, "-L")
_NAMES_A_RULE = ("-MF", "-MT", "-MQ")
_DEPENDENCY_FLAG = r"(?:-Xcompiler=|-Wp,)?-M(?:M?D(?:,.*)?|P|[FTQ].*)|--generate-\S+-with-compile"
_SPLIT_BY_NVCC = ("-Xcompiler", "-Xptxas", "-Xcudafe", "--compiler-options", "--ptxas-options")
_SEVERAL = r"""\s["']?--?[A-Za-z]|^\s+-|^-(?:[DILUl]|i[a-z]+)\s"""


def resolve_file(path: str) -> str:
    """An absolute path that keeps the file's own name: includes are found beside a symlink."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def map_paths(
    flags: Sequence[str],
    folder: Callable[[str], str],
    file: Callable[[str], str],
    is_file: Callable[[str], bool] = os.path.isfile,
) -> tuple[str, ...]:
    """The flags, with each search folder and each file passed through a function."""

    def map_piece(piece: str) -> str:
        return file(piece) if ("." in piece or "/" in piece) and is_file(piece) else piece

    mapped = []
    for previous, flag in zip(("", *flags), flags, strict=False):
        option = next((name for name in FOLDER_OPTIONS if flag.startswith(name)), None)
        if previous in FOLDER_OPTIONS:
            flag = folder(flag)
        elif option and flag != option:
            option += "=" if flag.startswith("-isystem=") else ""
            flag = option + folder(flag[len(option) :])
        elif flag.startswith("@"):
            flag = "@" + map_piece(flag[1:])
        elif not flag.startswith("-"):
            flag = flag if previous in ("-D", "-U") else map_piece(flag)
        elif not flag.startswith(("-D", "-U")) and ("." in flag or "/" in flag):
            flag = "".join(map(map_piece, re.split("([,=])", flag)))
        mapped.append(flag)
    return tuple(mapped)


def paths_in(
    flags: Sequence[str], is_file: Callable[[str], bool] = os.path.isfile
) -> tuple[list[str], list[str]]:
    """The search folders and the files that the flags name."""
    folders: list[str] = []
    files: list[str] = []

    def note(found: list[str], path: str) -> str:
        found.append(path)
        return path

    map_paths(flags, lambda path: note(folders, path), lambda path: note(files, path), is_file)
    return folders, files


def values_of(flags: Sequence[str], option: str) -> list[str]:
    """What follows each use of a short option, as in `-lm` or `-l m`."""
    return [
        flag if previous == option else flag[len(option) :]
        for previous, flag in zip(("", *flags), flags, strict=False)
        if previous == option or (flag.startswith(option) and flag != option)
    ]


def preprocessor_flags(flags: Sequence[str]) -> list[str]:
    """Those that define macros or find headers, with each value as an argument of its own."""
    options = ("-D", "-U", "-I", "-isystem", "-include")
    return [word for each in options for value in values_of(flags, each) for word in (each, value)]


def has_flag(flags: Sequence[str], *prefixes: str) -> bool:
    return any(flag.startswith(prefixes) for flag in flags)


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


def without_paths(flags: Sequence[str]) -> tuple[str, ...]:
    return map_paths(flags, lambda folder: "", lambda file: "")


def without_dependency_flags(flags: Sequence[str]) -> list[str]:
    """Flags such as -MMD, copied from a makefile, would cut short our own list of headers."""
    kept = []
    for previous, flag, following in zip(("", *flags), flags, (*flags[1:], ""), strict=False):
        is_passed_on = flag == "-Xcompiler" and re.fullmatch(_DEPENDENCY_FLAG, following)
        if not (is_passed_on or previous in _NAMES_A_RULE or re.fullmatch(_DEPENDENCY_FLAG, flag)):
            kept.append(re.sub(r"(?<=[=,])-MMD\b", "-MD", flag) if flag[:2] != "-D" else flag)
    return kept


def several_in_one(flags: Sequence[str]) -> list[str]:
    """The items that look like several arguments, which a compiler would silently take as one."""
    return [
        flag
        for previous, flag in zip(("", *flags), flags, strict=False)
        if (" " in flag or "\t" in flag)
        and not any(each.startswith(_SPLIT_BY_NVCC) for each in (previous, flag))
        and re.search(_SEVERAL, re.sub(r'(?<!\s)"[^"]*"', "_", flag))
        and not os.path.exists(flag[max(flag.find("/"), 0) :])
    ]
