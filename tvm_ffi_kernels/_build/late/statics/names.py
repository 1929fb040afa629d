"""Reads symbols' names. Only `readable` demangles: the demangler gives up on a long name."""

import functools
import re

# What comes before the first identifier: a function's local, nested, qualifiers, std, bindings.
_OPENING = re.compile(r"_ZZ*(N[rVKRO]*)?(St)?(?:DC)?")
_LENGTH = re.compile(r"[LB]?(\d+)")
_INVENTED = ("_GLOBAL__N", "_INTERNAL_")
_BOOKKEEPING = (
    r"^(DW\.ref\.|\.gomp_|_?\$|__const|__cudart|__unnamed|__gcov|__prof|__odr_asan)"
    r"|__device_stub__|__cudaFat|__fatDevice|__nv_|tfk_shared_"
)


def original(symbol: str) -> str:
    """Without what compilers add. A guard or a temporary stands for its variable."""
    if static := re.match(r"__nv_static_(\d+)_", symbol):  # under -rdc
        symbol = symbol[static.end() + int(static[1]) + 1 :]
    if symbol.startswith("_ZGR"):
        symbol = symbol.removesuffix("_")
    if symbol.startswith(("_ZGV", "_ZGR")):
        symbol = "_Z" + symbol[4:]
    return symbol.partition(".")[0] if symbol.startswith("_Z") else symbol


@functools.lru_cache(4096)
def path(symbol: str) -> tuple[str, ...]:
    """The identifiers that lead to it, up to the first function or template."""
    symbol = original(symbol)
    opening = _OPENING.match(symbol)
    if not opening:  # in C, a function's static is `name.0` or `function.name`
        is_unnamed = symbol.startswith((".compoundliteral", "__compound_literal"))
        return () if is_unnamed else tuple(p for p in symbol.split(".") if not p.isdigit())
    parts, at = ["std"] if opening[2] else [], opening.end()
    while length := _LENGTH.match(symbol, at):
        at = length.end() + int(length[1])
        part = symbol[length.end() : at]
        if length[0][0] != "B" and part.isidentifier() and not part.startswith(_INVENTED):
            parts.append(part)
        if not opening[1]:
            break
    return tuple(parts)


def is_bookkeeping(symbol: str) -> bool:
    """Whether a compiler made it up."""
    return re.search(_BOOKKEEPING, original(symbol)) is not None


def is_local(symbol: str) -> bool:
    return original(symbol).startswith("_ZZ")


def is_local_of(symbol: str, function: str) -> bool:
    """Also through lambdas and classes inside the function."""
    inner, outer = (original(each)[2:] for each in (symbol, function))
    return is_local(symbol) and inner.lstrip("Z").startswith(outer + "E")


def readable(symbol: str) -> str:
    """Such as `ns::table`, or `next_seed()::state`."""
    from ...._runtime.demangling import demangle

    mangled = _as_text(original(symbol))
    name = demangle(mangled)
    if name == mangled:
        owner = "::".join(path(symbol)) + "()" * is_local(symbol)
        last = _last_identifier(symbol) if symbol.startswith("_Z") else ""
        return _as_text("::".join(filter(None, (owner, last))) or symbol)
    name = re.sub(r"\(anonymous namespace\)::|_INTERNAL_\w+::|\[abi:\w+\]", "", name)
    name = re.sub(r"\)(?: const| volatile| &+)+::", ")::", name)
    kept, opened = "", []
    for at, character in enumerate(name):
        kept += character
        if character == "(":
            opened.append(len(kept))
        elif character == ")" and opened:
            start = opened.pop()
            if name.startswith("::", at + 1):  # parameters, whose types would fill the screen
                kept = kept[:start] + ")"
    return kept


def _last_identifier(symbol: str) -> str:
    """Of a local or a member. It is read from the end, where lengths are no sure guide."""
    symbol = original(symbol)
    for length in re.finditer(r"E(\d+)", symbol):
        end = length.end() + int(length[1])
        if end <= len(symbol) and re.fullmatch(r"(B5cxx11)?(E|_\d|__\d+_)?", symbol[end:]):
            return symbol[length.end() : end]
    return ""


def _as_text(name: str) -> str:
    return name.encode("latin-1").decode(errors="replace")
