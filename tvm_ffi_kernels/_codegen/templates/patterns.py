"""A template's parameter list with placeholders for its types, which compiles with no instance.

Only text is rewritten. What depends on a template parameter in any other way is left unknown, so a
pattern takes at least what its instances do.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..defaults import names_in
from ..records import Declaration, DeclaredParameter, Template

TYPED_NAMES = ("In", "Out", "InOut")
_TYPED = re.compile(rf"\b(?:{'|'.join(TYPED_NAMES)})\s*<")
_WORD = re.compile(r'"[^"]*"|(?<![\w.])(?<!::)\w+')
_POINTER = re.compile(r"((?:[^*[<]|<.*>)+?)\s*(?:\*[\w\s]*|\b\w+\s*\[\s*\])$", re.DOTALL)
_CONTAINERS = {"const", "std", "tvm", "ffi", "tfk", "optional", "Optional", "vector", "Array"}


class Pattern(NamedTuple):
    parameters: list[DeclaredParameter]
    result: str
    is_exact: bool  # nothing that would refuse a call was left out


def is_typed(declaration: Declaration, aliases: Collection[str]) -> bool:
    """Whether its text has an In, Out, InOut or kernel's pointer. `aliases` are names for those."""
    parameters = declaration["prototype"]["parameters"] if declaration["prototype"] else []
    return any(
        _TYPED.search(each["text"])
        or names_in(each["text"]).intersection(aliases)
        or (declaration["kind"] == "__global__" and _POINTER.match(each["text"]))
        for each in parameters
    )


def pattern_of(declaration: Declaration, aliases: Collection[str]) -> Pattern:
    prototype, template = declaration["prototype"], declaration["template"]
    assert prototype and template
    rewriter = _Rewriter(template, aliases, declaration["kind"] == "__global__")
    parameters = list(map(rewriter.parameter, prototype["parameters"]))
    result = prototype["result"]
    unknown = {*rewriter.names, *(each["name"] for each in parameters)}
    if result is None or names_in(result) & unknown:
        result = "::tvm::ffi::Any"
    # A concept or a parameter with no name, such as an enable_if, may be a constraint.
    is_constrained = bool(template["requires"] or prototype["requires"]) or any(
        each["name"].startswith("tfk_parameter_")
        or (each["kind"] == "type" and not each["text"].startswith(("class", "typename")))
        for each in template["items"]
    )
    return Pattern(parameters, result, rewriter.is_exact and not is_constrained)


def elements_of(declaration: Declaration) -> set[str]:
    """The words that stand as the element of a typed parameter."""
    parameters = declaration["prototype"]["parameters"] if declaration["prototype"] else []
    element = _TYPED.pattern + r"\s*(?:const\s+)?(\w+)\s*,"
    element += r"|^(?:const\s+)?(\w+)\s*(?:const\s*)?\*"
    return {"".join(words) for each in parameters for words in re.findall(element, each["text"])}


class _Rewriter:
    def __init__(self, template: Template, aliases: Collection[str], is_kernel: bool) -> None:
        self._is_kernel = is_kernel
        self.names = {each["name"] for each in template["items"]}
        self._types = {e["name"]: i for i, e in enumerate(template["items"]) if e["kind"] == "type"}
        self._aliases = aliases
        self.is_exact = True

    def parameter(self, parameter: DeclaredParameter) -> DeclaredParameter:
        text, name = parameter["text"], parameter["name"]
        is_dependent = self._depends(f"{text} {parameter['default']}")
        if self._depends(text):
            text = self._typed(text) or self._pointer(text) or self._plain(text, name)
        return {**parameter, "text": text, "may_copy": parameter["may_copy"] and not is_dependent}

    def _depends(self, text: str) -> bool:
        return not self.names.isdisjoint(names_in(text))

    def _typed(self, text: str) -> str | None:
        if not (opening := _TYPED.search(text)):
            words = names_in(text)
            if words.isdisjoint(self._aliases) or not words & self.names <= self._types.keys():
                return None
            self.is_exact = False
            return _WORD.sub(
                lambda w: self._placeholder(w[0]) if w[0] in self._types else w[0], text
            )
        ends = list(_argument_ends(text, opening.end()))
        starts = [opening.end(), *(end + 1 for end in ends)]
        arguments = [text[start:end] for start, end in zip(starts, ends, strict=False)]
        before, after = text[: opening.end()], text[ends[-1] :] if ends else ""
        if len(arguments) < 2 or self._depends(f"{before} {arguments[1]} {after}"):
            return None
        element, dims, *options = arguments
        kept = [option for option in options if not self._depends(option)]
        word = re.sub(r"\bconst\b", "", element).strip()
        if self._depends(element):
            element = self._placeholder(word)
            self.is_exact &= word in self._types
        self.is_exact &= kept == options
        return before + ",".join([element, dims, *kept]) + after

    def _pointer(self, text: str) -> str | None:
        if not (pointer := self._is_kernel and _POINTER.match(text)):
            return None
        word = re.sub(r"\b(?:const|volatile)\b", "", pointer[1]).strip()
        self.is_exact &= word in self._types
        is_const = "const" in re.sub("<.*>", " ", pointer[1]).split()
        return f"{'const' * is_const}{self._placeholder(word)}*"

    def _plain(self, text: str, name: str) -> str:
        self.is_exact = False
        if names_in(text) - {name} <= _CONTAINERS | self._types.keys() and "*" not in text:
            number = "::tfk::detail::AnyNumber"
            return _WORD.sub(lambda word: number if word[0] in self._types else word[0], text)
        return f"::tvm::ffi::AnyView {name}"

    def _placeholder(self, word: str) -> str:
        return f" ::tfk::detail::Placeholder<{self._types.get(word, -1)}, TfkTag>"


def _argument_ends(text: str, start: int) -> Iterator[int]:
    """The commas and the closing bracket of the template arguments that begin at `start`."""
    parentheses = angles = 0
    for token in re.compile(r'"[^"]*"|->|<<|[<>]=(?=[^=])|[<>(),]').finditer(text, start):
        mark = token[0]
        parentheses += (mark == "(") - (mark == ")")
        if parentheses == 0 and angles == 0 and mark in ",>":
            yield token.start()
            if mark == ">":
                return
        elif parentheses == 0:
            angles += (mark == "<") - (mark == ">")
