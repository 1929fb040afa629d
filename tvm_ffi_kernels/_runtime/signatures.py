"""What a function says of itself: `signatures`, `inspect.signature`, its doc and its repr."""

import inspect
import re
import struct
from collections.abc import Iterable
from keyword import iskeyword
from typing import Any

from .. import _core
from .._signatures import Access, Layout, Parameter, Signature, _Verbatim
from .._values import DType
from .dims import ANY_DTYPE
from .exports import Export, shared_keywords
from .sizes import is_required_output
from .templates import Template, template_of
from .templates.values import shown as listed

_EMPTY = inspect.Parameter.empty
_ACCESS: tuple[Access | None, ...] = (None, "in", "out", "inout")
_LAYOUTS: tuple[Layout, ...] = ("contiguous", "rows", "strided")
_TYPE_NAMES = {"in": "In", "out": "Out", "inout": "InOut"}
_KEYWORD_TYPES = {"type": "dtype", "int": "int", "bool": "bool", "value": "int | str"}


REQUIRED = _Verbatim("<required>")
_TUNED = _Verbatim("<tuned>")
EXTENT = "list[int] | int"  # The type of a bare kernel's `grid` and `block`.


def signatures_of(function: _core.Function) -> tuple[Signature, ...]:
    cached = vars(function)
    if "_signatures" not in cached:
        cached["_signatures"] = tuple(map(_signature, function._exports))
    signatures: tuple[Signature, ...] = cached["_signatures"]
    return signatures


def doc_of(function: _core.Function) -> str | None:
    docs = (export.doc.decode(errors="replace") for export in function._exports if export.doc)
    return "\n\n".join(dict.fromkeys(docs)) or None


def repr_of(function: _core.Function) -> str:
    devices = _any_of((each.device for each in function.signatures), " and ")
    place = f" on {devices}" if devices else ""
    name = function.__name__
    if (template := template_of(function)) and template.fixed:
        name += f"<{listed(template.fixed.items())}>"
    return f"<kernel {name}{python_signature_of(function)}{place}>"


def python_signature_of(function: _core.Function) -> inspect.Signature:
    signatures = function.signatures
    if not signatures:
        return inspect.Signature([inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)])
    keywords = shared_keywords(function._exports)
    last_unnamed = max((i for i, name in enumerate(keywords) if name is None), default=-1)
    shown: list[inspect.Parameter] = []
    template = template_of(function)
    sizes = template.names if template else ()
    tuned = function._tuner.space.names if function._tuner else ()
    for i, keyword in enumerate(keywords):
        having = [each for each in signatures if i < len(each.parameters)]
        default = _shared_default([_python_default(each, i, sizes) for each in having])
        default = _TUNED if keyword in tuned else default
        follows_default = bool(shown) and shown[-1].default is not _EMPTY
        if default is _EMPTY and (follows_default or len(having) < len(signatures)):
            default = REQUIRED
        name = keyword or f"arg{i + 1}"
        while keyword is None and name in keywords:
            name += "_"
        shown.append(
            inspect.Parameter(
                name,
                inspect.Parameter.POSITIONAL_ONLY
                if i <= last_unnamed
                else inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=default,
                annotation=_annotation([each.parameters[i] for each in having]),
            )
        )
    for each in _template_keywords(template) if template else []:
        shown.append(each.replace(default=_TUNED) if each.name in tuned else each)
    return inspect.Signature(shown, return_annotation=_any_of(map(returned_type, signatures)))


def _template_keywords(template: Template) -> list[inspect.Parameter]:
    """A closed set shows only those that have a choice which no tensor makes."""
    exports, shown = template.function._exports, []
    for name in template.keywords:
        _, kind, default = template.parameters[name]
        outcomes = {(each.parameters, each.arguments.get(name)) for each in exports}
        has_choice = len(outcomes) > len({each.parameters for each in exports})
        if (template.is_open or (has_choice and name not in template.deduced)) and not iskeyword(
            name
        ):
            default = {"true": "True", "false": "False"}.get(str(default), default)
            shown.append(
                inspect.Parameter(
                    name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=_Verbatim("..." if name in template.deduced else default or "..."),
                    annotation=_Verbatim(_KEYWORD_TYPES[kind]),
                )
            )
    return shown


def returned_type(signature: Signature) -> str:
    """What a call returns: the function's own result if it has one, then each output."""
    types = [] if signature.result == "None" else [signature.result]
    types += [each.type for each in signature.parameters if each.access == "out"]
    return f"tuple[{', '.join(types)}]" if len(types) > 1 else types[0] if types else "None"


def _python_default(signature: Signature, index: int, sizes: Iterable[str]) -> Any:
    parameter = signature.parameters[index]
    if parameter.access == "out":
        return _EMPTY if is_required_output(signature, index, sizes) else None
    return parameter.default


def _shared_default(defaults: list[Any]) -> Any:
    if any(default is _EMPTY for default in defaults):
        return _EMPTY
    return defaults[0] if len(set(map(repr, defaults))) == 1 else _any_of(map(repr, defaults))


def _annotation(parameters: list[Parameter]) -> str:
    """Like `In[float32 | float16, "n"]`."""
    dtypes: dict[str, list[str]] = {}
    for each in parameters:
        form = each.type
        if each.access:
            options = [f'"{each.dims}"'] + [str(each.layout)] * (each.layout != "contiguous")
            form = f"{_TYPE_NAMES[each.access]}[%s, {', '.join(options)}]"
            form = f"list[{form}]" if each.type.startswith("list") else form
            form += " | None" * each.optional
        dtypes.setdefault(form, []).append(each.dtype or "")
    return _any_of(form.replace("%s", _any_of(names)) for form, names in dtypes.items())


def _any_of(texts: Iterable[str], separator: str = " | ") -> str:
    return _Verbatim(separator.join(dict.fromkeys(texts)))


def _signature(export: Export) -> Signature:
    parameters = tuple(_parameter(export, i, name) for i, name in enumerate(export.keywords))
    archs = tuple(export.cuda_archs.split(";")) if export.cuda_archs else ()
    result = re.sub(r"Tensor\[[^]]*\]", "Tensor", export.result)  # Only tracers need the details.
    return Signature(parameters, result, export.device, archs)


def _parameter(export: Export, index: int, name: str | None) -> Parameter:
    kind, dims, dtype, device, alignment, access, layout, optional, inplace = export.parameters[
        index
    ]
    default: Any = _EMPTY
    if index >= export.first_default and _ACCESS[access] != "out" and kind != EXTENT:
        default = _core.default_of(export.handle, index)
        if default is NotImplemented:
            default = _Verbatim("<cannot be evaluated>")
        elif dtype == "float32" and isinstance(default, float):
            default = _shortest_float32(default)
    if not access:
        return Parameter(name, kind, None, None, None, None, None, None, optional, False, default)
    typed = (_ACCESS[access], DType(dtype or ANY_DTYPE), dims, _LAYOUTS[layout], device, alignment)
    return Parameter(name, kind, *typed, optional, inplace, default)


def _shortest_float32(value: float) -> float:
    """1e-6f is 9.999999974752427e-07 as a double; 1e-06 gives the same float and reads better."""
    for digits in range(1, 10):
        short = float(f"{value:.{digits}g}")
        if abs(short) < 3.4028235e38 and struct.unpack("f", struct.pack("f", short))[0] == value:
            return short
    return value
