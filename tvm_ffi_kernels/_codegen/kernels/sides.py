"""A source of device code alone, as NVRTC and the launcher's compiler each see it.

Both get the same preprocessed tokens, so no macro can make them differ. The launcher gets only the
statements that it can reach by name, so an edit to a kernel's body does not change its text.
"""

import os
import re
from collections.abc import Iterator
from functools import cached_property

from ..._machine.nvrtc_surface import STD_NAMES, TFK_NAMES
from ..outline import Outline, Statement, block_end, kind_of, reopened, split_attributes
from ..text import UserText
from .attribute import attributes_in

INCLUDE_PRAGMA = "#pragma tfk_include"  # left by the stand-in for a system header
_MARKER = re.compile(rb'(?m)^# (\d+) ("(?:[^"\\\n]|\\.)*").*')
_WORD = re.compile(rb"[A-Za-z_][\w\\]*")
_HOST_ONLY = re.compile(
    rb"<<<|\b__managed__\b|\b(?:TVM_FFI|TVMFFI|kDL|DL[A-Z][a-z])\w*|\btvm\s*::(?!\s*ffi::Optional)"
    rb"|\bcuda(?!GridDependencySynchronize|TriggerProgrammatic|TextureObject_t|SurfaceObject_t"
    rb"|BoundaryMode|Round)[A-Z]\w*|\bTensorView\b"
)
_QUALIFIED = re.compile(rb"(?<![\w:])(?:::)?(std|tfk)\s*::\s*(\w+)")
_DECLARES_NO_CODE = re.compile(rb"(?:using|typedef|static_assert|namespace|concept)\b|$")
_TYPE = re.compile(rb"(?:struct|class|union|enum)\b[^(=]*$")
_MAY_RUN_ON_A_GPU = re.compile(rb"\b(?:__(?:device|global|shared|constant)__|const(?:expr|eval))\b")
_BRACKETED = re.compile(rb"\([^()]*\)|\btemplate\s*<[^<>]*>|(?<!template)(?<!template )<[^<>]*>")
_DEVICE_MEMBER = re.compile(rb"[^;{}]*?\b__device__\b[^;{}]*\)[^;{}]*(?=\{)")
_NO_BODY = b"{ tfk_runs_on_the_gpu_only(); }"
# The two compilers may lay these out differently.
_UNPROVEN = re.compile(
    rb"long\s+double|\b(?:wchar_t|virtual|no_unique_address|_*packed_*|__int128|__float128)\b"
    rb"|\b(?:int|unsigned|char|short|long|bool|\w+_t)\s+\w*\s*:\s*\d+\s*[;,]"
)
_COMMON_WORDS = """auto bool char class const consteval constexpr double enum extern float inline
    int long short signed size_t static std struct template tfk typedef typename union unsigned
    using void __device__ __forceinline__ __host__"""


class Sides:
    def __init__(self, preprocessed: bytes) -> None:
        self._source = UserText(preprocessed)
        self._outline = Outline(self._source.code)
        self.numbers: dict[bytes, bytes] = {}  # macros for a pragma, which nothing has expanded
        self._attributes = list(attributes_in(self._source.code, 0, len(self._source.code)))

    def why_not_nvrtc(self) -> str | None:
        for statement in self._outline.statements:
            if self._is_host_code(statement):
                return f"it has host code at {self._place(statement.start)}"
        for found in _HOST_ONLY.finditer(self._device_code):
            if not self.defines_function(found[0].decode()):
                return f"it has host code, {found[0].decode()}, at {self._place(found.start())}"
        for found in _QUALIFIED.finditer(self._device_code):
            if found[2].decode() not in (STD_NAMES if found[1] == b"std" else TFK_NAMES):
                return f"NVRTC has no {found[0].decode()}, at {self._place(found.start())}"
        for _, text in self._source.foreign:
            entered = _MARKER.search(text)
            if entered and not entered[2].endswith((b'/stdc-predef.h"', b'/tfk/device/rtc.h"')):
                return f"NVRTC has no {os.path.basename(os.fsdecode(entered[2][1:-1]))}"
        return None

    def std_headers(self) -> list[str]:
        """Ours, for the names in `std` that the device code uses without including them."""
        names = {name.decode() for _, name in _QUALIFIED.findall(self._device_code)}
        if re.search(rb"\bnamespace\s+std\s*;", self._device_code):
            names.update(map(os.fsdecode, _WORD.findall(self._device_code)))
        return sorted(set(filter(None, map(STD_NAMES.get, names))))

    def for_device(self) -> bytes:
        text = bytearray(self._source.text)
        for _, start, _, end in self._attributes:
            text[start:end] = re.sub(
                rb"(?m)(^#.*)|.", lambda m: m[1] or b" ", bytes(text[start:end])
            )
        for name, number in self.numbers.items() if b"#pragma unroll" in text else ():
            text[:] = re.sub(rb"(#pragma unroll\b.*)\b%b\b" % name, rb"\g<1>" + number, text)
        return _with_line_directives(text.replace(INCLUDE_PRAGMA.encode(), b"#include"))

    def for_host(self, export_code: str) -> bytes:
        """All that `export_code` can refer to."""
        lines = []
        for statement in self._reached(export_code):
            path, line = self._source.place(statement.start)
            opening, closing = map(os.fsencode, reopened(statement.scope))
            # After a type's body come its declarators, or only a semicolon.
            end = self._end_of(statement)
            lines.append(b'#line %d "%s"' % (max(line, 1), os.fsencode(_escaped(path))))
            text = self._without_device_bodies(statement.start, end)
            if self._kind(statement) == "__device__" and text.rstrip().endswith(_NO_BODY):
                text = text.rstrip().removesuffix(_NO_BODY) + b";"  # It is still an overload.
            lines.append(opening + text + closing)
        return _with_line_directives(b"\n".join(lines))

    def unproven(self, host_text: bytes) -> str | None:
        """What the launcher would use, and whose layout we cannot vouch for."""
        found = re.search(rb"#\s*pragma\s+pack", self._source.text) or _UNPROVEN.search(host_text)
        return found[0].decode(errors="replace") if found else None

    def defines_function(self, name: str) -> bool:
        declarator = re.compile(rb"\b%b\s*\(" % re.escape(os.fsencode(name)))
        heads = (self._bare_head(each) for each in self._outline.mentions(name) if each.has_body)
        return any(map(declarator.search, heads))

    def declares_constant(self, name: str) -> bool:
        word = re.escape(os.fsencode(name))
        declarators = re.findall(
            rb"(?<=[;{}])((?:[\w\s:<>,]|__align__\(\d+\))*[\w>]\s+)%b\s*[\[={]" % word,
            b";" + self._source.code,
        )
        return bool(declarators) and all(re.search(rb"\bconst(expr)?\b", d) for d in declarators)

    @cached_property
    def _device_code(self) -> bytes:
        code = bytearray(self._source.code)
        for _, start, _, end in self._attributes:
            code[start:end] = b" " * (end - start)
        return bytes(code)

    def _head(self, statement: Statement) -> bytes:
        return self._source.code[statement.start : statement.head_end]

    def _kind(self, statement: Statement) -> str:
        return kind_of(self._head(statement))

    def _place(self, offset: int) -> str:
        path, line = self._source.place(offset)
        return f"{os.path.basename(path)}:{line}"

    def _bare_head(self, statement: Statement) -> bytes:
        """Without attributes and brackets, though a function keeps a parenthesis."""
        head = split_attributes(self._head(statement))[0]
        while (shorter := _BRACKETED.sub(lambda m: b"\1" * (m[0][:1] == b"("), head)) != head:
            head = shorter
        return head.replace(b"\1", b"(").strip()

    def _is_host_code(self, statement: Statement) -> bool:
        head = self._bare_head(statement)
        if _DECLARES_NO_CODE.match(head) or _TYPE.match(head) or _MAY_RUN_ON_A_GPU.search(head):
            return False
        declared = head.partition(b"=")[0]
        is_function = declared.rstrip().endswith(b"(") or (b"(" in declared and statement.has_body)
        is_alias = len(declared.split()) == 1 and not is_function  # as after `typedef struct {}`
        return not (is_alias or (b"const" in declared.split() and not is_function))

    def _end_of(self, statement: Statement) -> int:
        head = self._bare_head(statement)
        is_function = b"(" in head and not re.search(rb"(?<![\w)=!<>+*/-])\s*=(?!=)", head)
        if not statement.has_body or (is_function and b"=" not in head.partition(b"(")[0]):
            return statement.end
        return self._source.code.find(b";", statement.end) + 1 or statement.end

    def _reached(self, export_code: str) -> list[Statement]:
        code, common = self._source.code, set(_COMMON_WORDS.encode().split())
        declaring: dict[bytes, list[Statement]] = {}
        pending, end = [], 0
        for statement in self._outline.statements:
            head = self._bare_head(statement)
            is_constant = re.search(rb"\bconst(?:expr|eval)\b", head) is not None
            if statement.start < end or head.startswith(b"static_assert"):
                continue
            end = self._end_of(statement)
            is_declarable = b"(" in head and not re.search(rb"::\s*~?\w+\s*\(|=[^(]*\(", head)
            if (kind := self._kind(statement)) == "__global__" or not (
                kind == "host" or is_constant or is_declarable
            ):
                continue
            if re.match(rb"using\s+(?:namespace|enum)\b", head):
                pending.append(statement)
            names = re.sub(rb"=[^,]*", b"", head) + b" " + code[statement.end : end]
            if b"operator" in head or re.search(rb"\benum\b", head):
                names = code[statement.start : statement.head_end if b"(" in head else end]
            for word in set(_WORD.findall(names)) - common:
                if not re.fullmatch(rb"u?int\d+_t|__(?:shared|constant)__", word):
                    declaring.setdefault(word, []).append(statement)

        def named_in(text: bytes) -> Iterator[Statement]:
            for word in _WORD.findall(text):
                yield from declaring.pop(word, ())

        pending += named_in(os.fsencode(re.sub(r'"(?:[^"\\]|\\.)*"', "", export_code)))
        for statement in pending:  # It grows.
            pending += named_in(code[statement.start : self._end_of(statement)])
        return [each for _, each in sorted({each.start: each for each in pending}.items())]

    def _without_device_bodies(self, start: int, end: int) -> bytes:
        """A class may have both the launch's constants and members that only a GPU can run."""
        code, text, pieces = self._source.code, self._source.text, []
        position = start
        while b"__device__" in code[position:end] and (
            member := _DEVICE_MEMBER.search(code, position, end)
        ):
            position = block_end(code, member.end())
            if not re.search(rb"__host__|\b(?:constexpr|consteval|auto)\b", member[0]):
                initialisers = re.search(rb"\)\s*(:)(?!:)", member[0])
                body = member.start() + initialisers.start(1) if initialisers else member.end()
                lines = b"\n" * text.count(b"\n", body, position)
                pieces += [text[start:body], _NO_BODY + lines]
                start = position
        return b"".join([*pieces, text[start:end]])


def _escaped(path: str) -> str:
    return path.replace("\\", "\\\\").replace('"', '\\"')


def _with_line_directives(text: bytes | bytearray) -> bytes:
    return _MARKER.sub(lambda m: b"#line %d %s" % (max(int(m[1]), 1), m[2]), bytes(text))
