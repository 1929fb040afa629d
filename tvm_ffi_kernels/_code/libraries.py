"""The loaded libraries that hold a function's or a module's code."""

import ctypes
import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from .. import _core
from .._build import BuildSpec, Library
from .._errors import BuildError
from .._loader.instances import Derive, from_library
from .._machine import arch
from .._pickling.unavailable import UnavailableFunction, UnavailableModule
from .._pickling.unpacking import rebuilt
from .._runtime.exports import Export
from .._runtime.module import Module, binary_of, functions_of
from .._runtime.templates import template_of
from .._runtime.templates.selection import has_arguments


class Entry(NamedTuple):
    """Where an implementation starts."""

    address: int  # in the file, of the user's function; a lambda's is not code
    invoker: int  # of our function that calls it, or has it inlined
    kernel: str | None  # the symbol of the kernel that NVRTC compiled for it


class Part:
    """One library: a module's own, or a late instance's."""

    def __init__(self, module: Module, parent: Module) -> None:
        self.module = module
        self._parent = parent
        self.exports: list[Export] = []  # those that were asked for
        self.by_hand: list[str] = []  # and the names of such functions as have no Export

    @cached_property
    def binary(self) -> bytes:
        if (content := binary_of(self.module)) is None:
            raise OSError(f"{self.module.__file__} has been replaced or removed; load it again")
        return content

    @property
    def is_by_nvcc(self) -> bool:
        return b".nv_fatbin" in self.binary

    @property
    def is_by_nvrtc(self) -> bool:
        """A cubin alone does not say so, as it may be one that the user embedded."""
        return b"tfk_agreed" in self.binary

    @cached_property
    def entries(self) -> list[Entry]:
        return [_entry_of(each, self._parent.__name__) for each in self.exports]

    def report(self) -> str:
        """What ptxas said."""
        library: Library = self.module.__tfk__.library or self.with_ptx("ptxas's report")
        return library.ptxas_report

    def with_ptx(self, wanted: str) -> Library:
        """The same build again, with the PTX that a library is otherwise spared."""

        def derive(spec: BuildSpec) -> BuildSpec:
            return spec._replace(
                with_ptx=True, cuda_compiler="nvcc" if self.is_by_nvcc else "nvrtc"
            )

        if library := self.module.__tfk__.library:
            # The environment may name other architectures by now.
            are_in_flags = arch.split_flags(library.spec.cuda_cflags)[0]
            archs = () if are_in_flags else tuple(library.cuda_archs)
            rebuild = from_library(library, library.cache_folder, verbose=False)
            return rebuild(lambda spec: derive(spec._replace(cuda_archs=archs)))
        return self._from_pickle(
            derive, f"the library of {self._parent.__name__} does not hold {wanted}"
        )

    def _from_pickle(self, derive: Derive, problem: str) -> Library:
        origin = self._parent.__tfk__
        parcel = origin.parcel and origin.parcel.open()
        if not parcel or isinstance(parcel.manifest["recipe"], str):
            raise BuildError(
                f"{problem}, and a wheel or a file from load_module has no sources to build it "
                "from; load the sources with tfk.load, and ask that module"
            )
        if self.module is self._parent:
            return rebuilt(parcel, derive)
        held = tuple(each.held for each in self.module.__tfk__.held)
        return rebuilt(parcel, lambda spec: derive(spec._replace(instances=held, late=True)))


def parts_of(subject: Any) -> tuple[str, list[Part], bool]:
    """Its name, its libraries, and whether it is all that they hold."""
    function = getattr(getattr(subject, "_kernel", None), "function", subject)  # an operator's
    if isinstance(function, UnavailableFunction | UnavailableModule):
        raise BuildError(getattr(function, "_module", function).__doc__)
    if isinstance(subject, Module):
        return subject.__name__, _parts(subject, functions_of(subject)), True
    if not isinstance(function, _core.Function):
        raise TypeError(f"code() takes a kernel function or its module, not {subject!r:.60}")
    function = function._tuner.untuned if function._tuner else function
    name = function.__name__
    parts = [each for each in _parts(function._module, [function]) if each.exports or each.by_hand]
    if not parts:
        raise ValueError(
            f"no such instance of {name} is built yet; call it first, or pass "
            f"{name}.specialize(...) with all of its template arguments"
        )
    return name, parts, False


def _parts(module: Module, functions: Sequence[_core.Function]) -> list[Part]:
    parts = [Part(each, module) for each in (module, *module.__tfk__.late_modules())]
    for function in functions:
        if not function._exports:
            parts[0].by_hand.append(function.__name__)
        elif template := template_of(function):
            found = [(parts[0], each) for each in template.declared if not each.is_pattern]
            found += [(part, each) for part in parts for each in part.module.__tfk__.held]
            for part, each in found:
                if each.export.name == function.__name__ and has_arguments(each, template.fixed):
                    part.exports.append(each.export)
        else:
            parts[0].exports += function._exports
    return parts


_DEFAULT_VALUE_OFFSET = 56  # in a TFKExport


class _Place(ctypes.Structure):  # Dl_info
    _fields_ = (("file", ctypes.c_char_p), ("base", ctypes.c_size_t), ("_", ctypes.c_size_t * 2))


def _entry_of(export: Export, module: str) -> Entry:
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    record = ctypes.c_void_p(
        unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(export.handle, b"tfk_export")
    )
    place = _Place()
    if not ctypes.CDLL(None).dladdr(record, ctypes.byref(place)):
        # m.def makes its records on the heap, but the function in one is the library's own.
        own = ctypes.c_void_p.from_address((record.value or 0) + _DEFAULT_VALUE_OFFSET)
        ctypes.CDLL(None).dladdr(own, ctypes.byref(place))
    try:
        ask = ctypes.CDLL(os.fsdecode(place.file or b""), os.RTLD_NOLOAD)["__tfk_code"]
    except (AttributeError, OSError):
        raise BuildError(
            f"{module} was built by an earlier release, and does not say where its functions "
            "are; build it again"
        ) from None
    answers = (ctypes.c_size_t * 3)()
    ask(record, answers)
    address, invoker, kernel = answers
    symbol = ctypes.string_at(kernel).decode() if kernel else None
    return Entry(address - place.base, invoker - place.base, symbol)
