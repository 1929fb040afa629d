"""Keeps `#pragma omp` from hanging after a fork.

GNU's runtime would wait in the child for threads that only the parent has. LLVM's starts new ones.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

_FORKED_WITHOUT_EXEC = 0x40
_PAUSE_SOFT = 1
_protected: set[str] = set()  # a child inherits this, along with the hooks


def before_loading(linked: Iterable[str]) -> list[str]:
    """The runtimes to protect. One that came through an unprotected fork gets a single thread."""
    names = [name for name in linked if name.startswith("libgomp") and name not in _protected]
    for name in names:
        import ctypes

        with suppress(OSError), open("/proc/self/stat", "rb") as status:
            if int(status.read().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC:
                ctypes.CDLL(name, os.RTLD_NOLOAD).omp_set_num_threads(1)
    return names


def survive_forks(names: Iterable[str]) -> None:
    for name in names:
        import ctypes

        runtime = ctypes.CDLL(name, os.RTLD_NOLOAD)
        _protected.add(name)
        if hasattr(
            runtime, "omp_pause_resource_all"
        ):  # It ends the threads, until they are needed.
            os.register_at_fork(before=partial(runtime.omp_pause_resource_all, _PAUSE_SOFT))
        else:
            os.register_at_fork(after_in_child=partial(runtime.omp_set_num_threads, 1))
