"""The arguments on which trials run: the caller's, with copies of what may be written.

A copy has its original's strides and alignment, and arrays that overlap still do.
"""

import operator
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._benchmark import arrays
from .calls import is_capsule

_ALIGNMENT = 4096


class NoCopyError(Exception):
    """Its text follows the argument's name."""

    def __init__(self, position: int, reason: str) -> None:
        super().__init__(reason)
        self.position = position


class _Extent(NamedTuple):
    device: str
    low: int
    high: int  # past its last byte
    address: int
    array: Any


def with_copies(
    args: Sequence[Any], written: Collection[int], may_share: bool = False
) -> list[Any]:
    """Raises NoCopyError.

    Args:
        written: The positions of the arguments that may be.
        may_share: Trials may use the caller's own handles, pointers and callables.
    """
    known: dict[int, Any] = {}
    for position, argument in enumerate(args):
        for each in arrays.leaves(argument):
            if not _is_tensor(each):
                _check_is_safe(position, each, may_share)
            elif id(each) not in known:
                known[id(each)] = _as_array(position, each, position in written)
    targets = {id(known[id(e)]) for i in written for e in arrays.leaves(args[i]) if id(e) in known}
    mutable = (each for each in known.values() if arrays.framework_of(each) != "jax")
    copies: dict[int, Any] = {}
    for group in _overlapping([_extent(each) for each in mutable if 0 not in each.shape]):
        if any(id(each.array) in targets for each in group):
            copies |= _copied(group)
    replacements = {key: copies.get(id(each), each) for key, each in known.items()}
    return [_replaced(each, replacements) for each in args]


def given_as(
    args: Sequence[Any], copies: Sequence[Any], reference: Callable[..., Any]
) -> Callable[..., Any]:
    """A written jax array's copy is numpy's. This gives the reference a jax array again."""
    pairs = zip(arrays.leaves(args), arrays.leaves(copies), strict=True)
    jax = sys.modules.get("jax")
    moved = [
        copy for each, copy in pairs if jax and isinstance(each, jax.Array) and each is not copy
    ]
    if not (jax and moved):
        return reference

    @wraps(reference)
    def with_jax_arrays(*args: Any, **kwargs: Any) -> Any:
        by_id = {id(each): jax.numpy.array(each) for each in moved}
        named = {name: _replaced(each, by_id) for name, each in kwargs.items()}
        return reference(*_replaced(args, by_id), **named)

    return with_jax_arrays


def _replaced(value: Any, by_id: dict[int, Any]) -> Any:
    if not isinstance(value, list | tuple):
        return by_id.get(id(value), value)
    items = [_replaced(each, by_id) for each in value]
    if all(map(operator.is_, items, value)):  # The reference may need a tuple, or a torch.Size.
        return value
    return tuple(items) if isinstance(value, tuple) else items


def _is_tensor(value: object) -> bool:
    return hasattr(type(value), "__dlpack__") or hasattr(type(value), "__dlpack_c_exchange_api__")


def _check_is_safe(position: int, value: object, may_share: bool) -> None:
    kind = type(value).__name__
    if is_capsule(value):
        raise NoCopyError(position, "is a capsule, which can be read only once")
    for item in arrays.leaves([*value.values()]) if isinstance(value, Mapping) else ():
        if _is_tensor(item):
            raise NoCopyError(position, "is a dict of tensors, which trials do not copy")
        _check_is_safe(position, item, may_share)
    is_function = callable(value) and not isinstance(value, type)
    if not may_share and (is_function or isinstance(value, _core.Handle) or kind == "c_void_p"):
        raise NoCopyError(position, "cannot be copied, and trials might change it")


def _as_array(position: int, value: Any, is_written: bool) -> Any:
    framework = None
    with suppress(TypeError):
        framework = arrays.framework_of(value)
    if not framework:
        for package in filter(None, map(sys.modules.get, ("numpy", "cupy", "torch"))):
            with suppress(Exception):  # Each has its own error for a device or a dtype.
                return package.from_dlpack(_core.from_dlpack(value))
        reason = f"is a {type(value).__name__}, which numpy, torch or cupy must be able to view"
        raise NoCopyError(position, reason)
    if framework == "jax" and is_written and (value := arrays.writable_like(value)) is None:
        raise NoCopyError(position, "is written, and jax has no writable array on a GPU")
    return value


def _byte_strides(array: Any) -> Sequence[int]:
    if arrays.framework_of(array) == "torch":
        return [stride * array.itemsize for stride in array.stride()]
    return list(array.strides)


def _extent(array: Any) -> _Extent:
    steps = [(n - 1) * stride for n, stride in zip(array.shape, _byte_strides(array), strict=True)]
    address, gpu = arrays.address(array), arrays.gpu_of(array)
    low = address + sum(step for step in steps if step < 0)
    high = address + sum(step for step in steps if step > 0) + array.itemsize
    return _Extent("cpu" if gpu is None else "cuda", low, high, address, array)


def _overlapping(extents: list[_Extent]) -> Iterator[list[_Extent]]:
    group: list[_Extent] = []
    end = ("", 0)
    for each in sorted(extents, key=lambda each: each[:2]):
        if group and each[:2] >= end:
            yield group
            group = []
        group.append(each)
        end = max(end, (each.device, each.high))
    if group:
        yield group


def _copied(group: Sequence[_Extent]) -> dict[int, Any]:
    low, high = group[0].low, max(each.high for each in group)
    memory = _new_bytes(group[0].array, high - low + _ALIGNMENT)
    start = (low - arrays.address(memory)) % _ALIGNMENT
    copies: dict[int, Any] = {}
    views: dict[object, Any] = {}  # A trial knows that two arguments are one by their identity.
    for each in group:
        copy = _view(memory, start + each.address - low, each.array)
        form = each.address, type(copy), copy.dtype, copy.shape, *_byte_strides(copy)
        copies[id(each.array)] = views.setdefault(form, copy)
        # torch would refuse to write a broadcast axis.
        once = (*(slice(None if stride else 1) for stride in _byte_strides(copy)), ...)
        source = each.array.detach() if arrays.framework_of(copy) == "torch" else each.array
        arrays.assign(copy[once], source[once])
    return copies


def _new_bytes(like: Any, count: int) -> Any:
    framework = arrays.framework_of(like)
    if framework == "torch":
        torch = sys.modules["torch"]
        is_pinned = like.is_pinned()
        return torch.empty(count, dtype=torch.uint8, device=like.device, pin_memory=is_pinned)
    if framework == "numpy":
        return np.empty(count, np.uint8)
    with like.device:
        return sys.modules["cupy"].empty(count, "uint8")


def _view(memory: Any, offset: int, like: Any) -> Any:
    framework = str(arrays.framework_of(like))
    package = sys.modules[framework]
    if arrays.framework_of(memory) != framework:
        memory = package.from_dlpack(memory)
    if framework == "numpy":
        return np.ndarray(like.shape, like.dtype, memory, offset, like.strides)
    if framework == "cupy":
        return package.ndarray(like.shape, like.dtype, memory.data + offset, like.strides)
    end = len(memory) - (len(memory) - offset) % like.itemsize
    return memory[offset:end].view(like.dtype).as_strided(like.shape, like.stride())
