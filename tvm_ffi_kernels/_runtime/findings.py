"""Puts files, lines and names in what the simulator found, which has only addresses."""

import os
import re
import subprocess
import zlib
from base64 import b64decode
from contextlib import suppress

from .._errors import SimulationError
from .._package import SOURCE_MARK

_ADDRESS = re.compile(r" at \+(0x[0-9a-f+x]+)")
_ARRAY = re.compile(r"the array <(\d+):(\d+)>")

_Lines = dict[tuple[str, int], str]


def simulation_error(text: str, library: str) -> SimulationError:
    lines: _Lines = {}
    places: dict[str, tuple[str, int]] = {}
    with suppress(OSError), open(library, "rb") as file:
        lines = _own_lines(file.read())
        places = _places(re.findall(r"(?<=\+)0x\w+", text), file.fileno(), lines)

    def place(address: re.Match[str]) -> str:
        calls = address[1].split("+")  # from the innermost out
        if (found := next(filter(None, map(places.get, calls)), None)) is None:
            return f" at {os.path.basename(library)}+{calls[0]}"
        return f" at {found[0]}:{found[1]}\n      {lines[found].strip():.200}"

    def array(where: re.Match[str]) -> str:
        line = next((lines[each] for each in places.values() if each[1] == int(where[1])), "")
        return _indexed_name(line, int(where[2])) or "an array"

    return SimulationError(_ADDRESS.sub(place, _ARRAY.sub(array, text)))


def _own_lines(library: bytes) -> _Lines:
    """The user's lines, with their macros expanded."""
    lines: _Lines = {}
    for copy in re.findall(SOURCE_MARK + rb"([\w+/=]+)", library):
        text = zlib.decompress(b64decode(copy)).decode(errors="replace")
        parts = re.split(r'\n# (\d+) "(.*)".*', text)
        for first, file, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            for number, line in enumerate(body.split("\n")[1:], int(first)):
                place = re.sub(r"\\(.)", r"\1", file), number
                lines[place] = lines.get(place, "") + line
    return lines


def _places(addresses: list[str], descriptor: int, lines: _Lines) -> dict[str, tuple[str, int]]:
    """For each, the innermost of its inlined calls that is in one of `lines`."""
    if not addresses:
        return {}
    command = ["addr2line", "--inlines", "--addresses", "-e", f"/dev/fd/{descriptor}", *addresses]
    listed = subprocess.run(command, capture_output=True, pass_fds=[descriptor], check=False)
    frames = re.split(r"(?m)^0x\w+$", listed.stdout.decode(errors="replace"))[1:]
    places = {}
    for address, own in zip(addresses, frames, strict=False):
        for path, number in reversed(re.findall(r"(?m)^(.*):(\d+)", own)):
            # A name that is no path is listed under the folder that it was compiled in.
            for file in (path, os.path.basename(path)):
                if (file, int(number)) in lines:
                    places[address] = file, int(number)
    return places


def _indexed_name(line: str, column: int) -> str | None:
    """g++ points at the closing bracket or at an assignment, and clang at the name."""
    if len(names := set(re.findall(r"([\w.]+)\s*\[", line))) == 1:
        return str(names.pop())
    before, changed = line[:column].rstrip("=+-*/|&^ "), 1
    if not before.endswith("]"):
        named = re.compile(r"(?<![\w.])([\w.]+)\s*\[").match(line, column - 1)
        return named[1] if named else None
    while changed:
        before, changed = re.subn(r"\s*\[[^\[\]]*\]", "", before)
    named = re.search(r"[\w.]+$", before)
    return named[0] if named else None
