"""Casts an operator's inputs under torch.autocast."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import _DisableAutocast, _is_any_autocast_enabled

from ..kernel import Kernel
from .registry import never_compiled

_CAST = (torch.float16, torch.bfloat16, torch.float32)


def checked(dtype: object) -> torch.dtype | None:
    if dtype is None or (isinstance(dtype, torch.dtype) and dtype.is_floating_point):
        return dtype
    kind = ValueError if isinstance(dtype, torch.dtype) else TypeError
    raise kind(f"op(): autocast must be a floating dtype such as torch.float32, got {dtype!r}")


def casting(
    kernel: Kernel, dtype: torch.dtype | None, call: Callable[[Sequence[Any]], Any]
) -> Callable[[Sequence[Any]], Any]:
    """`call`, after a cast of the inputs that are only read. A write to a cast would be lost."""
    if dtype is None:
        return call
    cast = caster(kernel, dtype)

    def cast_and_call(inputs: Sequence[Any]) -> Any:
        if not _is_any_autocast_enabled():
            return call(inputs)
        inputs = cast(inputs)
        with _DisableAutocast():
            return call(inputs)

    return cast_and_call


def caster(kernel: Kernel, dtype: torch.dtype) -> Callable[[Sequence[Any]], list[Any]]:
    places = [i for i, each in enumerate(kernel.inputs) if each.role == "read"]

    def cast(inputs: Sequence[Any]) -> list[Any]:
        inputs = [*inputs]
        for i in places:
            inputs[i] = _cast(inputs[i], dtype)
        return inputs

    return never_compiled(cast)


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if not isinstance(value, torch.Tensor):
        return [_cast(item, dtype) for item in value] if isinstance(value, list | tuple) else value
    if value.dtype is dtype or value.dtype not in _CAST or value.is_meta:
        return value
    kind = "cuda" if value.is_cuda else "cpu" if value.is_cpu else value.device.type  # It is slow.
    return value.to(dtype=dtype) if torch.is_autocast_enabled(kind) else value
