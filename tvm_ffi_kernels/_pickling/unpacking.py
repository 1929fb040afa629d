"""From a parcel to a module: its binary if this machine can run that, or else a rebuild."""

from __future__ import annotations

import ctypes
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from .._errors import BuildError, ToolchainError
from .._loader import has_open_templates
from .._loader.instances import Derive, Instances
from .._machine import devices
from .._machine.arch import has_code_for
from .._machine.cpu import missing_features
from .._runtime import cuda_libraries
from .._runtime.exports import Instance
from .._runtime.module import Module, load_library
from .parcel import Parcel, Target
from .unavailable import UnavailableModule

if TYPE_CHECKING:
    from .._build import Library


def unpack(parcel: Parcel) -> Module:
    module = _load(parcel)
    if not isinstance(module, UnavailableModule) and has_open_templates(module):
        module.__tfk__ = module.__tfk__._replace(instances=_CarriedInstances(module, parcel))
    return module


class _CarriedInstances(Instances):
    """Takes an instance's binary from the pickle if this machine can run it."""

    def __init__(self, module: Module, parcel: Parcel) -> None:
        super().__init__(partial(rebuilt, parcel))
        self._module = module

    def load_apart(self, instances: Sequence[Instance]) -> Module:
        if len(instances) == 1 and (sealed := self._module.__tfk__.carried.get(instances[0])):
            with suppress(OSError):
                if not _unserved_gpus(parcel := sealed.open()):
                    return _load_binary(parcel)
        return super().load_apart(instances)


def _unserved_gpus(parcel: Parcel) -> list[str]:
    archs, recipe = parcel.manifest["target"]["cuda_archs"], parcel.manifest["recipe"]
    if not isinstance(recipe, str) and recipe.get("simulate"):
        return []
    return [gpu for gpu in (devices.gpu_archs() if archs else ()) if not has_code_for(archs, gpu)]


def _load(parcel: Parcel) -> Module:
    name, archs = parcel.manifest["name"], parcel.manifest["target"]["cuda_archs"]
    unserved = _unserved_gpus(parcel)
    if unserved:
        obstacle = f"it has code for CUDA {';'.join(archs)}, and a GPU here is {unserved[0]}"
    else:
        try:
            return _load_binary(parcel)
        except OSError as error:
            obstacle = str(error)

    logging.getLogger("tvm_ffi_kernels").info("rebuilding %s, as %s", name, obstacle)
    try:
        return load_library(rebuilt(parcel, lambda spec: spec).path, name)
    except (BuildError, ToolchainError, OSError) as error:
        if unserved and len(unserved) < len(
            devices.gpu_archs()
        ):  # It serves some, and a launch on another says so.
            with suppress(OSError):
                return _load_binary(parcel)
        return UnavailableModule(
            name,
            parcel.manifest["functions"],
            ToolchainError if isinstance(error, ToolchainError) else BuildError,
            f"the pickled module {name} cannot run on {os.uname().nodename}. Its binary is of no "
            f"use: {obstacle}. It cannot be rebuilt: {error}",
        )


def _load_binary(parcel: Parcel) -> Module:
    if parcel.binary is None:
        raise OSError("its file was gone when it was pickled")
    _check_cpu(parcel.manifest["target"])
    name = parcel.manifest["name"]
    # A file in memory needs no folder that is writable and executable, and leaves nothing behind.
    # Builds of Python for old systems lack os.memfd_create.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"tvm_ffi_kernels", 1)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    path = f"/proc/self/fd/{descriptor}"
    try:
        with open(descriptor, "wb", closefd=False) as file:
            file.write(parcel.binary)
        try:
            return load_library(path, name)
        except OSError:
            # It looks for CUDA where the sender had it. This machine's toolkit may be elsewhere.
            cuda_libraries.preload(path, cuda_libraries.toolkit_folders)
            return load_library(path, name)
    except OSError as error:
        os.close(descriptor)
        raise OSError(str(error).removeprefix(f"cannot load {path}: ")) from None


def _check_cpu(target: Target) -> None:
    if target["machine"] != (here := os.uname().machine):
        raise OSError(f"it is built for {target['machine']}, and this machine is {here}")
    if missing := missing_features(target["cpu_features"]):
        raise OSError(f"this CPU lacks {missing}")


def rebuilt(parcel: Parcel, derive: Derive) -> Library:
    """For the architectures of the binary, unless a GPU here needs others."""
    from .recipe import rebuild

    name, target = parcel.manifest["name"], parcel.manifest["target"]
    recipe = parcel.manifest["recipe"]
    if isinstance(recipe, str):
        raise BuildError(recipe)
    if missing := missing_features(target["fixed_cpu_features"]):
        raise BuildError(f"its own flags ask for {missing}")
    gpus = devices.gpu_archs() if _unserved_gpus(parcel) else ()
    archs = () if gpus else tuple(target["cuda_archs"])
    return rebuild(name, recipe, parcel.files, archs, gpus, derive)
