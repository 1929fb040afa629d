"""Runs a kernel on torch tensors, real or fake, below autograd."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch._C import _is_alias_of  # type: ignore[attr-defined]
from torch.autograd.graph import increment_version

from ..._signatures import Parameter, Signature
from .. import shapes
from ..kernel import Kernel
from .inductor import protect_offsets


class Launcher:
    """Gives None, the one output, or a tuple of them."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._function = kernel.function
        self._arrange = kernel.arrange
        places = {each: i for i, each in enumerate(kernel.inputs)}
        read = [each for each in kernel.tensors if each.role == "read"]
        self._reads = [(places[each], _extra_alignment(kernel, each.position)) for each in read]
        self._takes_lists = any(each.is_list for each in kernel.tensors)
        self._pairs = [(places[one], places[other]) for one in read for other in kernel.written]
        # The library announces the writes that its types show.
        self._plain_writes = [places[each] for each in kernel.written if not each.access]
        # The bare call makes torch tensors only if it is given one, and returns every Out.
        outs = [each for each in kernel.parameters if each.access == "out"]
        self._returns_the_same = all(
            each.role == "made" and not each.optional for each in outs
        ) and (not outs or any(not (each.optional or each.is_list) for each in kernel.tensors))

    def run(self, inputs: Sequence[Any]) -> Any:
        if self._takes_lists:
            inputs = self._laid_out(inputs)
        else:
            for i, alignment in self._reads:
                tensor = inputs[i]
                if tensor is not None and (
                    not tensor.is_contiguous() or (alignment and tensor.data_ptr() % alignment)
                ):
                    inputs = self._laid_out(inputs)
                    break
            for i, j in self._pairs:
                one, other = inputs[i], inputs[j]
                if one is not None and other is not None and _is_alias_of(one, other):
                    inputs = self._laid_out(inputs)
                    break
        for i in self._plain_writes:
            if inputs[i] is not None:
                increment_version(inputs[i])
        if self._returns_the_same:
            return self._function(*self._arrange(*inputs))
        arguments = list(self._arrange(*inputs))
        made = self._allocate(inputs, aligned=True)
        for each, tensor in zip(self._kernel.made, made, strict=True):
            arguments[each.position] = tensor
        self._function(*arguments)
        return pack(made)

    def fake(self, *inputs: Any) -> Any:
        inputs = self._kernel.bind(*inputs)
        protect_offsets(self._written(inputs))
        return pack(self._allocate(inputs, aligned=False))

    def _choose(self, inputs: Sequence[Any]) -> tuple[Signature, dict[str, Any]]:
        given = self._kernel.by_name([_tensor_type(value) for value in inputs])
        return shapes.choose(self._kernel, given, torch.get_default_device().type), given

    def _allocate(self, inputs: Sequence[Any], aligned: bool) -> list[torch.Tensor]:
        signature, given = self._choose(inputs)
        items = (item for value in inputs for item in unpack(value))
        devices = [item.device for item in items if isinstance(item, torch.Tensor)]
        made = []
        types = shapes.outputs(self._kernel, signature, given)
        for each, (shape, dtype, kind) in zip(self._kernel.made, types, strict=True):
            device = next((one for one in devices if one.type in (kind, "meta")), kind)
            tensor = torch.empty(shape, dtype=getattr(torch, dtype), device=device)
            alignment = signature.parameters[each.position].alignment
            if aligned and alignment and tensor.data_ptr() % alignment:
                tensor = _aligned_like(tensor, alignment)
            made.append(tensor)
        return made

    def _laid_out(self, inputs: Sequence[Any]) -> list[Any]:
        """Copies each tensor that is only read, and that the kernel cannot take as it is."""
        signature, _ = self._choose(inputs)
        written = self._written(inputs)
        return [
            _fitted(value, signature.parameters[each.position], written)
            if each.role == "read"
            else value
            for each, value in zip(self._kernel.inputs, inputs, strict=True)
        ]

    def _written(self, inputs: Sequence[Any]) -> list[torch.Tensor]:
        given = self._kernel.by_name(inputs)
        return [tensor for each in self._kernel.written for tensor in unpack(given[each.name])]


def pack(outputs: Sequence[Any]) -> Any:
    return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None


def unpack(result: Any) -> tuple[Any, ...]:
    return (
        tuple(result) if isinstance(result, tuple | list) else () if result is None else (result,)
    )


def _tensor_type(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    device = None if value.device.type == "meta" else value.device.type
    return shapes.TensorType(tuple(value.shape), str(value.dtype).removeprefix("torch."), device)


def _extra_alignment(kernel: Kernel, position: int) -> int:
    """The most that any implementation asks for beyond its element's own, or 0."""
    parameters = [each.parameters[position] for each in kernel.signatures]
    return max(
        (each.alignment for each in parameters if each.alignment and _is_over_aligned(each)),
        default=0,
    )


def _is_over_aligned(parameter: Parameter) -> bool:
    return bool((parameter.alignment or 0) > getattr(torch, str(parameter.dtype)).itemsize)


def _fitted(value: Any, parameter: Parameter, written: Sequence[torch.Tensor]) -> Any:
    if isinstance(value, list | tuple):
        return [_fitted(item, parameter, written) for item in value]
    # Even the caller's own `y = x.clone()` does not keep the two apart: inductor drops the clone.
    if value is None or (_fits(value, parameter) and not any(_meet(value, t) for t in written)):
        return value
    return _aligned_like(value, parameter.alignment or 1).copy_(value)


def _meet(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one.data_ptr() < _end(other) and other.data_ptr() < _end(one)


def _end(tensor: torch.Tensor) -> int:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr() + (last + 1) * tensor.itemsize


def _fits(tensor: torch.Tensor, parameter: Parameter) -> bool:
    """As FindFlaw in tfk/support/layout.h. A plain parameter is taken to be contiguous."""
    alignment = parameter.alignment or 1
    if tensor.data_ptr() % alignment:
        return False
    if tensor.is_contiguous():
        return True
    sizes, strides = tensor.shape, tensor.stride()
    if parameter.layout in (None, "contiguous") or any(
        stride * tensor.itemsize % alignment for stride in strides[:-1]
    ):
        return False
    own = len(shapes.own_axes(parameter))
    batch = [axis for axis in range(tensor.ndim - own) if sizes[axis] != 1]
    last = [axis for axis in [tensor.ndim - 1] if sizes[axis] != 1] if own else batch[-1:]
    if parameter.layout == "rows" and any(strides[axis] != 1 for axis in last):
        return False
    return all(strides[a] == strides[b] * sizes[b] for a, b in pairwise(batch))


def _aligned_like(tensor: torch.Tensor, alignment: int) -> torch.Tensor:
    fresh = tensor.new_empty(tensor.shape)
    if fresh.data_ptr() % alignment == 0:
        return fresh
    room = tensor.new_empty(tensor.numel() + alignment // tensor.itemsize)
    start = -room.data_ptr() % alignment // tensor.itemsize
    # Through DLPack it has no storage offset, just like the fake tensor that stood for it.
    return torch.from_dlpack(room[start : start + tensor.numel()].view(tensor.shape))
