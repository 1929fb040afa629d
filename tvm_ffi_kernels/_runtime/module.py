"""A built library as a Python module."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from keyword import iskeyword
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from . import process
from .library_file import LibraryFile


class Export(NamedTuple):
    """One implementation, as the library's table has it."""

    name: str
    doc: bytes | None
    names: str | None
    parameters: tuple[tuple[Any, ...], ...]
    result: str
    device: str
    cuda_archs: str | None
    first_default: int
    handle: object
    sizes: Mapping[str, int] = {}  # its integer template arguments, which a dims string may name

    @property
    def keywords(self) -> list[str | None]:
        """Each parameter's name in Python, where `lambda` is `lambda_`; None if unknown."""
        names = self.names.split(",") if self.names else []
        if len(names) != len(self.parameters):
            return [None] * len(self.parameters)
        spelled = [name + "_" if iskeyword(name) else name for name in names]
        return [
            sys.intern(name) if name.isidentifier() and spelled.count(name) == 1 else None
            for name in spelled
        ]

    @property
    def may_hide_a_size(self) -> bool:
        """Whether a dims string might name an integer parameter whose name the library lacks."""
        if self.names is not None:
            return False
        has_integer = any(fields[0] in ("int", "int | None") for fields in self.parameters)
        return has_integer and any(map(str.isalpha, "".join(f[1] or "" for f in self.parameters)))


class Origin(NamedTuple):
    """Where a module's code came from, for pickles, wheels and display."""

    checksum: int = 0  # of the code that was loaded, whatever `__file__` holds now
    library: Any = None  # a `_build.Library`, if it was built from sources
    import_name: str | None = None  # if it is an installed wheel's
    parcel: Any = None  # a `_pickling.parcel.Sealed`, once it has been pickled or unpickled


class Module(ModuleType):
    """The functions of one kernel library. The package's `__init__` gives it `__reduce__`."""

    __all__: list[str]
    __file__: str
    __tfk__ = Origin()

    def __getitem__(self, name: str) -> _core.Function:
        if name not in self.__all__:
            raise KeyError(f"{self.__name__} has no function {name}; it has {self.__all__}")
        function: _core.Function = getattr(self, name)
        return function

    # A process has one copy of a library's code and statics, so a copy is the original.
    def __copy__(self) -> Module:
        return self

    def __deepcopy__(self, memo: object) -> Module:
        return self

    def _repr_html_(self) -> str:
        from .display import module_html

        return module_html(self.__name__, functions_of(self), _ptxas_report(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        from .display import module_text

        printer.text(module_text(self.__name__, functions_of(self), _ptxas_report(self)))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> _core.Function: ...


def functions_of(module: Module) -> list[_core.Function]:
    return [module[name] for name in module.__all__]


def _ptxas_report(module: Module) -> str:
    return module.__tfk__.library.ptxas_report if module.__tfk__.library else ""


def load_module(path: str | os.PathLike[str]) -> Module:
    """Loads a library that `build`, or any build against our headers, has made.

    Raises:
        OSError: The file is missing, damaged, not such a library, or of a later ABI version.
    """
    path = os.path.abspath(path)
    return load_library(path, os.path.basename(path).partition(".")[0])


def load_library(path: str, name: str) -> Module:
    module = Module(name, f"The kernels of {name}.")
    module.__file__ = path
    try:
        file = LibraryFile(path)
        handle, names, table = process.open_library(path, file)
        exports: dict[str, list[Export]] = {name: [] for name in sorted(names)}
        for export in (Export(*fields) for fields in table):
            exports.setdefault(export.name, []).append(export)
        for function_name, implementations in exports.items():
            _check_dispatch(function_name, implementations)
            keywords = shared_keywords(implementations) if implementations else None
            function = _core.function_of(handle, function_name, keywords)
            vars(function).update(__module__=name, _module=module, _exports=(*implementations,))
            setattr(module, function_name, function)
    except OSError as error:
        if error.errno is not None:
            raise
        raise OSError(f"cannot load {path}: {error}") from None
    module.__all__ = list(exports)
    module.__tfk__ = Origin(file.checksum)
    return module


def shared_keywords(implementations: list[Export] | tuple[Export, ...]) -> tuple[str | None, ...]:
    """The name of each position, where the implementations that name it all agree."""
    lists = [export.keywords for export in implementations]
    columns = [
        {names[i] for names in lists if i < len(names)} - {None}
        for i in range(max(map(len, lists)))
    ]
    agreed = [next(iter(column)) if len(column) == 1 else None for column in columns]
    return tuple(name if sum(name in each for each in columns) == 1 else None for name in agreed)


def _check_dispatch(name: str, implementations: list[Export]) -> None:
    typed = [any(fields[1] is not None for fields in each.parameters) for each in implementations]
    if len(typed) > 1 and not all(typed):
        raise OSError(f"{name} has several implementations, and one has no typed parameter")


def reduce_function(function: _core.Function) -> tuple[object, ...]:
    """Through its module, so that a pickle of many functions holds one copy of the library."""
    return getattr, (function._module, function.__name__)
