"""A call of a tuned function, and what its arguments show with no data."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._runtime.dims import is_pointer, parse_dims
from .._runtime.exports import Export
from .._runtime.sizes import TEMPLATE_ARGUMENT, Sizes
from .._runtime.templates import template_of
from .._runtime.templates.deduction import Facts, TensorFacts, first_misfit, tensors_for
from .._runtime.templates.records import Implementation
from .._runtime.templates.template import fact_of
from .space import Choice, without_numpy


class Call(NamedTuple):
    """csrc/python/tuned.cc gives these fields."""

    args: Sequence[Any]  # by position, with OMITTED for one that is skipped
    facts: Facts
    keywords: Mapping[str, Any]  # template arguments
    is_capturing: bool = False
    device: str | None = None  # the kind to prefer, where a tracer's tensors do not settle it

    @classmethod
    def read(cls, fields: Sequence[Any]) -> "Call":
        call = cls(*fields)
        facts = [TensorFacts(*each) if isinstance(each, tuple) else each for each in call.facts]
        return call._replace(facts=facts)

    @classmethod
    def traced(cls, args: Sequence[Any], keywords: Mapping[str, Any], device: str | None) -> "Call":
        """A tensor is anything with a `dtype`, a `device` and a `shape`."""
        return cls(args, list(map(fact_of, args)), keywords, device=device)

    def at(self, position: int) -> Any:
        return self.args[position] if position < len(self.args) else _core.OMITTED

    def lacks(self, position: int) -> bool:
        return self.at(position) is None or self.at(position) is _core.OMITTED

    def tensor(self, position: int) -> TensorFacts | None:
        fact = self.facts[position] if position < len(self.facts) else None
        return fact if isinstance(fact, TensorFacts) else None

    def scalar(self, export: Export, position: int) -> Any:
        """With the default for one that is left out."""
        value = self.at(position)
        if value is _core.OMITTED and position >= export.first_default:
            return _core.default_of(export.handle, position)
        return without_numpy(value)

    def with_choice(self, choice: Choice) -> "Call":
        args, facts = (placed(each, choice.scalars) for each in (self.args, self.facts))
        return self._replace(args=args, facts=facts, keywords={**self.keywords, **choice.keywords})


def is_capsule(value: object) -> bool:
    return type(value).__name__ == "PyCapsule"


def placed(args: Sequence[Any], values: Mapping[int, Any]) -> list[Any]:
    """With `values` at their positions, and OMITTED in any gap before them."""
    filled = [*args, *[_core.OMITTED] * (max(values, default=-1) + 1 - len(args))]
    for position, value in values.items():
        filled[position] = value
    return filled


def fitting(
    function: _core.Function, call: Call, unknown: Collection[str] = ()
) -> tuple[Export, Sizes] | None:
    """The first overload that takes these dtypes and shapes, whatever the `unknown` names are."""
    template = template_of(function)
    plain = (Implementation(export, None) for export in function._exports)
    for each in template.declared if template else plain:
        if not first_misfit(each, call.facts):
            try:
                return each.export, _sizes(each.export, call, unknown, is_built=not template)
            except ValueError:
                continue
    return None


def _sizes(export: Export, call: Call, unknown: Collection[str], is_built: bool) -> Sizes:
    sizes = Sizes(export.name)
    for name, value in export.sizes.items() if is_built else ():
        sizes.give(name, value, TEMPLATE_ARGUMENT)
    for position, keyword in enumerate(export.keywords):
        is_integer = export.parameters[position].type.startswith("int") and keyword not in unknown
        if keyword and is_integer and hasattr(value := call.scalar(export, position), "__index__"):
            sizes.give(keyword, value, "")
    for _, name, parameter, tensor in tensors_for(export, call.facts):
        if not is_pointer(parameter.dims):
            axes = parse_dims(parameter.dims or "")
            dims = " ".join(each.text if each.names.isdisjoint(unknown) else "_" for each in axes)
            sizes.learn(name, dims, tensor.shape)
    sizes.settle()
    return sizes
