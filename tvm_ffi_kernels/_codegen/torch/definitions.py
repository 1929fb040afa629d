"""A C symbol for each function that PYBIND11_MODULE defines. The `def` itself runs at load."""

import re

from ..._errors import BuildError
from ..records import Definition
from ..text import UserText

_DEF = re.compile(rb"(?:\.|->)\s*def\s*\(")
# Literals may be adjacent, as a macro leaves them.
_LITERALS = re.compile(rb'((?:\s*" *")+)\s*,')


def definitions_in(source: UserText) -> list[Definition]:
    if not re.search(rb"\b(?:py|pybind11)\s*::\s*module", source.code):
        return []
    found = []
    for call in _DEF.finditer(source.code):
        literals = _LITERALS.match(source.code, call.end())
        spelled = source.spelling(*literals.span(1)) if literals else ""
        file, line = source.location(call.start())
        found.append(Definition(name=re.sub(r'^"|"\s*"|"$', "", spelled), file=file, line=line))
    return found


def entry_code(definitions: list[Definition], label: str) -> str:
    for each in definitions:
        if not (each["name"].isidentifier() and each["name"].isascii()):
            raise BuildError(
                f"{each['file'] or label}:{each['line']}: the name in this def() must be an ASCII "
                'identifier in quotes, as in m.def("forward", &forward)'
            )
    names = dict.fromkeys(each["name"] for each in definitions)
    return "".join(f"TFK_TORCH_ENTRY({name})\n" for name in names)
