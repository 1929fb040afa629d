"""Builds a loaded module's template instances, each as a library of its own."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .._errors import BuildError, CompilerWarning
from .._runtime.exports import Instance
from .._runtime.module import Module, load_library

if TYPE_CHECKING:
    from .._build import BuildSpec, Library

Derive = Callable[["BuildSpec"], "BuildSpec"]
Rebuild = Callable[[Derive], "Library"]
"""Builds what `Derive` makes of a module's spec, from the sources as they were at load."""


class Instances:
    def __init__(self, rebuild: Rebuild, library: Library | None = None) -> None:
        self._rebuild = rebuild
        self._library = library
        self.loaded: dict[Instance, Module] = {}

    def load(self, instance: Instance, specialize_call: str) -> Module:
        """The cache's locks see to it that threads and processes build an instance once."""
        from .._build import may_compile

        try:
            return self.loaded.setdefault(instance, self.load_apart([instance]))
        except BuildError as error:
            if not may_compile():
                error.args = (f"{error}; call {specialize_call} first, without that setting",)
            raise

    def load_apart(self, instances: Sequence[Instance]) -> Module:
        """One library of several instances of one unit, which no pickle or wheel will carry."""
        library = self._build(instances)
        for text in library.warnings:
            warnings.warn(text, CompilerWarning, stacklevel=5)
        module = load_library(library.path, library.spec.name)
        module.__tfk__ = module.__tfk__._replace(library=library)
        return module

    def _build(self, instances: Sequence[Instance]) -> Library:
        """From their own source alone, unless another defines something that they would use.

        Every other source would be compiled again, and copied into each instance's library.
        """
        from .._build import may_compile

        unit = instances[0].unit

        def alone(spec: BuildSpec) -> BuildSpec:
            moved = tuple(each._replace(unit=0) for each in instances)
            return spec._replace(sources=(spec.sources[unit],), instances=moved, late=True)

        elsewhere = self._library.others_define(unit) if self._library else None
        if elsewhere is not None:
            try:
                late = self._rebuild(alone)
                if late.symbols[0] is not None and elsewhere.isdisjoint(late.symbols[0]):
                    return late
            except BuildError as error:
                if may_compile() and not re.search("undefined (ref|sym|hid)", error.diagnostic):
                    raise
        return self._rebuild(lambda spec: spec._replace(instances=tuple(instances), late=True))


def from_library(library: Library, cache_folder: str | None, verbose: bool) -> Rebuild:
    """Builds in place while the files are as they were, and else from the copies that it kept."""

    def rebuild(derive: Derive) -> Library:
        from .._build import obtain

        if not library.edit():
            try:
                late = obtain(derive(library.spec), cache_folder, verbose)
                if not _first_change(library, late):
                    return late
            except (BuildError, OSError):
                if not library.edit():
                    raise
        return _from_copies(library, derive, cache_folder, verbose)

    return rebuild


def _from_copies(
    library: Library, derive: Derive, cache_folder: str | None, verbose: bool
) -> Library:
    from .._build import obtain
    from .._build.bundle import bundle_of, laid_out

    try:
        bundle = bundle_of(library, with_ambient=True)
    except ValueError as error:
        raise BuildError(f"{error}, and is too large to have been kept; load it again") from None
    with laid_out(bundle.files) as root:
        spec = bundle.relocated(lambda path: root + path)
        # Shared libraries are not among the copies.
        shared = tuple(f"-L{folder}" for folder in bundle.link_folders())
        try:
            late = obtain(
                derive(spec._replace(ldflags=spec.ldflags + shared)), cache_folder, verbose
            )
        except BuildError as error:
            error.args = (str(error).replace(root + os.sep, os.sep),)
            raise
    if path := _first_change(library, late):
        raise BuildError(
            f"{path} has changed since {library.spec.name} was loaded, and is included by its "
            "absolute path; load it again"
        )
    return late


def _first_change(library: Library, late: Library) -> str | None:
    files = late.files.items()
    return next((path for path, f in files if library.files.get(path, f).digest != f.digest), None)
