"""Checks that a module will run the shared libraries that it was linked to.

A process has one library of each name, and never reads its file again. So a second library of that
name, or a rebuilt one, would silently be the first.
"""

import os
import re
import warnings
from binascii import crc32
from contextlib import suppress
from typing import NamedTuple

from .cuda_libraries import PREFIXES
from .library_file import Elf

# The process is meant to share these, whichever copy a module was linked to.
# The copy in a wheel has a hash in its name.
_SHARED = (
    rf"(?:(?:{'|'.join(PREFIXES)})(?:Lt|Mg|w|-builtins)?|lib(?:omp|iomp5|nvshmem_host))"
    r"(?:-[0-9a-f]{8})?\.so|lib(?:cudnn_\w+|npp[a-z]+)(?:-[0-9a-f]{8})?\.so\."
    r"|lib(?:cuda|stdc\+\+|gcc_s|gomp)\.so"
)
_LARGEST_HASHED = 64 << 20


class _File(NamedTuple):
    path: str
    stamp: tuple[int, ...]
    checksum: int | None


_brought: dict[str, _File] = {}  # by name: those that a module loaded, as their files then were


class Links:
    """The libraries on a library's run path that it links, directly or not."""

    def __init__(self, path: str, elf: Elf) -> None:
        self.names: set[str] = set()
        self._files: dict[str, str] = {}
        self._unloaded: set[str] = set()
        pending = [(path, elf)]
        for user, each in pending:
            folders = each.run_path(os.path.dirname(user))
            for name in sorted(set(each.linked()) - self.names):
                self.names.add(name)
                paths = [name] if "/" in name else [f"{folder}/{name}" for folder in folders]
                found = next(filter(os.path.exists, paths), None)
                if found and not re.match(_SHARED, os.path.basename(name)):
                    with suppress(OSError):
                        pending.append((found, Elf.open(found)))
                        self._files[name] = found

    def check(self, is_loaded: bool = False) -> None:
        """Before loading, and again after it: LD_LIBRARY_PATH comes ahead of the run path."""
        for name in self._unloaded.copy() if is_loaded else self._files:
            linked, loaded = self._files[name], _loaded_path(name)
            if loaded is None:
                self._unloaded.add(name)
            elif name in _brought:
                _refuse_another(name, linked)
            elif is_loaded and os.path.samefile(linked, loaded):
                _brought[name] = _describe(linked)
            elif not _is_same(linked, loaded):
                warnings.warn(
                    f"a module that was linked to {linked} will run {loaded}, as this process "
                    "loaded it; a process has only one library of each name",
                    RuntimeWarning,
                    stacklevel=6,
                )


def _refuse_another(name: str, linked: str) -> None:
    first = _brought[name]
    if _stamp(linked) != first.stamp and (
        first.checksum is None or first.checksum != _describe(linked).checksum
    ):
        is_rebuilt = os.path.realpath(linked) == os.path.realpath(first.path)
        other = "the file as it was before it changed" if is_rebuilt else first.path
        raise OSError(
            f"it links {linked}, but would run {other}, which this process has loaded under the "
            "same name; start Python again, give the library another name, or link it statically"
        )


def _is_same(linked: str, loaded: str) -> bool:
    import filecmp

    with open("/proc/self/maps", "rb") as maps:
        if os.fsencode(os.path.realpath(loaded)) + b" (deleted)" in maps.read():
            return False
    return os.path.samefile(linked, loaded) or filecmp.cmp(linked, loaded, shallow=False)


def _stamp(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _describe(path: str) -> _File:
    with open(path, "rb") as file:
        is_small = os.fstat(file.fileno()).st_size <= _LARGEST_HASHED
        return _File(path, _stamp(path), crc32(file.read()) if is_small else None)


def _loaded_path(name: str) -> str | None:
    import ctypes

    try:
        handle = ctypes.CDLL(name, os.RTLD_NOLOAD)._handle
    except OSError:
        return None
    # A handle is a `link_map`, whose second field is the path.
    return os.fsdecode(ctypes.cast(handle, ctypes.POINTER(ctypes.c_char_p))[1])
