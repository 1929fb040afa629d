"""Whether our copy of a default argument means what the original does.

The copy is compiled at the end of the unit, where a later declaration may hide or overload a name
or an operator in it. So a call leaves a default to C++ wherever it can, and the copy serves only
the rest: an argument that is left out ahead of one that is given, a size for the checks, and the
signature. Types are unknown here, so in doubt there is no copy.
"""

import re
from functools import cached_property

from .outline import Outline, Statement, path_of, split_attributes
from .parsing import declared_names, parse_functions
from .text import UserText, blanked

_LITERAL_WORDS = frozenset({"true", "false", "nullptr", "__null", "std", "nullopt"})
_LITERAL = re.compile(r""" "(?:[^"\\]|\\.)*" | (?<![0-9A-Fa-f])'(?:[^'\\]|\\.)+' """, re.VERBOSE)
_BRACKETED = re.compile(rb"<[^<>()]*>|\([^()]*\)")

_NUMBER = (
    r"(?:bool|char|short|int|long|signed|unsigned|float|double"
    r"|(?:std::)?(?:u?int\d+_t|size_t|ptrdiff_t))"
)
_KNOWN_NUMBER = re.compile(
    rf"\b(?:(?:sizeof|alignof)\s*\([^()]*\)|numeric_limits\s*<\s*{_NUMBER}\s*>\s*::\s*\w+"
    rf"|static_cast\s*<\s*{_NUMBER}\s*>|{_NUMBER}\b)"
)
_DECLARES_NUMBER = re.compile(
    rf"(?:(?:static|inline|extern|const|constexpr|consteval|constinit)\s+)*{_NUMBER}\s".encode()
)
_OPERATOR = re.compile(rb'(::\s*)?\boperator\s*(?:""\s*(\w+)|(new|[-+*/%^&|~!=<>,]+))')
_COMPARISONS = {"==": ("==", "!="), "<=>": ("<", ">")}  # C++ rewrites the second as the first.


def names_in(code: str) -> set[str]:
    """The identifiers that are looked up, which those of members are not."""
    bare = _LITERAL.sub('""', code)
    return set(re.findall(r"""(?<![\w."'])(?<!->)[A-Za-z_]\w*+(?!")""", bare)) - _LITERAL_WORDS


class LaterCode:
    """What a unit declares after each of its defaults."""

    def __init__(self, source: UserText, outline: Outline) -> None:
        self._source = source
        self._outline = outline
        self._declared: dict[str, list[Statement]] = {}
        self._foreign: dict[int, tuple[bytes, Outline]] = {}

    def may_copy(self, statement: Statement, default: str, using_follows: bool) -> bool:
        code = _LITERAL.sub('""', default)
        return not (
            any(self._redeclares(statement, code, each, using_follows) for each in names_in(code))
            or any(self._hides(statement, each) for each in _unqualified(code))
            or any(self._library_overloads(statement, each) for each in _unqualified(code, "("))
            or self._overloads_operator(statement, code, using_follows)
        )

    def changes_meaning(
        self, statement: Statement, code: str, name: str, using_follows: bool
    ) -> bool:
        """Whether a name that is declared ahead of the statement may find something else later."""
        is_declared = any(each.start < statement.start for each in self.declarations(name))
        return is_declared and self._redeclares(statement, code, name, using_follows)

    def _head(self, statement: Statement) -> bytes:
        return split_attributes(self._source.code[statement.start : statement.head_end])[0]

    def declarations(self, name: str) -> list[Statement]:
        if name not in self._declared:
            self._declared[name] = [
                each
                for each in self._outline.mentions(name)
                if _looks_declared(self._source.code, each, name)
                or name in declared_names(self._source, each.start, each.head_end)
            ]
        return self._declared[name]

    def _redeclares(self, statement: Statement, code: str, name: str, using_follows: bool) -> bool:
        earlier: set[tuple[tuple[str, ...], object]] = set()
        for other in self.declarations(name):
            entity = tuple(each["name"] for each in other.scope), self._identity(other, name)
            if other.start <= statement.start:
                earlier.add(entity)
            elif (using_follows or self._is_in_reach(statement, code, name, other)) and (
                entity not in earlier or (len(earlier) > 1 and self._adds_default(other))
            ):
                return True
        return using_follows and len({scope for scope, _ in earlier}) > 1

    def _is_in_reach(self, statement: Statement, code: str, name: str, other: Statement) -> bool:
        space = path_of(other.scope)
        if _encloses(other, statement) or space[-1] in names_in(code):
            return True
        if any(space[-1] in self._words(each) for each in self._namespace_references):
            return True
        # A call also looks in the namespaces of its arguments' types.
        call = re.search(rf"(?<![\w:]){name}\s*(?:<.*>\s*)?\((.*)", code, re.DOTALL)
        return (
            call is not None
            and self._namespace_starts[tuple(space)] < statement.start
            and not self._has_only_numbers(statement, call[1])
        )

    def _identity(self, statement: Statement, name: str) -> object:
        """What tells apart the things of one name and scope: functions, a class and a variable."""
        head = self._head(statement)
        if head.startswith(b"using"):
            return statement.start
        if re.search(rb"\b(?:struct|class|union|enum)\s+%b\b" % re.escape(name.encode()), head):
            return "type"
        functions = parse_functions(self._source, statement.start, statement.head_end)
        if functions is None and b"(" in head.partition(b"=")[0]:
            return b"".join(head.split())
        return tuple(
            (each.prototype["key"], each.template and each.template["key"])
            if each.prototype
            else b"".join(head.split())
            for each in functions or ()
            if each.name == name or (name == "operator" and each.name.startswith(name))
        )

    def _adds_default(self, statement: Statement) -> bool:
        """An overload that gains a default can take a call that went to another."""
        functions = parse_functions(self._source, statement.start, statement.head_end) or []
        prototypes = (each.prototype for each in functions if each.prototype)
        return any(one["default"] for each in prototypes for one in each["parameters"])

    def _hides(self, statement: Statement, name: str) -> bool:
        """Whether a later namespace or `using enum` brings in the name."""
        path = path_of(statement.scope)
        for depth in range(1, len(path) + 1):
            if self._namespace_starts.get((*path[:depth], name), 0) > statement.start:
                return True
        return any(
            using.start > statement.start
            and _encloses(using, statement)
            and (enumerators is None or name in enumerators)
            for using, enumerators in self._using_enums
        )

    def _library_overloads(self, statement: Statement, name: str) -> bool:
        """Whether a later system header, or a later `using namespace` of one, adds a function."""
        before: set[str] = set()
        after: set[str] = set()
        for each in self._namespace_references:
            if (words := self._words(each))[0] == "using" and _encloses(each, statement):
                (before if each.start < statement.start else after).add(words[-1])
        for index, (offset, text) in enumerate(self._source.foreign):
            spaces = {"", *before, *after} if offset > statement.start else after - before
            if not spaces or name.encode() not in text:
                continue
            if index not in self._foreign:
                code = blanked(text)
                self._foreign[index] = code, Outline(code)
            code, outline = self._foreign[index]
            for each in outline.mentions(name):
                if ["", *path_of(each.scope)][-1] in spaces and _looks_declared(code, each, name):
                    return True
        return False

    def _overloads_operator(self, statement: Statement, code: str, using_follows: bool) -> bool:
        if self._has_only_numbers(statement, code):
            return False
        for (suffix, symbol), overloads in self._operators.items():
            if suffix:
                is_used = re.search(rf'(?:"|\b\d[\w.\']*){suffix}\b', code) is not None
            else:
                is_used = any(each in code for each in _COMPARISONS.get(symbol, [symbol]))
            earlier: set[object] = set()
            for other, entity in overloads if is_used else ():
                if other.start > statement.start:
                    if entity not in earlier:
                        return True
                elif using_follows and not _encloses(other, statement):
                    return True
                else:
                    earlier.add(entity)
        return False

    def _has_only_numbers(self, statement: Statement, code: str) -> bool:
        """Whether every operand is of a built-in type, for which nothing can be overloaded."""
        if re.search(r'"\w|\b\d[\w.\']*_', code):  # A user-defined literal.
            return False
        own = self._head(statement).decode(errors="replace")
        for name in names_in(_KNOWN_NUMBER.sub(" ", code)):
            if re.match(rf"template\s*<[^()]*\b{_NUMBER}\s+{name}\s*[,=>]", own):
                continue
            earlier = [each for each in self.declarations(name) if each.start < statement.start]
            is_known = earlier or name in self._namespace_names
            if not is_known or not all(map(self._is_number, earlier)):
                return False
        return True

    def _is_number(self, declaration: Statement) -> bool:
        return _DECLARES_NUMBER.match(self._head(declaration).lstrip()) is not None

    def _enumerators(self, enum: Statement) -> list[str]:
        body = self._source.code[enum.head_end : enum.end].decode(errors="replace")
        return re.findall(r"[{,]\s*(\w+)", body)

    def _words(self, statement: Statement) -> list[str]:
        return re.findall(r"\w+", self._head(statement).decode(errors="replace"))

    @cached_property
    def _using_enums(self) -> list[tuple[Statement, set[str] | None]]:
        """Each `using enum`, with the names that it brings in, or None if they are unknown."""
        found = []
        for using in self._outline.mentions("enum"):
            if (words := self._words(using))[:2] == ["using", "enum"]:
                named = self._outline.mentions(words[-1])
                enums = [each for each in named if each.has_body and "enum" in self._words(each)]
                names = {name for each in enums for name in self._enumerators(each)}
                found.append((using, names if enums else None))
        return found

    @cached_property
    def _operators(self) -> dict[tuple[str, str], list[tuple[Statement, object]]]:
        """By literal suffix and symbol, each overload with what tells it from the others."""
        operators: dict[tuple[str, str], list[tuple[Statement, object]]] = {}
        for each in self._outline.mentions("operator"):
            found = _OPERATOR.search(head := self._head(each))
            # A qualified name defines what was declared before.
            if found and (not found[1] or head.startswith(b"using")):
                key = (found[2] or b"").decode(), (found[3] or b"").decode()
                entity = str(each.scope), self._identity(each, "operator")
                operators.setdefault(key, []).append((each, entity))
        return operators

    @cached_property
    def _namespace_names(self) -> set[str]:
        return {path[-1] for path in self._namespace_starts}

    @cached_property
    def _namespace_references(self) -> list[Statement]:
        """Each `using namespace` and namespace alias."""
        return self._outline.mentions("namespace")

    @cached_property
    def _namespace_starts(self) -> dict[tuple[str, ...], int]:
        """Where the first statement in each namespace starts."""
        starts: dict[tuple[str, ...], int] = {}
        for each in self._outline.statements:
            path = tuple(path_of(each.scope))
            for depth in range(1, len(path) + 1):
                starts.setdefault(path[:depth], each.start)
        return starts


def _unqualified(code: str, before: str = "") -> set[str]:
    """The names with no `::` ahead of them; with `before`, only those that it follows."""
    found = re.findall(rf"(::\s*)?(\w+)\s*{re.escape(before)}", code)
    return {name for qualifier, name in found if not qualifier} & names_in(code)


def _encloses(outer: Statement, inner: Statement) -> bool:
    """Whether the namespace of `outer` is that of `inner`, or one round it."""
    space = path_of(outer.scope)
    return space == path_of(inner.scope)[: len(space)]


def _looks_declared(code: bytes, statement: Statement, name: str) -> bool:
    """By the text alone, so it also serves where the grammar fails."""
    head = split_attributes(code[statement.start : statement.head_end])[0].lstrip()
    word = name.encode()
    if head.startswith(b"using") and b"=" not in head:
        is_directive = re.match(rb"using\s+(?:enum|namespace)\b", head)
        return not is_directive and re.search(rb"\b%b\s*(?:,|$)" % word, head) is not None
    # The grammar takes `int (name) = 2` for an assignment.
    if re.match(rb"(?!static_assert|(?:\w+::)*(\w+)::\1\b)[\w:]+[\s(]*\(\s*%b\s*\)" % word, head):
        return True
    if re.match(rb"(?:\w+\s+)*(?:enum\b(?!\s+(?:class|struct))|union\s*$)", head):
        head += b", " + code[statement.head_end + 1 : statement.end - 1].replace(b";", b",")
    # Like `int (*name)()`.
    if re.match(rb"[^(=]*\(\s*(?:[\w:]+::\s*)?[*&][*&\s]*(?:const\s+)?%b\s*\)\s*[([]" % word, head):
        return True
    while (shorter := _BRACKETED.sub(b" ", head)) != head:
        head = shorter
    declarators = re.sub(rb"=[^,]*|->.*", b"", head, flags=re.DOTALL)
    ending = rb"\s*(?:$|[,[]|:(?!:)|(?:noexcept|requires|final|throw)\b)"
    return re.search(rb"\b%b%b" % (word, ending), declarators) is not None
