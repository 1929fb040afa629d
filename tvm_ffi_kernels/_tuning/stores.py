"""Where the results of one tuned function are kept: in memory, a file, the cache and a wheel."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from .._build import Cache, Library, map_paths
from .._build.cache.entries import key_name
from .._build.cache.turns import turn
from .._errors import ToolchainError
from .._machine.arch import split_flags
from .._runtime.module import Module
from .._ui.progress import Progress, shown
from . import results
from .keys import Key
from .results import Result
from .space import Space
from .warning import warn


def digest_of(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]


def code_digest(module: Module) -> str:
    origin = module.__tfk__
    if origin.shipped:
        return origin.shipped[0]
    return sources_digest(origin.library) if origin.library else digest_of(origin.checksum)


def sources_digest(library: Library) -> str:
    """The same in any folder, with any compiler, and for a wheel's build."""
    spec, files = library.spec, library.files
    flags = (spec.cflags, split_flags(spec.cuda_cflags)[1])
    # "a::f" and "b::f" are both exported as f.
    names = {name.partition("<")[0].strip() for name, _ in spec.exports}
    return digest_of(
        sorted(name for name in names if "::" in name),
        [files[s.path].digest if s.path else [text for _, text in s.pieces] for s in spec.sources],
        sorted(each.digest for each in files.values()),
        [map_paths(each, os.path.basename, os.path.basename) for each in flags],
        (spec.defines, spec.openmp, spec.debug, spec.cubins),
    )


class Stores:
    """Raises ValueError if the user's file is damaged, here and at any later look."""

    def __init__(
        self,
        module: Module,
        subject: tuple[str, str, str],
        space: Space,
        path: str | None,
        needs_reference: bool,
    ) -> None:
        self.subject = subject  # the first fields of each result
        self._space, self._path, self._needs_reference = space, path, needs_reference
        self._shipped = module.__tfk__.shipped and module.__tfk__.shipped[1]
        self._name = key_name(subject[0], digest_of(subject))
        self._in_memory: dict[str, Result] = {}
        self._turns: set[tuple[int, str]] = set()  # each thread that tunes, and its key
        self._cache: Cache | None = None
        with suppress(ToolchainError):  # A wheel needs none.
            library = module.__tfk__.library
            self._cache = Cache(library and library.cache_folder)
        self._read(path)

    def find(self, key: Key, again: bool = False) -> Result | None:
        """With `again`, it reads the files even if it has the result in memory."""
        if not again and (found := self._in_memory.get(key.text)):
            return found
        found = self._kept().get(key.text)
        if found and self._path and found not in self._read(self._path):
            found = self._add_to_file(found, self._is_usable)
        return (
            self._in_memory.setdefault(key.text, found) if found else self._in_memory.get(key.text)
        )

    def all(self) -> list[Result]:
        return list((self._kept() | self._in_memory).values())

    def remember(self, found: Iterable[Result]) -> bool:
        """Whether any is new."""
        new = {
            e.key.text: e for e in found if self._is_usable(e) and e.key.text not in self._in_memory
        }
        self._in_memory |= new
        return bool(new)

    def add(self, result: Result, replaces: bool, is_lasting: bool) -> Result:
        """Unless it `replaces`, one that another process has added meanwhile stands."""

        def keeps(earlier: Result) -> bool:
            return not replaces and self._is_usable(earlier) and self._is_in_space(earlier)

        if is_lasting and self._path:
            result = self._add_to_file(result, keeps)
        if is_lasting and (path := self._cache_path):
            with suppress(OSError):  # It may be read-only.
                try:
                    result = results.add(path, result, lambda e: not self._path and keeps(e))
                except ValueError:
                    os.unlink(path)
                    results.add(path, result, keeps)
        self._in_memory[result.key.text] = result
        return result

    @contextmanager
    def turn(self, key: Key) -> Iterator[Callable[[Progress], None]]:
        """Waits while another tunes this key. Gives the function that reports progress."""
        name, own = self.subject[0], (threading.get_ident(), key.text)
        if own in self._turns:
            raise RuntimeError(
                f"{name} is called while it is tuned for {key}; its reference may not call it"
            )
        with ExitStack() as stack, shown(name, "Tuning", "candidates") as progress:
            stack.callback(self._turns.discard, own)
            self._turns.add(own)
            if not self._cache:
                yield progress or (lambda _: None)
                return
            with suppress(OSError):
                self._cache.create()
            lock = f"{self._name}-{digest_of(key.text)}"
            with turn(self._cache, lock, f"tuning {name}", progress) as report:
                yield report

    @property
    def _cache_path(self) -> str | None:
        return f"{self._cache.root}/tuning/{self._name}.json" if self._cache else None

    def _kept(self) -> dict[str, Result]:
        cached = []
        if path := self._cache_path:
            with suppress(OSError, ValueError):
                cached = self._read(path)
                os.utime(path)  # for the pruner
        found = [*self._read(self._shipped), *cached, *self._read(self._path)]
        return {each.key.text: each for each in found}

    def _read(self, path: str | None) -> list[Result]:
        found = list(filter(self._is_usable, results.read(path))) if path else []
        for each in found:
            if not self._is_in_space(each):
                reason = f"a candidate of {each.function} for {each.key} is not in its space"
                raise results.damaged(str(path), reason)
        return found

    def _is_in_space(self, result: Result) -> bool:
        places = range(len(self._space.choices))
        return bool(self._space.find(result.best)) and all(i in places for i in result.slower)

    def _is_usable(self, result: Result) -> bool:
        return result[:3] == self.subject and (result.has_reference or not self._needs_reference)

    def _add_to_file(self, result: Result, keeps: Callable[[Result], bool]) -> Result:
        assert self._path
        try:
            return results.add(self._path, result, keeps)
        except OSError as error:
            warn(f"the winner of {result.function} is not saved in {self._path}: {error.strerror}")
            return result
