"""Finds the implementations that no call can pick, because an earlier one takes all they do."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from .. import _core
from .._runtime.exports import OUT, Export, ExportedParameter

_LAYOUTS = ("", ", rows", ", strided")


def hidden_overloads(function: _core.Function) -> Iterator[str]:
    """A warning for each. In doubt there is none."""
    declared = function._template.declared if function._template else None
    alike: dict[object, list[Export]] = defaultdict(list)
    for position, export in enumerate(function._exports):
        each = declared and declared[position]
        # A keyword can pick any instance that has a template argument of its own.
        names = tuple(p.name for p in each.parameters) if each and each.is_pattern else None
        earlier = alike[(*map(_kind, export.parameters),), names, *export.arguments.items()]
        fixed = names or export.sizes
        if general := next((one for one in earlier if _takes_all_of(one, export, fixed)), None):
            remedy = "put the more special one first"
            if _takes_all_of(export, general, fixed):  # The other order would hide the other one.
                remedy = (
                    "a size picks an overload only if it is a number or a template argument, so "
                    "make them one function that tests the size"
                )
            yield (
                f"{_shown(export)} can never be picked: {_shown(general)} comes first, and takes "
                f"all that it does; {remedy}"
            )
        if export.is_typed and (not each or each.is_exact):
            earlier.append(export)


def _kind(parameter: ExportedParameter) -> object:
    type_, dtype, device = parameter.type, parameter.dtype, parameter.device
    return type_.removesuffix(" | None"), dtype, device, parameter.access == OUT


def _takes_all_of(general: Export, special: Export, fixed: Collection[str]) -> bool:
    """As FitInDetail in tfk/support/dispatch.h, where only the `fixed` names of sizes count."""
    pairs = zip(general.parameters, special.parameters, strict=True)
    return general.first_default <= special.first_default and all(
        ours.optional >= theirs.optional
        and ours.layout >= theirs.layout
        and ours.alignment <= theirs.alignment
        and _takes_shapes(fixed, ours, theirs)
        for ours, theirs in pairs
    )


def _takes_shapes(fixed: Collection[str], one: ExportedParameter, other: ExportedParameter) -> bool:
    if one.dims == other.dims:
        return True
    from .._runtime.dims import BATCH, parse_dims

    ours, theirs = parse_dims(one.dims or ""), parse_dims(other.dims or "")
    has_batch = bool(ours) and ours[0].name == BATCH
    own = [axis for axis in theirs if axis.name != BATCH]
    if has_batch:
        # Batch axes must be seen as one, which only a contiguous tensor is sure to allow.
        if len(own) < len(ours) - 1 or (other.layout and len(theirs) > len(ours)):
            return False
    elif len(own) != len(theirs) or len(own) != len(ours):
        return False
    return all(
        mine.text == axis.text or (mine.literal is None and mine.names.isdisjoint(fixed))
        for mine, axis in zip(ours[has_batch:][::-1], own[::-1], strict=False)
    )


def _shown(export: Export) -> str:
    def shown(each: ExportedParameter) -> str:
        if not each.access:
            return each.type
        alignment = f", aligned<{each.alignment}>" * (each.alignment > 8)
        name = ("In", "Out", "InOut")[each.access - 1]
        return f'{name}<{each.dtype}, "{each.dims}"{_LAYOUTS[each.layout]}{alignment}>'

    return f"{export.name}({', '.join(map(shown, export.parameters))}) on {export.device}"
