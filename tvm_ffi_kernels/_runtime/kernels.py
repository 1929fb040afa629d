"""What each CUDA kernel uses, from what ptxas reported as it was built."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from .demangling import demangle, short_name

_UNITS = ("registers", "bytes smem", "bytes stack", "bytes spill stores", "bytes spill loads")


class Kernel(NamedTuple):
    """What one `__global__` function needs on one architecture."""

    name: str
    arch: str
    registers: int  # of each thread
    shared_bytes: int  # static: a launch may add more
    stack_bytes: int
    spill_stores: int  # in bytes, as are the loads
    spill_loads: int


def read_report(report: str) -> list[tuple[str, Kernel]]:
    """Each kernel, with its symbol."""
    found = []
    for section in report.split("Compiling entry function ")[1:]:
        _, symbol, _, arch, rest = section.split("'", 4)
        # The device functions that a kernel calls are reported after its "Used" line.
        own = "".join(re.split(r"(Used .*)", rest)[:2])
        amounts = [int(m[1]) if (m := re.search(rf"(\d+) {unit}", own)) else 0 for unit in _UNITS]
        found.append((symbol, Kernel(short_name(symbol), arch, *amounts)))
    return found


def in_order(found: Iterable[tuple[str, Kernel]]) -> tuple[Kernel, ...]:
    """An instance's library repeats the module's plain kernels, so each is taken once."""
    kernels = {(demangle(symbol), kernel): kernel for symbol, kernel in found}.values()
    return tuple(sorted(kernels, key=lambda k: (k.name, len(k.arch.rstrip("af")), k.arch)))
