"""The shapes of a call's outputs, worked out with no data, as tfk/support/sizes.h does with it.

A size may be symbolic. Those are never compared here, because a compiler would then specialise on
them. The library checks every size again when it runs.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._core import OMITTED
from .._runtime.dims import BATCH, Axis, parse_dims
from .._signatures import Parameter
from .kernel import Kernel


class TensorType(NamedTuple):
    """All that is known of a tensor without its data."""

    shape: tuple[Any, ...]
    dtype: str
    device: str | None  # "cpu" or "cuda"; None if that is not settled yet.
    itemsize: int = 1
    strides: tuple[Any, ...] | None = None  # None for a contiguous tensor.
    address: int | None = 0  # 0 suits every alignment; None if it is not known yet.


def outputs(kernel: Kernel, overload: int, given: Mapping[str, Any]) -> list[TensorType]:
    signature, sizes = kernel.signatures[overload], _Sizes(kernel.name)
    for each in kernel.inputs:
        value = given[each.name]
        if each.type.startswith("int") and value is not None and value is not OMITTED:
            sizes.known[each.name] = value, each.name
    for each in kernel.tensors:
        if each.access and given[each.name] is not None:
            sizes.learn(each.name, signature.parameters[each.position], given[each.name].shape)
    made = [(each.name, signature.parameters[each.position]) for each in kernel.made]
    return [TensorType(sizes.infer(name, out), str(out.dtype), out.device) for name, out in made]


def has_batch(parameter: Parameter) -> bool:
    return (parameter.dims or "").lstrip().startswith(BATCH)


def own_axes(parameter: Parameter) -> tuple[Axis, ...]:
    """The axes after `...`."""
    return parse_dims(parameter.dims or "")[has_batch(parameter) :]


def folds(kernel: Kernel, mapped: Mapping[str, bool]) -> bool:
    """Whether one call can serve a whole vmap, with the examples as one more batch axis.

    A result with no batch axes, such as a weight's gradient, would be summed over the examples.
    Where overloads differ in rank, one more axis could change which of them runs.
    """
    carriers = [*kernel.results, *(each for each in kernel.tensors if mapped[each.name])]
    return all(
        has_batch(signature.parameters[each.position])
        for signature in kernel.signatures
        for each in carriers
    ) and all(
        len({_least_rank(signature.parameters[each.position]) for signature in kernel.signatures})
        == 1
        for each in kernel.tensors
    )


def _least_rank(parameter: Parameter) -> int | None:
    """None unless it has batch axes."""
    return len(own_axes(parameter)) if has_batch(parameter) else None


def rank_fits(parameter: Parameter, shape: tuple[Any, ...]) -> bool:
    spare = len(shape) - len(own_axes(parameter))
    return spare >= 0 if has_batch(parameter) else spare == 0


def differ(size: Any, expected: Any) -> bool:
    """Whether two sizes are known to differ, which a symbolic one never is."""
    return isinstance(size, int) and isinstance(expected, int) and size != expected


class _Sizes:
    def __init__(self, function: str) -> None:
        self.function = function
        self.known: dict[str, tuple[Any, str]] = {}  # A value, and where it came from.

    def learn(self, name: str, parameter: Parameter, shape: tuple[Any, ...]) -> None:
        def refuse(reason: str) -> ValueError:
            return ValueError(f"{self.function}(): {name} has shape {shape}, but {reason}")

        axes = own_axes(parameter)
        if not rank_fits(parameter, shape):
            count = "at least " * has_batch(parameter) + str(len(axes))
            raise refuse(f'"{parameter.dims}" needs {count} ax{"is" if len(axes) == 1 else "es"}')
        first = len(shape) - len(axes)
        if has_batch(parameter):
            batch, _ = self.known.setdefault(BATCH, (shape[:first], name))
            if len(batch) != first or any(map(differ, shape, batch)):
                raise refuse(self._origin(BATCH))
        texts = (parameter.dims or "").split()[has_batch(parameter) :]
        for i, (axis, text) in enumerate(zip(axes, texts, strict=True), first):
            if axis.name == "_":
                continue
            origin = self._origin(axis.name) if axis.name in self.known else None
            if axis.name and not origin:
                value = shape[i] if text == axis.name else (shape[i] - axis.offset) // axis.scale
                self.known[axis.name] = value, f"{name}, axis {i}"
            if differ(shape[i], self._evaluate(axis)):
                rule = None if text == axis.name else f"axis {i} must be {text}"
                raise refuse(", and ".join(filter(None, [rule, origin])))

    def infer(self, name: str, parameter: Parameter) -> tuple[Any, ...]:
        shape = list(self.known[BATCH][0]) if has_batch(parameter) else []
        for axis in own_axes(parameter):
            shape.append(self._evaluate(axis))
            if isinstance(shape[-1], int) and shape[-1] < 0:
                raise ValueError(
                    f'{self.function}(): {name} cannot have shape "{parameter.dims}" when '
                    + self._origin(str(axis.name))
                )
        return tuple(shape)

    def _evaluate(self, axis: Axis) -> Any:
        return self.known[axis.name][0] * axis.scale + axis.offset if axis.name else axis.offset

    def _origin(self, name: str) -> str:
        value, source = self.known[name]
        return f'"{name}" is {value} (from {source})'
