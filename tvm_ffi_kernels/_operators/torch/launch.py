"""Runs a kernel on torch tensors, real or fake, below autograd."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._C import _is_alias_of  # type: ignore[attr-defined]
from torch.autograd.graph import increment_version
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from ..._core import OMITTED
from ..._signatures import Parameter
from .. import defaults, overloads, shapes
from ..defaults import Assumed
from ..kernel import Argument, Kernel
from . import outputs
from .inductor import protect_offsets
from .schema import as_dtype


class Launcher:
    """Its calls take the operator's inputs, and give None, the one output, or a tuple of them."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._function = kernel.function
        self._arrange = kernel.arrange
        self.has_rivals = overloads.has_rivals(kernel)
        places = self._places = {each: i for i, each in enumerate(kernel.inputs)}
        read = [each for each in kernel.tensors if each.role == "read"]
        self._reads = [(places[each], _extra_alignment(kernel, each.position)) for each in read]
        self._takes_lists = any(each.is_list for each in kernel.tensors)
        self._pairs = [(places[one], places[other]) for one in read for other in kernel.written]
        # The library bumps the version of a typed tensor that it writes, but not of a plain one.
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
        inputs = self.with_defaults(inputs, self._kernel.default_sizes)
        made = self._allocate(inputs, aligned=True)
        arguments = list(self._arrange(*inputs))
        for each, tensor in zip(self._kernel.made, made, strict=True):
            arguments[each.position] = tensor
        self._function(*arguments)
        return pack(made)

    def run_dispatched(self, inputs: list[Any]) -> Any:
        """As `run`, but a graph may be calling, so each default that it assumed is checked."""
        for i, value in enumerate(inputs):
            if type(value) is Assumed:
                argument, inputs[i] = self._kernel.inputs[i], OMITTED
                inputs[i] = self.with_defaults(inputs, [argument])[i]
                if repr(inputs[i]) != repr(value.value):
                    raise defaults.changed(self._kernel, argument)
        if not torch.is_grad_enabled():
            return self.run(inputs)
        with torch.no_grad():
            return self.run(inputs)

    def fake(self, inputs: Sequence[Any]) -> Any:
        protect_offsets(self._written(inputs))
        return pack(self._allocate(self._as_sized(inputs), aligned=False))

    def traced_overload(self, inputs: Sequence[Any]) -> int | None:
        """The overload that a graph will count on, if the library could run one that differs."""
        if not self.has_rivals or not _is_recorded(inputs):
            return None
        inputs = self._as_sized(inputs)
        overload, given = self._choose(inputs)
        return overload if overloads.is_contested(self._kernel, given, _device(inputs)) else None

    def check(self, traced: int, result: Any, inputs: Sequence[Any]) -> None:
        """Raises unless `result` has the dtypes and shapes of that overload's outputs."""
        kernel = self._kernel
        given = kernel.by_name([*map(_tensor_type, self._as_sized(inputs))])
        foreseen = shapes.outputs(kernel, traced, given)
        for each, wanted, tensor in zip(kernel.made, foreseen, unpack(result), strict=True):
            dtype = getattr(torch, wanted.dtype)
            outputs.check(f"{kernel.name}(): {each.name}", tensor, dtype, wanted.shape)

    def _as_sized(self, inputs: Sequence[Any]) -> list[Any]:
        """With a plain value for each default that an output's shape names."""
        return [*map(defaults.plain, self.with_defaults(inputs, self._kernel.default_sizes))]

    def with_defaults(
        self, inputs: Sequence[Any], wanted: Sequence[Argument], for_graph: bool = False
    ) -> Sequence[Any]:
        """Evaluates the default of each `wanted` argument that was left out.

        With `for_graph`, a value is `Assumed` if this call is going into a graph.
        """
        left_out = [each for each in wanted if inputs[self._places[each]] is OMITTED]
        if not left_out:
            return inputs
        overload = self._choose(inputs)[0] if len(self._kernel.signatures) > 1 else 0
        inputs, assumed = list(inputs), for_graph and _is_recorded(inputs)
        for each in left_out:
            value = self._default(overload, each)
            inputs[self._places[each]] = Assumed(value) if assumed else value
        return inputs

    def _default(self, overload: int, argument: Argument) -> Any:
        value = defaults.evaluate(self._kernel, overload, argument)
        if argument.type.startswith("device") and value is not None:
            return torch.device(value)
        return as_dtype(value) if argument.type.startswith("dtype") else value

    def _choose(self, inputs: Sequence[Any]) -> tuple[int, dict[str, Any]]:
        given = self._kernel.by_name([_tensor_type(value) for value in inputs])
        return overloads.choose(self._kernel, given, _device(inputs)), given

    def _allocate(self, inputs: Sequence[Any], aligned: bool) -> list[torch.Tensor]:
        overload, given = self._choose(inputs)
        items = (item for value in inputs for item in unpack(value))
        devices = [item.device for item in items if isinstance(item, torch.Tensor)]
        made = []
        types = shapes.outputs(self._kernel, overload, given)
        for each, (shape, dtype, kind, *_) in zip(self._kernel.made, types, strict=True):
            device = next((one for one in devices if one.type in (kind, "meta")), kind)
            tensor = torch.empty(shape, dtype=getattr(torch, dtype), device=device)
            alignment = self._kernel.signatures[overload].parameters[each.position].alignment
            if aligned and alignment and tensor.data_ptr() % alignment:
                tensor = _aligned_like(tensor, alignment)
            made.append(tensor)
        return made

    def _laid_out(self, inputs: Sequence[Any]) -> list[Any]:
        """Copies each tensor that is only read, and that the kernel cannot take as it is."""
        signature = self._kernel.signatures[self._choose(inputs)[0]]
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


def _device(inputs: Sequence[Any]) -> str | None:
    """The device to prefer, if no tensor settles it."""
    items = (item for value in inputs for item in unpack(value))
    has_device = any(isinstance(item, torch.Tensor) and not item.is_meta for item in items)
    return None if has_device else torch.get_default_device().type


def _is_recorded(inputs: Sequence[Any]) -> bool:
    """Whether this call is going into a graph that will run later."""
    return (
        torch.compiler.is_compiling()
        or torch._C._is_tracing()
        or get_proxy_mode() is not None
        or torch.fx.Proxy in map(type, inputs)
    )


def pack(made: Sequence[Any]) -> Any:
    return tuple(made) if len(made) > 1 else made[0] if made else None


def unpack(result: Any) -> tuple[Any, ...]:
    return (
        tuple(result) if isinstance(result, (tuple, list)) else () if result is None else (result,)
    )


def _tensor_type(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    device = None if value.device.type == "meta" else value.device.type
    dtype = str(value.dtype).removeprefix("torch.")
    has_memory = (
        device
        and type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and not torch._C._functorch.is_functorch_wrapped_tensor(value)
    )
    address = value.data_ptr() if has_memory else None
    return shapes.TensorType(
        tuple(value.shape), dtype, device, value.itemsize, value.stride(), address
    )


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
    if value is None:
        return None
    # A caller cannot avoid an overlap with `y = x.clone()`, because inductor drops the clone.
    if overloads.fits(_tensor_type(value), parameter) and not any(_meet(value, t) for t in written):
        return value
    return _aligned_like(value, parameter.alignment or 1).copy_(value)


def _meet(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one.data_ptr() < _end(other) and other.data_ptr() < _end(one)


def _end(tensor: torch.Tensor) -> int:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr() + (last + 1) * tensor.itemsize


def _aligned_like(tensor: torch.Tensor, alignment: int) -> torch.Tensor:
    fresh = tensor.new_empty(tensor.shape)
    if fresh.data_ptr() % alignment == 0:
        return fresh
    room = tensor.new_empty(tensor.numel() + alignment // tensor.itemsize)
    start = -room.data_ptr() % alignment // tensor.itemsize
    # The trip through DLPack drops the storage offset, which the traced fake tensor did not have.
    return torch.from_dlpack(room[start : start + tensor.numel()].view(tensor.shape))
