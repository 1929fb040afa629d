"""What must be known of a library's file before the system's loader sees it.

That loader would crash on a damaged file, and would run a stranger's constructors.
"""

from __future__ import annotations

import mmap
import os
import struct
from binascii import crc32
from typing import NamedTuple

_Content = bytes | mmap.mmap

_SHARED_OBJECT = 3
_MACHINES = {3: "i686", 21: "ppc64le", 22: "s390x", 62: "x86_64", 183: "aarch64", 243: "riscv64"}
_STRINGS, _DYNAMIC, _NO_BITS, _SYMBOLS = 3, 6, 8, 11
_NEEDED_VERSIONS, _SYMBOL_VERSIONS = 0x6FFFFFFE, 0x6FFFFFFF
_NEEDED, _RUN_PATHS = 1, (15, 29)  # tags in the dynamic section
# Code, data, relocations and constructor lists, which patchelf and strip leave as they are.
_CHECKED_TYPES = (1, 4, 14, 15)
_LOADED = 2
_SEAL = b"\0tfk-sum-v1\0"
_DAMAGED = "it is damaged ({}); build or install it again"

# Each file that has been opened under a path, in order.
_opened: dict[str, list[tuple[int, int]]] = {}
# The checksum that each file had when it was loaded. A loaded file's inode is never reused.
_loaded: dict[tuple[int, int], int] = {}


class _Section(NamedTuple):
    type: int
    flags: int
    offset: int
    size: int
    link: int


class LibraryFile:
    """A file that is fit to load. Raises OSError for any other."""

    def __init__(self, path: str) -> None:
        self._path = path
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            if not status.st_size:
                raise OSError(_DAMAGED.format("empty"))
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                self.checksum = verify(content)
        self._identity = (status.st_dev, status.st_ino)
        if _loaded.get(self._identity, self.checksum) != self.checksum:
            raise OSError(
                "it was overwritten while this process had it loaded; start Python again, and "
                "next time remove the old file first"
            )

    def name_to_open(self) -> bytes:
        """Given a name that it has seen, dlopen returns the old library, whatever the file is."""
        earlier = _opened.setdefault(self._path, [])
        if self._identity not in earlier:
            earlier.append(self._identity)
        folder, name = os.path.split(self._path)
        return os.fsencode(os.path.join(folder, *["."] * earlier.index(self._identity), name))

    def note_loaded(self) -> None:
        _loaded[self._identity] = self.checksum


class Linkage:
    """What any shared library takes from others, and gives them. Raises OSError if it is unfit."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise OSError(_DAMAGED.format("empty"))
            self._content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._sections = _sections(self._content)
        self._strings = self._sections[_symbol_table(self._sections).link]
        entries = self._rows(_DYNAMIC, "<qQ")
        self.needed = [self._string(at) for tag, at in entries if tag == _NEEDED]
        origin = os.path.dirname(path)
        self.run_path = [
            folder.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
            for tag, at in entries
            if tag in _RUN_PATHS
            for folder in self._string(at).split(":")
        ]

    def defined(self) -> set[str]:
        return {self._string(at) for at, section in self._rows(_SYMBOLS, "<I2xH16x") if section}

    def undefined(self) -> list[tuple[str, str | None]]:
        """Each symbol, with the library that it is from if it has a version."""
        # A library's row says how many versions it has, and how far on their rows start.
        rows = self._rows(_NEEDED_VERSIONS, "<2xHIII")
        libraries: dict[int, str] = {}
        row = 0
        while row < len(rows):
            count, name, to_versions, to_next = rows[row]
            for _, flags_and_index, _, _ in rows[row + to_versions // 16 :][:count]:
                libraries[flags_and_index >> 16] = self._string(name)
            row += to_next // 16 or len(rows)
        versions = [version for (version,) in self._rows(_SYMBOL_VERSIONS, "<H")]
        origins = dict(enumerate(map(libraries.get, versions)))
        return [
            (self._string(at), origins.get(index))
            for index, (at, section) in enumerate(self._rows(_SYMBOLS, "<I2xH16x"))
            if at and not section
        ]

    def _rows(self, kind: int, layout: str) -> list[tuple[int, ...]]:
        start, size = next(((s.offset, s.size) for s in self._sections if s.type == kind), (0, 0))
        size -= size % struct.calcsize(layout)
        return list(struct.iter_unpack(layout, self._content[start : start + size]))

    def _string(self, at: int) -> str:
        start = self._strings.offset + min(at, self._strings.size)
        return os.fsdecode(self._content[start : self._content.find(b"\0", start)])


def verify(content: _Content) -> int:
    """The checksum of a library's code, data and symbols. Raises OSError for an unfit one."""
    sections = _sections(content)
    symbols = _symbols(content, sections)
    checksum = _checksum(content, sections, symbols)
    # The seal is in no section, so that its spelling among a library's data is not taken for it.
    gap_end = len(content)
    for section in sorted(sections, key=lambda section: -section.offset):
        at = content.rfind(_SEAL, section.offset + section.size, gap_end)
        if at >= 0 and content[at : at + len(_SEAL) + 4] != _seal_for(checksum):
            raise OSError(_DAMAGED.format("its checksum is wrong"))
        gap_end = section.offset
    _check_is_ours(symbols)
    return checksum


def seal(path: str) -> None:
    """Appends the checksum to a library that has just been linked."""
    with open(path, "r+b") as file:
        content = file.read()
        sections = _sections(content)
        file.write(_seal_for(_checksum(content, sections, _symbols(content, sections))))


def _seal_for(checksum: int) -> bytes:
    return _SEAL + checksum.to_bytes(4, "little")


def _sections(content: _Content) -> list[_Section]:
    if content[:6] != b"\x7fELF\x02\x01":
        raise OSError("it is not a 64-bit ELF shared library")
    if len(content) < 64:
        raise OSError(_DAMAGED.format("truncated"))
    kind, machine, table, count, names = struct.unpack_from("<16xHH20xQ12xHH", content)
    if kind != _SHARED_OBJECT:
        raise OSError("it is not a shared library; link it with -shared")
    here = os.uname().machine
    if here in _MACHINES.values() and _MACHINES.get(machine) != here:
        built_for = _MACHINES.get(machine, "another processor")
        raise OSError(f"it is built for {built_for}, and this machine is {here}")
    if table + 64 * count > len(content):
        raise OSError(_DAMAGED.format("truncated"))
    rows = struct.iter_unpack("<4xIQ8xQQI20x", content[table : table + 64 * count])
    sections = [_Section(*row) for row in rows]
    if names >= count or sections[names].type != _STRINGS:
        raise OSError(_DAMAGED.format("its table of sections is gone"))
    sections = [s._replace(offset=0, size=0) if s.type == _NO_BITS else s for s in sections]
    if any(s.offset + s.size > len(content) for s in sections):
        raise OSError(_DAMAGED.format("truncated"))
    return sections


def _symbol_table(sections: list[_Section]) -> _Section:
    table = next((section for section in sections if section.type == _SYMBOLS), None)
    if table is None or table.size % 24 or table.link >= len(sections):
        raise OSError(_DAMAGED.format("its table of symbols is gone"))
    return table


def _symbols(content: _Content, sections: list[_Section]) -> list[tuple[bytes, int]]:
    """The name and address of each dynamic symbol that has a name; 0 for an undefined one."""
    table = _symbol_table(sections)
    strings = sections[table.link]
    names = content[strings.offset : strings.offset + strings.size]
    rows = struct.iter_unpack("<I4xQ8x", content[table.offset : table.offset + table.size])
    return [(names[at : names.find(b"\0", at)], address) for at, address in rows if at]


def _checksum(content: _Content, sections: list[_Section], symbols: list[tuple[bytes, int]]) -> int:
    """A sum, because patchelf may reorder sections."""
    checked = [s for s in sections if s.flags & _LOADED and s.type in _CHECKED_TYPES]
    with memoryview(content) as view:
        total = sum(crc32(view[s.offset : s.offset + s.size]) for s in checked)
    return (total + sum(crc32(name) + address for name, address in symbols)) % 2**32


def _check_is_ours(symbols: list[tuple[bytes, int]]) -> None:
    defined = [name for name, address in symbols if address]
    if b"__tfk_library" in defined:
        return
    reason = "it was not built with the headers of tvm_ffi_kernels"
    if any(name.startswith(b"__tvm_ffi_") for name in defined):
        reason += "; load it with apache-tvm-ffi, or build its sources with tvm_ffi_kernels.load"
    raise OSError(reason)
