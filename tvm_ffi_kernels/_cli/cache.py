"""List, prune or clear the cache of built libraries.

A library that a running process has loaded is never removed.

examples:
  tfk cache list
  tfk cache prune --max-size 500M
  tfk cache clear
"""

import argparse
import json
from collections.abc import Sequence
from datetime import datetime

from .._build import Cache
from .._build.cache.prune import Item, list_items, parse_size, prune, size_limit
from .._ui.tables import Table


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=("list", "prune", "clear"), default="list")
    add("--max-size", metavar="SIZE", help="what prune leaves (default: the cache's own limit)")
    add("--build-directory", metavar="FOLDER", help="the cache to act on, if not the usual one")
    add("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    if arguments.max_size is not None and arguments.action != "prune":
        raise ValueError("--max-size is for `tfk cache prune`")
    cache = Cache(arguments.build_directory)
    if arguments.action == "list":
        _list(cache, arguments.json)
    elif arguments.action == "clear":
        _prune(cache, 0, arguments.json)
    elif arguments.max_size is None:
        _prune(cache, size_limit(), arguments.json)
    else:
        _prune(cache, parse_size(arguments.max_size, "--max-size"), arguments.json)


def usage(cache: Cache, items: Sequence[Item]) -> str:
    return f"{cache.folder} holds {_size_text(_total(items))} of {_size_text(size_limit())}"


def _list(cache: Cache, as_json: bool) -> None:
    items = list_items(cache)
    libraries = [item for item in items if item.kind == "libraries"]
    if as_json:
        listed = [
            {"name": i.name, "path": i.files[-1], "bytes": i.size, "last_used": i.last_used}
            for i in libraries
        ]
        sizes = {"bytes": _total(items), "max_bytes": size_limit()}
        print(json.dumps({"folder": cache.folder, **sizes, "libraries": listed}, indent=2))
        return
    rows = [
        (item.name, _size_text(item.size), f"{datetime.fromtimestamp(item.last_used):%F %H:%M}")
        for item in libraries
    ]
    if rows:
        print(Table(("Library", "Size", "Last used"), rows, numeric=(1,)).text(), end="\n\n")
    others = _total(items) - _total(libraries)
    print(usage(cache, items) + (f"; objects and logs take {_size_text(others)}" if others else ""))


def _prune(cache: Cache, limit: int, as_json: bool) -> None:
    freed = _total(prune(cache, limit))
    left = _total(list_items(cache))
    if as_json:
        print(json.dumps({"folder": cache.folder, "freed_bytes": freed, "bytes": left}, indent=2))
    else:
        why = ", which is in use or not yours to remove" if left > limit else ""
        print(f"Freed {_size_text(freed)}; {cache.folder} holds {_size_text(left)}{why}")


def _total(items: Sequence[Item]) -> int:
    return sum(item.size for item in items)


def _size_text(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{round(size / 1024**power, 1):g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
