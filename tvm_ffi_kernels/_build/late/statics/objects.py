"""Reads object files, and archives of them."""

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from ...cache.inputs import read

_SYMBOLS, _RELOCATIONS, _NO_BITS, _LONG_INDEXES = 2, 4, 8, 18
_WRITABLE, _WEAK = 1, 2
_FUNCTION_KINDS, _VARIABLE_KINDS = (2, 10), (1, 5, 6)
# These stand in a field for a section's index.
_ABSOLUTE, _COMMON, _TOO_LARGE = 0xFFF1, 0xFFF2, 0xFFFF
_ARCHIVE, _THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
_HEADER = 60  # of an archive's member


class Section(NamedTuple):
    name: str
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int

    @property
    def is_writable(self) -> bool:
        return bool(self.flags & _WRITABLE) and not self.name.startswith(".data.rel.ro")


class Symbol(NamedTuple):
    name: str  # a character for each byte, as the lengths in a mangled name count bytes
    is_local: bool
    is_weak: bool
    is_function: bool
    is_variable: bool
    section: int  # 0 if it is defined elsewhere


class ObjectFile:
    """One that was compiled with -flto holds no machine code, and is not `is_readable`."""

    def __init__(self, content: bytes, label: str) -> None:
        self.label = label
        self._content = content
        self.is_readable = content.startswith(b"\x7fELF") and b"\0__gnu_lto_slim\0" not in content
        self.sections = self._read_sections() if self.is_readable else []
        self.symbols = list(self._read_symbols())
        self._relocations = {s.info: s for s in self.sections if s.type == _RELOCATIONS}
        self.held_by: dict[int, list[Symbol]] = {}  # the functions and variables of each section
        for symbol in self.symbols:
            if symbol.section and (symbol.is_function or symbol.is_variable):
                self.held_by.setdefault(symbol.section, []).append(symbol)
        self.exported = {s.name: s.section for s in self.symbols if s.section and not s.is_local}

    def used_by(self, section: int) -> list[Symbol]:
        table = self._relocations.get(section)
        rows = struct.iter_unpack("<12xI8x", self.content(table)) if table else ()
        return [self.symbols[index] for (index,) in set(rows)]

    def content(self, section: Section) -> bytes:
        return self._content[section.offset : section.offset + section.size]

    def _read_sections(self) -> list[Section]:
        table, count, names = struct.unpack_from("<40xQ12xHH", self._content)
        size, link = struct.unpack_from("<32xQI", self._content, table)
        count, names = count or size, link if names == _TOO_LARGE else names
        rows = list(struct.iter_unpack("<IIQ8xQQII16x", self._content[table : table + 64 * count]))
        return [Section(self._string(rows[names][3] + at), *rest) for at, *rest in rows]

    def _read_symbols(self) -> Iterator[Symbol]:
        indexes = b"".join(self.content(s) for s in self.sections if s.type == _LONG_INDEXES)
        for table in [each for each in self.sections if each.type == _SYMBOLS]:
            strings = self.sections[table.link].offset
            rows = struct.iter_unpack("<IBxH16x", self.content(table))
            for row, (at, info, section) in enumerate(rows):
                if section == _ABSOLUTE:
                    section = 0
                elif section == _COMMON:  # the linker will give it a place
                    section = len(self.sections)
                    self.sections.append(Section(".bss", _NO_BITS, _WRITABLE, 0, 0, 0, 0))
                elif section == _TOO_LARGE:
                    (section,) = struct.unpack_from("<I", indexes, 4 * row)
                name, kind = self._string(strings + at), info & 15
                yield Symbol(
                    name,
                    info < 16,
                    info >> 4 == _WEAK,
                    kind in _FUNCTION_KINDS,
                    kind in _VARIABLE_KINDS,
                    section,
                )

    def _string(self, at: int) -> str:
        return self._content[at : self._content.find(b"\0", at)].decode("latin-1")


class Archive:
    """A member is read only when it is asked for, by a symbol in the archive's index."""

    def __init__(self, content: bytes, path: str) -> None:
        self._content, self._path = content, path
        self._members: dict[int, ObjectFile] = {}
        kind, index = self._entry(len(_ARCHIVE))
        self._long_names = self._entry(len(_ARCHIVE) + _HEADER + len(index) + len(index) % 2)[1]
        self._places: dict[str, list[int]] = {}
        if layout := {"/": ">I", "/SYM64/": ">Q"}.get(kind):
            width = struct.calcsize(layout)
            end = width * (1 + struct.unpack_from(layout, index)[0])
            names = index[end:].decode("latin-1").split("\0")
            for (at,), name in zip(
                struct.iter_unpack(layout, index[width:end]), names, strict=False
            ):
                self._places.setdefault(name, []).append(at)

    def defining(self, symbol: str) -> Iterator[ObjectFile]:
        for at in self._places.get(symbol, ()):
            if at not in self._members:
                self._members[at] = self._member(at)
            yield self._members[at]

    def _member(self, at: int) -> ObjectFile:
        name, content = self._entry(at)
        if name.startswith("/"):
            name = os.fsdecode(self._long_names[int(name[1:].rstrip(" /")) :].partition(b"\n")[0])
        folder, archive = os.path.split(self._path)
        name = name.removesuffix("/")
        if self._content.startswith(_THIN_ARCHIVE):
            content = read(os.path.join(folder, name))
        return ObjectFile(content, f"{archive}({os.path.basename(name)})")

    def _entry(self, at: int) -> tuple[str, bytes]:
        header, start = self._content[at : at + _HEADER], at + _HEADER
        size = int(header[48:58] or 0)
        return os.fsdecode(header[:16].rstrip()), self._content[start : start + size]


def read_linked(path: str) -> ObjectFile | Archive:
    content = read(path)
    if content.startswith((_ARCHIVE, _THIN_ARCHIVE)):
        return Archive(content, path)
    return ObjectFile(content, os.path.basename(path))
