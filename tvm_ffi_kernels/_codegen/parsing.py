"""Reads the head of one statement with tree-sitter's CUDA C++ grammar.

The grammar gives the structure; all text is copied from the source by offset. That leaves us free
to hand the parser a simpler head of the same length, without the forms that it cannot read.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from .outline import block_end, split_attributes
from .records import DeclaredParameter, Prototype, Template, TemplateParameter
from .text import UserText

_LANGUAGE = Language(tree_sitter_cuda.language())

# Linkage, extension keywords, the `R` of an emptied raw string, a function-try-block's `try`, and
# the `*` of `int* = nullptr`.
_UNREADABLE = re.compile(
    rb'\bextern\s*" *"|\b(?:__extension__|__inline__|__inline|__restrict__|__restrict)\b'
    rb'|\b(?:u8|[uUL])?R(?=")'
    rb"|\btry\s*$|[*&](?:[*&\s]|const\b|__restrict(?:__)?\b)*+(?==[^=])"
)
# Keywords that the grammar would take for a parameter's name, as in `unsigned __int128`.
_TYPE_WORDS = frozenset({"__int128", "_Complex", "__complex__", "__const", "__volatile__"})
_INTEGER = re.compile(r"(?:\b(?:const|signed|unsigned|short|int|long)\s*)+|[:\w]*(?:int\d+|size)_t")
_DECLARATIONS = ("declaration", "function_definition")


class ParsedFunction(NamedTuple):
    qualifiers: list[str]  # of its name; the first is "" after a leading `::`
    name: str
    offset: int
    prototype: Prototype | None
    template: Template | None
    is_specialization: bool
    arguments: str | None


def parse_functions(source: UserText, start: int, end: int) -> list[ParsedFunction] | None:
    """The functions that a statement's head declares, or None if it cannot be read."""
    root = Parser(_LANGUAGE).parse(_simplified(source.code[start:end]) + b";").root_node
    if root.has_error or root.named_child_count != 1:
        return None
    node, header = root.named_children[0], None
    if node.type == "template_declaration":
        node, header = node.named_children[-1], node.child_by_field_name("parameters")
    if node.type not in _DECLARATIONS:
        return []
    reader = _Reader(source, start)
    found = (reader.function(node, d, header) for d in node.children_by_field_name("declarator"))
    return [function for function in found if function]


def declared_names(source: UserText, start: int, end: int) -> set[str]:
    """The names in the declarators of a statement's head, however they are bracketed."""
    root = Parser(_LANGUAGE).parse(_simplified(source.code[start:end]) + b";").root_node
    names = set()
    for node in root.named_children:
        while node.type == "template_declaration":
            node = node.named_children[-1]
        for declarator in node.children_by_field_name("declarator"):
            last = _declarator_chain(declarator)[-1]
            for each in last.named_children if last.type.startswith("structured") else [last]:
                names.add(source.spelling(start + each.start_byte, start + each.end_byte))
    return names


def count_template_arguments(arguments: str) -> int | None:
    root = Parser(_LANGUAGE).parse(f"t<{arguments}> x;".encode(errors="replace")).root_node
    lists = (node for node in _descendants(root) if node.type == "template_argument_list")
    outermost = None if root.has_error else next(lists, None)
    return outermost.named_child_count if outermost else None


def _simplified(head: bytes) -> bytes:
    head = _UNREADABLE.sub(lambda m: b" " * len(m[0]), split_attributes(head)[0])
    position = 0
    while (brace := head.find(b"{", position)) >= 0:
        position = block_end(head, brace)
        inside = position - brace - 2
        # A bare list becomes a name; a lambda or `T{...}` keeps its braces.
        is_bare = head[:brace].rstrip().endswith(b"=")
        block = b"_" * (inside + 2) if is_bare else b"{" + b" " * inside + b"}"
        head = head[:brace] + block + head[position:]
    return head


def _with_accents(identifier: str) -> str:
    r"""g++ writes them as \U escapes."""
    return re.sub(r"\\U(\w{8})", lambda m: chr(int(m[1], 16)), identifier)


def _by_position(code: str, names: list[str]) -> str:
    """Without the names of the template's parameters, which each declaration may choose anew."""
    numbers = {name.removesuffix("..."): f"${position}" for position, name in enumerate(names)}
    return re.sub(r'"[^"]*"|\w+', lambda word: numbers.get(word[0], word[0]), code)


def _kind_of(parameter: Node, declared: str) -> Literal["type", "int", "bool", "value", "other"]:
    """A concept reads as a value's type here; `scanning` knows more."""
    if parameter.type.startswith("template_") or re.search(r"[*&)\]]$", declared):
        return "other"
    if "type_parameter" in parameter.type:
        return "type"
    if declared == "bool":
        return "bool"
    return "int" if _INTEGER.fullmatch(declared) else "value"


def _descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(node.named_children))


def _is_deduced(specifier: Node | None) -> bool:
    nodes = _descendants(specifier) if specifier else ()
    return any(node.type == "placeholder_type_specifier" for node in nodes)


def _declarator_chain(declarator: Node | None) -> list[Node]:
    """A declarator and those nested in it, outermost first; a name, if any, is the last."""
    chain = []
    while declarator is not None:
        chain.append(declarator)
        if not declarator.type.endswith("_declarator"):
            break
        inner = declarator.child_by_field_name("declarator")
        unlabelled = ("reference_declarator", "parenthesized_declarator", "variadic_declarator")
        if inner is None and declarator.type in unlabelled and declarator.named_children:
            inner = declarator.named_children[-1]
        declarator = inner
    return chain


def _items(bracketed: Node) -> Iterator[tuple[Node, int, int]]:
    """Each item of a list, with the offsets of the commas or brackets round it."""
    children = bracketed.children
    for before, item, after in zip(children[::2], children[1::2], children[2::2], strict=False):
        yield item, before.end_byte, after.start_byte


class _Reader:
    """Turns nodes, whose offsets count from the statement's start, into records."""

    def __init__(self, source: UserText, base: int) -> None:
        self._source = source
        self._base = base

    def _between(self, start: int, end: int) -> str:
        return self._source.spelling(self._base + start, self._base + end)

    def _text(self, node: Node) -> str:
        return self._between(node.start_byte, node.end_byte)

    def function(
        self, declaration: Node, outer: Node, header: Node | None
    ) -> ParsedFunction | None:
        *wrappers, name = _declarator_chain(outer)
        while wrappers and wrappers[-1].type == "parenthesized_declarator":
            wrappers.pop()
        if not wrappers or wrappers[-1].type != "function_declarator":
            return None
        qualifiers = []
        while name.type == "qualified_identifier":
            scope = name.child_by_field_name("scope")
            qualifiers.append(self._text(scope) if scope else "")
            name = name.named_children[-1]
        arguments = None
        if name.type == "template_function":
            name, argument_list = name.named_children[0], name.named_children[-1]
            arguments = self._text(argument_list)[1:-1]
        is_template = header is not None and header.named_child_count > 0
        prototype = self._prototype(declaration, wrappers)
        template = self._template(header, prototype) if header and is_template else None
        if prototype and template:
            prototype["key"] = _by_position(prototype["key"], template["names"])
        return ParsedFunction(
            qualifiers,
            self._text(name),
            self._base + name.start_byte,
            prototype,
            template,
            header is not None and not is_template,
            arguments,
        )

    def _template(self, header: Node, prototype: Prototype | None) -> Template:
        declared, texts, names, items, fewest = [], [], [], [], 0
        for position, (item, start, end) in enumerate(_items(header)):
            last = item.named_children[-1] if item.type.startswith("template_") else item
            equals = next((child.start_byte for child in last.children if child.type == "="), end)
            text = self._between(start, equals)
            if not (name := self._template_parameter_name(last, equals)):
                name = f"tfk_parameter_{position}"
                text += f" {name}"
            is_pack = last.type.startswith("variadic")
            fewest += not is_pack and equals == end
            declared.append(text)
            texts.append(f"{text} {self._between(equals, end)}".rstrip())
            names.append(name + "..." * is_pack)
            default = "" if is_pack else self._between(equals + 1, end) if equals < end else None
            kind = "other" if is_pack else _kind_of(item, text.removesuffix(name).strip())
            keyword = _with_accents(name)
            items.append(
                TemplateParameter(
                    name=name, keyword=keyword, kind=kind, text=text, default=default, may_copy=True
                )
            )
        requires = self._requires(header.parent)
        rest = [prototype["requires"], prototype["result"] or ""] if prototype else []
        key = re.sub(r"\btypename\b", "class", ",".join([*declared, requires, *rest]))
        return Template(
            items=items,
            parameters=f"<{', '.join(texts)}>",
            names=names,
            requires=requires,
            key="".join(_by_position(key, names).split()),
            fewest=fewest,
            most=None if any(name.endswith("...") for name in names) else len(names),
        )

    def _template_parameter_name(self, parameter: Node, end: int) -> str | None:
        if "type_parameter" in parameter.type:
            found = parameter.named_children[:1]
        else:
            found = _declarator_chain(parameter.child_by_field_name("declarator"))[-1:]
        names = (n for n in found if n.type.endswith("identifier") and n.end_byte <= end)
        return next(map(self._text, names), None)

    def _requires(self, node: Node | None) -> str:
        children = node.children if node else ()
        return next((self._text(each) for each in children if each.type == "requires_clause"), "")

    def _prototype(self, declaration: Node, wrappers: list[Node]) -> Prototype | None:
        listed = wrappers[-1].child_by_field_name("parameters")
        assert listed is not None
        parameters, types = [], []
        for item, start, end in _items(listed):
            if item.type not in ("parameter_declaration", "optional_parameter_declaration"):
                return None  # a pack: names and positions do not line up
            if _is_deduced(item.child_by_field_name("type")):
                return None  # a template with no header to copy
            default = None
            if equals := next((child for child in item.children if child.type == "="), None):
                default, end = self._between(equals.end_byte, end), equals.start_byte
            text = spelled_type = self._between(start, end)
            name = ""
            last = _declarator_chain(item.child_by_field_name("declarator"))[-1:]
            if last and last[0].type == "identifier" and self._text(last[0]) not in _TYPE_WORDS:
                name = _with_accents(self._text(last[0]))
                spelled_type = self._between(start, last[0].start_byte) + self._between(
                    last[0].end_byte, end
                )
            parameters.append(
                DeclaredParameter(name=name, text=text, default=default, may_copy=True)
            )
            types.append(re.sub(r'("[^"]*"|\b\s+\b)|\s+', lambda m: m[1] or "", spelled_type))
        if types == ["void"]:
            parameters, types = [], []
        result = self._result(declaration, wrappers)
        return Prototype(
            parameters=parameters,
            result=result,
            requires=self._requires(wrappers[-1]),
            key=",".join(types),
        )

    def _result(self, declaration: Node, wrappers: list[Node]) -> str | None:
        function = wrappers[-1]
        trailing = [node for node in function.children if node.type == "trailing_return_type"]
        base = (
            trailing[0].named_children[0] if trailing else declaration.child_by_field_name("type")
        )
        if base is None or _is_deduced(base):
            return None
        if trailing:
            return self._text(base)
        if any(w.type not in ("pointer_declarator", "reference_declarator") for w in wrappers[:-1]):
            return None
        qualifiers = [self._text(n) for n in declaration.children if n.type == "type_qualifier"]
        return " ".join(
            [
                *(word for word in qualifiers if word in ("const", "volatile")),
                self._text(base) + self._between(wrappers[0].start_byte, function.start_byte),
            ]
        )
