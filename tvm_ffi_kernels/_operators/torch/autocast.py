"""Casts an operator's inputs under torch.autocast."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import _DisableAutocast, _is_any_autocast_enabled

from ..kernel import Kernel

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
    is_read = [each.role == "read" for each in kernel.inputs]

    def cast_and_call(inputs: Sequence[Any]) -> Any:
        if not _is_any_autocast_enabled():
            return call(inputs)
        inputs = [_cast(v, dtype) if read else v for v, read in zip(inputs, is_read, strict=True)]
        with _DisableAutocast():
            return call(inputs)

    return cast_and_call


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, list | tuple):
        return [_cast(item, dtype) for item in value]
    if not isinstance(value, torch.Tensor) or value.dtype not in _CAST or value.is_meta:
        return value
    return value.to(dtype) if torch.is_autocast_enabled(value.device.type) else value
