"""The documentation comment of a declaration, from the file as it was written.

The preprocessor could keep comments, but then reads some sources differently: a directive that
follows a comment on its line is no directive any more.
"""

import os
import re
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from .outline import Statement
from .text import NOT_CODE, UserText


class _File:
    def __init__(self, text: bytes) -> None:
        self.text = b"\n" + text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n") + b"\n"
        self.line_ends = [each.start() for each in re.finditer(b"\n", self.text)]
        self.comments = [each for each in NOT_CODE.finditer(self.text) if each[0][:1] == b"/"]
        self.code = NOT_CODE.sub(
            lambda m: b" " * len(m[0]) if m[0][:1] == b"/" else m[0], self.text
        )


class DocComments:
    def __init__(self, source: UserText, inline_texts: Mapping[str, str]) -> None:
        self._source = source
        self._inline_texts = inline_texts
        self._file = cache(lambda path: _File(self._read(path)))

    def _read(self, path: str) -> bytes:
        if path in self._inline_texts:
            return self._inline_texts[path].encode(errors="surrogateescape")
        # The compiler reads every file by its absolute path. Any other name is from a #line.
        if os.path.isabs(path) and os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as file:
                return file.read()
        return b""

    def of(self, statement: Statement) -> str | None:
        """The `///`, `//!`, `/**` or `/*!` text that ends right above a statement."""
        path, line = self._source.place(statement.start)
        file = self._file(path)
        if not 0 < line < len(file.line_ends):
            return None
        first_token = re.compile(self._start_of(statement))
        found = first_token.search(file.code, file.line_ends[line - 1], file.line_ends[line])
        return _doc_above(file, found.start()) if found else None

    def _start_of(self, statement: Statement) -> bytes:
        """A pattern for where the statement starts on its line. A macro may have written it."""
        text = self._source.text
        if not text[text.rfind(b"\n", 0, statement.start) + 1 : statement.start].strip():
            return rb"\S"
        head = text[statement.start : statement.head_end].partition(b"\n")[0]
        return rb"\s*".join(map(re.escape, re.findall(rb"\w+|\S", head)[:8]))


def _doc_above(file: _File, below: int) -> str | None:
    lines: list[str] = []
    for index in reversed(range(bisect_right(file.comments, below, key=re.Match.end))):
        comment = file.comments[index]
        between = file.text[comment.end() : below]
        if between.strip() or between.count(b"\n") > 1:
            break
        below = comment.start()
        trails_code = file.code[file.text.rfind(b"\n", 0, below) : below].strip()
        text = comment[0].decode(errors="replace")
        is_doc = text[:3] in ("///", "//!", "/**", "/*!") and text[3:4] not in ("/", "*", "<")
        if is_doc and text.startswith("/*") and not lines:
            lines = _block_lines(text[3:-2].rstrip("*"))
            break
        if is_doc and text.startswith("//") and not trails_code:
            lines.insert(0, text[3:])
        elif lines:
            break
    return "\n".join(_dedent(lines)).strip("\n") or None


def _block_lines(body: str) -> list[str]:
    first, *rest = body.split("\n")
    if all(line.lstrip().startswith("*") for line in rest if line.strip()):
        rest = [line.lstrip()[1:] for line in rest]
    return [first.strip(), *_dedent(rest)]


def _dedent(lines: list[str]) -> list[str]:
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    return [line[margin:].rstrip() for line in lines]
