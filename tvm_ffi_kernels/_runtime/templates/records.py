"""A library's instances and patterns, as tfk/detail/template_abi.h gives them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..exports import Export, ExportedParameter, Instance, Value

_OTHER, _OWN_TYPE, _TYPE, _INTEGER, _BOOL, _ENUMERATOR = range(6)
UNKNOWN_DTYPE = "?"  # In a pattern: it is computed from the template's parameters.

Kind = Literal["type", "int", "bool", "value", "other"]
"""A "value" may be an enum. An "other", such as a pack, can only be left to its default."""


class TemplateParameter(NamedTuple):
    name: str
    kind: Kind
    default: str | None  # as the source spells it; empty for a pack


class Form(NamedTuple):
    """One template. A function may have several, as it may have several overloads."""

    unit: int
    function: str
    prototype: str


class Argument(NamedTuple):
    value: Value | None  # None if Python has no such value
    alias: str | None  # also picks a listed instance: a type's dtype, or an enumerator's name
    is_default: bool


class Implementation(NamedTuple):
    """A plain overload has no `form`."""

    export: Export
    library: object  # the handle that calls it
    form: Form | None = None
    place: str = ""
    parameters: tuple[TemplateParameter, ...] = ()
    arguments: Mapping[str, Argument] = {}
    held: Instance | None = None  # what it was built for, unless it is listed
    is_pattern: bool = False
    is_exact: bool = True  # if not, a pattern takes more than its instances do


def read_implementations(
    table: Sequence[Export], library: object, instances: Sequence[tuple[Any, ...]]
) -> list[Implementation]:
    """Those in the library's table, in its order, and then the rest."""
    found = [Implementation(export, library) for export in table]
    for entry, text, arguments in instances:
        if isinstance(entry, int):
            found[entry] = _read(table[entry], library, json.loads(text), arguments)
        else:
            found.append(_read(Export.read(entry), library, json.loads(text), arguments))
    return found


def _read(
    export: Export, library: object, facts: dict[str, Any], fields: Sequence[tuple[Any, ...]]
) -> Implementation:
    form = Form(facts["unit"], facts["function"], facts["prototype"])
    parameters = tuple(TemplateParameter(*each) for each in facts["parameters"])
    arguments = {name: _argument(*rest) for name, *rest in fields}
    export = export._replace(
        parameters=tuple(_with_placeholder(each, parameters) for each in export.parameters),
        arguments={name: each.value for name, each in arguments.items() if each.value is not None},
        sizes={name: value for name, kind, value, *_ in fields if kind == _INTEGER},
    )
    held = None
    if "held" in facts:
        held = Instance(*form, facts["device"], tuple(map(tuple, facts["held"])))
    place, is_exact = facts["place"], facts.get("is_exact", True)
    return Implementation(
        export, library, form, place, parameters, arguments, held, not fields, is_exact
    )


def _with_placeholder(
    parameter: ExportedParameter, parameters: Sequence[TemplateParameter]
) -> ExportedParameter:
    """Gives a pattern's dtype the name of the template parameter that stands for it."""
    if not (parameter.dtype or "").startswith("code255"):
        return parameter
    position = int(str(parameter.dtype).rpartition("x")[2]) - 3
    return parameter._replace(dtype=parameters[position].name if position >= 0 else UNKNOWN_DTYPE)


def _argument(
    kind: int, number: int, dtype: str | None, pretty: bytes | None, is_default: bool
) -> Argument:
    # Like "const char* Spelling() [with T = __half]".
    match = re.search(r" = (.*?)(?:; .*)?\]$", (pretty or b"").decode(errors="replace"))
    spelling = match[1] if match else None
    if kind in (_OWN_TYPE, _TYPE):
        return Argument(spelling or dtype, dtype, is_default)
    value = None if kind == _OTHER else bool(number) if kind == _BOOL else number
    return Argument(value, spelling, is_default)
