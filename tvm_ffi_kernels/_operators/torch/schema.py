"""A kernel's parameters in the language of torch.library, and a call's arguments to match.

The schema's only default for a scalar is None, which stands for one that was left out. A number
there would freeze the default, and the dispatcher drops an argument that equals it, even -0.0.

The last parameter is a note, usually empty, of what the other arguments cannot say. Its words are:

    copy=2          which of the operators that share this name is meant (see naming.py)
    given=p         p is None because the caller passed None
    assumed=p       p was left out, and this is the value that its default had in the trace
    call=7          a number that keeps a compiler from merging this call with another
    traced=1        the overload whose outputs the graph expects, where another's would differ
    template=N:8,T:'int8'    the template arguments that the call gave by keyword
"""

import math
from ast import literal_eval
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import torch

from ..._core import OMITTED
from ..._runtime.exports import Value
from ..defaults import Assumed
from ..kernel import NUMBER, Argument, Kernel

_TYPES = {"int": "SymInt", NUMBER: "Scalar", "dtype": "ScalarType", "device": "Device"}
_TORCH_NAMES = {"float4_e2m1fnx2": "float4_e2m1fn_x2"}


class Decoded(NamedTuple):
    inputs: list[Any]
    copy: int = 0
    traced: int | None = None
    keywords: Mapping[str, Value] | None = None


class Schema:
    def __init__(self, kernel: Kernel, copy: int) -> None:
        self._count = len(kernel.inputs)
        self._note = (f"copy={copy} " if copy else "") + template_note(kernel.keywords)
        defaults = list(enumerate(kernel.defaults, self._count - len(kernel.defaults)))
        self._omittable = [(i, kernel.inputs[i].name) for i, each in defaults if each is OMITTED]
        self._dtypes = [i for i, each in enumerate(kernel.inputs) if each.type.startswith("dtype")]

        parameters = [_parameter(each) for each in kernel.inputs]
        for i, _ in self._omittable:
            parameters[i] = _parameter(kernel.inputs[i], optional=True)
        for i, default in reversed(defaults):
            if default is not None and default is not OMITTED:
                break
            parameters[i] += "=None"
        # Like `(Tensor x, Tensor(a1!) state, float? eps=None, str tfk_note="") -> Tensor`.
        self.text = _text(kernel, [*parameters, 'str tfk_note=""'])

    def encode(
        self, inputs: Sequence[Any], call: int = 0, traced: int | None = None, note: str = ""
    ) -> list[Any]:
        """The dispatcher's arguments for an operator's inputs. Dynamo traces this."""
        arguments, note = list(inputs), self._note + note
        for i, name in self._omittable:
            value = inputs[i]
            if value is OMITTED:
                arguments[i] = None
            elif value is None:
                note += f"given={name} "
            elif isinstance(value, Assumed):
                arguments[i] = value.value
                note += f"assumed={name} "
        if call:
            note += f"call={call} "
        if traced is not None:
            note += f"traced={traced} "
        for i in self._dtypes:
            arguments[i] = as_dtype(arguments[i])
        return [*arguments, note] if note else arguments

    def decode(self, arguments: Sequence[Any]) -> Decoded:
        """The dispatcher drops trailing default values."""
        inputs: list[Any] = [*arguments, *[None] * (self._count - len(arguments))]
        words = inputs.pop().split() if len(inputs) > self._count else []
        for i, name in self._omittable:
            if words and f"assumed={name}" in words:
                inputs[i] = Assumed(inputs[i])
            elif inputs[i] is None and f"given={name}" not in words:
                inputs[i] = OMITTED
        if not words:
            return Decoded(inputs)
        noted = dict(word.split("=") for word in words)
        traced = int(noted["traced"]) if "traced" in noted else None
        keywords = _keywords_in(noted["template"]) if "template" in noted else None
        return Decoded(inputs, int(noted.get("copy", 0)), traced, keywords)


def template_note(keywords: Mapping[str, Value]) -> str:
    items = [f"{name}:" + quote(repr(value), safe="'") for name, value in keywords.items()]
    return f"template={','.join(items)} " if items else ""


@cache
def _keywords_in(text: str) -> Mapping[str, Value]:
    items = (item.split(":") for item in text.split(","))
    return {name: literal_eval(unquote(value)) for name, value in items}


def as_dtype(value: Any) -> Any:
    """A kernel also takes a dtype by name, and gives its default so."""
    return getattr(torch, _TORCH_NAMES.get(value, value)) if isinstance(value, str) else value


@cache
def dtype_name(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    return next((ours for ours, theirs in _TORCH_NAMES.items() if theirs == name), name)


def old_schema(kernel: Kernel) -> tuple[str, list[Any]]:
    """The schema of release 0.1.0, and the defaults that it holds for its last parameters."""
    parameters = [_parameter(each) for each in kernel.inputs]
    defaults: list[Any] = []
    for i, each in reversed(list(enumerate(kernel.inputs))):
        value, *others = (one.parameters[each.position].default for one in kernel.signatures)
        if each.access == "out" and each.optional:
            value, others = None, []
        is_number = isinstance(value, int | float) and math.isfinite(value) and abs(value) < 2**63
        if not (is_number or value is None) or any(repr(one) != repr(value) for one in others):
            break
        parameters[i] += f"={value!r}"
        defaults.insert(0, value)
    return _text(kernel, parameters), defaults


def _text(kernel: Kernel, parameters: list[str]) -> str:
    results = ", ".join("Tensor" for _ in kernel.outputs)
    results = results if len(kernel.outputs) == 1 else f"({results})"
    return f"({', '.join(parameters)}) -> {results}"


def _parameter(argument: Argument, optional: bool = False) -> str:
    item = argument.type.removesuffix(" | None").removeprefix("list[").removesuffix("]")
    alias = f"(a{argument.position}!)" * (argument.role == "written")
    marks = "[]" * argument.is_list + "?" * (argument.optional or optional)
    return f"{_TYPES.get(item, item)}{alias}{marks} {argument.name}"
