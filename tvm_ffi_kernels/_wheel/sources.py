"""The files that a build needs, for an sdist and for `ship_sources`.

Both are built again on other machines, where an #if may choose headers that no compiler here has
read. So includes are followed in the text, whatever the conditions round them.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .._build.cache.inputs import is_inside
from .._build.compilers.commands import is_shared_library, library_names
from .._build.flags import map_paths, paths_in, values_of
from .._build.library import Library
from .._installed import IN_SOURCES
from .._installed.project import FLAG_KEYS, SOURCE_KEYS, ModuleTable
from .._machine.arch import split_flags

_INCLUDE = rb'(?:#[ \t]*include(?:_next)?[ \t]*|__has_include\s*\(\s*)(?:["<]([^">\n\0]+)|\w)'
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tpp", ".def")


def project_files(table: ModuleTable) -> set[str]:
    """What a module needs. Whatever it names by an absolute path is taken to be the system's."""
    named: list[str] = []
    folders: list[str] = []

    def note(found: list[str], path: str) -> str:
        if not os.path.isabs(path):
            found.append(os.path.normpath(os.path.join(table.root, path)))
        return path

    for key in SOURCE_KEYS:
        for path in table.options.get(key, ()):
            note(named, path)
    for path in table.options.get("extra_include_paths", ()):
        note(folders, path)
    for key in FLAG_KEYS:
        flags = table.options.get(key, ())
        map_paths(flags, lambda f: note(folders, f), lambda f: note(named, f), table.root)
        named.extend(_found(values_of(flags, "-include"), folders))
    named.extend(_found(library_names(table.options.get("extra_ldflags", ())), folders))
    return _with_includes(named, [], folders, guess_macros=True)


def recipe_of(library: Library) -> tuple[dict[str, object], dict[str, str]]:
    """The loader's arguments, and each file's path by its place in the shipped folder."""
    spec = library.request.spec
    link_folders, linked = paths_in(spec.ldflags)
    linked += _found(library_names(spec.ldflags), link_folders)
    if shared := [path for path in linked if is_shared_library(path)]:
        raise ValueError(
            f"ship_sources cannot carry the shared library {shared[0]} to another build; "
            "link a static one, or leave ship_sources out"
        )
    folders = [*spec.include_paths, *paths_in([*spec.cflags, *spec.cuda_cflags])[0]]
    texts = [text for source in spec.sources for _, text in source.pieces]
    ambient = [folder for each in library.request.include_variables.values() for folder in each]
    read = [
        path
        for path in library.user_files
        if any(is_inside(path, folder) for folder in library.request.roots.user.values())
        or not any(is_inside(path, folder) for folder in ambient)
    ]
    files = _with_includes(read, texts, folders, guess_macros=False)
    used = [f for f in (*folders, *link_folders) if any(is_inside(path, f) for path in files)]
    top = os.path.commonpath([*map(os.path.dirname, files), *used]) if files else "/"

    def shipped(path: str) -> str:
        is_shipped = path in files or path in used
        return (
            os.path.normpath(f"{IN_SOURCES}/{os.path.relpath(path, top)}") if is_shipped else path
        )

    recipe: dict[str, Any] = {
        "name": spec.name,
        "functions": dict(spec.exports),
        "extra_cflags": map_paths(spec.cflags, shipped, shipped),
        "extra_cuda_cflags": map_paths(split_flags(spec.cuda_cflags)[1], shipped, shipped),
        "extra_ldflags": map_paths(spec.ldflags, shipped, shipped),
        "extra_include_paths": [shipped(path) for path in spec.include_paths if path in used],
        "defines": spec.defines,
        "openmp": spec.openmp,
        "debug": spec.debug,
    }
    for source in spec.sources:
        is_cuda = source.language == "cuda"
        if source.pieces:
            recipe["cuda_sources" if is_cuda else "cpp_sources"] = [t for _, t in source.pieces]
        else:
            key = "cuda_files" if is_cuda else "cpp_files"
            recipe.setdefault(key, []).append(shipped(source.path))
    places = {os.path.relpath(path, top): path for path in sorted(files)}
    return {key: value for key, value in recipe.items() if value}, places


def _found(names: Iterable[str], folders: Sequence[str]) -> list[str]:
    paths = (os.path.normpath(f"{folder}/{name}") for name in names for folder in folders)
    return [path for path in paths if os.path.isfile(path)]


def _with_includes(
    files: Iterable[str], texts: Iterable[str], folders: Sequence[str], guess_macros: bool
) -> set[str]:
    """With `guess_macros`, an #include of a macro stands for every header that it might name."""
    found = set(files)
    pending = [([os.path.dirname(path)], _text(path)) for path in found]
    pending += [([], text.encode(errors="surrogateescape")) for text in texts]
    while pending:
        beside, text = pending.pop()
        for name in map(os.fsdecode, set(re.findall(_INCLUDE, text))):
            paths = []
            if name and not os.path.isabs(name):
                paths = _found([name], [*beside, *folders])
            elif not name and guess_macros:
                paths = _headers_in(beside, "*") + _headers_in(folders, "**/*")
            for path in set(paths) - found:
                found.add(path)
                pending.append(([os.path.dirname(path)], _text(path)))
    return found


def _text(path: str) -> bytes:
    is_binary = path.endswith((".a", ".o")) or is_shared_library(path)
    return b"" if is_binary else Path(path).read_bytes()


def _headers_in(folders: Iterable[str], pattern: str) -> list[str]:
    paths = (path for folder in folders for path in Path(folder).glob(pattern))
    return [str(path) for path in paths if path.suffix in _HEADERS and path.is_file()]
