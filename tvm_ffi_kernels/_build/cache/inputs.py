"""The files that shaped a binary, and whether they still are what they were.

The user's files are read and hashed on every load. Installed files (ours and the toolchain's) and
large ones are read only if their stamp has changed. A stamp is the inode, size, mtime and ctime,
and no program can set a ctime.
"""

import os
import time
from _blake2 import blake2b  # hashlib would load OpenSSL, which takes longer than a cached load
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple, TypedDict

from ..._machine.programs import which
from ..._package import INCLUDE_FOLDER, SUPPORT_ARCHIVE
from ..._runtime.library_file import Elf
from ..flags import is_shared_library
from .searches import Search, children, held

_LARGE = 1 << 20
_PROGRAM_SAMPLE = 1 << 16
UNSTEADY = ["changed during the build"]  # in place of a digest, so that no file will match

# Programs, large files and our archive, by path, device and stamp: a process reads each once.
_stamped: dict[tuple[str, int, str, bool], "Seen"] = {}


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=16).hexdigest()


def digest_of(*values: object) -> str:
    """For strings, numbers, and lists or tuples of them."""
    return digest(ascii(values).encode())


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


class Seen(NamedTuple):
    digest: str
    stamp: str
    size: int
    settled_ns: int  # a write after this moment must give the file another ctime
    read_ns: int
    content: bytes | None  # unless it is large, or a program

    def record(self, is_installed: bool) -> list[str]:
        """The digest, and the stamp too if that may stand in for the content."""
        trusted = (is_installed or self.size > _LARGE) and self.settled_ns < self.read_ns
        return [self.digest, self.stamp] if trusted else [self.digest]


class Snapshot:
    """Files as they were when first looked at, so that all of one load sees the same content."""

    def __init__(self) -> None:
        self.seen: dict[tuple[str, bool], Seen | None] = {}
        self.listed: dict[str, list[str] | None] = {}

    def look(self, path: str, program: bool = False) -> Seen | None:
        if (path, program) not in self.seen:
            self.seen[path, program] = look(path, program)
        return self.seen[path, program]

    def children(self, folder: str) -> list[str] | None:
        if folder not in self.listed:
            self.listed[folder] = children(folder)
        return self.listed[folder]

    def again(self) -> "Snapshot":
        """The same files, as they are now.

        One that is the same before and after a step is known to have been steady, however
        recently it was written.
        """
        snapshot = Snapshot()
        for path, is_program in self.seen:
            snapshot.look(path, is_program)
        snapshot.listed = {folder: children(folder) for folder in self.listed}
        return snapshot


def look(path: str, program: bool = False) -> Seen | None:
    """None if there is no such file."""
    now = time.time_ns()
    try:
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(file)
            stamp, size = stamp_of(status), status.st_size
            key = (path, status.st_dev, stamp, program)
            if key in _stamped:
                return _stamped[key]
            names = program and _names_in_library(path)
            found, content = (names, None) if names else _digest_and_content(file, size, program)
        finally:
            os.close(file)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return None
    seen = Seen(found, stamp, size, settled_ns(status), now, content)
    if (content is None or path == SUPPORT_ARCHIVE) and seen.settled_ns < now:
        _stamped[key] = seen
    return seen


def _names_in_library(path: str) -> str | None:
    """A shared library is read again at each load, so only what a link takes from it matters."""
    with suppress(OSError):
        return digest(Elf.open(path).names) if is_shared_library(path) else None
    return None


def settled_ns(status: os.stat_result) -> int:
    # File times advance by the kernel's tick, or on some file systems by up to two seconds.
    tick = 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return status.st_ctime_ns + tick


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _digest_and_content(file: int, size: int, program: bool) -> tuple[str, bytes | None]:
    hasher, kept = blake2b(digest_size=16), []
    if program and size > 2 * _PROGRAM_SAMPLE:
        # Compilers run to hundreds of megabytes. The two ends hold the build ID, which is the
        # linker's own hash of the content, and the section table.
        for offset in (0, size - _PROGRAM_SAMPLE):
            hasher.update(os.pread(file, _PROGRAM_SAMPLE, offset))
        hasher.update(b"%d" % size)
    else:
        while chunk := os.read(file, min(size + 1, _LARGE)):
            hasher.update(chunk)
            if size <= _LARGE:
                kept.append(chunk)
    return hasher.hexdigest(), None if program or size > _LARGE else b"".join(kept)


class Roots:
    """Names for the folders that a project may be moved with, so that records hold no location.

    A folder inside another is named through the outer one. Each file thus has one spelling, and
    how the folders nest is part of any key that spells them.
    """

    def __init__(self, folders: Iterable[str], installed: Mapping[str, str]) -> None:
        distinct = list(dict.fromkeys(folders))
        outer = [f for f in distinct if not any(is_inside(f, o) for o in distinct if o != f)]
        self.user = {f"<{index}>": folder for index, folder in enumerate(outer)}
        self.paths = {**self.user, **installed}
        self._bases = {name: root.rstrip("/") for name, root in self.paths.items()}
        self._longest_first = sorted(self._bases.items(), key=lambda root: -len(root[1]))

    def name_of(self, path: str) -> str | None:
        for name, base in self._longest_first:
            if path.startswith(base) and is_inside(path, self.paths[name]):
                return name
        return None

    def spell(self, path: str) -> str:
        name = self.name_of(path)
        return name + path[len(self._bases[name]) :] if name else path

    def locate(self, spelled: str) -> str:
        if not spelled.startswith("<"):
            return spelled
        name, slash, rest = spelled.partition("/")
        return self._bases.get(name, name) + slash + rest or "/"


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Section(TypedDict):
    files: dict[str, list[str]]  # path: Seen.record
    programs: dict[str, list[str]]  # and shared libraries. A path, or a name on PATH: Seen.record
    absent: list[str]  # what the assembler or linker would have used, had it been there
    fixed: dict[str, str]  # path: where it must still be, as the build depends on its location


class Inputs(TypedDict):
    own: Section  # the user's files and our headers
    toolchain: Section
    searches: list[Search]


def no_inputs() -> Inputs:
    return Inputs(
        own=Section(files={}, programs={}, absent=[], fixed={}),
        toolchain=Section(files={}, programs={}, absent=[], fixed={}),
        searches=[],
    )


def merged(parts: Iterable[Inputs], rename: Callable[[str], str] = str) -> Inputs:
    """With each path passed through `rename`."""
    total = no_inputs()
    for part in parts:
        _add_section(total["own"], part["own"], rename)
        _add_section(total["toolchain"], part["toolchain"], rename)
        for search in part["searches"]:
            listings = [[rename(folder), *rest] for folder, *rest in search["listings"]]
            if (search := Search({**search, "listings": listings})) not in total["searches"]:
                total["searches"].append(search)
    return total


def _add_section(into: Section, section: Section, rename: Callable[[str], str]) -> None:
    for kind in ("files", "programs"):
        records = into[kind]
        for path, known in section[kind].items():
            if records.setdefault(path := rename(path), known)[0] != known[0]:
                records[path] = UNSTEADY
    into["absent"] += map(rename, section["absent"])
    into["fixed"].update((rename(path), place) for path, place in section["fixed"].items())


def difference(section: Section, roots: Roots, snapshot: Snapshot) -> str | None:
    """The first way in which the files are not as recorded, in words."""
    for spelled, place in section["fixed"].items():
        if roots.locate(spelled) != place:
            return f"it holds the path {place}, which is now {roots.locate(spelled)}"
    for kind in ("files", "programs"):
        for spelled, known in section[kind].items():
            name = roots.locate(spelled)
            path = locate_program(name)
            if not has_stamp(path, known):
                seen = snapshot.look(path, program=kind == "programs")
                if seen is None or seen.digest != known[0]:
                    return f"{name} {'has changed' if seen else 'is missing'}"
    new = next(filter(os.path.isfile, map(roots.locate, section["absent"])), None)
    return new and f"{new} is new"


def doubt(
    search: Search, locate: Callable[[str], str], snapshot: Snapshot, with_toolchain: bool = True
) -> str | None:
    """A name that has appeared or vanished, in words. Installed folders have a stamp."""
    names: set[str] = set()
    for spelled, prefix, known, *stamp in search["listings"]:
        folder = locate(spelled)
        counts = with_toolchain or not stamp or is_inside(folder, INCLUDE_FOLDER)
        if counts and not has_stamp(folder, [known, *stamp]):
            names = names or set(search["names"].split("\n"))
            now = held(folder, snapshot.children(folder), prefix, names)
            if "\n".join(now) != known:
                name = min(set(now).symmetric_difference(known.split("\n")) - {""})
                return f"{os.path.join(folder, name)} {'is new' if name in now else 'is missing'}"
    return None


def has_stamp(path: str, known: list[str]) -> bool:
    try:
        return len(known) == 2 and stamp_of(os.stat(path)) == known[1]
    except OSError:
        return False


def locate_program(name: str) -> str:
    return name if "/" in name else which(name) or ""
