"""A library's CPU code, as objdump shows it, and what each of its functions can reach."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._errors import BuildError
from .._runtime.demangling import demangle, short_name
from .tools import OBJDUMP, output_of

_SYMBOL = r"(?m)^([0-9a-f]{16}) .{6}([FO]) (?!\*UND)\S+\t([0-9a-f]{16}) .*?(\S+)$"
_POINTER = r"(?m)^([0-9a-f]{16}) R_\w+_RELATIVE +\*ABS\*\+0x([0-9a-f]+)"
_INSTRUCTION = r"(?m)^ *([0-9a-f]+):\t(.*)"
_TARGET = re.compile(r"\b([0-9a-f]+) <(\S+)>")
# Our prebuilt code. The instance of a template, such as parallel_for, may have the user's inlined.
_SUPPORT = re.compile(
    r"(?:\w+ for )?(?:(?:tfk|__wrap)_\w+(?:\.\w+)*$|(?:tfk::detail|tvm::ffi)::[^<]*$)"
)


class Symbol(NamedTuple):
    address: int
    size: int
    name: str
    is_code: bool


class HostCode:
    def __init__(self, binary: bytes, module: str) -> None:
        tables = output_of(OBJDUMP, ["--syms", "--dynamic-reloc"], binary)
        rows = re.findall(_SYMBOL, tables)
        self._symbols = sorted(Symbol(int(a, 16), int(n, 16), s, k == "F") for a, k, n, s in rows)
        if not self._symbols:
            raise BuildError(
                f"{module} is stripped of its symbols, as a wheel is, so its functions cannot be "
                "told apart; load the sources with tfk.load, and ask that module"
            )
        self._pointers = {int(at, 16): int(to, 16) for at, to in re.findall(_POINTER, tables)}
        listing = output_of(OBJDUMP, ["--disassemble", "--no-show-raw-insn"], binary)
        self._lines: dict[Symbol | None, list[tuple[int, str]]] = {}
        for address, text in re.findall(_INSTRUCTION, listing):
            self._lines.setdefault(self.at(at := int(address, 16)), []).append((at, text))

    def at(self, address: int) -> Symbol | None:
        symbol = self._symbols[bisect_right(self._symbols, address, key=lambda s: s.address) - 1]
        return symbol if 0 <= address - symbol.address < symbol.size else None

    def named(self, name: str) -> Symbol | None:
        return next((each for each in self._symbols if each.name == name), None)

    def reached(self, root: Symbol) -> list[Symbol]:
        """It, and then all that it calls or has the address of, however indirectly."""
        found, seen = [root], {root}
        for symbol in found:  # It grows.
            for address in self._used_by(symbol):
                other = self.at(address) or self.at(self._pointers.get(address, -1))
                if other and other not in seen:
                    seen.add(other)
                    found += [] if _SUPPORT.match(demangle(other.name)) else [other]
        return found

    def text(self, function: Symbol) -> str:
        def target(match: re.Match[str]) -> str:
            name, at, table = match[2].partition("@")
            symbol = self.at(int(match[1], 16))
            if symbol and symbol != function:
                return f"{match[1]} <{short_name(symbol.name)}>"
            return f"{match[1]} <{short_name(name)}{at}{table}>" if table == "plt" else match[1]

        lines = self._lines.get(function, [])
        body = "".join(f"{at:8x}:  {_TARGET.sub(target, text).rstrip()}\n" for at, text in lines)
        return f"{short_name(function.name)}:\n{body}"

    def _used_by(self, symbol: Symbol) -> Iterable[int]:
        if symbol.is_code:
            return addresses_in(text for _, text in self._lines.get(symbol, []))
        return [to for at, to in self._pointers.items() if 0 <= at - symbol.address < symbol.size]


def addresses_in(instructions: Iterable[str]) -> Iterator[int]:
    """aarch64 makes one in two steps, a page and an offset, which objdump does not add up."""
    pages: dict[str, int] = {}
    for text in instructions:
        if page := re.match(r"adrp\s+(\w+), ([0-9a-f]+)", text):
            pages[page[1]] = int(page[2], 16)
        elif step := re.match(r"(?:add|ldr)\s+\w+, \[?(\w+), #(\w+)", text):
            yield from [pages[step[1]] + int(step[2], 0)] if step[1] in pages else []
        else:
            yield from (int(address, 16) for address, _ in _TARGET.findall(text))
