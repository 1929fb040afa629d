"""Reads `[[tfk::launch(...)]]`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LAUNCH = re.compile(rb"\[\[(?:[^][]*?,)??\s*(tfk\s*::\s*(\w+)\s*\()")
_BRACKET = re.compile(rb"[()]")


class Attribute(NamedTuple):
    name: str
    start: int  # an offset in the code
    arguments: int
    end: int  # past the closing parenthesis


def attributes_in(code: bytes, start: int, end: int) -> Iterator[Attribute]:
    for found in _LAUNCH.finditer(code, start, end):
        depth = 1
        for bracket in _BRACKET.finditer(code, found.end(), end):
            depth += 1 if bracket[0] == b"(" else -1
            if not depth:
                yield Attribute(found[2].decode(), found.start(1), found.end(), bracket.end())
                break
