"""Pickles of functions and modules.

Stored pickles name `restore_module`, so it keeps this name and these parameters for ever.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._runtime.module import Module

Reduced = tuple[Callable[..., object], tuple[Any, ...]]

# By the digest of its parcel. A worker is sent the same one with every task.
_modules: dict[str, Module] = {}


def reduce_module(module: Module) -> Reduced:
    origin = module.__tfk__
    if origin.import_name:
        return import_module, (origin.import_name,)
    if not origin.parcel:
        from .packing import pack

        module.__tfk__ = origin = origin._replace(parcel=pack(module).seal())
        _modules.setdefault(origin.parcel.digest, module)
    return restore_module, tuple(origin.parcel)


def restore_module(version: int, digest: str, content: bytes) -> Module:
    if module := _modules.get(digest):
        return module
    from .parcel import Sealed
    from .unavailable import UnavailableModule
    from .unpacking import unpack

    sealed = Sealed(version, digest, content)
    module = unpack(sealed.open())
    # Kept to be pickled again unchanged: a scheduler may be unable to run what it forwards.
    module.__tfk__ = module.__tfk__._replace(parcel=sealed)
    if isinstance(module, UnavailableModule):
        return module
    return _modules.setdefault(digest, module)
