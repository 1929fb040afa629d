"""Turns what a compiler or linker printed into one short error, or into warnings."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._errors import BuildError, ToolchainError
from .hints import hint_for, rejected_host_compiler
from ..cache.inputs import is_inside, read
from ..request import Request
from ..spec import Source
from ..._package import INCLUDE_FOLDER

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
_UNDECLARED = (
    r"'(\w+)' was not declared|undeclared identifier '(\w+)'|identifier \"(\w+)\" is undefined"
)
_PACKED_DIMS = re.compile(r"(?:tfk::detail::)?DimsText\{((?:\d{1,19}, )*\d{1,19})\}")
_LACKS_A_DECLARATION = re.compile(
    "not declared|not been declared|is not a member of|does not name a|incomplete type|undeclared"
    "|is undefined|has no member|no (?:member|template|type) named|unknown type name"
    "|undefined template|is not a template|operator ?.?<<|invalid operands.*(?:stream|Message)"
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
        self._last_file = [*self._files, *self._texts][-1] if sources else None
        self._files += [path for path in own_files if not is_inside(path, INCLUDE_FOLDER)]

    def error(self, output: str) -> BuildError | ToolchainError:
        if rejection := rejected_host_compiler(output):
            return ToolchainError(rejection)
        output = output.replace("At end of source:", "end(0):")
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
        found = [message for message in _messages(output) if message.severity == "warning"]
        # The host compiler goes over what nvcc has seen, and says the same in other words.
        by_nvcc = {message.places[0][:2] for message in found if message.echo}
        rendered = (
            _printable(self._render(message))
            for message in found
            if self._locate(message.places[0].file)
            and (message.echo or message.places[0][:2] not in by_nvcc)
        )
        return list(dict.fromkeys(rendered))

    @staticmethod
    def unknown_name(output: str) -> str | None:
        """What the first error finds undeclared; empty if it does not say; None if nothing."""
        errors = [message for message in _messages(output) if message.severity == "error"]
        if not errors or not _LACKS_A_DECLARATION.search(errors[0].text):
            return None
        name = re.search(_UNDECLARED, errors[0].text)
        return name[name.lastindex or 0] if name else ""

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
        is_direct = place == message.places[0]
        if self._last_file and re.fullmatch(r"end|\S*tfk_unit\d+\.c\w?", place.file):
            place = Place(self._last_file, sys.maxsize, 0)  # after the source: a bracket is open
        file = self._locate(place.file) or place.file
        source_lines = self._lines(file)
        if 0 < len(source_lines) < place.line:
            place = Place(
                place.file, len(source_lines), len(source_lines[-1].encode(errors="replace")) + 1
            )
        line = source_lines[place.line - 1] if 0 < place.line <= len(source_lines) else ""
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
            origin = message.places[0]
            lines.append(f"  (reported in {os.path.normpath(origin.file)}:{origin.line})")
        return "\n".join(lines)

    def _lines(self, file: str) -> list[str]:
        try:
            text = self._texts.get(file) or read(file).decode("utf-8-sig", "replace")
        except OSError:
            return []
        return re.split(r"\r\n|\r|\n", text.rstrip())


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


def _dims_string(packed: re.Match[str]) -> str:
    words = re.findall(r"\d+", packed[1])
    text = b"".join(int(word).to_bytes(8, "little") for word in words).rstrip(b"\0")
    return f'"{text.decode(errors="replace")}"'


def _shorten(text: str) -> str:
    # g++ spells out every base class on the way to an element, and a dims string as its words.
    text = re.sub(r"(read-only location) '.*tfk::.*'", r"\1", text)
    text = _PACKED_DIMS.sub(_dims_string, text)
    text = re.sub(r" \[with .*\]", "", text) if len(text) > _LONGEST else text
    return text if len(text) <= _LONGEST else text[:_LONGEST] + " ..."


def _printable(text: str) -> str:
    text = text.encode(errors="surrogateescape").decode(errors="replace")
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f]", "\ufffd", text)  # a terminal would act on these
