"""Finds the declarations of a name among a unit's statements."""

import re
import zlib
from bisect import bisect_right

from .comments import DocComments
from .defaults import LaterCode, names_in
from .kernels.attribute import attributes_in
from .outline import Outline, Statement, kind_of, path_of, split_attributes
from .parsing import ParsedFunction, parse_functions
from .records import Declaration, Kind, Launch, Namespace
from .text import UserText

_CALL_LIKE = re.compile(rb"\b([A-Za-z_]\w*+)\s*\(")
_FUNCTION_TYPE = rb"[Ff]unction\s*<[^()]*\([^()]*\)\s*>"  # as a result's type
_NOT_FUNCTIONS = frozenset(
    {b"decltype", b"sizeof", b"alignof", b"noexcept", b"requires", b"static_assert", b"void"}
)
_DELETED_OR_CONSTRUCTOR = re.compile(rb"=\s*delete\s*$|^(\w+)::\1\s*\(")
_GRID_CONSTANT = re.compile(r"__grid_constant__|__attribute__\s*\(\(grid_constant\)\)")
_OTHER_STATEMENTS = (b"using ", b"typedef ", b"static_assert", b"namespace ")


class Finder:
    def __init__(self, source: UserText, outline: Outline, docs: DocComments) -> None:
        self._docs = docs
        self._source = source
        self._outline = outline
        self._later = LaterCode(source, outline)
        self._starts = [statement.start for statement in outline.statements]
        # By the namespace that it stands in and the words after `using`, where the last one starts.
        self._usings = {
            (tuple(path_of(each.scope)), words): each.start
            for each in outline.statements
            if source.code.startswith(b"using", each.start) and (words := self._used_names(each))
        }
        self._last_using = {
            space: start
            for (space, _), start in sorted(self._usings.items(), key=lambda item: item[1])
        }

    def statement_at(self, offset: int) -> Statement | None:
        index = bisect_right(self._starts, offset) - 1
        statement = self._outline.statements[index] if index >= 0 else None
        return statement if statement and offset < statement.end else None

    def function_names(self) -> list[str]:
        """What look like the names of the unit's host functions and launched kernels."""
        names: dict[str, None] = {}
        for statement in self._outline.statements:
            head = self._head(statement)
            if b"(" not in head or head.startswith(_OTHER_STATEMENTS):
                continue
            if kind_of(head) == "host" or any(attributes_in(head, 0, len(head))):
                words = _CALL_LIKE.findall(re.sub(_FUNCTION_TYPE, b" ", split_attributes(head)[0]))
                if name := next((word for word in words if word not in _NOT_FUNCTIONS), None):
                    names[name.decode()] = None
        return list(names)

    def declarations(self, name: str) -> list[Declaration]:
        return [found for each in self._outline.mentions(name) for found in self._read(each, name)]

    def _head(self, statement: Statement) -> bytes:
        return self._source.code[statement.start : statement.head_end]

    def _read(self, statement: Statement, name: str) -> list[Declaration]:
        head = self._head(statement)
        bare = split_attributes(head)[0]
        word = name.encode()
        mention = next((each for each in re.finditer(rb"\w+", head) if each[0] == word), None)
        if (
            not mention
            or head.startswith(_OTHER_STATEMENTS)
            or _DELETED_OR_CONSTRUCTOR.search(bare)
        ):
            return []
        kind = kind_of(head)
        functions = parse_functions(self._source, statement.start, statement.head_end)
        if not functions:
            # The compiler is the judge of what the grammar cannot read, and of variables.
            if functions is not None and not re.search(rb"\b%b\s*=" % word, bare):
                return []
            if functions is not None or not _looks_declared(word, bare):
                kind = "other"
            functions = [
                ParsedFunction([], name, statement.start + mention.start(), None, None, False, None)
            ]
        return [
            self._record(statement, function, scope, kind, bare)
            for function in functions
            if function.name == name
            and (scope := self._find_namespace(statement.scope, function.qualifiers)) is not None
        ]

    def _record(
        self,
        statement: Statement,
        function: ParsedFunction,
        scope: list[Namespace],
        kind: Kind,
        head: bytes,
    ) -> Declaration:
        file, line = self._source.location(function.offset)
        specifiers = head[: function.offset - statement.start].split()
        is_static = b"static" in specifiers or b"consteval" in specifiers
        tokens = self._source.code[statement.start : statement.end].split()
        using_follows = self._using_follows(statement, path_of(scope))
        items = function.template["items"] if function.template else []
        own_names = {each["name"] for each in items}
        parameters = function.prototype["parameters"] if function.prototype else []
        for each in (*parameters, *items):
            if (default := each["default"]) and default not in own_names:
                inside = statement._replace(scope=scope)
                each["may_copy"] = self._later.may_copy(inside, default, using_follows)
        for each in parameters if kind == "__global__" else ():
            each["text"] = _GRID_CONSTANT.sub("", each["text"])
        return Declaration(
            name=function.name,
            kind="specialization" if function.is_specialization and kind != "other" else kind,
            scope=scope,
            file=file,
            line=line,
            has_body=statement.has_body,
            checksum=zlib.crc32(b"".join(tokens)),
            internal=is_static or any(not space["name"] for space in scope),
            global_name=self._is_global_name(path_of(scope), function.name),
            using_follows=using_follows,
            doc=self._docs.of(statement),
            prototype=function.prototype,
            template=function.template,
            arguments=function.arguments,
            launch=self._launch(statement._replace(scope=scope), function, using_follows),
        )

    def _launch(
        self, statement: Statement, function: ParsedFunction, using_follows: bool
    ) -> Launch | None:
        found = next(attributes_in(self._source.code, statement.start, statement.head_end), None)
        if found is None:
            return None
        arguments = self._source.spelling(found.arguments, found.end - 1)
        inside = self._source.code[found.arguments : found.end]
        file, line = self._source.location(found.end - len(inside.lstrip()))
        prototype, template = function.prototype, function.template
        names = [each["name"] for each in prototype["parameters"]] if prototype else []
        outer = names_in(arguments).difference(names, template["names"] if template else ())
        problem = ""
        if found.name != "launch":
            problem = f"has the attribute tfk::{found.name}; did you mean tfk::launch?"
        for name in sorted(outer):
            if self._later.changes_meaning(statement, arguments, name, using_follows):
                problem = f"is launched with {name}, which is declared again later; move that above"
        constants = sorted(filter(self._is_own_constant, outer))
        return Launch(
            arguments=arguments,
            names=names,
            constants=constants,
            file=file,
            line=line,
            problem=problem,
        )

    def _is_own_constant(self, name: str) -> bool:
        """Or a namespace or a class, which may hold one."""
        spaces = {space["name"] for scope in self._outline.namespaces for space in scope}
        return name in spaces - {"std", "tfk"} or bool(self._later.declarations(name))

    def _find_namespace(
        self, scope: list[Namespace], qualifiers: list[str]
    ) -> list[Namespace] | None:
        """Where `void a::b::f()` puts f; None if `a::b` is no namespace, and so a class."""
        if not qualifiers:
            return scope
        outer = [] if qualifiers[0] == "" else path_of(scope)
        wanted = [name for name in qualifiers if name]
        if not wanted:
            return []
        for depth in range(len(outer), -1, -1):
            for opened in self._outline.namespaces:
                for known in (opened[: length + 1] for length in range(len(opened))):
                    spellings = path_of(known), [space["name"] for space in known]
                    if outer[:depth] + wanted in spellings:
                        return known
        return None

    def _used_names(self, using: Statement) -> tuple[str, ...]:
        """The words after `using`; none for an alias."""
        head = self._head(using)
        words = head.replace(b"::", b" ").decode(errors="replace").split()
        return tuple(words[1:]) if words[0] == "using" and b"=" not in head else ()

    def _is_global_name(self, path: list[str], name: str) -> bool:
        spellings = ("namespace", *path), (*path, name)
        return not path or any(((), words) in self._usings for words in spellings)

    def _using_follows(self, statement: Statement, path: list[str]) -> bool:
        outer = (tuple(path[:length]) for length in range(len(path) + 1))
        return any(self._last_using.get(space, 0) > statement.start for space in outer)


def _looks_declared(name: bytes, head: bytes) -> bool:
    """Whether `name(` stands outside all parentheses, and after a type rather than an operator."""
    found = re.search(rb"(?:\w\s|[*&>)])\s*%b\s*\(" % name, head)
    ahead = head[: found.end() - 1] if found else b"("
    return ahead.count(b"(") == ahead.count(b")")
