"""The user's part of a preprocessed unit, with comments and literals told apart from code."""

import os
import re
from bisect import bisect_left, bisect_right

from .._package import INCLUDE_FOLDER, TORCH_INCLUDE_FOLDER

_MARKER = rb'\n# (\d+) "([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)"'
_LINE_MARKER = re.compile(_MARKER)
# Flag 1 enters a file, 2 returns to one, and 3 says that it is a system header.
_FILE_CHANGE = re.compile(_MARKER + rb" ([12])( 3)?")

# Each branch opens with a literal byte, which lets the search skip ordinary code quickly. The
# lookbehind tells a character literal from a digit separator.
NOT_CODE = re.compile(
    rb"""//[^\n]*+
       | /\*.*?\*/
       | \n\#[^\n]*+
       | "(?<=R")([^\s()\\"]{0,16})\(.*?\)\1"
       | "(?:[^"\\\n]++|\\.)*+"
       | '(?:(?<![0-9A-Fa-f]')|(?<=u8')|(?<=case')|(?<=else'))(?:[^'\\\n]++|\\.)++'
    """,
    re.VERBOSE | re.DOTALL,
)
_TOOLKIT_LANDMARKS = (b"/cuda_runtime.h", b"/crt/host_defines.h")


class UserText:
    """A unit less its system headers, the CUDA toolkit's and the bundled ones.

    `text` is what the preprocessor wrote. `code` has the same length, with comments and
    directives blanked and each literal emptied, so that any bracket in it is a real one.
    `foreign` has each piece that was dropped, with the offset at which it stood.
    """

    def __init__(self, preprocessed: bytes) -> None:
        self.text, self.other_files, self.foreign = _drop_foreign_files(b"\n" + preprocessed)
        self._markers: list[int] = []
        self._line_ends = [each.start() for each in re.finditer(b"\n", self.text)]
        self.code = NOT_CODE.sub(self._blank, self.text)

    def _blank(self, match: re.Match[bytes]) -> bytes:
        if match[0].startswith(b"\n# "):
            self._markers.append(match.start())
        return _blank(match)

    def spelling(self, start: int, end: int) -> str:
        """The source between two offsets, without comments or directives."""
        kept = NOT_CODE.sub(lambda m: m[0] if m[0][0] in b"\"'" else b" ", self.text[start:end])
        return kept.strip().decode(errors="surrogateescape")

    def place(self, offset: int) -> tuple[str, int]:
        """The file of an offset, as the preprocessor names it, and its line."""
        before = bisect_right(self._markers, offset)
        marker = _LINE_MARKER.match(self.text, self._markers[before - 1]) if before else None
        line = bisect_left(self._line_ends, offset)
        if marker is None:
            return "", line
        line += int(marker[1]) - bisect_left(self._line_ends, marker.end()) - 1
        return marker_path(marker[2]), line

    def location(self, offset: int) -> tuple[str, int]:
        """The same with the file's base name, which is empty for the unit's own."""
        path, line = self.place(offset)
        return "" if path == self.place(1)[0] else os.path.basename(path), line


def blanked(text: bytes) -> bytes:
    """As `UserText.code` is of its text."""
    return NOT_CODE.sub(_blank, text)


def _blank(match: re.Match[bytes]) -> bytes:
    token = match[0]
    if token[0] in b"\"'":
        return b'"' + b" " * (len(token) - 2) + b'"' if token[0] == 34 else b"0" * len(token)
    return b" " * len(token)


def marker_path(quoted: bytes) -> str:
    return os.fsdecode(quoted.decode("unicode_escape").encode("latin-1", "replace"))


def _drop_foreign_files(preprocessed: bytes) -> tuple[bytes, set[bytes], list[tuple[int, bytes]]]:
    """The text outside foreign files, the base names of those files, and their text.

    Only markers that enter or leave a file count: g++ also flags the expansion of a system
    macro, such as NULL, in the middle of a user's line.
    """
    changes = list(_FILE_CHANGE.finditer(preprocessed))
    roots = {INCLUDE_FOLDER, TORCH_INCLUDE_FOLDER}
    for change in changes:
        if change[2].startswith(b"/") and change[2].endswith(_TOOLKIT_LANDMARKS):
            root = change[2].removesuffix(_TOOLKIT_LANDMARKS[0]).removesuffix(_TOOLKIT_LANDMARKS[1])
            roots.add(os.path.realpath(marker_path(root)))
    prefixes = tuple(root + os.sep for root in roots)
    verdicts: dict[bytes, bool] = {}

    def is_foreign(folder: bytes) -> bool:
        if folder not in verdicts:
            real = os.path.realpath(marker_path(folder)) + os.sep
            verdicts[folder] = real.startswith(prefixes)
        return verdicts[folder]

    pieces = []
    names = set()
    foreign = []
    kept = entered = 0
    start = depth = 0  # depth counts the files open since a foreign one was entered
    for change in changes:
        if change[3] == b"1":
            folder, slash, name = change[2].rpartition(b"/")
            if depth or change[4] or (slash and is_foreign(folder)):
                if not depth:
                    pieces.append(preprocessed[start : change.start()])
                    kept, entered = kept + len(pieces[-1]), change.start()
                depth += 1
                names.add(name)
        elif depth:
            depth -= 1
            start = change.start()
            if not depth:
                foreign.append((kept, preprocessed[entered:start]))
    if not depth:
        pieces.append(preprocessed[start:])
    return b"".join(pieces), names, foreign
