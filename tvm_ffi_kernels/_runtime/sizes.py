"""The named sizes of a call, worked out with no data."""

from collections.abc import Iterable

from .._signatures import Parameter, Signature
from .dims import parse_dims


def is_required_output(signature: Signature, index: int, given: Iterable[str] = ()) -> bool:
    """Whether an Out must be passed, because the arguments that must be cannot give its shape.

    `given` names the template arguments.
    """
    known: set[str | None] = {None, *given}
    for each in signature.parameters:
        if each.type == "int":
            known.add(each.name)
        elif each.access in ("in", "inout") and not each.optional:
            known |= _size_names(each)
    for i, each in enumerate(signature.parameters):
        if each.access != "out" or each.optional:
            continue
        required = "_" in _size_names(each) or not _size_names(each) <= known
        if i == index:
            return required
        if required:
            known |= _size_names(each)
    return False


def _size_names(parameter: Parameter) -> set[str | None]:
    return {axis.name for axis in parse_dims(parameter.dims or "")}
