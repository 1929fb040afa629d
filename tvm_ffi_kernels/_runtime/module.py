"""A built library as a Python module."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from . import process
from .exports import Export, Instance, shared_keywords
from .library_file import Elf, LibraryFile


class Origin(NamedTuple):
    """Where a module's code came from, for pickles, wheels and display."""

    checksum: int = 0  # of the code that was loaded, whatever `__file__` holds now
    library: Any = None  # a `_build.Library`, if it was built from sources
    import_name: str | None = None  # if it is an installed wheel's
    parcel: Any = None  # a `_pickling.parcel.Sealed`, once it has been pickled or unpickled
    instances: Any = None  # a `_loader.instances.Instances`, if it can build more of them
    held: Sequence[
        Any
    ] = ()  # the `Implementation` of each instance that it holds but is not listed
    carried: Mapping[Instance, Any] = {}  # a `Sealed` for each instance that came in a pickle
    is_simulated: bool = False

    def late_modules(self) -> list[Module]:
        """One for each instance that has been loaded since."""
        return list(self.instances.loaded.values()) if self.instances else []

    tuners: Mapping[Any, Any] = {}  # the `_tuning.tuner.Tuner` of each of its tuned functions
    shipped: tuple[str, str] | None = None  # a wheel's tuning results: the code's digest, the file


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

    # These four are apache-tvm-ffi's. A kernel of the same name is found first, in `__dict__`.
    def get_function(self, name: str, query_imports: bool = False) -> _core.Function:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def implements_function(self, name: str, query_imports: bool = False) -> bool:
        return name in self.__all__

    def get_function_doc(self, name: str, query_imports: bool = False) -> str | None:
        return self[name].__doc__ if name in self.__all__ else None

    def get_function_metadata(
        self, name: str, query_imports: bool = False
    ) -> dict[str, str] | None:
        """None for an unknown name, and for a function that was exported by hand."""
        from .type_schema import type_schema

        signatures = self[name].signatures if name in self.__all__ else ()
        return {"type_schema": type_schema(signatures)} if signatures else None

    def __repr__(self) -> str:
        text = super().__repr__()
        return "<simulated " + text[1:] if self.__tfk__.is_simulated else text

    # A process has one copy of a library's code and statics, so a copy is the original.
    def __copy__(self) -> Module:
        return self

    def __deepcopy__(self, memo: object) -> Module:
        return self

    def _repr_html_(self) -> str:
        from .display import module_html

        return module_html(_shown_name(self), functions_of(self), _ptxas_report(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        from .display import module_text

        printer.text(module_text(_shown_name(self), functions_of(self), _ptxas_report(self)))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> _core.Function: ...


def functions_of(module: Module) -> list[_core.Function]:
    return [module[name] for name in module.__all__]


def _shown_name(module: Module) -> str:
    return module.__name__ + " (CUDA simulated on the CPU)" * module.__tfk__.is_simulated


def _ptxas_report(module: Module) -> str:
    libraries = (each.__tfk__.library for each in (module, *module.__tfk__.late_modules()))
    return "".join(library.ptxas_report for library in libraries if library)


def binary_of(module: Module) -> bytes | None:
    """Its file's content, unless that is no longer the code that was loaded."""
    try:
        with open(module.__file__, "rb") as file:
            content = file.read()
        return content if Elf(content).verify() == module.__tfk__.checksum else None
    except OSError:
        return None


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
        handle, names, rows, templates, is_simulated = process.open_library(path, file)
        table = list(map(Export.read, rows))
        exports: dict[str, list[Export]] = {name: [] for name in sorted(names)}
        for export in table:
            exports.setdefault(export.name, []).append(export)
        for function_name, implementations in exports.items():
            _check_dispatch(function_name, implementations)
            keywords = shared_keywords(implementations) if implementations else None
            function = _core.function_of(handle, name, function_name, keywords)
            vars(function).update(__module__=name, _module=module, _exports=(*implementations,))
            setattr(module, function_name, function)
    except OSError as error:
        if error.errno is not None:
            raise
        raise OSError(f"cannot load {path}: {error}") from None
    module.__all__ = list(exports)
    module.__tfk__ = Origin(file.checksum, is_simulated=is_simulated)
    if templates:
        from .templates import add_templates

        add_templates(module, table, *templates)
    return module


def _check_dispatch(name: str, implementations: list[Export]) -> None:
    if len(implementations) > 1 and not all(each.is_typed for each in implementations):
        raise OSError(f"{name} has several implementations, and one has no typed parameter")


def reduce_function(function: _core.Function) -> tuple[object, ...]:
    """Through its module, so that a pickle of many functions holds one copy of the library."""
    if fixed := getattr(function._template, "fixed", None):
        return restore_specialized, (getattr(function._module, function.__name__), dict(fixed))
    return getattr, (function._module, function.__name__)


def restore_specialized(function: _core.Function, fixed: Mapping[str, Any]) -> _core.Function:
    """Pickles name this function, so it may not move. It builds nothing, as that could fail."""
    if not isinstance(function, _core.Function):  # It cannot run here, but may be sent on.
        return function.with_fixed(fixed)
    specialized: _core.Function = function._template.with_fixed(fixed).function
    return specialized
