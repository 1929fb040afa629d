"""The entries of `functions`: "f", "ns::f" or "f<float>"."""

from collections.abc import Sequence
from typing import NamedTuple

Requested = tuple[str, str | None]
"""An entry, and the docstring that overrides the function's comment."""


class Omission(NamedTuple):
    """Why the library would lack a function that EVERY_FUNCTION stands for."""

    reason: str  # worded to follow the function's name
    remedy: str | None = None  # what to name in `functions` instead


EVERY_FUNCTION = "*"
"""The entry that a notebook cell is built with; see `offers`."""


def export_name(function: str) -> str:
    """The Python name of an entry; ValueError if the entry is malformed."""
    return function if function == EVERY_FUNCTION else split_entry(function)[1]


def docstrings(exports: Sequence[Requested]) -> dict[str, str]:
    """The overrides, by Python name."""
    return {export_name(function): doc for function, doc in exports if doc is not None}


def split_entry(function: str) -> tuple[list[str], str, str | None]:
    """An entry's namespaces (the first is "" after a leading `::`), name and template arguments."""
    path, bracket, rest = function.partition("<")
    *namespaces, name = (part.strip(" ") for part in path.split("::"))
    words = [*namespaces, name][1:] if namespaces[:1] == [""] else [*namespaces, name]
    rest = rest.rstrip(" ")
    if not all(word.isidentifier() and word.isascii() for word in words) or (
        bracket and not (rest.endswith(">") and _is_argument_list(rest[:-1]))
    ):
        raise ValueError(
            f"{function!r} does not name a function: write an ASCII identifier, "
            'as in "f", "ns::f" or "f<float, 4>"'
        )
    return namespaces, name, rest[:-1].strip() if bracket else None


def _is_argument_list(text: str) -> bool:
    """Whether `text`, pasted between angle brackets, stays between them."""
    if not text.isprintable() or any(mark in text for mark in (*";{}#\\", "//", "/*", "??")):
        return False
    if text.count('"') % 2 or text.count("'") % 2:
        return False
    parentheses = angles = 0
    for character in text:
        parentheses += (character == "(") - (character == ")")
        if parentheses == 0:
            angles += (character == "<") - (character == ">")
        if parentheses < 0 or angles < 0:
            return False
    return parentheses == angles == 0
