"""The template arguments that a call's tensors show.

An answer is kept under the dtypes, devices and ranks of the tensors, and the sizes that
`size_sources` names. So nothing here may look at any other size.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from ... import _core
from ..dims import BATCH, is_pointer, parse_dims, pointer_takes
from ..exports import OUT, Export, ExportedParameter, Value
from ..sizes import TEMPLATE_ARGUMENT, Sizes
from .cpp_types import CPP_TYPES
from .records import UNKNOWN_DTYPE, Implementation

Facts = Sequence[Any]
"""For each argument: a TensorFacts, which stands for a list too, a number, None or OMITTED."""


class TensorFacts(NamedTuple):
    dtype: str
    device: str | None  # "cuda:0" or only "cuda"; None if that is not settled
    shape: tuple[Any, ...]

    def __str__(self) -> str:
        return f"{self.dtype} on {self.device}" if self.device else self.dtype


class Given(NamedTuple):
    """A tensor for a typed parameter."""

    position: int
    name: str
    parameter: ExportedParameter
    tensor: TensorFacts


class Source(NamedTuple):
    """A size that may decide a template argument."""

    position: int
    axis: int  # From the end, and so negative. 0 for an integer parameter.


def tensors_for(export: Export, facts: Facts) -> Iterator[Given]:
    for i, (name, parameter, fact) in enumerate(
        zip(export.keywords, export.parameters, facts, strict=False)
    ):
        if parameter.access and isinstance(fact, TensorFacts):
            item = "[0]" if parameter.type.startswith("list") else ""
            yield Given(i, (name or f"argument {i + 1}") + item, parameter, fact)


def first_misfit(each: Implementation, facts: Facts) -> Given | None:
    """The first tensor of another dtype or device, as FirstMisfit in tfk/support/dispatch.h."""
    deduced = types_shown(each, facts)
    for given in tensors_for(each.export, facts):
        _, _, parameter, tensor = given
        dtype = deduced.get(str(parameter.dtype), parameter.dtype)
        is_there = tensor.device is None or tensor.device.partition(":")[0] == parameter.device
        is_own = dtype in (tensor.dtype, UNKNOWN_DTYPE)
        if not (is_there and (is_own or pointer_takes(parameter.dims, dtype, tensor.dtype))):
            return given
    return None


def types_shown(each: Implementation, facts: Facts) -> dict[str, str]:
    """For a pattern, the dtype of the first tensor that has each type parameter as its element."""
    names = {parameter.name for parameter in each.parameters} if each.is_pattern else ()
    types: dict[str, str] = {}
    for _, _, parameter, tensor in tensors_for(each.export, facts):
        if parameter.dtype in names and tensor.dtype in CPP_TYPES:
            types.setdefault(str(parameter.dtype), str(tensor.dtype))
    return types


def ranks_fit(export: Export, facts: Facts) -> bool:
    for _, _, parameter, tensor in tensors_for(export, facts):
        axes = parse_dims(parameter.dims or "")
        has_batch = bool(axes) and axes[0].name == BATCH
        if len(tensor.shape) < len(axes) - has_batch or (
            len(tensor.shape) > len(axes) and not has_batch
        ):
            return False
    return True


def size_names(each: Implementation) -> frozenset[str]:
    """The template parameters that its dims strings name."""
    names = {p.name for p in each.parameters if p.kind in ("int", "value")}
    dims = (parse_dims(parameter.dims or "") for parameter in each.export.parameters)
    named = names.intersection(name for axes in dims for axis in axes for name in axis.names)
    return frozenset(named if each.is_pattern else named.intersection(each.export.sizes))


def size_sources(each: Implementation) -> frozenset[Source]:
    return sources_of(each.export, size_names(each))


def sources_of(export: Export, names: frozenset[str]) -> frozenset[Source]:
    return _sources(export.parameters, tuple(export.keywords), names)


def sizes_shown(each: Implementation, facts: Facts, known: Mapping[str, Value]) -> dict[str, int]:
    """Raises ValueError if the tensors disagree with each other or with what is `known`."""
    export, names, sources = each.export, size_names(each), size_sources(each)
    sizes = Sizes(export.name)
    for name in names.intersection(known):
        if isinstance(known[name], int):
            sizes.give(name, known[name], TEMPLATE_ARGUMENT)
    for position in sorted(source.position for source in sources if not source.axis):
        value = facts[position] if position < len(facts) else _core.OMITTED
        if value is _core.OMITTED and position >= export.first_default:
            value = _core.default_of(export.handle, position)
        if hasattr(value, "__index__"):
            sizes.give(str(export.keywords[position]), value, f"from {export.keywords[position]}")
    for position, name, parameter, tensor in tensors_for(export, facts):
        axes = parse_dims(parameter.dims or "")
        texts = [
            axis.text if (position, i) in sources else "_"
            for i, axis in enumerate(axes, -len(axes))
            if axis.name != BATCH
        ]
        if set(texts) - {"_"}:
            sizes.learn(
                name, " ".join(["_"] * (len(tensor.shape) - len(texts)) + texts), tensor.shape
            )
    sizes.settle()
    values = {name: sizes.value(name) for name in sorted(names)}
    return {name: _constant(export, name, v) for name, v in values.items() if v is not None}


def with_constant_sizes(each: Implementation, facts: Facts) -> Facts:
    """For a check, which passes over symbolic sizes. A tracer notes each one that is read."""
    facts, name = list(facts), ", ".join(sorted(size_names(each)))
    for position, axis in size_sources(each):
        fact = facts[position] if position < len(facts) else None
        if axis and isinstance(fact, TensorFacts):
            shape = list(fact.shape)
            shape[axis] = _constant(each.export, name, shape[axis])
            facts[position] = fact._replace(shape=tuple(shape))
        elif hasattr(fact, "__index__"):
            facts[position] = _constant(each.export, name, fact)
    return facts


def always_shown(each: Implementation) -> set[str]:
    """The template parameters that tensors which must be passed have as a dtype or a size."""
    names = set()
    for parameter in filter(is_always_there, each.export.parameters):
        names |= {parameter.dtype, *(axis.name for axis in parse_dims(parameter.dims or ""))}
    return {parameter.name for parameter in each.parameters} & names


def _constant(export: Export, name: str, size: Any) -> int:
    try:
        return int(size)
    except Exception as error:  # Each tracer has its own.
        raise TypeError(
            f"{export.name}(): {name} is a template argument, so it cannot be the symbolic size "
            f"{size}; make that size a constant"
        ) from error


def is_always_there(parameter: ExportedParameter) -> bool:
    """A pointer may be None, but its template's types are then given by keyword."""
    is_tensor = parameter.type == "Tensor" or is_pointer(parameter.dims)
    return is_tensor and parameter.access not in (0, OUT)


@cache
def _sources(
    parameters: tuple[ExportedParameter, ...],
    keywords: tuple[str | None, ...],
    names: Collection[str],
) -> frozenset[Source]:
    """One axis for a name that is always shown, and else all that could help to solve for it."""
    axes = {
        Source(position, i): axis
        for position, parameter in enumerate(parameters)
        for dims in [parse_dims(parameter.dims or "")]
        for i, axis in enumerate(dims, -len(dims))
    }
    sources, needed = set(), list(names)
    for name in needed:  # It grows.
        bare = [at for at, axis in axes.items() if axis.name == name]
        if name in keywords and parameters[keywords.index(name)].type.startswith("int"):
            sources.add(Source(keywords.index(name), 0))
        if certain := [at for at in bare if is_always_there(parameters[at.position])]:
            sources.add(certain[0])
            continue
        for at, axis in axes.items():
            if name in axis.names:
                sources.add(at)
                needed += sorted(axis.names.difference(needed))
    return frozenset(sources)
