"""What a library that was built from a torch extension's sources may ask of torch.

Stored libraries hold these names and pass these arguments, so an entry never changes.
"""

import warnings
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from ..._values import DType
from .torch import torch_dtype

_METHODS = """view view_as reshape reshape_as flatten expand expand_as squeeze unsqueeze t transpose
    permute select narrow detach clone contiguous copy_ fill_ zero_ item is_pinned storage_offset"""


def _make(
    name: str,
    model: Tensor | tuple[int, ...],
    fill: float,
    dtype: torch.dtype | None,
    device: torch.device,
    memory_format: str | None,
    requires_grad: bool,
    pinned: bool,
) -> Any:
    """`model` is the sizes, or the tensor to be like."""
    arguments = (model, fill) if name.startswith("full") else (model,)
    options: dict[str, Any] = {"requires_grad": True} if requires_grad else {}
    if pinned:
        options["pin_memory"] = True
    if memory_format and name not in ("zeros", "ones", "full"):  # In C++ these ignore it.
        options["memory_format"] = getattr(torch, memory_format)
    return getattr(torch, name)(*arguments, dtype=dtype, device=device, **options)


def _to(
    tensor: Tensor,
    dtype: torch.dtype,
    device: torch.device,
    memory_format: str | None,
    non_blocking: bool,
    copy: bool,
) -> Tensor:
    layout = getattr(torch, memory_format or "preserve_format")
    return tensor.to(device, dtype, non_blocking, copy, memory_format=layout)


def _swap_grad_mode(enabled: bool) -> bool:
    before = torch.is_grad_enabled()
    torch.set_grad_enabled(enabled)
    return before


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(Tensor, name) for name in _METHODS.split()},
    "contiguous_as": lambda x, name: x.contiguous(memory_format=getattr(torch, name)),
    "is_contiguous_as": lambda x, name: x.is_contiguous(memory_format=getattr(torch, name)),
    "requires_grad": attrgetter("requires_grad"),
    "slice": torch.ops.aten.slice.Tensor,
    "itself": lambda x: x,
    "make": _make,
    "to": _to,
    "default_dtype": torch.get_default_dtype,
    "swap_grad_mode": _swap_grad_mode,
    "warn": warnings.warn,
}


def natives() -> tuple[object, ...]:
    """What csrc/python/torch_extension.cc keeps."""
    return Tensor, torch.nn.Parameter, _FUNCTIONS, {}


def without_overrides(function: Callable[..., Any], arguments: tuple[object, ...]) -> Any:
    """torch's C++ does not see a subclass's `__torch_function__`."""
    with torch._C.DisableTorchFunctionSubclass():
        return function(*arguments)


def dtype(name: DType) -> torch.dtype:
    return torch_dtype(name)


def device(is_cuda: bool, index: int) -> torch.device:
    return torch.device("cpu" if not is_cuda else "cuda" if index < 0 else f"cuda:{index}")
