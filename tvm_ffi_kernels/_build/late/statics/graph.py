"""What code can reach: by relocations on the host, and through the PTX on a device."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from . import names
from .objects import Archive, ObjectFile, Symbol
from .ptx import device_code

_REGISTRARS = ("__cudaRegisterVar", "__cudaRegisterManagedVar")


class Place(NamedTuple):
    """A section of a file, or a definition in its device code."""

    file: ObjectFile
    section: int = 0
    on_device: str = ""

    def symbols(self) -> list[Symbol]:
        return self.file.held_by.get(self.section, [])


class Graph:
    def __init__(self, files: Sequence[ObjectFile], archives: Sequence[Archive]) -> None:
        self._files = files
        self._archives = archives
        self.device_code = functools.cache(device_code)
        self._registered = functools.cache(self._find_registered)

    def reach(self, roots: Iterable[Place]) -> set[Place]:
        reached = set(roots)
        pending = list(reached)
        while pending:
            more = set(self.neighbours(pending.pop())) - reached
            reached |= more
            pending += more
        return reached

    def neighbours(self, place: Place) -> Iterator[Place]:
        file = place.file
        code = self.device_code(file)
        if place.on_device:
            for name in code.defined[place.on_device].names():
                if name in code.defined:
                    yield Place(file, on_device=name)
                elif name in code.external:
                    yield from self._definitions(name)
                    others = (f for f in self._files if name in self.device_code(f).defined)
                    yield from (Place(other, on_device=name) for other in others)
            return
        for symbol in file.used_by(place.section):
            if not symbol.is_local:
                yield from self._definitions(symbol.name)
            elif symbol.section:
                yield Place(file, symbol.section)
        if code.defined:
            for symbol in place.symbols():
                yield from (Place(file, on_device=name) for name in self._twins(file, symbol))
        elif not code.is_readable:  # so any of its device variables may be used
            yield from self._registered(file)

    def _definitions(self, name: str) -> Iterator[Place]:
        """All of them, whichever the linker took."""
        members = (member for archive in self._archives for member in archive.defining(name))
        yield from (
            Place(file, file.exported[name]) for file in self._files if name in file.exported
        )
        yield from (Place(member, member.exported.get(name, 0)) for member in members)

    def _twins(self, file: ObjectFile, symbol: Symbol) -> list[str]:
        """The kernel of a host stub, or the device variable of a host shadow.

        The two sides spell a static name differently, and then all overloads have to count.
        """
        defined = self.device_code(file).defined
        if symbol.name in defined and defined[symbol.name].kind != "func":
            return [symbol.name]
        if names.is_local(symbol.name) or "." in symbol.name:
            return []
        kinds, path = (
            ("entry",) if symbol.is_function else ("global", "const"),
            names.path(symbol.name),
        )
        return [
            name
            for name, definition in defined.items()
            if definition.kind in kinds and not names.is_local(name) and names.path(name) == path
        ]

    @staticmethod
    def _find_registered(file: ObjectFile) -> list[Place]:
        """The code that tells CUDA of the file's device variables, and so refers to them all."""
        return [
            Place(file, section)
            for section in file.held_by
            if any(symbol.name in _REGISTRARS for symbol in file.used_by(section))
        ]
