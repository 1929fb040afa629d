"""A build's private folder, in which its commands run, and the log of what they said."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from . import ninja
from .cache.entries import Cache, copy_into_place
from .library import Progress


class Workspace:
    def __init__(self, cache: Cache, verbose: bool, report: Callable[[Progress], None]) -> None:
        self._cache = cache
        self._verbose = verbose
        self._report = report
        self._name = os.urandom(8).hex()
        self._log: list[str] = []
        self.folder = f"{cache.root}/work/{self._name}"

    def __enter__(self) -> "Workspace":
        self._cache.locks().claim(self._name)
        os.makedirs(self.folder)
        return self

    def __exit__(self, *exception: object) -> None:
        remove_folder(self.folder)
        self._cache.locks().release(self._name)

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def write(self, name: str, content: bytes) -> str:
        with open(self.path(name), "wb") as file:
            file.write(content)
        return self.path(name)

    def run(
        self,
        stage: str,
        commands: Sequence[Sequence[str]],
        jobs: int,
        environment: dict[str, str],
        meanwhile: Callable[[], object] | None = None,
    ) -> list[ninja.Outcome | None]:
        def tick(done: int) -> None:
            with suppress(OSError):
                os.utime(self.folder)  # tells a pruner that this build is alive
            self._report(Progress(stage, done, len(commands)))

        if self._verbose:
            for command in commands:
                print(shlex.join(command), file=sys.stderr, flush=True)
        outcomes = ninja.run(
            commands,
            folder=self.folder,
            name=stage,
            jobs=jobs,
            environment=environment,
            tick=tick,
            meanwhile=meanwhile,
        )
        for outcome in filter(None, outcomes):
            self._log.append(f"$ {outcome.command}\n{outcome.output}")
            if self._verbose and stage == "compiling" and outcome.output:
                print(outcome.output.rstrip(), file=sys.stderr, flush=True)
        return outcomes

    def save_log(self, name: str) -> str | None:
        """The log's path, or None if there is no room for it."""
        path = f"{self._cache.root}/logs/{name}.log"
        try:
            text = "\n".join(self._log).encode(errors="surrogateescape")
            copy_into_place(self.write("log", text), path)
        except OSError:
            return None
        return path


def remove_folder(folder: str) -> None:
    try:  # the usual case, without the cost of importing shutil
        for name in os.listdir(folder):
            os.unlink(f"{folder}/{name}")
        os.rmdir(folder)
    except OSError:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
