"""Makes one text of the host's and the device's views, which differ where __CUDA_ARCH__ is tested.

Each function gets the body that its side would have, and one that runs on both gets both.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from .unit import Token, Unit

_LAYOUT = re.compile(rb"\n#[^\n]*|\s+")
_HAS_MEMBERS = re.compile(
    rb'\bnamespace\b|\bextern\s*"\s*"\s*$|\b(?:struct|class|union)\b(?![^(]*\(.*\)[\w\s]*$)',
    re.DOTALL,
)
_DECLARED = re.compile(rb"(\w+)\s*(?:=|[\[{;])")


class _Statement(NamedTuple):
    unit: Unit
    start: int
    body: int  # where its braces open; `end` if it has none
    end: int

    @property
    def head(self) -> bytes:
        return self.unit.code[self.start : self.body]

    @property
    def code(self) -> bytes:
        return self.unit.code[self.start : self.end]

    @property
    def is_function(self) -> bool:
        return self.body < self.end and b"(" in self.head and not _HAS_MEMBERS.search(self.head)

    def spelling(self, end: int) -> bytes:
        return _LAYOUT.sub(b"", self.unit.text[self.start : end])

    def piece(self, start: int | None = None, end: int | None = None) -> bytes:
        return self.unit.piece(start or self.start, end or self.end)


def merged(host_text: bytes, device_text: bytes) -> bytes:
    if host_text == device_text:
        return host_text
    host, device = Unit(host_text), Unit(device_text)
    merger = _Merger()
    text = b"".join(merger.scope(_statements(host, 1, None), _statements(device, 1, None)))
    merger.check()
    return text + b"\n"


def _statements(unit: Unit, start: int, end: int | None) -> list[_Statement]:
    found = []
    for token in unit.tokens(start, end):
        if token.text in (b";", b"{"):
            body = token.start if token.text == b"{" else token.end
            found.append(_Statement(unit, start, body, token.end))
            start = token.end
    return found


class _Merger:
    def __init__(self) -> None:
        self._host_code: list[_Statement] = []
        self._device_only: dict[bytes, _Statement] = {}  # names that the host has otherwise

    def scope(self, host: list[_Statement], device: list[_Statement]) -> Iterator[bytes]:
        ours, theirs = ([each.spelling(each.body) for each in side] for side in (host, device))
        for kind, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
            if kind == "equal":
                for pair in zip(host[a:b], device[c:d], strict=True):
                    yield from self._statement(*pair)
                continue
            for each in device[c:d]:
                yield each.piece()
            names = {name for each in device[c:d] for name in _declared(each)}
            for each in host[a:b]:
                if clashing := names.intersection(_declared(each)):
                    self._device_only |= dict.fromkeys(clashing, each)
                else:
                    self._host_code.append(each)
                    yield each.piece()

    def check(self) -> None:
        for name, declaration in self._device_only.items():
            for each in self._host_code:
                if each.unit.is_own(each.end - 1) and re.search(rb"\b%s\b" % name, each.code):
                    raise declaration.unit.refusal(
                        declaration.end - 1,
                        f"{name.decode()} depends on __CUDA_ARCH__ and host code uses it, but the "
                        "simulator compiles both sides as one; test __CUDA_ARCH__ inside functions",
                    )

    def _statement(self, host: _Statement, device: _Statement) -> Iterator[bytes]:
        on_device = re.search(rb"__(?:device|global)__", host.head)
        on_host = not on_device or b"__host__" in host.head
        has_members = host.body < host.end and _HAS_MEMBERS.search(host.head)
        is_same = host.spelling(host.end) == device.spelling(device.end)
        if has_members and (not is_same or host.unit.is_own(host.body)):
            yield host.piece(end=host.body + 1)
            inner = (_statements(each.unit, each.body + 1, each.end - 1) for each in (host, device))
            if b"enum" in host.head.split():
                yield device.piece(device.body + 1, device.end - 1)
            else:
                yield from self.scope(*inner)
            yield b"}"
            return
        if host.is_function and on_host:
            self._host_code.append(host)
        if is_same or not host.is_function:
            if not is_same:
                self._device_only |= dict.fromkeys(_declared(host), host)
            yield device.piece()
        elif not on_host:
            yield device.piece()
        elif not on_device and not re.search(rb"\bconstexpr\b", host.head):
            at = host.start
            for ours, theirs in zip(_device_lambdas(host), _device_lambdas(device), strict=False):
                yield host.piece(at, ours.start) + device.piece(theirs.start, theirs.end)
                at = ours.end
            yield host.piece(at)
        else:
            yield host.piece(end=host.body) + b"{ if (::tfk::detail::sim::RunsOnDevice())"
            yield device.piece(device.body) + b"else" + host.piece(host.body) + b"}"


def _device_lambdas(function: _Statement) -> Iterator[Token]:
    """Their bodies."""
    at = function.body
    while (at := function.unit.code.find(b"__device__", at, function.end)) >= 0:
        if body := function.unit.body(at):
            yield body
        at = body.end if body else at + 1


def _declared(statement: _Statement) -> list[bytes]:
    """Its name, or for a function all of its head, which tells overloads apart."""
    if statement.is_function:
        return [statement.spelling(statement.body)]
    found = _DECLARED.search(statement.code)
    return [found[1]] if found else []
