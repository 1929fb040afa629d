"""Reads object files, and archives of them."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_SYMBOLS, _RELOCATIONS, _NO_BITS, _LONG_INDEXES = 2, 4, 8, 18
_WRITABLE = 1
_ESCAPE = 0xFFFF  # in place of a section's index, when that is too large for its field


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
    name: str
    is_local: bool
    is_variable: bool
    section: int  # 0 if it is defined elsewhere


class ObjectFile:
    def __init__(self, content: bytes) -> None:
        self._content = content
        table, count, names = struct.unpack_from("<40xQ12xHH", content)
        size, link = struct.unpack_from("<32xQI", content, table)
        count, names = count or size, link if names == _ESCAPE else names
        rows = list(struct.iter_unpack("<IIQ8xQQII16x", content[table : table + 64 * count]))
        self.sections = [Section(self._string(rows[names][3] + at), *rest) for at, *rest in rows]
        self.symbols = list(self._read_symbols())
        self._relocations = {s.info: s for s in self.sections if s.type == _RELOCATIONS}

    def used_by(self, section: int) -> list[Symbol]:
        table = self._relocations.get(section)
        rows = struct.iter_unpack("<12xI8x", self.content(table)) if table else ()
        return [self.symbols[index] for (index,) in set(rows)]

    def content(self, section: Section) -> bytes:
        size = 0 if section.type == _NO_BITS else section.size
        return self._content[section.offset : section.offset + size]

    def _read_symbols(self) -> Iterator[Symbol]:
        for table in (each for each in self.sections if each.type == _SYMBOLS):
            strings = self.sections[table.link].offset
            for at, info, section in struct.iter_unpack("<IBxH16x", self.content(table)):
                yield Symbol(self._string(strings + at), info < 16, info & 15 in (1, 6), section)

    def _string(self, at: int) -> str:
        return self._content[at : self._content.find(b"\0", at)].decode(errors="replace")
