"""Spells the user's flags in the one way that the rest of the build reads.

Files of flags are opened, and each search folder gets an argument of its own, such as `-Ifolder`.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from .flags import FOLDER_OPTIONS

Locate = Callable[[str], str]  # from a path as it is written to one that can be opened

_LONG_NAMES = {
    "--include-directory": "-I",
    "--include-directory-after": "-idirafter",
    "--library-directory": "-L",
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--library-path": "-L",
}
# Each takes a list with commas. The value passes one argument to the same tool.
_PASSED_ON = {
    "-Wp,": ["-Xpreprocessor"],
    "-Wa,": ["-Xassembler"],
    "-Wl,": ["-Xlinker"],
    "-Xcompiler=": [],
    "--compiler-options=": [],
}
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
# A longer file stays a file, as a command has room for 128 KiB.
_LONGEST_OPENED = 32 << 10


def plain_flags(flags: Sequence[str], for_nvcc: bool, locate: Locate = str) -> list[str]:
    words = _with_options_files(flags, locate) if for_nvcc else _with_response_files(flags, locate)
    plain: list[str] = []
    rest = iter(words)
    for flag in rest:
        name, equals, value = flag.partition("=")
        if flag in ("-Xcompiler", "--compiler-options"):
            apart = _with_folders_apart(joined := f"{flag}={(value := next(rest, ''))}")
            plain += [flag, value] if apart == [joined] else apart
        elif flag.startswith("-X") and not equals:  # the next is spelled for another tool
            plain += [flag, *islice(rest, 1)]
        elif name in _LONG_NAMES or (for_nvcc and name in FOLDER_OPTIONS):
            folders = _folders(value if equals else next(rest, ""), for_nvcc, locate)
            plain += [_LONG_NAMES.get(name, name) + folder for folder in folders]
        elif for_nvcc and flag.startswith("-I"):
            plain += ["-I" + folder for folder in _folders(flag[2:], for_nvcc, locate)]
        else:
            plain += _with_folders_apart(flag)
    return plain


def _folders(value: str, for_nvcc: bool, locate: Locate) -> list[str]:
    """nvcc takes a list with commas, but a folder may have one in its name."""
    is_list = for_nvcc and "," in value and not os.path.isdir(locate(value))
    return value.split(",") if is_list else [value]


def _with_folders_apart(flag: str) -> list[str]:
    prefix = next(filter(flag.startswith, _PASSED_ON), None)
    if prefix is None or (not _PASSED_ON[prefix] and re.search(r"""[\s"'\\]""", flag)):
        return [flag]
    apart, others = [], []
    pieces = iter(flag[len(prefix) :].split(","))
    for piece in pieces:
        if piece.startswith(FOLDER_OPTIONS):
            folder = next(pieces, "") if piece in FOLDER_OPTIONS else ""
            apart += [*_PASSED_ON[prefix], piece + folder]
        else:
            others.append(piece)
    return [*apart, prefix + ",".join(others)] if others else apart


def _with_response_files(
    flags: Sequence[str], locate: Locate, within: Sequence[str] = ()
) -> Iterator[str]:
    for previous, flag in zip(("", *flags), flags, strict=False):
        words = None
        if flag.startswith("@") and flag not in within and not previous.startswith("-X"):
            with suppress(OSError):  # the compiler says what is wrong with it
                words = _words_of_response_file(locate(flag[1:]))
        yield from [flag] if words is None else _with_response_files(words, locate, [*within, flag])


def _words_of_response_file(path: str) -> list[str] | None:
    """Unlike a shell, a compiler takes a backslash as an escape inside any quotes."""
    if len(text := _text(path)) > _LONGEST_OPENED:
        return None

    def unquoted(match: re.Match[str]) -> str:
        return match[0][1] if match[0][0] == "\\" else re.sub(r"\\(.)", r"\1", match[0][1:-1])

    words = re.findall(rf"(?:\\.|{_QUOTED}|[^\s\\])+", text)
    words = [re.sub(rf"\\.|{_QUOTED}", unquoted, word) for word in words]
    return None if any("\n" in word or "\0" in word for word in words) else [*filter(None, words)]


def _with_options_files(flags: Sequence[str], locate: Locate) -> list[str]:
    for index, flag in enumerate(flags):
        option, equals, value = flag.partition("=")
        if option in ("-optf", "--options-file"):
            import shlex

            names, *rest = [*([value] if equals else []), *flags[index + 1 :]] or [""]
            words = [word for name in names.split(",") for word in shlex.split(_text(locate(name)))]
            return [*flags[:index], *words, *_with_options_files(rest, locate)]
    return list(flags)


def _text(path: str) -> str:
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return file.read()
