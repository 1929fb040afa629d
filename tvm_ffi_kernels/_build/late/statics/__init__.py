"""Finds the variables that a late instance would have its own copy of.

Libraries share no statics, so such an instance would not see what its module writes to them. A
variable counts if the instance can reach it, it is the user's, and it is not a constant. The
compilers give each function and variable of a late build its own section, and fold no variable.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...cache.inputs import is_inside, read
from ...compilers.interface import Unit
from . import names
from .graph import Graph, Place
from .objects import Archive, ObjectFile, read_linked

_GENERATED = "tfk_declaration_"
_TAKES_THE_ADDRESS = "3AddE"  # Described<...>::Add
_DATA = (".data", ".bss", ".tdata", ".tbss")
# A linked file comes without its text, as may a unit that declares no template. There, what is not
# the user's has to be known by name.
_LIBRARIES = ("std::", "__gnu_cxx::", "tvm::ffi::", "cub::", "thrust::", "cuda::std::")


class _Variable(NamedTuple):
    file: ObjectFile
    symbol: str


def shared_state(
    units: Sequence[Unit], identifiers: Callable[[Unit], Iterable[str]], linked_files: Sequence[str]
) -> list[str]:
    """Their names, as C++ spells them. Each unit's object must be in the work folder."""
    own = {ObjectFile(read(f"{u.work_folder}/{u.file}.o"), u.source.label): u for u in units}
    toolkit = [folder for unit in units[:1] for folder in unit.runtime.library_folders]
    linked = [
        read_linked(path)
        for path in linked_files
        if not (
            re.search("/lib(cu|nv|npp)[^/]*$", path) and any(is_inside(path, f) for f in toolkit)
        )
    ]
    return _Search(own, identifiers, linked).run()


class _Search:
    def __init__(
        self,
        units: dict[ObjectFile, Unit],
        identifiers: Callable[[Unit], Iterable[str]],
        linked: Sequence[ObjectFile | Archive],
    ) -> None:
        self._units = units
        self._objects = [each for each in linked if isinstance(each, ObjectFile)]
        archives = [each for each in linked if isinstance(each, Archive)]
        self._graph = Graph([*units, *self._objects], archives)
        self._words = functools.cache(lambda file: set(identifiers(units[file])))

    def run(self) -> list[str]:
        roots = self._functions(lambda _, name: name.startswith("_Z") and _GENERATED in name)
        reached = self._graph.reach(roots or self._functions(lambda _, name: True))
        found = self._variables(reached)
        if found:
            found -= self._private(found, roots, reached)
        files = {*self._units, *self._objects, *(place.file for place in reached)}
        unknown = {file for file in files if not file.is_readable}
        unknown |= {place.file for place in reached if self._is_stripped(place)}
        readable = set(map(names.readable, [v.symbol for v in found] + self._cast_types(reached)))
        return sorted(readable) + sorted(f"the variables of {file.label}" for file in unknown)

    def _cast_types(self, reached: Iterable[Place]) -> list[str]:
        """A type with no linkage is another type in each library, so a cast to it would fail."""
        return [
            symbol.name
            for place in reached
            if any(used.name == "__dynamic_cast" for used in place.file.used_by(place.section))
            for neighbour in self._graph.neighbours(place)
            for symbol in neighbour.symbols()
            if symbol.is_local and symbol.name.startswith("_ZTI")
        ]

    def _functions(self, is_wanted: Callable[[ObjectFile, str], bool]) -> set[Place]:
        return {
            Place(file, symbol.section)
            for file in self._units
            for symbol in file.symbols
            if symbol.is_function and symbol.section and is_wanted(file, symbol.name)
        }

    def _variables(self, places: Iterable[Place]) -> set[_Variable]:
        return {
            _Variable(place.file, names.original(symbol))
            for place in places
            for symbol in self._mutable(place)
            if self._is_users(place.file, symbol)
        }

    def _mutable(self, place: Place) -> Iterator[str]:
        file, name = place.file, place.on_device
        if name:
            if self._graph.device_code(file).defined[name].is_variable:
                yield from () if self._is_device_constant(file, name) else (name,)
        elif place.section and file.sections[place.section].is_writable:
            yield from (symbol.name for symbol in place.symbols() if symbol.is_variable)

    def _is_users(self, file: ObjectFile, symbol: str) -> bool:
        path = names.path(symbol)
        if path[:2] == ("tfk", "detail") or names.is_bookkeeping(symbol):
            return False
        if file in self._units and self._words(file):
            return all(part in self._words(file) or not part.isascii() for part in path)
        return not "::".join(path).startswith(_LIBRARIES)

    def _is_stripped(self, place: Place) -> bool:
        """Whether it is a linked file's data, and has lost its variables' names."""
        if place.file in self._units or not place.section or place.symbols():
            return False
        section = place.file.sections[place.section]
        return section.is_writable and section.name.startswith(_DATA) and section.size > 0

    def _private(
        self, found: set[_Variable], roots: set[Place], reached: set[Place]
    ) -> set[_Variable]:
        """The statics inside the instance itself, unless the module's own code calls it too."""
        adders = (p for p in roots if any(_TAKES_THE_ADDRESS in s.name for s in p.symbols()))
        places = (place for adder in adders for place in self._graph.neighbours(adder))
        functions = [s.name for place in places for s in place.symbols() if s.is_function]
        own = {v for v in found if any(names.is_local_of(v.symbol, name) for name in functions)}
        if not own:
            return own
        others = self._functions(self._is_users) - reached
        return own - self._variables(self._graph.reach(others))

    def _is_device_constant(self, file: ObjectFile, name: str) -> bool:
        code = self._graph.device_code(file)
        if not code.defined[name].text:  # host code may fill it, even if it is `const`
            return False
        if names.is_local(name):  # the host cannot name it, and has no shadow of it
            return code.defined[name].kind == "const" or code.is_read_only(name)
        path = names.path(name)
        shadows = [s for s in file.symbols if s.is_variable and names.path(s.name) == path]
        return bool(shadows) and not any(file.sections[s.section].is_writable for s in shadows)
