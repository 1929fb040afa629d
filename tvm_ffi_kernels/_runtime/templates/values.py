"""Template arguments as plain data, from whatever a user passes."""

import contextlib
import enum
import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ... import _core
from ..._errors import Refusal
from ..exports import Value
from .cpp_types import CPP_TYPES
from .records import TemplateParameter

_DTYPES = {cpp.removeprefix("::"): dtype for dtype, cpp in CPP_TYPES.items() if "<" not in cpp}
_DTYPES |= {"int": "int32", "unsigned": "uint32", "short": "int16", "long": "int64"}
_DTYPE_TAG = 5

# Nothing here can end a statement, or start a comment, a literal or a directive.
_TYPE = re.compile(r"[A-Za-z_:][\w:<>, *&()+-]{0,999}", re.ASCII)
_ENUMERATOR = re.compile(r"(?:::)?[A-Za-z_]\w*(?:::[A-Za-z_]\w*)*", re.ASCII)
_WANTED = {
    "type": "a dtype or the C++ spelling of a type",
    "int": "an int",
    "bool": "a bool",
    "value": "an int, an enum or the name of an enumerator",
}


def plain_value(parameter: TemplateParameter, given: Any) -> Value:
    """Raises a Refusal if the parameter cannot have that value."""
    if parameter.kind == "other":
        raise Refusal(TypeError, "cannot be given from Python; list each instance in `functions`")
    if isinstance(given, enum.Enum):
        given = given.value if isinstance(given.value, int | str) else given.name
    value = _type(given) if parameter.kind == "type" else _number(parameter, given)
    if value is None:
        shown = repr(given) if isinstance(given, str | int | float) else type(given).__name__
        raise Refusal(TypeError, f"must be {_WANTED[parameter.kind]}, got {shown:.60}")
    return value


def simple_default(parameter: TemplateParameter, earlier: Mapping[str, Value]) -> Value | None:
    """A default that is a literal, a plain type or another parameter. The rest are C++'s to say."""
    text = parameter.default or ""
    if text in earlier:
        return earlier[text]
    if parameter.kind == "type":
        return _DTYPES.get(text.removeprefix("::"))
    if re.fullmatch(r"0|-?[1-9]\d*", text):
        return int(text)
    return {"true": True, "false": False}.get(text)


def shown(arguments: Iterable[tuple[str, Value]], quote: str = "") -> str:
    return ", ".join(
        f"{name}={quote}{value}{quote}" if isinstance(value, str) else f"{name}={value}"
        for name, value in arguments
    )


def _type(given: Any) -> str | None:
    if not isinstance(given, str):
        from ..producers import adapter_for

        convert = getattr(adapter_for(type(given)), "convert", None)
        with contextlib.suppress(Refusal):
            tag, packed = convert(given) if convert else (0, 0)
            return _dtype(packed) if tag == _DTYPE_TAG else None
        return None
    if not _TYPE.fullmatch(given):
        return None
    # To CUDA, "float4" and "int2" are vectors.
    if (packed := _core.parse_dtype(given)) is not None and not re.fullmatch(r"[a-z]+[1-4]", given):
        return _dtype(packed)
    return _DTYPES.get(given.removeprefix("::").removeprefix("std::"), str(given))


def _dtype(packed: int) -> str | None:
    return next((name for name in CPP_TYPES if _core.parse_dtype(name) == packed), None)


def _number(parameter: TemplateParameter, given: Any) -> Value | None:
    if isinstance(given, str):
        return str(given) if parameter.kind == "value" and _ENUMERATOR.fullmatch(given) else None
    is_numpy_bool = type(given).__module__ == "numpy" and type(given).__name__.startswith("bool")
    # A tensor can be an index, but it can change while it stays the same key.
    if hasattr(given, "__dlpack__") or not (is_numpy_bool or hasattr(given, "__index__")):
        return None
    number = int(given) if is_numpy_bool else int(operator.index(given))
    if not -(2**63) < number < 2**63:
        raise Refusal(OverflowError, f"is {number}, which is out of range for int64")
    if parameter.kind == "bool":
        return bool(number) if number in (0, 1) else None
    return number
