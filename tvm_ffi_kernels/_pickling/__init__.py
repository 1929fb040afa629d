"""Pickles of functions and modules.

Stored pickles name `restore_module` and `add_instances`, so those keep their names and parameters
for ever.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._runtime.module import Module

# By the digest of its parcel. A worker is sent the same one with every task.
_modules: dict[str, Module] = {}


def reduce_module(module: Module) -> tuple[Any, ...]:
    origin = module.__tfk__
    if origin.import_name:
        return import_module, (origin.import_name,)
    if not origin.parcel:
        from .packing import pack

        module.__tfk__ = origin = origin._replace(parcel=pack(module).seal())
        _modules.setdefault(origin.parcel.digest, module)
    if origin.instances and (new := origin.instances.loaded.keys() - origin.carried.keys()):
        from .packing import pack_instance

        packed = {each: pack_instance(origin.instances.loaded[each]) for each in new}
        carried = {**origin.carried, **{each: p.seal() for each, p in packed.items() if p}}
        module.__tfk__ = origin = origin._replace(carried=carried)
    if not origin.carried:
        return restore_module, tuple(origin.parcel)
    # Apart from the parcel, so that a worker keeps one module as more instances are built.
    state = sorted(((tuple(each), tuple(p)) for each, p in origin.carried.items()), key=repr)
    return restore_module, tuple(origin.parcel), state, None, None, add_instances


def add_instances(module: Module, state: Sequence[tuple[Any, Any]]) -> None:
    """Each is the fields of an `Instance`, and of the `Sealed` parcel of its library."""
    from .._runtime.exports import Instance
    from .parcel import Sealed

    carried = {Instance(*instance): Sealed(*parcel) for instance, parcel in state}
    module.__tfk__ = module.__tfk__._replace(carried={**carried, **module.__tfk__.carried})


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
