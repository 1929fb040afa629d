"""A build's spec and files in a form that another machine can build, and that build.

The files are laid out under a temporary folder as they were under the sender's root, so includes
resolve as they did. Cache keys hold no location, so workers that share a cache still build once.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import cast

from .._build.cache.inputs import digest, is_inside, read
from .._build.flags import map_paths, paths_in
from .._build.library import Library, obtain
from .._build.spec import BuildSpec, Language, Source
from .._errors import BuildError
from .._machine import arch
from .parcel import CARRIED, Recipe, RecipeSource

_INCLUDE = rb'#[ \t]*include[ \t]*["<]([^">\n\0]+)'


def write_recipe(
    library: Library, kept: Mapping[str, bytes], loaded_ns: int
) -> tuple[Recipe | str, list[bytes]]:
    """The recipe and its files, or why there is none. `kept` was read as the module was loaded."""
    request, record = library.request, library.entry.record
    spec = request.spec
    if not record["reusable"]:
        return "its sources changed while it was built", []
    files = {}
    for spelled, known in sorted(record["inputs"]["own"]["files"].items()):
        if not spelled.startswith("<tfk>"):
            path = request.roots.locate(spelled)
            content = kept[path] if path in kept else _content(path)
            if content is None or digest(content) != known[0]:
                return f"{path} changed between its build and its pickling", []
            files[path] = content

    from_environment = [path for paths in request.include_variables.values() for path in paths]
    searched = [*spec.include_paths, *paths_in([*spec.cflags, *spec.cuda_cflags])[0]]
    _add_unread_headers(spec, files, [*searched, *from_environment], loaded_ns)

    def holds_files(folder: str) -> bool:
        return any(is_inside(path, folder) for path in files)

    def carry(flags: Sequence[str]) -> list[str]:
        # A file may be gone by now, and map_paths knows a file by its being there.
        pieces = (re.split("([,=]|^@)", flag) for flag in flags)
        marked = [
            CARRIED + flag
            if flag in files
            else "".join(CARRIED + piece if piece in files else piece for piece in split)
            for flag, split in zip(flags, pieces, strict=True)
        ]
        return list(map_paths(marked, lambda folder: CARRIED + folder, str))

    inherited = [f"-I{CARRIED}{folder}" for folder in from_environment if holds_files(folder)]
    # Shared libraries are not carried, and are looked for where the sender had them.
    shared = [f"-L{folder}" for folder in paths_in(spec.ldflags)[0]]
    recipe = Recipe(
        sources=[
            RecipeSource(
                language=source.language,
                path=source.path and CARRIED + source.path,
                pieces=list(map(list, source.pieces)),
            )
            for source in spec.sources
        ],
        exports=[[function, doc] for function, doc in spec.exports],
        cflags=carry(spec.cflags) + inherited,
        cuda_cflags=carry(spec.cuda_cflags) + inherited,
        ldflags=carry(spec.ldflags) + shared,
        include_paths=[CARRIED + folder for folder in spec.include_paths],
        defines=list(spec.defines),
        openmp=spec.openmp,
        debug=spec.debug,
        files=list(files),
    )
    return recipe, list(files.values())


def rebuild(
    name: str,
    recipe: Recipe,
    contents: Sequence[bytes],
    archs: tuple[str, ...],
    gpus: tuple[str, ...],
) -> Library:
    files = dict(zip(recipe["files"], contents, strict=True))
    with _laid_out(files) as root:
        library = obtain(_spec(name, recipe, root, archs)._replace(gpus=gpus))
    # A header that is included by its absolute path is read from this machine's disk.
    for spelled, known in library.entry.record["inputs"]["own"]["files"].items():
        path = library.request.roots.locate(spelled)
        if path in files and digest(files[path]) != known[0]:
            raise BuildError(
                f"{path} is included by its absolute path, and here it is not the file that was "
                "pickled; include it by a relative one"
            )
    return library


def _add_unread_headers(
    spec: BuildSpec, files: dict[str, bytes], folders: list[str], loaded_ns: int
) -> None:
    """An #if may pick headers for another CPU or GPU that this build never read."""
    pieces = (text for source in spec.sources for _, text in source.pieces)
    pending = [("", text.encode(errors="surrogateescape")) for text in pieces]
    pending += [(os.path.dirname(path), content) for path, content in files.items()]
    known = set(map(os.path.realpath, files))
    while pending:
        beside, text = pending.pop()
        for name in map(os.fsdecode, re.findall(_INCLUDE, text)):
            candidates = (os.path.join(folder, name) for folder in filter(None, [beside, *folders]))
            path = next((each for each in candidates if os.path.isfile(each)), None)
            if path is None or os.path.realpath(path) in known:
                continue
            known.add(os.path.realpath(path))
            content = _content(path)
            if content is not None and os.stat(path).st_ctime_ns < loaded_ns:
                files[path] = content
                pending.append((os.path.dirname(path), content))


def _content(path: str) -> bytes | None:
    with suppress(OSError):
        return read(path)
    return None


@contextmanager
def _laid_out(files: Mapping[str, bytes]) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="tfk-recipe-") as folder:
        root = os.path.realpath(folder)
        for path, content in files.items():
            if not is_inside(os.path.normpath(root + path), root):
                raise BuildError(f"{path} climbs above the root; include it by a plainer path")
            os.makedirs(os.path.dirname(root + path), exist_ok=True)
            with open(root + path, "wb") as file:
                file.write(content)
        yield root


def _spec(name: str, recipe: Recipe, root: str, archs: tuple[str, ...]) -> BuildSpec:
    def place(arguments: Sequence[str]) -> tuple[str, ...]:
        return tuple(argument.replace(CARRIED, root) for argument in arguments)

    chosen, other_flags = arch.split_flags(recipe["cuda_cflags"])
    return BuildSpec(
        name=name,
        sources=tuple(
            Source(
                cast(Language, source["language"]),
                source["path"].replace(CARRIED, root),
                tuple((label, text) for label, text in source["pieces"]),
            )
            for source in recipe["sources"]
        ),
        exports=tuple((str(function), doc) for function, doc in recipe["exports"]),
        cflags=place(recipe["cflags"]),
        cuda_cflags=place(recipe["cuda_cflags"] if archs and chosen == archs else other_flags),
        ldflags=place(recipe["ldflags"]),
        include_paths=place(recipe["include_paths"]),
        defines=tuple(recipe["defines"]),
        cuda_archs=archs,
        openmp=recipe["openmp"],
        debug=recipe["debug"],
    )
