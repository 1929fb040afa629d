"""Notices a header that appears or vanishes where a compiler might have looked for it.

No compiler says which names it looked for in vain. So we collect every name that the text could
have asked for, and record which of them each search folder holds. A change there is only a doubt,
which running the preprocessor again settles.
"""

import os
import re
from collections.abc import Collection, Iterable
from typing import TypedDict

HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tpp", ".def")

_DIRECTIVE = rb"#(?:[^\n/]++|/\*(?s:.*?)\*/|/)*+"
_ASKS_BY_MACRO = rb'(?i)(?<!define )(?<!\w)\w*?has_include\w*\s*\(\s*[^\s"<]|\w\s+__has_include$'
_LITERAL_INCLUDE = rb'\w*\s*\(?\s*["<]([^">\n\0]+)'
_ANY_HEADER = "*"


class Search(TypedDict):
    unit: str  # its key
    # One a line, with each folder on the way to it. "sub/*" stands for every header in sub, and
    # "*.tbl" makes a header of each file with that suffix.
    names: str
    # For each folder: its path, its own path as a name, the names that it holds, and a stamp
    listings: list[list[str]]
    preprocessed: str | None  # a digest of the output, if that shows all that a name can change


def names_in_own(text: bytes) -> set[str]:
    """Whatever a directive has in quotes or angle brackets, as a macro may carry it anywhere."""
    text = text.replace(b"\r", b"\n") if b"\r\n" not in text else text.replace(b"\r", b"")
    directives = re.findall(_DIRECTIVE, text.replace(b"\\\n", b"").replace(b"%:", b"#"))
    joined = b"\n".join(directives)
    names = re.findall(rb'"([^"\n\0]+)"', joined) + re.findall(rb"<([^<>\n\0]+)>", joined)
    asking = (line for line in directives if b"has_include" in line.lower())
    is_open = any(re.search(_ASKS_BY_MACRO, line.rstrip()) for line in asking)
    return {*map(os.fsdecode, names), *[_ANY_HEADER] * is_open}


def names_in_installed(text: bytes) -> set[str]:
    """Quicker than `names_in_own`, for the megabytes of a toolchain's headers."""
    found = (re.findall(word + _LITERAL_INCLUDE, text) for word in (b"include", b"INCLUDE"))
    return {os.fsdecode(name) for names in found for name in names}


def with_folders(names: set[str], own_texts: Iterable[bytes]) -> set[str]:
    """The names in their plainest spelling, and the folders on the way to them."""
    if _ANY_HEADER in names:  # macros may put a name together from any of their words
        text = b"\n".join(line for each in own_texts for line in re.findall(_DIRECTIVE, each))
        for word in map(os.fsdecode, set(re.findall(rb"[\w.][\w./-]*", text))):
            names |= {word, f"{word}/*", os.path.join(os.path.dirname(word), "*"), _kind(word)}
    spelled: set[str] = set()
    for name in names:
        if "/" in name and not name.startswith("*."):
            name = re.sub(r"(?<![^/])\./|(?<=/)/", "", name)
            spelled.update(name[: slash.end()] for slash in re.finditer("/", name))
        spelled.add(name)
    return spelled


def children(folder: str) -> list[str] | None:
    """The files, and the folders with a slash after each. None if listing it is forbidden."""
    try:
        with os.scandir(folder) as entries:
            return [each.name + "/" * each.is_dir() for each in entries if _exists(each)]
    except PermissionError:
        return None
    except OSError:
        return []


def held(folder: str, listed: list[str] | None, prefix: str, names: Collection[str]) -> list[str]:
    """Those of a folder's children that have a name, `prefix` being the folder's own."""
    if listed is None:  # a folder can be searchable without being readable
        inside = (name[len(prefix) :] for name in names if name.startswith(prefix))
        listed = [n for n in inside if n and "/" not in n[:-1] and os.path.exists(f"{folder}/{n}")]
    found = {name for name in (*listed, "../") if prefix + name in names}
    if prefix + _ANY_HEADER in names:
        found.update(name for name in listed if name.endswith(HEADERS) or _kind(name) in names)
    return sorted(found)


def _kind(name: str) -> str:
    return "*." + name.rpartition(".")[2]


def _exists(entry: os.DirEntry[str]) -> bool:
    return not entry.is_symlink() or os.path.exists(entry.path)
