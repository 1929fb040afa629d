"""Turns what a compiler or linker printed into one short error, or into warnings."""

import os
import re
import sys
from collections.abc import Sequence

from ..._errors import BuildError, ToolchainError
from ..._package import INCLUDE_FOLDER
from ..cache.inputs import Inputs, is_inside, read
from ..compilers.interface import Unit
from ..compilers.messages import Diagnostics, Message, Place
from ..request import Request
from .hints import SILENT, hints_for

_LONGEST = 400
_UNPLACED = re.compile(
    r"\b(?:error|fatal)\b *:|undefined reference|cannot find|multiple definition|No space left"
    r"|not found|out of memory|memory exhausted|Killed|: No such file",
    re.IGNORECASE,
)
# What compilers and linkers print only because we pass -v or --verbose.
_ONLY_VERBOSE = re.compile(
    r"COLLECT_|Configured with|Using built-in|Target:|Thread model|Supported LTO|InstalledDir"
    r'| "?/\S+"?(?: -|$)|\S*\s?(?:gcc|clang(?: -cc1)?) version |ignoring \w+ directory'
    r"|#include .* search starts here|End of search list|(?:COMPILER|LIBRARY)_PATH="
    r"|(?:Found candidate|Selected|Candidate) | \(in-process|(?:\S+: )?(?:[Aa]ttempt to open"
    r"|opened script|(?:Opened new|Closed|Released|Reused) |\w*ocking file)"
)
_PACKED_DIMS = re.compile(r"(?:tfk::detail::)?DimsText\{((?:\d{1,19}, )*\d{1,19})\}")


class Reader:
    """Shows messages at the user's own lines."""

    def __init__(self, units: Sequence[Unit], inputs: Sequence[Inputs]) -> None:
        self._units = units
        self._texts = {label: text for unit in units for label, text in unit.source.pieces}
        self._files = [unit.source.path for unit in units if unit.source.path]
        self._last_file = [*self._files, *self._texts][-1] if units else None
        own_files = (path for each in inputs for path in each["own"]["files"])
        self._files += [path for path in own_files if not is_inside(path, INCLUDE_FOLDER)]

    def error(self, said: Diagnostics, request: Request) -> BuildError | ToolchainError:
        if said.unfit_toolchain:
            return ToolchainError(said.unfit_toolchain)
        errors = said.of("error")
        # One of our own static_asserts explains more than the errors around it.
        ours = [error for error in errors if "tfk: " in error.text]
        if errors:
            first = errors[0]
            if ours and self._user_place(first) != first.places[0]:
                first = ours[0]
            summary = self._render(first)
        else:
            summary = _unplaced(said.output)
        archs = self._units[0].target.cuda_archs if self._units else ()
        hints = hints_for(summary, is_placed=bool(errors), cuda_archs=archs, request=request)
        error = BuildError(_printable("\nhint: ".join([summary, *hints])))
        error.diagnostic = errors[0].text if errors else summary
        return error

    def warnings(self, said: Diagnostics) -> list[str]:
        """Those in the user's own code, each once although nvcc makes several passes."""
        found = said.of("warning")
        # The host compiler repeats nvcc's warnings in other words.
        by_nvcc = {message.places[0][:2] for message in found if message.echo}
        rendered = (
            _printable(self._render(message))
            for message in found
            if self._locate(message.places[0].file)
            and (message.echo or message.places[0][:2] not in by_nvcc)
        )
        return list(dict.fromkeys(rendered))

    def _locate(self, file: str) -> str | None:
        """The label or path of one of the user's files; None for any other."""
        if file in self._texts or file in self._files:
            return file
        if "/" not in file:  # generated code names a declaration's file by its base name
            return next((path for path in self._files if os.path.basename(path) == file), None)
        is_own = any(unit.roots.name_of(file) in unit.roots.user for unit in self._units)
        return file if is_own else None

    def _user_place(self, message: Message) -> Place | None:
        return next((place for place in message.places if self._locate(place.file)), None)

    def _render(self, message: Message) -> str:
        text = re.sub(r'^static.assert(?:ion)? failed.*?"?tfk: (.*?)"?$', r"\1", message.text)
        text = _shorten(re.sub(r"^call to .* declared with .*attribute.*?: tfk: ", "", text))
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
    lines = [line for line in output.split("\n") if line.strip() and not _ONLY_VERBOSE.match(line)]
    found = [line for line in lines if _UNPLACED.search(line)]
    if not found:
        return _shorten(lines[-1].strip()) if lines else SILENT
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
