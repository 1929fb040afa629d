"""Chooses, once for each type, how its values are passed.

A framework's module here is imported only when a value of that framework arrives, so nothing
imports a framework that the program has not.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType, NoneType

from ... import _core
from ..._values import Device
from .routes import Adapter, Converter, Route, device_value, plain, pointer_value, refuser

# By the top-level package of a type or of one of its bases.
_FRAMEWORKS = {"torch": "torch", "numpy": "numpy", "cupy": "cupy", "jax": "jax", "jaxlib": "jax"}

_BUILT_IN: dict[type, Route] = {
    NoneType: Route.NONE,
    bool: Route.BOOL,
    int: Route.INT,
    float: Route.FLOAT,
    str: Route.STR,
    bytes: Route.BYTES,
    bytearray: Route.BYTES,
    list: Route.SEQUENCE,
    tuple: Route.SEQUENCE,
    _core.Tensor: Route.OWN,
    _core.Handle: Route.HANDLE,
}

_DEVICE = Converter(lambda device: device_value(device.type, device.id))
_POINTER = Converter(lambda pointer: pointer_value(pointer.value))
_UNKNOWN = refuser(
    "has the type {type}, which a kernel cannot take; pass a DLPack tensor, a number, a str, "
    "bytes, a dtype, a device, None, a callable, or a list or a dict of those"
)


class _Exchange(Adapter):
    """A producer that offers DLPack's C table, which is all that we know of it."""

    holds_cpu = holds_cuda = has_streams = True

    def __init__(self, table: object) -> None:
        super().__init__(Route.EXCHANGE)
        self.exchange = table


_exchange = cache(_Exchange)


def adapter_for(cls: type) -> Adapter:
    if issubclass(cls, Device):
        return _DEVICE
    for base, route in _BUILT_IN.items():
        if issubclass(cls, base):
            return plain(route)
    for framework in _frameworks_of(cls):
        adapter: Adapter | None = framework.adapter_for(cls)
        if adapter is not None:
            return adapter
    table = getattr(cls, "__dlpack_c_exchange_api__", None)
    if _core.is_exchange_table(table):
        return _exchange(table)
    if hasattr(cls, "__dlpack__"):
        return plain(Route.DLPACK)
    if (cls.__module__, cls.__name__) == ("builtins", "PyCapsule"):
        return plain(Route.CAPSULE)
    if "ctypes" in sys.modules and issubclass(cls, sys.modules["ctypes"].c_void_p):
        return _POINTER
    if cls is type and "numpy" in sys.modules:
        from .numpy import SCALAR_TYPE

        return SCALAR_TYPE
    if hasattr(cls, "__index__"):
        return plain(Route.INT)
    if issubclass(cls, Mapping):
        return plain(Route.MAPPING)
    is_class = issubclass(cls, type)  # which is far more often meant as a dtype
    return plain(Route.CALLABLE) if issubclass(cls, Callable) and not is_class else _UNKNOWN  # type: ignore[arg-type]


def explain(value: object) -> str | None:
    """Why a framework would not export `value`, and the way out, where we know better than it."""
    for framework in _frameworks_of(type(value)):
        if hasattr(framework, "explain") and (reason := framework.explain(value)):
            return str(reason)
    return None


def current_streams(device_index: int) -> list[int]:
    """This thread's stream in each framework that the program has imported, and that has one."""
    streams = []
    for name in sys.modules.keys() & ("torch", "cupy"):
        # One that is half imported, or that cannot start CUDA, has none.
        with suppress(AttributeError, ImportError, RuntimeError):
            streams.append(import_module(f"{__name__}.{name}").current_stream(device_index))
    return streams


def _frameworks_of(cls: type) -> list[ModuleType]:
    packages = (str(base.__module__).partition(".")[0] for base in cls.__mro__)
    names = dict.fromkeys(_FRAMEWORKS[package] for package in packages if package in _FRAMEWORKS)
    return [import_module(f"{__name__}.{name}") for name in names]
