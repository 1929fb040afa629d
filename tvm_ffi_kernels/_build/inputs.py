"""The files that shaped a binary, and whether they still are what they were.

Content decides. The user's files are read on every load. Only for the toolchain's files, and for
large ones, does an unchanged inode, size, mtime and ctime stand in for reading them; no program
can set a ctime.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from hashlib import blake2b
from typing import NamedTuple, TypedDict

from .toolchain import which

_LARGE = 1 << 20
_PROGRAM_SAMPLE = 1 << 16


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

    def record(self, is_toolchain: bool) -> list[str]:
        """The digest, and the stamp too if that may stand in for the content."""
        trusted = (is_toolchain or self.size > _LARGE) and self.settled_ns < self.read_ns
        return [self.digest, self.stamp] if trusted else [self.digest]


class Snapshot:
    """Files as they were when first looked at, so that all of one load sees the same content."""

    def __init__(self) -> None:
        self.seen: dict[tuple[str, bool], Seen | None] = {}

    def look(self, path: str, known: list[str] | None = None, program: bool = False) -> Seen | None:
        """None if there is no such file. `known` is an earlier record of it."""
        if (path, program) not in self.seen:
            self.seen[path, program] = look(path, known, program)
        return self.seen[path, program]


def look(path: str, known: list[str] | None, program: bool) -> Seen | None:
    now = time.time_ns()
    try:
        if known and len(known) == 2 and _stamp(status := os.stat(path)) == known[1]:
            return Seen(known[0], known[1], status.st_size, 0, now)
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(file)
            content = _content_digest(file, status.st_size, program)
        finally:
            os.close(file)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return None
    # File times advance by the kernel's tick, or on some file systems by up to two seconds.
    tick = 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return Seen(content, _stamp(status), status.st_size, status.st_ctime_ns + tick, now)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _content_digest(file: int, size: int, program: bool) -> str:
    hasher = blake2b(digest_size=16)
    if program and size > 2 * _PROGRAM_SAMPLE:
        # Compilers run to hundreds of megabytes. The two ends hold the build ID, which is the
        # linker's own hash of the content, and the section table.
        for offset in (0, size - _PROGRAM_SAMPLE):
            hasher.update(os.pread(file, _PROGRAM_SAMPLE, offset))
        hasher.update(b"%d" % size)
    else:
        while chunk := os.read(file, min(size + 1, _LARGE)):
            hasher.update(chunk)
    return hasher.hexdigest()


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
        self._longest_first = sorted(self.paths.items(), key=lambda root: -len(root[1]))

    def name_of(self, path: str) -> str | None:
        return next((name for name, root in self._longest_first if is_inside(path, root)), None)

    def spell(self, path: str) -> str:
        name = self.name_of(path)
        return name + path[len(self.paths[name].rstrip("/")) :] if name else path

    def locate(self, spelled: str) -> str:
        if not spelled.startswith("<"):
            return spelled
        name, slash, rest = spelled.partition("/")
        return self.paths.get(name, name).rstrip("/") + slash + rest or "/"


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Section(TypedDict):
    files: dict[str, list[str]]  # path: Seen.record
    programs: dict[str, list[str]]  # a path, or a name to find on PATH: Seen.record
    absent: dict[str, list[str]]  # folder: names that would have been used, had they been there
    fixed: dict[str, str]  # path: where it must still be, as the binary holds its location


class Inputs(TypedDict):
    own: Section  # the user's files and our headers
    toolchain: Section


def no_inputs() -> Inputs:
    return Inputs(
        own=Section(files={}, programs={}, absent={}, fixed={}),
        toolchain=Section(files={}, programs={}, absent={}, fixed={}),
    )


def add_inputs(total: Inputs, part: Inputs, rename: Callable[[str], str] = str) -> Inputs:
    """Adds `part` to `total`, with each path passed through `rename`, and returns `total`."""
    for into, section in ((total["own"], part["own"]), (total["toolchain"], part["toolchain"])):
        into["files"].update((rename(path), seen) for path, seen in section["files"].items())
        into["programs"].update((rename(name), seen) for name, seen in section["programs"].items())
        into["fixed"].update((rename(path), place) for path, place in section["fixed"].items())
        for folder, names in section["absent"].items():
            folder = rename(folder)
            into["absent"][folder] = sorted({*into["absent"].get(folder, ()), *names})
    return total


def difference(section: Section, roots: Roots, snapshot: Snapshot) -> str | None:
    """The first way in which the files are not as recorded, in words."""
    for spelled, place in section["fixed"].items():
        if roots.locate(spelled) != place:
            return f"it holds the path {place}, which is now {roots.locate(spelled)}"
    for spelled, known in section["files"].items():
        seen = snapshot.look(path := roots.locate(spelled), known)
        if seen is None or seen.digest != known[0]:
            return f"{path} {'has changed' if seen else 'is missing'}"
    for spelled, known in section["programs"].items():
        name = roots.locate(spelled)
        seen = snapshot.look(locate_program(name), known, program=True)
        if seen is None or seen.digest != known[0]:
            return f"{name} {'has changed' if seen else 'is missing'}"
    for spelled, names in section["absent"].items():
        folder = roots.locate(spelled)
        if found := present(folder, names):
            return f"{os.path.join(folder, found[0])} is new"
    return None


def locate_program(name: str) -> str:
    return name if "/" in name else which(name) or ""


def present(folder: str, names: Iterable[str]) -> list[str]:
    """Those of the relative paths that are files in the folder."""
    try:
        children = {"..", ".", *os.listdir(folder)}
    except (FileNotFoundError, NotADirectoryError):
        return []
    except PermissionError:  # a folder can be searchable without being readable
        children = {name.partition("/")[0] for name in names}
    return [
        name
        for name in names
        if name.partition("/")[0] in children and os.path.isfile(f"{folder}/{name}")
    ]
