"""Records inputs, and checks that each stood still while the build ran.

A digest taken afterwards could describe an edit that the compiler never saw.
"""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache

from ..._package import INCLUDE_FOLDER
from ..cache import searches
from ..cache.inputs import (
    UNSTEADY,
    Inputs,
    Roots,
    Section,
    Seen,
    Snapshot,
    has_stamp,
    is_inside,
    locate_program,
    look,
    read,
    settled_ns,
    stamp_of,
)
from ..flags import paths_in, without_paths
from ..request import Request

_COMPILER_NAME = rb"(?<![\w./+$-])[\w./+-]*(?:\+\+|nvcc|gcc|clang)[\w.-]*"


class Watch:
    """Made before an attempt's first step, and asked for the inputs after each."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.snapshot = snapshot = request.snapshot
        spec = request.spec
        self.outside = [word for words in request.outside_flags().values() for word in words]
        for path in paths_in([*spec.cflags, *spec.cuda_cflags, *spec.ldflags, *self.outside])[1]:
            snapshot.look(path)
        beside = (os.path.dirname(source.path) for source in spec.sources if source.path)
        for folder in (*beside, *spec.include_paths):
            snapshot.children(folder)
        self._files_before = set(snapshot.seen)
        self._listed_before = dict(snapshot.listed)
        self._start_ns = time.time_ns()
        self.unsteady: set[str] = set()
        self.installed_names = cache(lambda path: searches.names_in_installed(self.text(path)))

    def listings(
        self, folders: Iterable[str], names: set[str], is_own: Callable[[str], bool]
    ) -> list[list[str]]:
        listings, now = [], Snapshot()
        pending = [(folder, "") for folder in folders] + [("/", "/")] * ("/" in names)
        for folder, prefix in pending:
            stamp, settled, listed_ns = "", 0, time.time_ns()
            with suppress(OSError):
                stamp, settled = stamp_of(status := os.stat(folder)), settled_ns(status)
            found = searches.held(folder, now.children(folder), prefix, names)
            self.snapshot.listed.setdefault(folder, now.children(folder))
            if settled >= self._start_ns and (
                folder not in self._listed_before
                or searches.held(folder, self._listed_before[folder], prefix, names) != found
            ):
                self.unsteady.add(folder)
            listings.append([folder, prefix, "\n".join(found)])
            if not is_own(folder) or is_inside(folder, INCLUDE_FOLDER):
                listings[-1].append(stamp if settled < listed_ns else "")
            below = (name for name in found if name.endswith("/"))
            pending += [(os.path.join(folder, name[:-1]), prefix + name) for name in below]
        return listings

    def option_files(self, flags: Sequence[str], headers: Sequence[str] = ()) -> list[str]:
        """The files that flags name, and those named in turn by any that holds more flags."""
        files = [path for path in paths_in(flags)[1] if os.path.isabs(path)]
        for path in files:
            if path not in headers and b"\0" not in (text := self.text(path, 1 << 20)):
                with suppress(ValueError):
                    named = paths_in(shlex.split(os.fsdecode(text)))[1]
                    files += [each for each in named if os.path.isabs(each) and each not in files]
        return files

    def fix_roots(
        self, inputs: Inputs, roots: Roots, flags: Sequence[str], texts: list[bytes]
    ) -> None:
        """What is reached by an absolute path that we do not rewrite stays when a project moves."""
        words = "\n".join([*without_paths(flags), *self.request.ambient_folders(), *self.outside])
        for root in roots.user.values():
            if root in words or any(os.fsencode(root) in text for text in texts):
                inputs["own"]["fixed"][root] = root

    def marked(self, inputs: Inputs) -> Inputs:
        inputs["own"]["files"] |= dict.fromkeys(self.unsteady, UNSTEADY)
        return inputs

    def add_file(self, section: Section, path: str, is_installed: bool) -> None:
        if seen := self.steady(path, is_installed, program=False):
            section["files"][path] = seen.record(is_installed)

    def add_programs(self, section: Section, names: Sequence[str]) -> None:
        for name in names:
            path = locate_program(name)
            if name in section["programs"] or not os.path.isfile(path):
                continue
            if seen := self.steady(path, is_installed=True, program=True):
                section["programs"][name] = seen.record(is_installed=True)
                if seen.size < 1 << 16 and (script := read(path)).startswith(b"#!"):
                    # Whichever compiler a wrapper script names is looked up afresh at each load.
                    called = map(os.fsdecode, re.findall(_COMPILER_NAME, script))
                    usable = [c for c in called if "/" not in c or c.startswith("/")]
                    self.add_programs(
                        section, [c for c in usable if os.access(locate_program(c), os.X_OK)]
                    )

    def steady(self, path: str, is_installed: bool, program: bool) -> Seen | None:
        is_new = (path, program) not in self.snapshot.seen
        now = seen = self.snapshot.look(path, program)
        if seen and not is_new and not has_stamp(path, seen.record(is_installed)):
            now = look(path, program)
        was_there = (path, program) in self._files_before
        if not (seen and now and now[:2] == seen[:2]) or (
            not was_there and seen.settled_ns >= self._start_ns
        ):
            self.unsteady.add(path)
        return seen

    def text(self, path: str, limit: int = 1 << 40) -> bytes:
        seen = self.snapshot.look(path)
        if seen is None or seen.content is not None:
            return (seen and seen.content) or b""
        with suppress(OSError), open(path, "rb") as file:
            return file.read(limit if seen.size > limit else -1)
        return b""
