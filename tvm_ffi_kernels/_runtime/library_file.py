"""Reads a library's file, and checks it before dlopen sees it.

dlopen would crash on a damaged file, and would run the constructors of one that is not ours.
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
_NEEDED, _INIT, _SONAME, _RUN_PATHS = 1, 12, 14, (15, 29)  # tags in the dynamic section
# For DT_INIT_ARRAY and its size. Keep these in step with csrc/support/initialisers.h.
_GUARDED_TAGS = {25: 0x6074666B, 27: 0x6074666D}
INITIALISER = "__tfk_initialise"
# Code, data, relocations and constructor lists, which patchelf and strip leave as they are.
_CHECKED_TYPES = (1, 4, 14, 15)
_LOADED = 2
_WEAK, _UNIQUE = 2, 10  # how a symbol is bound
_SEAL = b"\0tfk-sum-v1\0"
_DAMAGED = "it is damaged ({}); build or install it again"
_NOT_OURS = "it was not built with the headers of tvm_ffi_kernels"
_FROM_APACHE = "; load it with apache-tvm-ffi, or build its sources with tvm_ffi_kernels.load"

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


class Elf:
    """Any shared library's symbols, and what it links. Raises OSError if it is unfit."""

    def __init__(self, content: _Content) -> None:
        self._content = content
        self._sections = sections = _sections(content)
        table = next((section for section in sections if section.type == _SYMBOLS), None)
        if table is None or table.size % 24 or table.link >= len(sections):
            raise OSError(_DAMAGED.format("its table of symbols is gone"))
        strings = sections[table.link]
        # Its own, and those of its symbols, their versions and the libraries that it links.
        self.names = content[strings.offset : strings.offset + strings.size]

    @classmethod
    def open(cls, path: str) -> Elf:
        with open(path, "rb") as file:
            return cls(_mapped(file.fileno()))

    def linked(self) -> list[str]:
        return self._dynamic(_NEEDED)

    def soname(self) -> str | None:
        return next(iter(self._dynamic(_SONAME)), None)

    def run_path(self, origin: str) -> list[str]:
        folders = (folder for path in self._dynamic(*_RUN_PATHS) for folder in path.split(":"))
        return [each.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for each in folders]

    def defined(self) -> set[bytes]:
        return {name for name, section, _ in self._symbols() if section}

    def exports_a_function(self) -> bool:
        return any(name.startswith(b"__tvm_ffi_") for name in self.defined())

    def undefined(self) -> list[tuple[bytes, str | None]]:
        """Each symbol, with the library that it is from if it has a version."""
        # A library's row says how many versions it has, and how far on their rows start.
        rows = self._rows(_NEEDED_VERSIONS, "<2xHIII")
        libraries: dict[int, str] = {}
        row = 0
        while row < len(rows):
            count, name, to_versions, to_next = rows[row]
            for _, flags_and_index, _, _ in rows[row + to_versions // 16 :][:count]:
                libraries[flags_and_index >> 16] = os.fsdecode(self._string(name))
            row += to_next // 16 or len(rows)
        versions = [version for (version,) in self._rows(_SYMBOL_VERSIONS, "<H")]
        origins = dict(enumerate(map(libraries.get, versions)))
        symbols = enumerate(self._symbols())
        return [(name, origins.get(i)) for i, (name, section, _) in symbols if name and not section]

    def checksum(self) -> int:
        """Of the code, data and symbols. It is a sum, because patchelf may reorder sections."""
        checked = [s for s in self._sections if s.flags & _LOADED and s.type in _CHECKED_TYPES]
        with memoryview(self._content) as view:
            total = sum(crc32(view[s.offset : s.offset + s.size]) for s in checked)
        total += sum(crc32(name) + address for name, _, address in self._symbols() if name)
        return total % 2**32

    def guard_initialisers(self, copy: bytearray) -> None:
        """Takes the list of initialisers from the system's loader, and gives it to INITIALISER."""
        guards = [at for name, _, at in self._symbols() if name == INITIALISER.encode()]
        rows = self._rows(_DYNAMIC, "<qQ")
        if any((_INIT, guard) in rows for guard in guards):
            start = next(section.offset for section in self._sections if section.type == _DYNAMIC)
            for index, (tag, _) in enumerate(rows):
                struct.pack_into("<q", copy, start + 16 * index, _GUARDED_TAGS.get(tag, tag))

    def keep_statics_apart(self, copy: bytearray) -> None:
        """g++ makes an inline function's statics one for the whole process.

        So a static library that was rebuilt would get those of the module before.
        """
        table = next(section for section in self._sections if section.type == _SYMBOLS)
        for at in range(table.offset + 4, table.offset + table.size, 24):
            if copy[at] >> 4 == _UNIQUE:
                copy[at] = _WEAK << 4 | copy[at] & 15

    def verify(self) -> int:
        """Gives the checksum, or raises OSError unless this is an intact library of ours."""
        checksum, content = self.checksum(), self._content
        # Only the gaps between sections are searched: a library's data could hold the same bytes.
        gap_end = len(content)
        for section in sorted(self._sections, key=lambda section: -section.offset):
            at = content.rfind(_SEAL, section.offset + section.size, gap_end)
            if at >= 0 and content[at : at + len(_SEAL) + 4] != _seal_for(checksum):
                raise OSError(_DAMAGED.format("its checksum is wrong"))
            gap_end = section.offset
        if b"__tfk_library" not in self.defined():
            raise OSError(_NOT_OURS + _FROM_APACHE * self.exports_a_function())
        return checksum

    def _symbols(self) -> list[tuple[bytes, int, int]]:
        """The name, section and address of each. An undefined one has section 0."""
        rows = self._rows(_SYMBOLS, "<I2xHQ8x")
        return [(self._string(at), section, address) for at, section, address in rows]

    def _dynamic(self, *tags: int) -> list[str]:
        rows = self._rows(_DYNAMIC, "<qQ")
        return [os.fsdecode(self._string(at)) for tag, at in rows if tag in tags]

    def _rows(self, kind: int, layout: str) -> list[tuple[int, ...]]:
        start, size = next(((s.offset, s.size) for s in self._sections if s.type == kind), (0, 0))
        size -= size % struct.calcsize(layout)
        return list(struct.iter_unpack(layout, self._content[start : start + size]))

    def _string(self, at: int) -> bytes:
        return self.names[at : self.names.find(b"\0", at)]


class LibraryFile:
    """A file that is fit to load. Raises OSError for any other."""

    def __init__(self, path: str) -> None:
        self._path = path
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            self.elf = Elf(_mapped(file.fileno()))
        self.checksum = self.elf.verify()
        self._identity = (status.st_dev, status.st_ino)
        if _loaded.get(self._identity, self.checksum) != self.checksum:
            raise OSError(
                "it was overwritten while this process had it loaded; start Python again, and "
                "next time remove the old file first"
            )

    def name_to_open(self) -> bytes:
        """dlopen caches by name, so each new file at one path gets another "/./" in its name.

        "/.//" tells the library that we will ask whether its initialisers failed.
        """
        earlier = _opened.setdefault(self._path, [])
        if self._identity not in earlier:
            earlier.append(self._identity)
        folder, name = os.path.split(self._path)
        return os.fsencode(f"{folder}{'/.' * earlier.index(self._identity)}/.//{name}")

    def note_loaded(self) -> None:
        _loaded[self._identity] = self.checksum


def sealed(content: bytes) -> bytes:
    """A library that has just been linked, made fit to share a process, with its checksum."""
    elf, copy = Elf(content), bytearray(content)
    elf.guard_initialisers(copy)
    elf.keep_statics_apart(copy)
    return bytes(copy) + _seal_for(elf.checksum())


def _seal_for(checksum: int) -> bytes:
    return _SEAL + checksum.to_bytes(4, "little")


def _mapped(file: int) -> _Content:
    if not os.fstat(file).st_size:
        raise OSError(_DAMAGED.format("empty"))
    return mmap.mmap(file, 0, access=mmap.ACCESS_READ)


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
