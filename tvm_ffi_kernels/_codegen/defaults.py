"""Whether our copy of a default argument means what the original does.

The copy is compiled at the end of the unit, where a later declaration may hide or overload a name
in it. So a call leaves a default to C++ wherever it can, and the copy serves only the rest: an
argument that is left out ahead of one that is given, a size for the checks, and the signature.
"""

import re

from .outline import Outline, Statement, path_of, split_attributes
from .parsing import parse_functions
from .text import UserText

_LITERAL_WORDS = frozenset({"true", "false", "nullptr", "__null", "std", "nullopt"})
_BRACKETED = re.compile(rb"<[^<>()]*>|\([^()]*\)")


def names_in(code: str) -> set[str]:
    """The identifiers that are looked up, which those of members are not."""
    bare = re.sub(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)+'""", '""', code)
    return set(re.findall(r'(?<![\w."])(?<!->)[A-Za-z_]\w*+(?!")', bare)) - _LITERAL_WORDS


def may_copy(
    source: UserText, outline: Outline, statement: Statement, default: str, using_follows: bool
) -> bool:
    path, names = path_of(statement.scope), names_in(default)
    for name in names:
        earlier: set[tuple[tuple[str, ...], object]] = set()
        for other in outline.mentions(name):
            if not _declares(source, other, name):
                continue
            space = path_of(other.scope)
            entity = tuple(each["name"] for each in other.scope), _overload(source, other, name)
            is_in_reach = using_follows or space == path[: len(space)] or space[-1] in names
            if other.start <= statement.start:
                earlier.add(entity)
            elif is_in_reach and entity not in earlier:
                return False
        if using_follows and len({scope for scope, _ in earlier}) > 1:
            return False
    return True


def _declares(source: UserText, statement: Statement, name: str) -> bool:
    head = split_attributes(source.code[statement.start : statement.head_end])[0]
    word = name.encode()
    if head.startswith(b"using") and b"=" not in head:
        return head.rstrip().endswith(word)
    if re.match(rb"(?:typedef\s+)?enum\b(?!\s+(?:class|struct))", head):
        head += b", " + source.code[statement.head_end + 1 : statement.end - 1]
    while (shorter := _BRACKETED.sub(b" ", head)) != head:
        head = shorter
    declarators = re.sub(rb"=[^,]*|->.*", b"", head, flags=re.DOTALL)
    ending = rb"\s*(?:$|[,[]|:(?!:)|(?:noexcept|requires|final)\b)"
    return re.search(rb"\b%b%b" % (word, ending), declarators) is not None


def _overload(source: UserText, statement: Statement, name: str) -> object:
    """What tells functions of one name and scope apart. Any other name has one meaning there."""
    if source.code.startswith(b"using", statement.start):
        return statement.start
    functions = parse_functions(source, statement.start, statement.head_end) or []
    return tuple(
        each.prototype and each.prototype["key"] for each in functions if each.name == name
    )
