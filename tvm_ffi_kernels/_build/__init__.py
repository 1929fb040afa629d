"""A `BuildSpec` goes in and a `Library` comes out. `bundle` and `cache.prune` are public too.

A cached load starts no process, and imports only what finds a library. A miss goes on to `builder`.
"""

import os
import sys

from .._errors import BuildError
from .cache.entries import Cache, copy_into_place
from .cache.inputs import Snapshot
from .compilers import routes_for
from .compilers.host import records_paths
from .flag_spellings import plain_flags
from .flags import map_paths
from .library import Library, library_of
from .lookup import Miss, look_up, may_compile
from .request import Request
from .spec import BuildSpec, Source, check_option_names, file_spec, inline_spec

__all__ = [
    "BuildSpec",
    "Cache",
    "Library",
    "Source",
    "check_option_names",
    "copy_into_place",
    "editor_commands",
    "file_spec",
    "inline_spec",
    "map_paths",
    "may_compile",
    "obtain",
    "plain_flags",
]


def obtain(
    spec: BuildSpec, cache_folder: str | os.PathLike[str] | None = None, verbose: bool = False
) -> Library:
    cache = Cache(cache_folder)
    library = _find_or_build(spec, cache, verbose)
    for source in spec.sources:
        if source.pieces and records_paths(spec, source):
            from .cache import inline_sources

            inline_sources.write(cache, source.pieces)
    return library


def _find_or_build(spec: BuildSpec, cache: Cache, verbose: bool) -> Library:
    snapshot = Snapshot()
    routes, why_nvcc = routes_for(spec)
    misses = []
    for route in routes:
        request = Request(spec, snapshot, route)
        found = look_up(cache, request)
        if isinstance(found, Miss) and found.doubted and not request.missing:
            from .builder import confirm

            found = confirm(cache, request, found.doubted, verbose) or found
        if not isinstance(found, Miss):
            if verbose:
                print(f"{spec.name}: cached at {found.path}", file=sys.stderr)
            return library_of(found, request)
        misses.append((request, found))
    reason = min((found for _, found in misses), key=lambda found: not found.has_entry).reason
    miss = f"{spec.name} is not in the cache at {cache.folder}: {reason}"
    if not may_compile():
        raise BuildError(f"{miss}. TFK_NO_JIT forbids building it")
    from .builder import build_first

    return build_first(cache, [request for request, _ in misses], why_nvcc, miss, verbose)


def editor_commands(spec: BuildSpec) -> dict[str, list[str]]:
    """For each source file, a command by which clangd reads it as the build does."""
    # With a toolkit, clangd knows all of CUDA, so nvcc goes first even if NVRTC builds the source.
    requests = [
        Request(spec, Snapshot(), route) for route in sorted({"nvcc", *routes_for(spec)[0]})
    ]
    request = next((each for each in requests if not each.missing), requests[0])
    if request.missing:
        raise request.missing
    from .editor import arguments

    return {
        unit.source.path: [
            *arguments(request, unit),
            *(["-include", "tfk/tfk.h"] if spec.has_prelude(unit.source) else []),
            *("-c", unit.source.path),
        ]
        for unit in request.units(request.fitted_target(), os.getcwd())
    }
