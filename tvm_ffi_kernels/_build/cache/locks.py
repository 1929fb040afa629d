"""Named locks between processes and threads. They save work; nothing is wrong if they fail.

Each name is one byte of a single file, locked with `lockf`. The kernel drops such a lock when its
process dies, and a forked child does not inherit it, so none is ever left behind.
"""

import errno
import fcntl
import os
from contextlib import suppress

from .inputs import digest_of

_MOST_OPEN_FILES = 64
_SHARED = object()

# Closing any descriptor of a file drops all of the process's locks on it, so each stays open.
_open_files: dict[tuple[int, int], int] = {}
# `lockf` does not tell threads apart. Keyed by process too, as a forked child inherits this.
_holders: dict[tuple[int, int, str], object] = {}


class Locks:
    def __init__(self, path: str) -> None:
        self._file = _open(path)

    def share(self, name: str) -> bool:
        """Keeps `name` from being claimed while this process lives; False if it is claimed."""
        if _holders.setdefault(self._slot(name), _SHARED) is not _SHARED:
            return False
        return self._lock(name, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def claim(self, name: str) -> bool:
        """Takes `name` for the caller alone, unless it is in use. Never waits."""
        token = object()
        if _holders.setdefault(self._slot(name), token) is not token:
            return False
        if self._lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return True
        self.release(name)
        return False

    def release(self, name: str) -> None:
        self._lock(name, fcntl.LOCK_UN)
        _holders.pop(self._slot(name), None)

    def _slot(self, name: str) -> tuple[int, int, str]:
        return os.getpid(), self._file, name

    def _lock(self, name: str, mode: int) -> bool:
        """False only if another process is in the way: some file systems have no locks."""
        try:
            if self._file >= 0:
                fcntl.lockf(self._file, mode, 1, int(digest_of(name)[:15], 16))
        except OSError as error:
            return error.errno not in (errno.EAGAIN, errno.EACCES)
        return True


def _open(path: str) -> int:
    with suppress(OSError, KeyError):
        status = os.stat(path)
        return _open_files[status.st_dev, status.st_ino]
    for mode in (os.O_RDWR | os.O_CREAT, os.O_RDONLY):
        try:
            file = os.open(path, mode, 0o666)
        except OSError:
            continue
        if len(_open_files) >= _MOST_OPEN_FILES:
            _close_oldest()
        status = os.fstat(file)
        return _open_files.setdefault((status.st_dev, status.st_ino), file)
    return -1


def _close_oldest() -> None:
    with suppress(KeyError):
        file = _open_files.pop(next(iter(list(_open_files))))
        for slot in [slot for slot in list(_holders) if slot[1] == file]:
            _holders.pop(slot, None)
        os.close(file)
