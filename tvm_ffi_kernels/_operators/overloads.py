"""Which overload a call runs, worked out with no data, as tfk/support/dispatch.h does with it.

The library makes the real choice. This one gives a tracer its shapes, and says which inputs to
copy. The overloads of an operator take the same types, so only tensors, defaults and the ranges of
numbers set them apart.
"""

import inspect
from collections.abc import Collection, Iterator, Mapping
from itertools import combinations, pairwise
from typing import Any

from .._core import OMITTED
from .._runtime.dims import pointer_takes
from .._signatures import Parameter
from . import ranges, results, shapes
from .kernel import Argument, Kernel, is_generic
from .shapes import TensorType

# By name: each input, with a TensorType for a tensor, in a list too.
Given = Mapping[str, Any]

_EMPTY = inspect.Parameter.empty


def choose(
    kernel: Kernel,
    given: Given,
    device: str | None,
    can_guard: bool = True,
    taken: Collection[str] = (),
) -> int:
    """The index of the overload that the bare call runs, or of one with the same outputs.

    Args:
        device: Preferred where the tensors do not settle it.
        can_guard: The tracer notes a comparison of a symbolic size, and traces again if it fails.
        taken: Template arguments that must be the same too, since a backward takes them.
    """
    candidates = _of_same_kinds(kernel, given, device)
    if len(candidates) == 1:
        return candidates[0]
    possible = [each for each in candidates if _may_fit(kernel, each, given)] or candidates[:1]
    tensors = [tensor for each in kernel.tensors for tensor in _items(each, given)]
    symbolic = any(not isinstance(size, int) for each in tensors for size in each.shape)
    symbolic = symbolic or any(ranges.any_symbolic(kernel, each, given) for each in possible)
    unplaced = any(each.address is None for each in tensors)

    if symbolic:
        if (general := _most_general(kernel, possible, given, taken)) is not None:
            return general
        if not can_guard:
            raise _undecided(kernel, "a size that is symbolic", "make that size a constant")
        possible = [
            each
            for each in possible
            if all(size == literal for _, _, size, literal in _literals(kernel, each, given))
            and ranges.fit(kernel, each, given)
        ] or possible[:1]
    if unplaced:
        if (general := _most_general(kernel, possible, given, taken)) is not None:
            return general
        if _differ_in_alignment(kernel, possible, given):
            raise _undecided(kernel, "the alignment of an address")

    # An overload that takes the tensors as they are comes before one that needs a copy.
    for may_copy in (False, True):
        for each in possible:
            if _takes_layouts(kernel, each, given, may_copy):
                return each
    return possible[0]


def has_rivals(kernel: Kernel) -> bool:
    """Whether two overloads that make outputs can take tensors of the same dtypes and devices."""
    required = [each.position for each in kernel.tensors if not each.optional]
    return bool(kernel.outputs) and any(
        all(_share_a_kind(one.parameters[i], other.parameters[i]) for i in required)
        for one, other in combinations(kernel.signatures, 2)
    )


def _share_a_kind(one: Parameter, other: Parameter) -> bool:
    return one.device == other.device and (
        _takes_dtype(one, str(other.dtype))
        or _takes_dtype(other, str(one.dtype))
        or is_generic(str(one.dtype))
        or is_generic(str(other.dtype))
    )


def _takes_dtype(parameter: Parameter, dtype: str) -> bool:
    return parameter.dtype == dtype or pointer_takes(parameter.dims, parameter.dtype, dtype)


def is_contested(kernel: Kernel, given: Given, device: str | None) -> bool:
    """Whether overloads with different outputs may fit, so that a wrong choice would matter."""
    possible = [i for i in _of_same_kinds(kernel, given, device) if _may_fit(kernel, i, given)]
    return len(possible) > 1 and _most_general(kernel, possible, given) is None


def fits(tensor: TensorType, parameter: Parameter) -> bool:
    """As FindFlaw in tfk/support/layout.h. A plain parameter takes only a contiguous tensor."""
    sizes, dense = tensor.shape, _dense_strides(tensor.shape)
    if 0 in sizes:
        return True
    strides = tensor.strides or dense
    axes = [axis for axis, size in enumerate(sizes) if size != 1]
    own = len(shapes.own_axes(parameter))
    if any(strides[axis] != dense[axis] for axis in axes):
        if parameter.layout in (None, "contiguous"):
            return False
        batch = [axis for axis in axes if axis < len(sizes) - own]
        if any(strides[a] != strides[b] * sizes[b] for a, b in pairwise(batch)):
            return False
        last = [axis for axis in axes if axis == len(sizes) - 1] if own else batch[-1:]
        if parameter.layout == "rows" and any(strides[axis] != 1 for axis in last):
            return False
    alignment = parameter.alignment or 1
    if (tensor.address or 0) % alignment:
        return False
    rows = [axis for axis in axes if own and axis < len(sizes) - 1 and alignment > tensor.itemsize]
    return all(strides[axis] * tensor.itemsize % alignment == 0 for axis in rows)


def _dense_strides(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    strides = [1]
    for size in shape[:0:-1]:
        strides.append(strides[-1] * size)
    return tuple(reversed(strides))


def _of_same_kinds(kernel: Kernel, given: Given, device: str | None) -> list[int]:
    """Those that take these dtypes and devices."""
    signatures = kernel.signatures
    candidates = sorted(range(len(signatures)), key=lambda i: signatures[i].device != device)
    typed = (each for each in kernel.tensors if each.access)
    for each, item, tensor in ((e, *pair) for e in typed for pair in enumerate(_items(e, given))):
        offered = [signatures[i].parameters[each.position] for i in candidates]
        candidates = [
            i
            for i, parameter in zip(candidates, offered, strict=True)
            if _takes_dtype(parameter, tensor.dtype) and tensor.device in (None, parameter.device)
        ]
        if not candidates:
            place = f" on {tensor.device}" if tensor.device else ""
            kinds = ", ".join(dict.fromkeys(f"{one.dtype} on {one.device}" for one in offered))
            name = f"{each.name}[{item}]" if each.is_list else each.name
            raise TypeError(
                f"{kernel.name}(): {name} is {tensor.dtype}{place}, but must be {kinds}"
            )
    return candidates


def _items(argument: Argument, given: Given) -> list[TensorType]:
    value = given[argument.name]
    return value if isinstance(value, list) else [] if value is None else [value]


def _typed(
    kernel: Kernel, overload: int, given: Given
) -> Iterator[tuple[Argument, Parameter, TensorType]]:
    parameters = kernel.signatures[overload].parameters
    for each in kernel.tensors:
        for tensor in _items(each, given) if each.access else ():
            yield each, parameters[each.position], tensor


def _literals(
    kernel: Kernel, overload: int, given: Given
) -> Iterator[tuple[Argument, int, Any, int]]:
    """The argument, the axis, its size and the number that the overload declares there."""
    for argument, parameter, tensor in _typed(kernel, overload, given):
        axes = shapes.own_axes(parameter)
        for i, axis in enumerate(axes, len(tensor.shape) - len(axes)):
            if axis.literal is not None and i >= 0:
                yield argument, i, tensor.shape[i], axis.literal


def _left_out(kernel: Kernel, overload: int, given: Given) -> dict[str, Any]:
    """The defaults that this overload has for the arguments that were left out."""
    parameters = kernel.signatures[overload].parameters
    omitted = [each for each in kernel.inputs if given[each.name] is OMITTED]
    return {each.name: parameters[each.position].default for each in omitted}


def _may_fit(kernel: Kernel, overload: int, given: Given) -> bool:
    """By ranks, defaults, and the sizes and numbers that are known."""
    return (
        all(shapes.rank_fits(one, t.shape) for _, one, t in _typed(kernel, overload, given))
        and all(each is not _EMPTY for each in _left_out(kernel, overload, given).values())
        and not any(shapes.differ(a, b) for _, _, a, b in _literals(kernel, overload, given))
        and ranges.may_fit(kernel, overload, given)
    )


def _most_general(
    kernel: Kernel, possible: list[int], given: Given, taken: Collection[str] = ()
) -> int | None:
    """An overload whose outputs are right whichever runs, as "n k" is beside a faster "n 64".

    With it, a graph need not depend on the choice.
    """

    def outcome(overload: int, given: Given) -> str | None:
        left_out = _left_out(kernel, overload, given)
        sizes = {name: value for name, value in left_out.items() if isinstance(value, int)}
        export = kernel.function._exports[overload]
        arguments = [export.arguments.get(name) for name in taken]
        try:
            made = shapes.outputs(kernel, overload, {**given, **sizes})
            # As text, because to compare symbolic sizes would add a guard.
            return repr((results.types_of(export), made, left_out, arguments))
        except (TypeError, ValueError):  # A size is unknown, or wrong.
            return None

    def covers(general: int, special: int) -> bool:
        pinned = dict(given)
        for argument, axis, _, literal in _literals(kernel, special, given):
            if not argument.is_list:
                tensor = pinned[argument.name]
                shape = (*tensor.shape[:axis], literal, *tensor.shape[axis + 1 :])
                pinned[argument.name] = tensor._replace(shape=shape)
        return any(outcome(general, each) == outcome(special, each) for each in (given, pinned))

    return next((one for one in possible if all(covers(one, other) for other in possible)), None)


def _differ_in_alignment(kernel: Kernel, possible: list[int], given: Given) -> bool:
    asked = {tuple(one.alignment for _, one, _ in _typed(kernel, i, given)) for i in possible}
    return len(asked) > 1


def _takes_layouts(kernel: Kernel, overload: int, given: Given, may_copy: bool) -> bool:
    return all(
        fits(tensor, parameter)
        or (
            may_copy
            and argument.role == "read"
            and fits(tensor._replace(strides=None, address=0), parameter)
        )
        for argument, parameter, tensor in _typed(kernel, overload, given)
    )


def _undecided(kernel: Kernel, cause: str, remedy: str = "") -> TypeError:
    return TypeError(
        f"{kernel.name}(): its overloads differ in their outputs or defaults, and the choice "
        f"depends on {cause}, which a tracer cannot know; {remedy and f'{remedy}, or '}export "
        "each overload under a name of its own"
    )
