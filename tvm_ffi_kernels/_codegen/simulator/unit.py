"""A whole preprocessed unit, system headers included, and how to find one's way in it."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..._errors import BuildError
from ..._package import INCLUDE_FOLDER
from ..text import blanked, marker_path

_MARKER = re.compile(rb'\n# (\d+) ("(?:[^"\\\n]|\\.)*")(?: [12])?( 3)?[^\n]*')
_BRACKET = re.compile(rb"[()\[\]{}]")
# What may stand before a declaration's name and have brackets of its own.
_ATTRIBUTE = rb"\b(?:__attribute__|alignas|decltype|__typeof__|__launch_bounds__)\s*(?=\()|\[(?=\[)"
_TOKEN = re.compile(
    rb"(?P<attribute>%s)|[A-Za-z_\\\x80-\xff][\w\\\x80-\xff]*|::|->|\S" % _ATTRIBUTE
)
_BEFORE_STATEMENT = frozenset(b"if constexpr for while else do return".split())
_LONGEST_CALLEE = 4096


class Token(NamedTuple):
    text: bytes  # of a pair of brackets, only the first
    start: int
    end: int


class Unit:
    """`code` is `text` with directives blanked and literals emptied."""

    def __init__(self, preprocessed: bytes) -> None:
        self.text = b"\n" + preprocessed
        self.code = blanked(self.text)
        self._markers = list(_MARKER.finditer(self.text))
        self._starts = [each.start() for each in self._markers]
        bundled = b'"' + os.fsencode(INCLUDE_FOLDER)
        self._own_files = {m[2] for m in self._markers if not (m[3] or m[2].startswith(bundled))}

    def own_parts(self) -> Iterator[tuple[int, int]]:
        """Where the user's files are. Each part begins with its line marker."""
        spans = pairwise([*self._starts, len(self.text)])
        for marker, span in zip(self._markers, spans, strict=True):
            if marker[2] in self._own_files:
                yield span

    def is_own(self, offset: int) -> bool:
        return self._marker(offset)[2] in self._own_files

    def marker_for(self, offset: int) -> bytes:
        """A line marker after which the text from `offset` has its own place."""
        marker = self._marker(offset)
        return b"\n# %d %s%s\n" % (self._line(offset), marker[2], marker[3] or b"")

    def piece(self, start: int, end: int) -> bytes:
        """Text that can stand anywhere: its markers neither enter nor leave a file."""
        body = _MARKER.sub(rb"\n# \1 \2\3", self.text[start:end])
        return self.marker_for(start) + body

    def refusal(self, offset: int, reason: str) -> BuildError:
        file = marker_path(self._marker(offset)[2][1:-1])
        error = BuildError(f"{file}:{self._line(offset)}: error: {reason}")
        error.diagnostic = reason
        return error

    def after_brackets(self, start: int) -> int:
        """The end of the brackets that open at `start`."""
        depth = 0
        for bracket in _BRACKET.finditer(self.code, start):
            depth += 1 if bracket[0] in b"([{" else -1
            if depth == 0:
                return bracket.end()
        return len(self.code)

    def scope_end(self, start: int) -> int:
        """Of the braces that `start` is in, or of the unit."""
        return next((t.end for t in self.tokens(start) if t.text == b"}"), len(self.code))

    def callee_start(self, end: int) -> int | None:
        """Of what is called at `end`, such as `a::b<T>`, `(*pointer)` or `plan.kernels[i]`.

        None unless a statement starts there, since a `<` or `>` may also be a comparison.
        """
        near = _TOKEN.finditer(self.code, max(0, end - _LONGEST_CALLEE), end)
        start, brackets, angles, is_whole = end, 0, 0, False
        for token in reversed([*near]):
            text, is_inside = token[0], brackets or angles
            if text == b";" and is_inside:
                break
            if not is_inside:
                if text in _BEFORE_STATEMENT:  # In `if (a) (b)`, only `(b)` is called.
                    is_head = text in (b"if", b"constexpr", b"for", b"while")
                    return self.after_brackets(start) if is_head else start
                joins = text in (b"::", b".", b"->", b"template")
                if not joins and (is_whole or not re.match(rb"[\w\\\x80-\xff)\]>]", text)):
                    return start if text in (b";", b"{", b"}", b")", b":") else None
                is_whole = not joins and text not in b")]>"
            brackets += (text in b")]}") - (text in b"([{")
            angles += 0 if brackets else (text == b">") - (text == b"<")
            start = token.start()
        return None

    def tokens(self, start: int, end: int | None = None) -> Iterator[Token]:
        """Those outside brackets, without attributes."""
        while found := _TOKEN.search(self.code, start, len(self.code) if end is None else end):
            start = found.end()
            if found["attribute"]:
                start = self.after_brackets(found.start() if found[0] == b"[" else start)
                continue
            if found[0] in (b"(", b"[", b"{"):
                start = self.after_brackets(found.start())
            yield Token(found[0], found.start(), start)

    def declarator_tokens(self, start: int) -> Iterator[Token]:
        """Likewise, and outside template arguments."""
        depth, has_value = 0, False
        for token in self.tokens(start):
            has_value = token.text == b"=" or (has_value and token.text != b",")
            if token.text in (b"<", b">") and not has_value:
                depth = max(0, depth + (1 if token.text == b"<" else -1))
            elif depth == 0 or token.text == b";":
                yield token

    def body(self, start: int) -> Token | None:
        """Of the function or lambda whose head `start` is in, if it has one."""
        has_initialisers, previous = False, b""
        for token in self.tokens(start):
            if token.text in (b";", b")", b"}"):
                break
            has_initialisers |= token.text == b":"
            if token.text == b"{" and (not has_initialisers or previous in (b"(", b"{", b".")):
                return token
            previous = token.text
        return None

    def _marker(self, offset: int) -> re.Match[bytes]:
        return self._markers[max(0, bisect_right(self._starts, offset) - 1)]

    def _line(self, offset: int) -> int:
        marker = self._marker(offset)
        return max(0, int(marker[1]) + self.text.count(b"\n", marker.end(), offset) - 1)
