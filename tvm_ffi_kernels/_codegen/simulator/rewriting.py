"""Replaces what is CUDA's own in a unit by calls of tfk/simulator/cuda.h. No line moves."""

import re
from collections.abc import Iterator
from itertools import takewhile

from .unit import Token, Unit

_SIM = b"::tfk::detail::sim::"
_KEYWORD = re.compile(rb"__(global|device|host|shared|constant|managed|launch_bounds)__\b")
_SPACES = {b"device": b"kDevice", b"constant": b"kConstant", b"managed": b"kHost"}
_LAUNCH = re.compile(rb"<(?<!operator<)\s*<\s*<")
_LAUNCH_END = re.compile(rb">\s*>\s*>\s*(?=\()")
_STORAGE = re.compile(rb"\b(?:static|extern)\b(?:\s*\"\s*\")?")
_IN_DEVICE_CODE = re.compile(
    rb"\b(?:(?P<loop>while|for)\s*\(|(?P<goto>goto)\b"
    rb"|(?P<asm>asm|__asm|__asm__)\b[\s\w]*\("
    rb"|(?<![.>])(?P<heap>malloc\s*\(|(?<!operator )new\s+\w)"
    rb"|(?P<labelled>__syncthreads(?:_count|_and|_or)?|__activemask)\s*\()"
)
_IS_A_DECLARATION = re.compile(rb"\s*[\w:]+(?:\s*<[^;]*>)?(?:[\s*&]+\w+)+\s*(?:=[^=]|\{)")
# Parentheses that are no function's parameters: those of `(*callback)(int)` and `count(0)`.
_OF_A_VARIABLE = re.compile(rb"\(\s*(?:\*[\s\w]+[)\[]|[-.\d])")
_REFUSED = {
    "textures": r"tex(?:[123]D|Cubemap)\w*\s*[<(]|surf[123]D\w*|cuda(?:Texture|Surface)Object_t",
    "tensor cores": r"wmma\s*::",
    "clusters": r"__cluster_dims__|this_cluster|tfk\s*::\s*cluster",
    "grid sync": r"cudaLaunchCooperativeKernel|tfk\s*::\s*cooperative",
    "this form of launch; use <<<>>> or tfk::launch": r"cudaLaunchKernel(?:ExC?)?",
    "graphs": r"cudaGraph\w*|cudaStreamBeginCapture",
    "groups that are sized at run time": r"coalesced_threads|(?:labeled|binary)_partition",
    "asynchronous copies": r"(?<=::)memcpy_async|__pipeline_\w+",
    "this part of cub": r"cub\s*::\s*(?:Device\w+|(?:Block|Warp)(?!Reduce|Scan)\w+)",
}
_ANY_REFUSED = re.compile(
    (r"\b(?:" + "|".join(f"({each})" for each in _REFUSED.values()) + r")(?<![.>])").encode()
)


def rewritten(unit: Unit) -> bytes:
    """Raises BuildError for what the simulator does not run."""
    for start, end in unit.own_parts():
        for found in _ANY_REFUSED.finditer(unit.code, start, end):
            if not (found[0][-1:].isalnum() and unit.code[found.end() : found.end() + 1].isalnum()):
                what = [*_REFUSED][(found.lastindex or 1) - 1].split("; ")
                what[0] += f" ({found[0].rstrip(b' <(:').decode()})"
                raise unit.refusal(found.start(), f"the simulator does not run {'; '.join(what)}")
    return _Rewriter(unit).run()


class _Rewriter:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._code = unit, unit.code
        self._text = bytearray(unit.text)
        self._insertions: list[tuple[int, bytes]] = []
        self._declared: set[int] = set()  # where each statement that has been rewritten ends
        self._dynamic: set[tuple[int, bytes]] = set()  # names, after the end of their scope
        self._device_code_end = 0

    def run(self) -> bytes:
        for keyword in _KEYWORD.finditer(self._code):
            self._keyword(keyword)
        for launch in _LAUNCH.finditer(self._code):
            self._launch(launch)
        pieces, at = [], 0
        for offset, text in sorted(self._insertions, key=lambda each: each[0]):
            pieces += [bytes(self._text[at:offset]), text]
            at = offset
        return b"".join([*pieces, bytes(self._text[at:])])

    def _blank(self, start: int, end: int) -> None:
        """Directives and line breaks stay."""
        self._text[start:end] = re.sub(
            rb"(\n#[^\n]*)|[^\n]", lambda m: m[1] or b" ", self._text[start:end]
        )

    def _insert(self, offset: int, text: bytes) -> None:
        self._insertions.append((offset, text))

    def _keyword(self, keyword: re.Match[bytes]) -> None:
        unit, kind, (start, end) = self._unit, keyword[1], keyword.span()
        if kind == b"launch_bounds":
            end = unit.after_brackets(end)
        self._blank(start, end)
        if kind in (b"host", b"launch_bounds"):
            return
        if kind != b"global" and (kind != b"device" or self._is_variable(end)):
            self._variable(start)
        elif body := unit.body(end):
            if kind == b"global":
                self._kernel(start, body)
            if body.end > self._device_code_end:
                self._device_code_end = body.end
                if unit.is_own(body.start):
                    self._device_code(body)

    def _is_variable(self, start: int) -> bool:
        is_named = False
        for token in self._unit.declarator_tokens(start):
            if token.text in (b"(", b"operator", b"mutable", b"->"):
                return bool(_OF_A_VARIABLE.match(self._code, token.start))
            if token.text in (b"=", b";", b"[", b"{"):
                return is_named
            is_named = True
        return False

    def _statement_start(self, offset: int) -> int:
        start = max(self._code.rfind(mark, 0, offset) for mark in b";{}") + 1
        labels = re.compile(rb"(?:\s*(?:case\b[^:]*|\w+\s*):(?!:))*\s*").match(self._code, start)
        return labels.end() if labels else start

    def _kernel(self, keyword: int, body: Token) -> None:
        """Its function hands the body, with the arguments, to the launch that follows."""
        start, bounds = self._statement_start(keyword), b""
        if (at := self._code.find(b"__launch_bounds__", start, body.start)) >= 0:
            bounds = _on_one_line(
                self._unit.text[self._code.index(b"(", at) + 1 : self._unit.after_brackets(at) - 1]
            )
        self._insert(keyword, b"__attribute__((noinline))")
        captures = b"".join(b", &" + name for name in self._reference_parameters(keyword))
        call = b"%sAsKernel(__func__, %sMostThreads(%s)" % (_SIM, _SIM, bounds)
        self._insert(body.start, b"{ %s, [=%s]() mutable " % (call, captures))
        self._insert(body.end, b"); }")

    def _reference_parameters(self, head: int) -> list[bytes]:
        unit = self._unit
        parameters = next(t for t in unit.declarator_tokens(head) if t.text == b"(")
        tokens = takewhile(lambda t: t.text != b")", unit.declarator_tokens(parameters.start + 1))
        words = b" ".join(token.text for token in tokens)
        return re.findall(rb"(?:^|,)[^=,]*& (?:__restrict\w* )?(?!__restrict)(\w+)", words)

    def _launch(self, opening: re.Match[bytes]) -> None:
        unit, candidates = self._unit, []
        for token in unit.tokens(opening.end()):
            if token.text in (b";", b")", b"}"):
                break
            if closing := _LAUNCH_END.match(self._code, token.start):
                candidates.append((closing, unit.after_brackets(closing.end())))
        # In `<<<f<A<B<int>>>(n), 32>>>(x);` the first is no end.
        ends = (c for c in candidates if re.compile(rb"\s*[;):]").match(self._code, c[1]))
        if found := next(ends, None) or next(iter(candidates), None):
            closing, end = found
            sizes = _on_one_line(unit.text[opening.end() : closing.start()])
            self._blank(opening.start(), closing.end())
            launch = b" %sSizes(%s).Launch(" % (_SIM, sizes)
            if start := unit.callee_start(opening.start()):  # nvcc evaluates the sizes first.
                self._insert(start, launch + b"(")
                self._insert(end, b", 0))")
            else:
                self._insert(end, b"," + launch + b"0)")

    def _variable(self, keyword: int) -> None:
        start = self._statement_start(keyword)
        names, end = self._names(start)
        if end in self._declared:
            return
        self._declared.add(end)
        words = set(re.findall(rb"\w+", self._code[start:end].partition(b"=")[0]))
        if b"__shared__" in words:
            self._shared(start, end, names, is_dynamic=b"extern" in words)
        elif words.isdisjoint({b"extern", b"template", b"constexpr"}):
            space = next(
                name for kind, name in reversed(_SPACES.items()) if b"__%s__" % kind in words
            )
            for name in names:
                self._declare(space, name, end)

    def _names(self, start: int) -> tuple[list[bytes], int]:
        """Those that a statement declares, and its end."""
        names, name, is_settled = [], b"", False
        for token in self._unit.declarator_tokens(start):
            if token.text in (b",", b";"):
                names += [name] * bool(name)
                name, is_settled = b"", False
                if token.text == b";":
                    return names, token.end
            elif token.text in (b"[", b"="):
                is_settled = True
            elif token.text == b"(" and not is_settled:  # as in `float (*rows)[4]`
                inner = re.match(
                    rb"\(\s*[*&][\s*&]*(?:const\s+)?(\w+)", self._code[token.start : token.end]
                )
                name, is_settled = inner[1] if inner else name, True
            elif token.text == b"{" and re.search(
                rb"\b(?:struct|union)\s*\w*\s*$", self._code[start : token.start]
            ):
                name = b""
            elif re.match(rb"[^\W\d]|[\\\x80-\xff]", token.text) and not is_settled:
                name = token.text
        return names, len(self._code)

    def _shared(self, start: int, end: int, names: list[bytes], is_dynamic: bool) -> None:
        """The declaration becomes that of a struct's members, which gives each name its type."""
        code, holder = self._code, b"tfk_shared_%d" % end
        if not names:
            raise self._unit.refusal(start, "the simulator needs a name for this shared variable")
        scope_end = self._unit.scope_end(end)
        if is_dynamic:
            if self._dynamic.issuperset(scoped := {(scope_end, name) for name in names}):
                return self._blank(start, end)
            self._dynamic |= scoped
        for storage in _STORAGE.finditer(code, start, end):
            self._blank(*storage.span())
        for unbounded in re.compile(rb"\[\s*\]").finditer(code, start, end):
            self._insert(unbounded.start() + 1, b"1")
        self._insert(start, b"struct %s { " % holder)
        self._insert(end, b" };")
        for name in names:
            self._insert(end, b"".join(_shared_variable(holder, name, is_dynamic)))
            self._declare(b"kShared", name, end)
            # The name is now a reference, which decltype would show.
            asked = re.compile(rb"\bdecltype\s*\(\s*(?=%s\s*\))" % re.escape(name))
            for found in asked.finditer(code, end, scope_end):
                self._insert(found.start(), b"%sUnreferenced<" % _SIM)
                self._insert(code.index(b")", found.end()) + 1, b">")

    def _declare(self, space: bytes, name: bytes, end: int) -> None:
        call = b' %sDeclare(%sSpace::%s, "%s", %s);' % (_SIM, _SIM, space, name, name)
        if end > self._device_code_end:  # In a function, no goto could pass such a variable.
            call = b" [[maybe_unused]] const bool tfk_shared_%d_has_%s =%s" % (end, name, call)
        self._insert(end, call)

    def _device_code(self, body: Token) -> None:
        unit, code = self._unit, self._code
        for found in _IN_DEVICE_CODE.finditer(code, body.start, body.end):
            if found["goto"]:
                self._insert(found.start(), _turn(b"kWaitingTurn"))
                continue
            if found["heap"]:
                reason = "the simulator does not run malloc or new in device code"
                raise unit.refusal(found.start(), reason)
            end = unit.after_brackets(found.end() - 1)
            inside = code[found.end() : end - 1]
            if found["labelled"]:
                self._insert(end - 1, b"%s%d" % (b", " * bool(inside.strip()), found.start()))
            elif found["asm"]:
                is_empty = re.match(rb'\s*""\s*(?::|$)', inside)
                self._blank(found.start(), end)
                self._insert(found.start(), b"(void)0" if is_empty else _SIM + b"RefusePtx()")
            elif found["loop"] == b"for":
                is_counted = not re.search(rb";\s*(?:true|1)?\s*;", inside)
                self._insert(end, _turn(b"kCountedTurn" if is_counted else b"kWaitingTurn"))
            elif _IS_A_DECLARATION.match(inside):
                self._insert(end, _turn(b"kWaitingTurn"))
            elif inside.strip() not in (b"0", b"false"):  # It may be the end of a `do`.
                self._insert(found.end(), b"%sTurn(%skWaitingTurn), " % (_SIM, _SIM))


def _turn(cost: bytes) -> bytes:
    return b" if (%sTurn(%s%s)); else " % (_SIM, _SIM, cost)


def _shared_variable(holder: bytes, name: bytes, is_dynamic: bool) -> Iterator[bytes]:
    kind = b"decltype(%s::%s)" % (holder, name)
    if is_dynamic:
        unbounded = b"decltype(%sUnbounded((%s*)0))" % (_SIM, kind)
        yield b" static auto& %s = reinterpret_cast<%s>(%sdynamic_storage.bytes);" % (
            name,
            unbounded,
            _SIM,
        )
    else:
        yield b" static %sSharedStorage<%s> %s_%s;" % (_SIM, kind, holder, name)
        yield b" static constexpr auto& %s = %s_%s.value;" % (name, holder, name)


def _on_one_line(text: bytes) -> bytes:
    return re.sub(rb"\n(?:#[^\n]*)?", b" ", text)
