"""A build's private folder, in which its commands run, and the log of what they said."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from .._machine.jobs import job_limit
from .._ui.progress import Progress
from . import ninja
from .cache import inline_sources
from .cache.entries import Cache, Entry, copy_into_place, key_name, remove_folder
from .cache.inputs import Inputs, Roots, digest, digest_of, merged, read
from .compilers.host import PRECOMPILED
from .compilers.interface import Unit
from .request import Request
from .target import Target

Outcomes = list[ninja.Outcome | None]
_SANITIZER_RUNTIME = r"[^ :]*\blib(?:clang_rt\.)?[alt]san\b[^ :]*"


class Fetched(NamedTuple):
    content: bytes
    inputs: Inputs
    record: dict[str, Any]


class Workspace:
    def __init__(
        self,
        cache: Cache,
        request: Request,
        verbose: bool,
        report: Callable[[Progress], None] | None = None,
    ) -> None:
        self.cache = cache
        self._request = request
        self._verbose = verbose
        self._report = report
        self._name = os.urandom(8).hex()
        self._log: list[str] = []
        self._environment = _environment(request)
        self.folder = f"{cache.scratch}/{self._name}"
        self.jobs = job_limit(max(compiler.bytes_per_job for compiler in request.compilers))
        self.warnings: list[str] = []
        self.published: list[Entry] = []

    def __enter__(self) -> "Workspace":
        self.cache.locks().claim(self._name)
        os.makedirs(self.folder)
        return self

    def __exit__(self, *exception: object) -> None:
        remove_folder(self.folder)
        self.cache.locks().release(self._name)

    def units(self, target: Target) -> list[Unit]:
        units = self._request.units(target, self.folder)
        # g++ would take an equals sign for the end of the folder that it is to replace.
        if self._request.spec.portable or "=" in self.cache.root:
            return units
        return [
            unit._replace(debug_folder=inline_sources.folder_for(self.cache, pieces))
            if (pieces := unit.source.pieces)
            else unit
            for unit in units
        ]

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def read(self, name: str) -> bytes:
        return read(self.path(name))

    def write(self, name: str, content: bytes) -> str:
        with open(self.path(name), "wb") as file:
            file.write(content)
        return self.path(name)

    def current(self, kind: str, key: str, roots: Roots) -> Iterator[Entry]:
        """The entries whose inputs have not changed. Their files may be damaged."""
        for entry in self.cache.entries(kind, key):
            known = entry.record["inputs"], roots
            if not (self._request.difference(*known) or self._request.doubts(*known)):
                entry.note_use()
                yield entry

    def fetch(self, kind: str, key: str, roots: Roots) -> Fetched | None:
        for entry in self.current(kind, key, roots):
            with suppress(OSError):
                if digest(content := read(entry.path)) == entry.record["digest"]:
                    inputs = merged([entry.record["inputs"]], roots.locate)
                    return Fetched(content, inputs, entry.record)
        return None

    def write_headers(self, folder: str, texts: Mapping[str, str]) -> None:
        """Each name may have folders of its own."""
        for each in {os.path.dirname(name) for name in texts}:
            os.makedirs(self.path(f"{folder}/{each}"), exist_ok=True)
        for name, text in texts.items():
            self.write(f"{folder}/{name}", text.encode())

    def publish(self, kind: str, key: str, content: bytes, facts: Mapping[str, object]) -> Entry:
        file = self.write("entry", content)
        self.published.append(self.cache.publish(kind, key, file, facts))
        return self.published[-1]

    def run(self, stage: str, commands: Sequence[Sequence[str]]) -> Outcomes:
        with self.start(stage, commands) as wait:
            return wait()

    @contextmanager
    def start(
        self, stage: str, commands: Sequence[Sequence[str]]
    ) -> Iterator[Callable[[], Outcomes]]:
        """Gives a function that waits for the commands. Leaving without a call to it stops them."""
        if not commands:
            yield list
            return

        def logged(outcomes: Outcomes) -> Outcomes:
            for outcome in filter(None, outcomes):
                self._log.append(f"$ {outcome.command}\n{outcome.output}")
                if self._verbose and stage == "compiling" and outcome.output:
                    print(outcome.output.rstrip(), file=sys.stderr, flush=True)
            return self.run(stage, commands) if self._drop_precompiled(outcomes) else outcomes

        for command in commands if self._verbose else ():
            print(shlex.join(command), file=sys.stderr, flush=True)
        with ninja.start(
            commands, folder=self.folder, name=stage, jobs=self.jobs, environment=self._environment
        ) as wait:
            yield lambda: logged(wait(lambda done: self.tick(stage, done, len(commands))))

    def _drop_precompiled(self, outcomes: Outcomes) -> bool:
        """Whether the precompiled header failed a compile. Some systems' g++ cannot map it."""
        said = "".join(each.output for each in outcomes if each and not each.succeeded)
        is_blamed = "PCH" in said or "reading precompiled header" in said
        if is_dropped := is_blamed and os.path.islink(self.path(PRECOMPILED)):
            os.unlink(self.path(PRECOMPILED))
        return is_dropped

    def tick(self, stage: str, done: int, total: int) -> None:
        with suppress(OSError):
            os.utime(self.folder)  # tells a pruner that this build is alive
        if self._report:
            self._report(Progress(stage, done, total))

    def note(self, command: Sequence[str], output: str) -> None:
        """Logs a step that ninja did not run."""
        self._log.append(f"$ {shlex.join(command)}\n{output}")
        if self._verbose:
            print(self._log[-1][2:].rstrip(), file=sys.stderr, flush=True)

    def with_log(self, error: Exception) -> Exception:
        """The error, which now names the saved log unless there is no room for that."""
        path = f"{self.cache.root}/logs/{key_name(self._request.spec.name, self._request.key)}.log"
        with suppress(OSError):
            text = "\n".join(self._log).encode(errors="surrogateescape")
            copy_into_place(self.write("log", text), path)
            error.args = (f"{error}\nlog: {path}",)
        return error


def _environment(request: Request) -> dict[str, str]:
    # These would divert the dependency list, or let a parent make decide our parallelism.
    dropped = ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "MAKEFLAGS", "CLICOLOR_FORCE")
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    environment |= {name: ":".join(paths) for name, paths in request.include_variables.items()}
    environment |= {"LC_ALL": "C", "TMPDIR": "."}  # we read the messages, and remove the folder
    if "LD_PRELOAD" in environment:  # A sanitizer's runtime slows g++, and crashes nvcc.
        environment["LD_PRELOAD"] = re.sub(_SANITIZER_RUNTIME, "", environment["LD_PRELOAD"])
    # ccache's shortcuts miss a header that newly shadows another, a compiler behind a wrapper
    # script, and what -march=native meant.
    programs = [request.snapshot.look(path, program=True) for path in request.host.programs()]
    compiler = digest_of([seen and seen.digest for seen in programs], request.target.cpu_features)
    environment |= {"CCACHE_NODIRECT": "1", "CCACHE_NODEPEND": "1"}
    return environment | {"CCACHE_COMPILERCHECK": f"string:{compiler}"}
