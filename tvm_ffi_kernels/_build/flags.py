"""The paths in the user's flags.

Compilers run in a private folder, so those paths must be made absolute; and the cache must know
them, to watch the files and to leave their location out of the key.
"""

import os
import re
from collections.abc import Callable, Sequence

INCLUDE_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
_FOLDER_OPTIONS = (*INCLUDE_OPTIONS, "-L")


def resolve_file(path: str) -> str:
    """An absolute path that keeps the file's own name: includes are found beside a symlink."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def map_paths(
    flags: Sequence[str], folder: Callable[[str], str], file: Callable[[str], str], base: str = ""
) -> tuple[str, ...]:
    """The flags, with each search folder and each existing file passed through a function.

    A relative file is looked for in `base`, or else in the current folder.
    """

    def map_piece(piece: str) -> str:
        is_file = ("." in piece or "/" in piece) and os.path.isfile(os.path.join(base, piece))
        return file(piece) if is_file else piece

    mapped = []
    for previous, flag in zip(("", *flags), flags, strict=False):
        option = next((name for name in _FOLDER_OPTIONS if flag.startswith(name)), None)
        if previous in _FOLDER_OPTIONS:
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


def paths_in(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """The search folders and the files that the flags name."""
    folders: list[str] = []
    files: list[str] = []

    def note(found: list[str], path: str) -> str:
        found.append(path)
        return path

    map_paths(flags, lambda path: note(folders, path), lambda path: note(files, path))
    return folders, files


def values_of(flags: Sequence[str], option: str) -> list[str]:
    """What follows each use of a short option, as in `-lm` or `-l m`."""
    return [
        flag if previous == option else flag[len(option) :]
        for previous, flag in zip(("", *flags), flags, strict=False)
        if previous == option or (flag.startswith(option) and flag != option)
    ]
