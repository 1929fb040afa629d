"""Lists the cache and keeps it within its size, least recently used first."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..._errors import with_remedy
from .entries import SUFFIXES, Cache, Entry, modified, remove_folder

DEFAULT_LIMIT = 5 << 30
_BLOCK = 4096
_GROWTH_UNIT = 1 << 16
_ABANDONED_S = 600  # a live build touches its folder several times a second


class Item(NamedTuple):
    """An entry, a log, the copy of an inline source, or a function's tuning results."""

    kind: str  # "libraries", "objects", "scans", "sources", "logs" or "tuning"
    name: str  # the module's, for a library or a log
    files: tuple[str, ...]  # the record, if any, comes first
    size: int
    last_used: float


def size_limit() -> int:
    setting = os.environ.get("TFK_CACHE_MAX_SIZE", "").strip()
    return parse_size(setting, "TFK_CACHE_MAX_SIZE") if setting else DEFAULT_LIMIT


def parse_size(text: str, origin: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.upper())
    if match is None:
        problem = f"{origin} is {text!r}, which is no size"
        raise with_remedy(ValueError, problem, "write one as 500M or 20G")
    return int(float(match[1]) * (1 << 10 * " KMGT".index(match[2] or " ")))


def list_items(cache: Cache) -> list[Item]:
    """The most recently used first."""
    folders = [(kind, f"{cache.root}/{kind}") for kind in ("logs", "tuning")]
    kinds = (*SUFFIXES, "sources")
    folders += [(kind, key) for kind in kinds for key in _children(f"{cache.root}/{kind}")]
    items = []
    for kind, folder in folders:
        stems: dict[str, dict[str, os.stat_result]] = {}
        for path in _children(folder):
            with suppress(OSError):
                stems.setdefault(os.path.splitext(path)[0], {})[path] = os.lstat(path)
        for stem, files in stems.items():
            items.append(
                Item(
                    kind=kind,
                    name=re.split("[.-]", os.path.basename(stem))[0],
                    files=tuple(sorted(files, key=lambda path: not path.endswith(".json"))),
                    size=sum(
                        status.st_size + -status.st_size % _BLOCK for status in files.values()
                    ),
                    last_used=max(status.st_mtime for status in files.values()),
                )
            )
    return sorted(items, key=lambda item: -item.last_used)


def prune(cache: Cache, limit: int) -> list[Item]:
    """Removes items until the rest fit in `limit` bytes, and returns them; 0 clears the cache.

    A library that a live process has loaded or built stays.
    """
    _sweep(cache)
    items = list_items(cache)
    excess = sum(item.size for item in items) - limit
    locks = cache.locks()
    removed = []
    for item in reversed(items):
        if excess <= 0:
            break
        lock = os.path.splitext(os.path.basename(item.files[0]))[0]
        if not locks.claim(lock):
            continue
        try:
            for path in item.files:
                with suppress(FileNotFoundError):
                    os.unlink(path)
        except OSError:  # another user's, in a shared cache
            continue
        finally:
            locks.release(lock)
        with suppress(OSError):
            os.rmdir(os.path.dirname(item.files[0]))
        excess -= item.size
        removed.append(item)
    return removed


def after_build(cache: Cache, published: Sequence[Entry], limit: int) -> None:
    """Listing a large cache is slow, so it is pruned each time that it has grown by a tenth.

    The file `growth` gains a byte for each unit added; appending needs no lock.
    """
    with suppress(OSError):
        _sweep(cache)
        added = sum(os.path.getsize(entry.path) // _GROWTH_UNIT + 1 for entry in published)
        with open(f"{cache.root}/growth", "ab") as growth:
            growth.write(b"." * (added or 1))
            if growth.tell() * _GROWTH_UNIT <= limit // 10:
                return
            growth.truncate(0)
        prune(cache, limit - limit // 10)


def _sweep(cache: Cache) -> None:
    """Removes what killed builds left behind."""
    locks = cache.locks()
    for path in _children(cache.scratch):
        name = os.path.basename(path)
        if 0 < modified(path) < time.time() - _ABANDONED_S and locks.claim(name):
            with suppress(OSError):
                (remove_folder if os.path.isdir(path) else os.unlink)(path)
            locks.release(name)


def _children(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    except OSError:
        return []
