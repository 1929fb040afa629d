"""Finds NVRTC by looking at files: a cached load needs it too, and loads no library.

pip's copy goes before a toolkit's. It is the one that this environment's frameworks were built
with, and the first library loaded under a name serves them too.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from .._errors import ToolchainError, with_remedy
from .programs import find_nvcc

INSTALL_NVRTC = 'pip install "tvm-ffi-kernels[nvrtc]"'
OLDEST_DRIVERS = {13: 580, 12: 525}  # by CUDA's major version, newest first
_OLDEST = (12, 4)  # Our headers need __builtin_bit_cast, which 12.2 lacks.
_DRIVER_VERSION = "/sys/module/nvidia/version"
_SYSTEM_TOOLKITS = ("/usr/local/cuda", "/opt/cuda")
_BUILTINS = "libnvrtc-builtins.so."


class Installation(NamedTuple):
    library: str
    builtins: str
    include_folder: str | None  # where cuda_fp16.h is
    version: tuple[int, int]


def find_nvrtc() -> Installation:
    """The first whose code the driver runs and that has its headers, or else the nearest."""
    driver = _driver_release()

    def faults(each: Installation) -> tuple[bool, bool]:
        return 0 < driver < OLDEST_DRIVERS[each.version[0]], each.include_folder is None

    found = []
    for each in _installations():
        if not any(faults(each)):
            return each
        found.append(each)
    if found:
        return min(found, key=faults)
    remedy = f"run {INSTALL_NVRTC}, or set CUDA_HOME to a CUDA toolkit that has it"
    raise with_remedy(ToolchainError, "no NVRTC of CUDA 12.4 to 13 was found", remedy)


def _driver_release() -> int:
    """Such as 580, or 0 if it is unknown."""
    with suppress(OSError, ValueError), open(_DRIVER_VERSION, "rb") as file:
        return int(file.read().partition(b".")[0])
    return 0


def _installations() -> Iterator[Installation]:
    for site in sys.path:
        if os.path.isdir(wheels := os.path.join(site, "nvidia")):
            yield from _in(f"{wheels}/cu13/lib", f"{wheels}/cu13")
            yield from _in(f"{wheels}/cuda_nvrtc/lib", f"{wheels}/cuda_runtime")
    for root in filter(None, _toolkits()):
        yield from _in(f"{root}/lib64", root)
        yield from _in(f"{root}/lib", root)


def _toolkits() -> Iterator[str | None]:
    yield from map(os.environ.get, ("CUDA_HOME", "CUDA_PATH"))
    with suppress(ToolchainError):
        yield os.path.dirname(os.path.dirname(find_nvcc()))
    yield from (sys.prefix, os.environ.get("CONDA_PREFIX"), *_SYSTEM_TOOLKITS)


def _in(folder: str, runtime: str) -> Iterator[Installation]:
    """Those in a folder of libraries. `runtime` is the root of the headers that go with them."""
    for major in OLDEST_DRIVERS:
        if not os.path.exists(library := f"{folder}/libnvrtc.so.{major}"):
            continue
        home = os.path.dirname(library := os.path.realpath(library))
        prefix = f"{_BUILTINS}{major}."
        minors = [name.removeprefix(prefix) for name in os.listdir(home) if name.startswith(prefix)]
        minor = max(map(int, filter(str.isdecimal, minors)), default=None)
        if minor is None or (major, minor) < _OLDEST:
            continue
        # conda links lib/ into targets/<machine>/, and keeps the headers only there.
        folders = (f"{root}/include" for root in (runtime, os.path.dirname(home)))
        headers = next((f for f in folders if os.path.exists(f"{f}/cuda_fp16.h")), None)
        builtins = f"{home}/{prefix}{minor}"
        yield Installation(library, builtins, headers and os.path.abspath(headers), (major, minor))
