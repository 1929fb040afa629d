"""Where torch tensors lie in memory, and copies of those that a kernel cannot take as they are."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import torch

from ..._signatures import Parameter
from .. import overloads
from ..kernel import Kernel, is_generic
from ..shapes import TensorType
from .schema import as_dtype, dtype_name


class Memory:
    """The addresses that some tensors span. They are sorted, as a list may have thousands."""

    def __init__(self, tensors: Iterable[torch.Tensor]) -> None:
        spans = sorted(map(_span, tensors))
        self._starts = [start for start, _ in spans]
        self._ends = list(accumulate((end for _, end in spans), max))

    def meets(self, tensor: torch.Tensor) -> bool:
        start, end = _span(tensor)
        earlier = bisect_left(self._starts, end)
        return earlier > 0 and self._ends[earlier - 1] > start


def _span(tensor: torch.Tensor) -> tuple[int, int]:
    start = tensor.data_ptr()
    if tensor.is_contiguous():
        return start, start + tensor.nbytes
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return start, start + (last + 1) * tensor.itemsize


def tensor_type(value: Any) -> Any:
    """Any input, with a TensorType in place of each tensor."""
    if isinstance(value, list | tuple):
        return [*map(tensor_type, value)]
    if not isinstance(value, torch.Tensor):
        return value
    device = None if value.device.type == "meta" else value.device.type
    dtype = dtype_name(value.dtype)
    has_memory = (
        device
        and type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and not torch._C._functorch.is_functorch_wrapped_tensor(value)
    )
    address = value.data_ptr() if has_memory else None
    return TensorType(tuple(value.shape), dtype, device, value.itemsize, value.stride(), address)


def extra_alignment(kernel: Kernel, position: int) -> int:
    """The most that any implementation asks for beyond its element's own, or 0."""
    parameters = [each.parameters[position] for each in kernel.signatures]
    return max(
        (each.alignment for each in parameters if each.alignment and _is_over_aligned(each)),
        default=0,
    )


def _is_over_aligned(parameter: Parameter) -> bool:
    dtype = str(parameter.dtype)
    return bool((parameter.alignment or 0) > (1 if is_generic(dtype) else as_dtype(dtype).itemsize))


def fitted(value: Any, parameter: Parameter, written: Memory) -> Any:
    if isinstance(value, list | tuple):
        return [fitted(item, parameter, written) for item in value]
    if value is None:
        return None
    # A caller cannot avoid an overlap with `y = x.clone()`, because inductor drops the clone.
    if overloads.fits(tensor_type(value), parameter) and not written.meets(value):
        return value
    return aligned_like(value, parameter.alignment or 1).copy_(value)


def aligned_like(tensor: torch.Tensor, alignment: int) -> torch.Tensor:
    fresh = tensor.new_empty(tensor.shape)
    if fresh.data_ptr() % alignment == 0:
        return fresh
    room = tensor.new_empty(tensor.numel() + alignment // tensor.itemsize)
    start = -room.data_ptr() % alignment // tensor.itemsize
    # The trip through DLPack drops the storage offset, which the traced fake tensor did not have.
    return torch.from_dlpack(room[start : start + tensor.numel()].view(tensor.shape))
