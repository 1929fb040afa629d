"""A build's spec with the files that it needs, to be built again elsewhere.

There an #if may choose headers that no compiler here has read. So includes are also followed in
the text, whatever the conditions round them.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from .._errors import BuildError
from .cache.inputs import is_inside, read
from .cache.searches import HEADERS
from .flags import is_shared_library, library_names, map_paths, paths_in, values_of
from .library import Library
from .spec import BuildSpec

_INCLUDE = rb'(?:#[ \t]*include(?:_next)?[ \t]*|__has_include\s*\(\s*)(?:["<]([^">\n\0]+)|\w)'


class Bundle(NamedTuple):
    spec: BuildSpec
    files: dict[str, bytes]  # by absolute path

    def holds_files(self, folder: str) -> bool:
        return any(is_inside(path, folder) for path in self.files)

    def link_folders(self) -> list[str]:
        return paths_in(self.spec.ldflags)[0]

    def folders(self) -> list[str]:
        return [*_include_folders(self.spec), *self.link_folders()]

    def shared_libraries(self) -> list[str]:
        """Those of the user's that it links. They are not among the files."""
        searched = _found(library_names(self.spec.ldflags), self.link_folders())
        return list(filter(is_shared_library, paths_in(self.spec.ldflags)[1] + searched))

    def relocated(self, place: Callable[[str], str]) -> BuildSpec:
        """The spec, with each search folder and each of these files passed through `place`."""

        def move(flags: Sequence[str]) -> tuple[str, ...]:
            return map_paths(flags, place, place, is_file=self.files.__contains__)

        spec = self.spec
        return spec._replace(
            sources=tuple(s._replace(path=s.path and place(s.path)) for s in spec.sources),
            cflags=move(spec.cflags),
            cuda_cflags=move(spec.cuda_cflags),
            ldflags=move(spec.ldflags),
            include_paths=tuple(map(place, spec.include_paths)),
        )


def bundle_of(library: Library, with_ambient: bool) -> Bundle:
    """The files as they were built. Raises ValueError if that text is gone.

    Without `with_ambient`, headers from CPATH and its kin are left to the other machine.
    """
    spec, files = library.spec, {}
    for path, file in library.files.items():
        is_ambient = any(is_inside(path, folder) for folder in library.ambient_folders)
        if with_ambient or not is_ambient or library.roots.name_of(path) in library.roots.user:
            content = _content(path) if file.content is None else file.content
            if content is None or not file.matches(content):
                raise ValueError(f"{path} has changed since the build read it")
            files[path] = content
    ambient = library.ambient_folders if with_ambient else ()
    folders = [*_include_folders(spec), *ambient]
    pieces = (text for source in spec.sources for _, text in source.pieces)
    texts = [text.encode(errors="surrogateescape") for text in pieces]
    bundle = Bundle(spec, _with_includes(files, texts, folders, library.obtained_ns))
    flags = tuple(f"-I{folder}" for folder in ambient if bundle.holds_files(folder))
    spec = spec._replace(cflags=spec.cflags + flags, cuda_cflags=spec.cuda_cflags + flags)
    return bundle._replace(spec=spec)


def project_files(
    root: str, sources: Iterable[str], folders: Iterable[str], flags: Sequence[str]
) -> set[str]:
    """What a build would need, found with no compiler. An absolute path is the system's."""

    def own(paths: Iterable[str]) -> list[str]:
        return [os.path.normpath(f"{root}/{path}") for path in paths if not os.path.isabs(path)]

    flag_folders, flag_files = paths_in(flags, lambda p: os.path.isfile(os.path.join(root, p)))
    searched = own([*folders, *flag_folders])
    named = own([*sources, *flag_files])
    named += _found([*values_of(flags, "-include"), *library_names(flags)], searched)
    return set(_with_includes({path: read(path) for path in named}, [], searched, None))


@contextmanager
def laid_out(files: dict[str, bytes]) -> Iterator[str]:
    """A temporary folder that stands for the root, so that includes resolve as they did.

    Cache keys hold no location, so processes that share a cache still build once.
    """
    with TemporaryDirectory(prefix="tfk-bundle-") as folder:
        root = os.path.realpath(folder)
        for path, content in files.items():
            if not is_inside(os.path.normpath(root + path), root):
                raise BuildError(f"{path} climbs above the root; include it by a plainer path")
            os.makedirs(os.path.dirname(root + path), exist_ok=True)
            Path(root + path).write_bytes(content)
        yield root


def _with_includes(
    files: dict[str, bytes], texts: Iterable[bytes], folders: Sequence[str], built_ns: int | None
) -> dict[str, bytes]:
    """After a build, a file that has changed since is left out.

    With no build to go by, an #include of a macro stands for every header that it might name.
    """
    found, known = dict(files), set(map(os.path.normpath, files))
    pending = [([os.path.dirname(path)], text) for path, text in files.items()]
    pending += [([], text) for text in texts]
    while pending:
        beside, text = pending.pop()
        is_binary = text.startswith((b"\x7fELF", b"!<arch>"))
        for name in map(os.fsdecode, () if is_binary else sorted({*re.findall(_INCLUDE, text)})):
            paths = [] if os.path.isabs(name) else _found([name], [*beside, *folders])
            if not name and built_ns is None:
                paths = _headers_in(beside, "*") + _headers_in(folders, "**/*")
            for path in (path for path in paths if path not in known):
                known.add(path)
                content = _content(path)
                if content is not None and not (built_ns and os.stat(path).st_ctime_ns >= built_ns):
                    found[path] = content
                    pending.append(([os.path.dirname(path)], content))
    return found


def _include_folders(spec: BuildSpec) -> list[str]:
    return [*spec.include_paths, *paths_in([*spec.cflags, *spec.cuda_cflags])[0]]


def _found(names: Iterable[str], folders: Sequence[str]) -> list[str]:
    paths = (os.path.normpath(f"{folder}/{name}") for name in names for folder in folders)
    return [path for path in paths if os.path.isfile(path)]


def _headers_in(folders: Iterable[str], pattern: str) -> list[str]:
    paths = (path for folder in folders for path in Path(folder).glob(pattern))
    return [str(path) for path in paths if path.suffix in HEADERS and path.is_file()]


def _content(path: str) -> bytes | None:
    with suppress(OSError):
        return read(path)
    return None
