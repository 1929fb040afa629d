"""Opens a library without harm to the process, and says why if the process cannot take it."""

import os
import re
from typing import Any

from .. import _core
from . import cuda_libraries, linked_libraries, openmp
from .library_file import LibraryFile

# Each of these runtimes ends the process unless it was the first library to load.
_SANITIZERS = {b"__asan_init": "asan", b"__tsan_init": "tsan", b"__lsan_init": "lsan"}
_NEWER_RUNTIME = r"(\S+): version `((?:GLIBCXX|CXXABI|GCC|G?OMP)_[\d.]+)' not found"


def open_library(path: str, file: LibraryFile) -> Any:
    _check_sanitizers(file)
    cuda_libraries.preload(path)
    links = linked_libraries.Links(path, file.elf)
    links.check()
    runtimes = openmp.before_loading(links.names)
    name = file.name_to_open()
    try:
        opened = _core.open_library(name)
    except OSError as error:
        raise OSError(_explained(str(error).replace(os.fsdecode(name), path), path)) from None
    file.note_loaded()
    links.check(is_loaded=True)
    openmp.survive_forks(runtimes)
    return opened


def _check_sanitizers(file: LibraryFile) -> None:
    for symbol, name in _SANITIZERS.items():
        if symbol in file.elf.names or f"lib{name}.so".encode() in file.elf.names:
            import ctypes

            is_allowed = re.search("verify_asan_link_order=(0|f)", os.getenv("ASAN_OPTIONS", ""))
            if not hasattr(ctypes.CDLL(None), symbol.decode()) and not (
                is_allowed and name == "asan"
            ):
                raise OSError(
                    f"it was built with a sanitizer, whose runtime must be loaded first; start "
                    f'Python with LD_PRELOAD="$(g++ -print-file-name=lib{name}.so) '
                    '$(g++ -print-file-name=libstdc++.so)", or likewise for clang'
                )


def _explained(reason: str, path: str) -> str:
    if old := re.search(_NEWER_RUNTIME, reason):
        name = os.path.basename(old[1])
        return (
            f"its compiler is newer than {old[1]}, which this process has loaded and which lacks "
            f"{old[2]}; update that library (with conda: conda update libstdcxx libgcc libgomp), "
            f"start Python with LD_PRELOAD=$(g++ -print-file-name={name}), or set CXX to an older "
            "compiler"
        )
    if os.path.exists(path) and os.statvfs(path).f_flag & os.ST_NOEXEC:
        return (
            f"{os.path.dirname(path)} is on a file system that is mounted noexec; use another "
            "folder, which for the cache is TFK_CACHE_DIR and for temporary files TMPDIR"
        )
    return reason
