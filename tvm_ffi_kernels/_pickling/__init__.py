"""Pickles of functions and modules.

    parcel       the stored format: a binary, what it needs of a machine, and its recipe
    target       whether this machine can run a binary
    packing      from a loaded module to a parcel
    recipe       from a build to its recipe, and back
    unpacking    from a parcel to a loaded module
    unavailable  what stands in for a module that cannot be had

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
    state = vars(module)
    if "__tfk_import__" in state:
        return import_module, (state["__tfk_import__"],)
    if "__tfk_parcel__" not in state:
        from .packing import pack

        state["__tfk_parcel__"] = sealed = pack(module).seal()
        _modules.setdefault(sealed.digest, module)
    return restore_module, tuple(state["__tfk_parcel__"])


def restore_module(version: int, digest: str, content: bytes) -> Module:
    if module := _modules.get(digest):
        return module
    from .parcel import Sealed
    from .unavailable import UnavailableModule
    from .unpacking import unpack

    sealed = Sealed(version, digest, content)
    module = unpack(sealed.open())
    # It is passed on as it came: a scheduler may be less able than its workers.
    vars(module)["__tfk_parcel__"] = sealed
    if isinstance(module, UnavailableModule):
        return module
    return _modules.setdefault(digest, module)
