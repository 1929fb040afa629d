"""An operator under torch.vmap."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import shapes
from ..kernel import Kernel
from .launch import pack, unpack


def map_examples(
    kernel: Kernel,
    call: Callable[..., Any],
    batched: bool,
    info: Any,
    axes: Sequence[Any],
    inputs: Sequence[Any],
) -> tuple[Any, Any]:
    """The results with the examples along axis 0, and that axis for each."""
    if kernel.returned:
        raise ValueError(
            f"{kernel.name}(): the size of its result depends on the data, so vmap cannot stack "
            "the examples; loop over them"
        )
    size = info.batch_size
    axes = [*axes, *[None] * len(inputs)][: len(inputs)]
    given = kernel.by_name(axes)
    for each, value in zip(kernel.inputs, inputs, strict=True):
        axis = given[each.name]
        unmapped = axis is None or (isinstance(axis, list) and None in axis)
        if each.role == "written" and value is not None and unmapped:
            raise ValueError(
                f"{kernel.name}(): {each.name} is written, but every example of this vmap shares "
                "it; map over it too"
            )
    mapped = {name: axis is not None for name, axis in given.items()}
    if batched and not kernel.takes_lists and shapes.folds(kernel, mapped):
        outputs = unpack(call(_folded(kernel, size, axes, inputs)))
    elif size == 0:
        raise ValueError(f"{kernel.name}(): this vmap has no example to call the kernel on")
    else:
        each_example = [
            unpack(call([_example(v, axis, i) for v, axis in zip(inputs, axes, strict=True)]))
            for i in range(size)
        ]
        outputs = tuple(map(torch.stack, zip(*each_example, strict=True)))
    return pack(outputs), pack([0] * len(outputs))


def _folded(kernel: Kernel, size: int, axes: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
    folded = []
    for each, value, axis in zip(kernel.inputs, inputs, axes, strict=True):
        if value is not None and shapes.has_batch(kernel.signatures[0].parameters[each.position]):
            value = value.expand(size, *value.shape) if axis is None else value.movedim(axis, 0)
        folded.append(value)
    return folded


def _example(value: Any, axis: Any, index: int) -> Any:
    if isinstance(axis, list) and isinstance(value, list):
        return [_example(item, at, index) for item, at in zip(value, axis, strict=True)]
    return value.select(axis, index) if isinstance(axis, int) else value
