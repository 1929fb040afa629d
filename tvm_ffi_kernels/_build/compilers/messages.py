"""What a compiler printed, as data."""

import re
from typing import NamedTuple

_GNU = re.compile(r"(.+?):(\d+):(?:(\d+):)? (?:fatal )?(error|warning|note): (.*)", re.IGNORECASE)
# Lines that lead up to a message, or follow it, and name a place on the way to it.
_TRAIL = re.compile(
    r"(?! +inlined from )"
    r"(?:(?:In file included| +) from )?(?P<file>.+?):(?P<line>\d+)(?::(?P<column>\d+))?[:,]"
    r"(?:$| +(?:recursively )?required| +in .constexpr| +inlined| note)"
    r'|.* at line (?P<nvcc_line>\d+)(?: of "?(?P<nvcc_file>.+?)"?)?$'
    r"|.* at (?P<inlined_file>.+?):(?P<inlined_line>\d+):\d+[:,]$"
)
_UNDECLARED = (
    r"'(\w+)' was not declared|undeclared identifier '(\w+)'|identifier \"(\w+)\" is undefined"
)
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


class Diagnostics(NamedTuple):
    output: str
    messages: list[Message]
    unfit_toolchain: str | None = None  # why no source could have compiled
    ptxas_report: str = ""

    def of(self, severity: str) -> list[Message]:
        return [message for message in self.messages if message.severity == severity]

    def unknown_name(self) -> str | None:
        """What the first error finds undeclared; empty if it does not say; None if nothing."""
        errors = self.of("error")
        if not errors or not _LACKS_A_DECLARATION.search(errors[0].text):
            return None
        name = re.search(_UNDECLARED, errors[0].text)
        return name[name.lastindex or 0] if name else ""

    def missing_words(self) -> set[str]:
        return self._words_of_errors(_LACKS_A_DECLARATION.pattern)

    def ambiguous_words(self) -> set[str]:
        return self._words_of_errors("is ambiguous")

    def _words_of_errors(self, pattern: str) -> set[str]:
        texts = (each.text for each in self.of("error") if re.search(pattern, each.text))
        return set(re.findall(r"\w+", " ".join(texts)))


def read_messages(output: str, own_pattern: str | None = None) -> list[Message]:
    """In the form of g++ and clang. `own_pattern` has the same groups, and an echo follows."""
    lines = output.split("\n")
    messages: list[Message] = []
    current: Message | None = None
    lead: list[Place] = []
    for index, line in enumerate(lines):
        if re.match(r" *\d* \|", line):  # g++ quoting the source
            continue
        match = _GNU.match(line) or (re.match(own_pattern, line) if own_pattern else None)
        if match and match[4] != "note":
            place = Place(match[1], int(match[2]), int(match[3] or 0))
            echo = lines[index + 1 : index + 3] if match.re is not _GNU else []
            current = Message(match[4].lower(), match[5], [place, *lead], echo)
            messages.append(current)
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
    return messages
