"""Turns what a compiler or linker printed into one short error, or into warnings."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._errors import BuildError, ToolchainError
from .hints import hint_for, rejected_host_compiler
from .inputs import is_inside, read
from .request import Request
from .spec import Source
from .toolchain import INCLUDE_FOLDER

_LONGEST = 400
_GNU = re.compile(r"(.+?):(\d+):(?:(\d+):)? (?:fatal )?(error|warning|note): (.*)", re.IGNORECASE)
_NVCC = re.compile(r"(.+?)\((\d+)\):() (?:\w+ )?(error|warning|note)(?: #[\w-]+)?: (.*)")
# Lines that lead up to a message, or follow it, and name a place on the way to it.
_TRAIL = re.compile(
    r"(?:(?:In file included| +) from )?(?P<file>.+?):(?P<line>\d+)(?::(?P<column>\d+))?[:,]"
    r"(?:$| +(?:recursively )?required| +in .constexpr| +inlined| note)"
    r'|.* at line (?P<nvcc_line>\d+)(?: of "?(?P<nvcc_file>.+?)"?)?$'
    r"|.* at (?P<inlined_file>.+?):(?P<inlined_line>\d+):\d+[:,]$"
)
_UNPLACED = re.compile(
    r"\b(?:error|fatal)\b *:|undefined reference|cannot find|multiple definition|No space left"
    r"|not found|out of memory|memory exhausted|Killed|: No such file",
    re.IGNORECASE,
)
_UNKNOWN_NAME = re.compile(
    "not declared|not been declared|is not a member of|does not name a|incomplete type|undeclared"
    "|is undefined|has no member|no (?:member|template|type) named|unknown type name"
    "|undefined template|no match for .operator<<|invalid operands|no operator|is not a template"
)


class Place(NamedTuple):
    file: str
    line: int
    column: int  # 0 if unknown


class Message(NamedTuple):
    severity: str
    text: str
    places: list[Place]  # its own, then those that led to it, innermost first
    echo: list[str]  # the source line and the caret, as the compiler showed them


class Reader:
    def __init__(self, request: Request, sources: Sequence[Source], own_files: list[str]) -> None:
        self._request = request
        self._texts = {label: text for source in sources for label, text in source.pieces}
        self._files = [source.path for source in sources if source.path]
        self._files += [path for path in own_files if not is_inside(path, INCLUDE_FOLDER)]

    def error(self, output: str) -> BuildError | ToolchainError:
        if rejection := rejected_host_compiler(output):
            return ToolchainError(rejection)
        errors = [message for message in _messages(output) if message.severity == "error"]
        # One of our own assertions says in words what the errors around it only hint at.
        ours = [error for error in errors if "tfk: " in error.text]
        if errors:
            first = errors[0]
            if ours and self._user_place(first) != first.places[0]:
                first = ours[0]
            summary = self._render(first)
        else:
            summary = _unplaced(output)
        hint = hint_for(summary, self._request)
        message = f"{summary}\nhint: {hint}" if hint else summary
        return BuildError(_printable(message))

    def warnings(self, output: str) -> list[str]:
        """Those in the user's own code, each once although nvcc makes several passes."""
        found = {
            (message.places[0], message.text): _printable(self._render(message))
            for message in _messages(output)
            if message.severity == "warning" and self._locate(message.places[0].file)
        }
        return list(found.values())

    def may_lack_a_header(self, output: str) -> bool:
        errors = [message for message in _messages(output) if message.severity == "error"]
        return bool(errors) and _UNKNOWN_NAME.search(errors[0].text) is not None

    @staticmethod
    def ptxas_report(output: str) -> str:
        lines = re.findall(r"^(?:ptxas info .*| +\d+ bytes stack frame.*)\n", output, re.MULTILINE)
        return "".join(line for line in lines if "Compile time" not in line)

    def _locate(self, file: str) -> str | None:
        """The label or path of one of the user's files; None for any other."""
        if file in self._texts or file in self._files:
            return file
        if "/" not in file:  # generated code names a declaration's file by its base name
            return next((path for path in self._files if os.path.basename(path) == file), None)
        roots = self._request.roots
        return file if roots.name_of(file) in roots.user else None

    def _user_place(self, message: Message) -> Place | None:
        return next((place for place in message.places if self._locate(place.file)), None)

    def _render(self, message: Message) -> str:
        text = re.sub(r'^static.assert(?:ion)? failed.*?"?tfk: (.*?)"?$', r"\1", message.text)
        text = _shorten(text)
        place = self._user_place(message) or message.places[0]
        file = self._locate(place.file) or place.file
        line = self._line(file, place.line)
        is_direct = place == message.places[0]
        column = _column(place, line, message.echo if is_direct else [], place.file != file)
        where = f"{os.path.normpath(file)}:{place.line}" + (f":{column}" if column else "")
        lines = [f"{where}: {message.severity}: {text}"]
        if line.strip():
            start = max(0, column - _LONGEST // 4)
            shown = line[start : start + _LONGEST // 2]
            lines.append(f"{place.line:5} | {shown.expandtabs(4)}")
            if column:
                lines.append(f"{'':5} | {'':{len(shown[: column - 1 - start].expandtabs(4))}}^")
        if not is_direct and "tfk: " not in message.text:
            lines.append(f"  (reported in {message.places[0].file}:{message.places[0].line})")
        return "\n".join(lines)

    def _line(self, file: str, number: int) -> str:
        try:
            text = (
                self._texts[file]
                if file in self._texts
                else read(file).decode("utf-8-sig", "replace")
            )
        except OSError:
            return ""
        lines = re.split(r"\r\n|\r|\n", text)
        return lines[number - 1] if 0 < number <= len(lines) else ""


def _messages(output: str) -> Iterator[Message]:
    lines = output.split("\n")
    current: Message | None = None
    lead: list[Place] = []
    for index, line in enumerate(lines):
        if re.match(r" *\d* \|", line):  # g++ quoting the source
            continue
        match = _GNU.match(line) or _NVCC.match(line)
        if match and match[4] != "note":
            if current:
                yield current
            place = Place(match[1], int(match[2]), int(match[3] or 0))
            echo = lines[index + 1 : index + 3] if match.re is _NVCC else []
            current = Message(match[4].lower(), match[5], [place, *lead], echo)
            lead = []
        elif trail := _TRAIL.match(line):
            number = int(trail["line"] or trail["nvcc_line"] or trail["inlined_line"])
            file = trail["file"] or trail["nvcc_file"] or trail["inlined_file"]
            if current and (match or trail["nvcc_line"]):
                place = Place(file or current.places[-1].file, number, int(trail["column"] or 0))
                current.places.append(place)
            elif file:
                place = Place(file, number, int(trail["column"] or 0))
                # The chain of includes says less than the chain of instantiations after it.
                is_include = " from /" in line[:24] or line.startswith("In file")
                lead.insert(len(lead) if is_include else sum(p.column > 0 for p in lead), place)
    if current:
        yield current


def _column(place: Place, line: str, echo: Sequence[str], is_generated: bool) -> int:
    """The place's column in characters."""
    first = len(line) - len(line.lstrip()) + 1 if line.strip() else 0
    if len(echo) == 2 and echo[1].strip() == "^":
        # nvcc gives no column, and shows the line with its macros expanded. What follows the
        # caret is most likely to be in the real line too.
        rest = echo[0][echo[1].index("^") :].rstrip()
        found = (line.rfind(rest[:length]) for length in range(len(rest), 0, -1))
        return next((at + 1 for at in found if at >= 0), first)
    if is_generated or not place.column:
        return first
    if "/" in place.file and "\t" in line and place.column > len(line.encode()):
        return first
    column = len(line.encode(errors="replace")[: place.column - 1].decode(errors="ignore")) + 1
    return column if column <= len(line) + 1 else first


def _unplaced(output: str) -> str:
    """An error that has no line of source: from the linker, ptxas or a driver."""
    lines = [line for line in output.rpartition("End of search list.")[2].split("\n") if line]
    lines = [line for line in lines if not line.startswith(("COLLECT_", "Configured with", " /"))]
    found = [line for line in lines if _UNPLACED.search(line)]
    if not found:
        return _shorten(lines[-1]) if lines else "the compiler failed without a message"
    line = re.sub(r"^\S*\bld(?:\.\w+)?: ", "", found[0])
    line = re.sub(r"^.*?:\(\.[^)]*\): ", "", line)
    line = re.sub(r"^ptxas \S+, line \d+; (?:error|fatal) *:", "ptxas: error:", line)
    line = re.sub(r"; \S*tfk_unit.*first defined here", "", line)
    return _shorten(line if re.search("error|fatal", line) else f"error: {line}")


def _shorten(text: str) -> str:
    text = re.sub(r" \[with .*\]", "", text) if len(text) > _LONGEST else text
    return text if len(text) <= _LONGEST else text[:_LONGEST] + " ..."


def _printable(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="replace")
