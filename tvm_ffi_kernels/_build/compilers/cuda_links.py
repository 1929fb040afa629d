"""Finds the CUDA libraries that -l flags name, where the linker alone would not."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ..._runtime import cuda_libraries
from ..cache.inputs import read
from ..flags import paths_in
from .interface import Unit

if TYPE_CHECKING:
    from ..._machine.toolkit import Toolkit

_DRIVER_STUB = "./libcuda.so.1"
_DRIVER_NAME = rb"\bcu(?!File)[A-Z]\w+"


def libraries_for(ldflags: Sequence[str], toolkit: Toolkit) -> tuple[tuple[str, str], ...]:
    """pip's CUDA packages lack the unversioned names that -l looks for, and the driver's stub."""
    usual = [*paths_in(ldflags)[0], *toolkit.library_folders]
    usual += filter(None, os.environ.get("LIBRARY_PATH", "").split(":"))
    # The toolkit's own first, then the packages for its version of CUDA.
    shipped = sorted(
        cuda_libraries.environment_folders(), key=lambda f: f"/cu{toolkit.major}/" not in f
    )
    found = []
    for flag in (flag for flag in ldflags if flag.startswith("-l")):
        stem = "libcuda" if flag == "-l:libcuda.so.1" else f"lib{flag[2:]}"
        names = [flag[3:]] if flag.startswith("-l:") else [f"{stem}.so", f"{stem}.a"]
        if any(os.path.exists(f"{folder}/{name}") for folder in usual for name in names):
            continue
        if stem == "libcuda":
            found.append((flag, _DRIVER_STUB))
        elif stem.startswith(cuda_libraries.PREFIXES):
            paths = (p for f in (*toolkit.library_folders, *shipped) for p in _versions(f, stem))
            found += [(flag, path) for path in paths][:1]
    return tuple(found)


def driver_stub(unit: Unit, objects: Sequence[bytes], cxx: Sequence[str]) -> list[list[str]]:
    """The command that makes an empty driver to link against, if the build needs one."""
    if all(path != _DRIVER_STUB for _, path in unit.runtime.libraries):
        return []
    headers = (f"{folder}/cuda.h" for folder in unit.runtime.include_folders)
    declared = b"".join(map(read, filter(os.path.exists, headers)))  # for static libraries' calls
    names = {
        n + end for n in re.findall(_DRIVER_NAME, declared) for end in (b"", b"_ptds", b"_ptsz")
    }
    names.update(name for content in objects for name in re.findall(_DRIVER_NAME, content))
    with open(f"{unit.work_folder}/driver.s", "wb") as file:
        file.writelines(
            b".globl %s\n.type %s, %%function\n%s:\n" % (n, n, n) for n in sorted(names)
        )
        file.write(b"nop\n")
    return [
        [*cxx, "-shared", "-nostdlib", "driver.s", "-Wl,-soname,libcuda.so.1", "-o", _DRIVER_STUB]
    ]


def nvcc_for_lto(unit: Unit, toolkit: Toolkit) -> str:
    """nvlink opens nvvm/lib64/libnvvm.so, which pip's toolkit lacks. So we mirror that toolkit."""
    root = next(path for path in toolkit.programs if path.endswith("/ptxas"))[: -len("/bin/ptxas")]
    libraries = _versions(toolkit.library_folders[0], "libnvvm")
    if os.path.exists(f"{root}/nvvm/lib64/libnvvm.so") or not libraries:
        return toolkit.programs[0]
    mirror = f"{unit.work_folder}/toolkit"
    os.makedirs(f"{mirror}/nvvm/lib64")
    os.makedirs(f"{mirror}/bin")
    os.symlink(libraries[0], f"{mirror}/nvvm/lib64/libnvvm.so")
    for folder in ("", "/bin", "/nvvm"):
        for name in set(os.listdir(root + folder)).difference(os.listdir(mirror + folder)):
            os.symlink(f"{root}{folder}/{name}", f"{mirror}{folder}/{name}")
    return "toolkit/bin/nvcc"


def _versions(folder: str, stem: str) -> list[str]:
    with suppress(OSError):
        return sorted(f"{folder}/{n}" for n in os.listdir(folder) if n.startswith(f"{stem}.so."))
    return []
