"""Chooses the copy of libcudart, cuBLAS and their kin that a kernel library brings into a process.

The first library loaded under a name serves the whole process. If that is a toolkit's, and older
than the one that a framework was built with, the framework fails to import. So the copy that this
Python environment ships goes first, unless the kernel needs something that it lacks.
"""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

from .library_file import Elf

# Not libcuda, which belongs to the driver.
_STEMS = """cublas cudart cudnn cudss cufft cufile cupti curand cusolver cusparse cutensor nccl npp
    nvJitLink nvToolsExt nvfatbin nvjpeg nvrtc nvshmem"""
PREFIXES = tuple(f"lib{stem}" for stem in _STEMS.split())


def environment_folders() -> list[str]:
    """Where the frameworks of this Python get theirs: pip's packages, then a conda prefix."""
    folders = []
    for site in sys.path:
        folders.append(os.path.join(site, "torch/lib"))
        with suppress(OSError):
            wheels = os.path.join(site, "nvidia")
            folders += [f"{wheels}/{name}/lib" for name in sorted(os.listdir(wheels))]
    return [*folders, f"{sys.prefix}/lib"]


def toolkit_folders() -> list[str]:
    roots = (os.environ.get("CUDA_HOME"), sys.prefix, "/usr/local/cuda")
    return [f"{root}/{folder}" for root in roots if root for folder in ("lib64", "lib")]


def preload(path: str, folders: Callable[[], list[str]] = environment_folders) -> None:
    """Loads from `folders` the CUDA libraries that `path` links and the process lacks."""
    # Whatever is unfit here is left to the system's loader, which has its own copy or says why not.
    with suppress(OSError):
        users, copies = _survey(path, folders)
        # All or none, as one release's cuBLAS does not work with another's cuBLASLt.
        if all(_serves(name, copy, users) for name, copy in copies.items()):
            for copy in copies.values():
                _load(copy)


def _survey(path: str, folders: Callable[[], list[str]]) -> tuple[list[Elf], dict[str, str]]:
    """A library with those on its run path, which may use CUDA too, and the copies to load."""
    paths, users, copies = [path], [], {}
    for each in paths:
        users.append(user := Elf.open(each))
        run_path = user.run_path(os.path.dirname(each))
        for name in user.linked():
            if name.startswith(PREFIXES) and (copy := _find(name, folders())):
                if not _is_loaded(name):
                    copies[name] = copy
            elif (own := _find(name, run_path)) and os.path.realpath(own) not in paths:
                paths.append(os.path.realpath(own))
    return users, copies


def _find(name: str, folders: Iterable[str]) -> str | None:
    return next(filter(os.path.exists, (os.path.join(folder, name) for folder in folders)), None)


def _is_loaded(name: str) -> bool:
    import ctypes

    try:
        ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def _serves(name: str, copy: str, users: list[Elf]) -> bool:
    """Whether `copy` has every symbol that `users` take from the library called `name`.

    A symbol's version says which library it is from. NCCL has no versions, so its prefix does.
    """
    stem = os.fsencode(name.removeprefix("lib").partition(".")[0])
    wanted = (each for user in users for each in user.undefined())
    ours = {s for s, library in wanted if (library == name if library else s.startswith(stem))}
    return ours <= Elf.open(copy).defined()


def _load(path: str) -> None:
    import ctypes

    folder, name = os.path.split(path)
    if name.startswith("libnvrtc."):  # It opens these by name, and pip's copy has no run path.
        for builtins in os.listdir(folder):
            if builtins.startswith("libnvrtc-builtins.so."):
                ctypes.CDLL(os.path.join(folder, builtins))
    ctypes.CDLL(path)
