"""The shapes of a call's outputs, worked out with no data. A size may be symbolic."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._core import OMITTED
from .._runtime.dims import BATCH, Axis, is_pointer, parse_dims
from .._runtime.sizes import Sizes, list_only_names, size_names
from .._runtime.sizes import differ as differ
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


def outputs(kernel: Kernel, overload: int, given: Mapping[str, Any]) -> list[Any]:
    """A TensorType for each output that the operator makes, or a list of them for a typed list."""
    signature, sizes = kernel.signatures[overload], Sizes(kernel.name)
    template_sizes = kernel.function._exports[overload].sizes
    for name, value in template_sizes.items():
        sizes.give_leniently(name, value)
    for each in kernel.inputs:
        value = given[each.name]
        if each.type.startswith("int") and value is not None and value is not OMITTED:
            sizes.give(each.name, value, f"from {each.name}")
    declared = {each.name: signature.parameters[each.position] for each in kernel.parameters}
    passed = [each for each in kernel.tensors if each.access and given[each.name] is not None]
    for each in passed:
        if not each.is_list:
            sizes.learn(each.name, declared[each.name].dims or "", given[each.name].shape)

    def infer(name: str, shown: str) -> TensorType:
        out = declared[name]
        return TensorType(sizes.infer(shown, out.dims or ""), str(out.dtype), out.device)

    lists = {each.name: given[each.name] for each in passed if each.is_list}
    made: dict[str, list[TensorType]] = {each.name: [] for each in kernel.made if each.is_list}
    list_only = list_only_names(signature, template_sizes) if lists else frozenset()
    ties = {
        name: size_names(declared[name]) & list_only for name in declared if name in lists | made
    }
    lengths = _lengths(kernel.name, {name: len(items) for name, items in lists.items()}, ties)

    def learn_position(i: int) -> None:
        sizes.forget(list_only)
        for name, items in lists.items():
            if i < len(items):
                sizes.learn(f"{name}[{i}]", declared[name].dims or "", items[i].shape)
        sizes.settle()

    for i in range(max([1, *lengths.values()])):
        learn_position(i)

    def make(name: str) -> Any:
        if name not in made:
            return infer(name, name)
        for i in range(lengths[name]):
            learn_position(i)
            made[name].append(infer(name, f"{name}[{i}]"))
        return made[name]

    return [make(each.name) for each in kernel.made]


def _lengths(
    function: str, passed: Mapping[str, int], ties: Mapping[str, frozenset[str]]
) -> dict[str, int]:
    """The length of each list in `ties`, which has the list-only names of each."""
    lengths = dict(passed)
    for name, names in ties.items():
        source = name if name in passed else next((one for one in passed if ties[one] & names), "")
        if not source:
            raise TypeError(
                f"{function}(): {name} must be passed, as no other list gives its length"
            )
        lengths[name] = passed[source]
        for other, length in passed.items():
            if ties[other] & names and length != lengths[name]:
                raise ValueError(
                    f"{function}(): {other} has length {length}, but {source} has length "
                    f"{lengths[name]}; their shapes are matched item by item"
                )
    return lengths


def has_batch(parameter: Parameter) -> bool:
    return (parameter.dims or "").lstrip().startswith(BATCH)


def _has_any_rank(parameter: Parameter) -> bool:
    return has_batch(parameter) or is_pointer(parameter.dims)


def own_axes(parameter: Parameter) -> tuple[Axis, ...]:
    """The axes after `...`."""
    return parse_dims(parameter.dims or "")[_has_any_rank(parameter) :]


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
    return spare >= 0 if _has_any_rank(parameter) else spare == 0
