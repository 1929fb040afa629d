"""The folder in which built files are kept.

    tfk-v1/libraries/<name>-<key>/<name>.<digest>.json   a record: what the file was built from
                                  <name>.<digest>.so     the file
           objects/, scans/                              the same, for each unit
           sources/                                      inline text, for debuggers
           logs/, work/, locks, growth

An entry never changes. A record is named for its own digest and holds that of its file, so damage
to either shows, and the entry is passed over. The file is renamed into place first and the record
last, so a reader needs no lock, and an interrupted writer leaves nothing that can be found.
"""

import json
import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ..._errors import ToolchainError, with_remedy
from .inputs import digest, look, read
from .locks import Locks

FORMAT = "tfk-v1"
SUFFIXES = {"libraries": ".so", "objects": ".o", "scans": ".scan"}


class Entry(NamedTuple):
    path: str
    record: dict[str, Any]

    def is_intact(self) -> bool:
        seen = look(self.path)
        return seen is not None and seen.digest == self.record["digest"]

    def note_use(self) -> None:
        with suppress(OSError):  # the cache may be read-only
            os.utime(os.path.splitext(self.path)[0] + ".json")


class Cache:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        named = folder or os.environ.get("TFK_CACHE_DIR")
        self._is_default = not named
        self.folder = os.path.abspath(os.path.expanduser(named)) if named else _default_folder()
        self.root = os.path.join(self.folder, FORMAT)
        self.scratch = os.path.join(self.root, "work")  # for builds that are under way
        if self._is_default:
            _check_private(self.folder)

    def create(self) -> None:
        if self._is_default:
            os.makedirs(self.folder, mode=0o700, exist_ok=True)
            _check_private(self.folder)
        os.makedirs(self.scratch, exist_ok=True)

    def locks(self) -> Locks:
        return Locks(self.root + "/locks")

    def entries(self, kind: str, key: str) -> Iterator[Entry]:
        """Those with a sound record, the most recently used first."""
        folder = f"{self.root}/{kind}/{key}"
        try:
            names = [name for name in os.listdir(folder) if name.endswith(".json")]
        except OSError:
            return
        if len(names) > 1:
            names.sort(key=lambda name: -modified(f"{folder}/{name}"))
        for name in names:
            try:
                text = read(f"{folder}/{name}")
            except OSError:
                continue
            if name.endswith(f".{digest(text)}.json"):
                stem = name.removesuffix(".json")
                yield Entry(f"{folder}/{stem}{SUFFIXES[kind]}", json.loads(text))

    def publish(self, kind: str, key: str, file: str, facts: Mapping[str, object]) -> Entry:
        """Moves a file from a work folder into the cache."""
        record = {**facts, "digest": digest(read(file)), "created": time.time()}
        text = json.dumps(record, separators=(",", ":")).encode()
        with open(file + ".json", "wb") as stream:
            stream.write(text)
        folder = f"{self.root}/{kind}/{key}"
        stem = f"{folder}/{key.rpartition('-')[0]}.{digest(text)}"
        entry = Entry(stem + SUFFIXES[kind], record)
        if kind == "libraries":
            os.chmod(file, (mode := os.stat(file).st_mode) | (mode & 0o444) >> 2)  # as ld does
            self.locks().share(os.path.basename(stem))
        for source, target in ((file, entry.path), (file + ".json", stem + ".json")):
            while True:
                try:
                    os.makedirs(folder, exist_ok=True)
                    os.replace(source, target)
                    break
                except (FileNotFoundError, FileExistsError):  # a pruner removes empty folders
                    if not os.path.exists(source) or os.path.isfile(folder):
                        raise
        return entry


def key_name(name: str, key: str) -> str:
    """A key, behind as much of a name as any file system and locale can hold."""
    return f"{name.encode('ascii', 'replace').decode().replace('?', '_')[:64]}-{key}"


def modified(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0


def copy_into_place(source: str, target: str) -> None:
    """Replaces rather than overwrites: some process may have the old file mapped."""
    import shutil

    os.makedirs(os.path.dirname(target), exist_ok=True)
    temporary = f"{target}.{os.urandom(8).hex()}"
    try:
        shutil.copy(source, temporary)
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def remove_folder(folder: str) -> None:
    try:  # the usual case, without the cost of importing shutil
        for name in os.listdir(folder):
            os.unlink(f"{folder}/{name}")
        os.rmdir(folder)
    except OSError:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)


def _default_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):  # XDG says to ignore a relative one
        base = os.path.expanduser("~/.cache")
    if not os.path.isabs(base):
        problem = "this user has no home folder for the cache"
        raise with_remedy(ToolchainError, problem, "set TFK_CACHE_DIR")
    return os.path.join(base, "tvm-ffi-kernels")


def _check_private(folder: str) -> None:
    try:
        link, status = os.lstat(folder), os.stat(folder)
    except OSError:
        return
    if strangers := {link.st_uid, status.st_uid} - {os.geteuid()}:
        reason, remedy = f"belongs to another user (uid {strangers.pop()})", "remove it"
    elif status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        reason, remedy = "can be written by other users", "remove it, or run chmod 700 on it"
    else:
        return
    problem = f"the cache folder {folder} {reason}, who could make this process run their code"
    raise with_remedy(ToolchainError, problem, f"{remedy}, or choose a folder with TFK_CACHE_DIR")
