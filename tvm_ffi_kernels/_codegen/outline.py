"""Cuts code into its namespace-scope statements by brackets alone.

Bodies are most of a unit and hold most of what a parser without a symbol table trips on. Skipping
them is fast, and keeps one unreadable statement from taking its neighbours' namespaces with it.
"""

import re
from functools import cached_property
from typing import NamedTuple

from .records import Kind, Namespace

_PUNCTUATION = re.compile(rb"[{}();]")
_WORD = re.compile(rb"\w+")
_BRACE = re.compile(rb"[{}]")
_NON_SPACE = re.compile(rb"\S")
# The head of an enum or an anonymous union, whose members may be names of the namespace.
_OPEN_BODY = re.compile(rb"\benum\b|\bunion\s*$")
_ATTRIBUTE = re.compile(
    rb"\[\[|(?:__attribute(?:__)?|alignas|__(?:launch_bounds|maxnreg|cluster_dims|block_size|align)__)\s*\("
)
_ATTRIBUTE_BRACKET = re.compile(rb"[][()]")


class Statement(NamedTuple):
    scope: list[Namespace]
    start: int
    head_end: int  # at its body's brace, or at its semicolon
    end: int
    has_body: bool


class Outline:
    def __init__(self, code: bytes) -> None:
        self._code = code
        self.statements, self.namespaces, self.well_formed = _read(code)

    def mentions(self, name: str) -> list[Statement]:
        """The statements that have a word outside their bodies, or among their enumerators."""
        return self._by_word.get(name.encode(), [])

    @cached_property
    def _by_word(self) -> dict[bytes, list[Statement]]:
        index: dict[bytes, list[Statement]] = {}
        for each in self.statements:
            is_open = each.has_body and _OPEN_BODY.search(self._code, each.start, each.head_end)
            words = _WORD.findall(self._code, each.start, each.end if is_open else each.head_end)
            for word in set(words):
                index.setdefault(word, []).append(each)
        return index


def path_of(scope: list[Namespace]) -> list[str]:
    """The namespaces that a qualified name has to spell out."""
    return [space["name"] for space in scope if space["name"] and not space["inline"]]


def reopened(scope: list[Namespace]) -> tuple[str, str]:
    """The text that opens those namespaces, and that which closes them."""
    opening = "".join(f"{'inline ' * s['inline']}namespace {s['name']} {{ " for s in scope)
    return opening, " }" * len(scope)


def _read(code: bytes) -> tuple[list[Statement], list[list[Namespace]], bool]:
    statements: list[Statement] = []
    namespaces: list[list[Namespace]] = []
    scopes: list[list[Namespace]] = [[]]
    gap = position = parentheses = 0
    while token := _PUNCTUATION.search(code, position):
        mark, at, position = token[0], token.start(), token.end()
        if mark in b"()":
            parentheses += 1 if mark == b"(" else -1
            if parentheses < 0:
                return statements, namespaces, False
            continue
        head = code[gap:at].lstrip()
        if mark == b"{" and (opened := _opened_namespaces(head)) is not None:
            scopes.append(scopes[-1] + opened)
            namespaces.append(scopes[-1])
        elif mark == b"{":
            position = block_end(code, at)
            if position < 0:
                return statements, namespaces, False
            if parentheses or _continues(head, code, position):
                continue
            statements.append(Statement(scopes[-1], at - len(head), at, position, True))
        elif parentheses or (mark == b"}" and (head or len(scopes) == 1)):
            return statements, namespaces, False
        elif mark == b"}":
            scopes.pop()
        elif head:
            statements.append(Statement(scopes[-1], at - len(head), at, position, False))
        gap = position
    return statements, namespaces, len(scopes) == 1 and not code[gap:].strip()


def block_end(code: bytes, brace: int) -> int:
    """The offset after the brace that closes the one at `brace`, or -1."""
    depth = 0
    for token in _BRACE.finditer(code, brace):
        depth += 1 if token[0] == b"{" else -1
        if depth == 0:
            return token.end()
    return -1


def split_attributes(code: bytes) -> tuple[bytes, list[bytes]]:
    """`code` with its attributes blanked, and the attributes."""
    attributes = []
    while opening := _ATTRIBUTE.search(code):
        depth, end = 0, len(code)
        for bracket in _ATTRIBUTE_BRACKET.finditer(code, opening.start()):
            depth += 1 if bracket[0] in b"[(" else -1
            if depth == 0:
                end = bracket.end()
                break
        attributes.append(code[opening.start() : end])
        code = code[: opening.start()] + b" " * (end - opening.start()) + code[end:]
    return code, attributes


def kind_of(head: bytes) -> Kind:
    """Where a function runs. nvcc's headers have turned `__global__` into an attribute."""
    if b"__" not in head:
        return "host"
    attributes = split_attributes(head)[1]
    spaces = {word.strip(b"_") for text in attributes for word in re.findall(rb"\(\((\w+)", text)}
    spaces.update(re.findall(rb"\b__(global|device|host)__\b", head))  # a guess reads raw text
    if b"global" in spaces:
        return "__global__"
    return "__device__" if b"device" in spaces and b"host" not in spaces else "host"


def _opened_namespaces(head: bytes) -> list[Namespace] | None:
    """What a brace after `head` adds to the scope, or None if it opens a body."""
    if head.startswith(b"extern") and head.rstrip().endswith(b'"'):
        return []
    if b"namespace" not in head:
        return None
    words = split_attributes(head)[0].replace(b"::", b" ").decode(errors="replace").split()
    if words[:1] != ["namespace"] and words[:2] != ["inline", "namespace"]:
        return None
    words.remove("namespace")
    if words[-1:] in ([], ["inline"]):
        words.append("")
    return [
        Namespace(name=word, inline=previous == "inline")
        for previous, word in zip(["", *words], words, strict=False)
        if word != "inline"
    ]


def _continues(head: bytes, code: bytes, after: int) -> bool:
    """Whether the block between `head` and `after` is part of an expression, and so no body."""
    following = _NON_SPACE.search(code, after)
    if following and following[0] in b">,&|{.(":
        return True
    return b"requires" in head and bool(
        re.search(rb"(?:requires|&&|\|\|)\s*requires\s*(?:\([^{}]*\)\s*)?$", head)
    )
