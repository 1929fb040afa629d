"""The native call path, from csrc/python."""

from collections.abc import Callable
from inspect import Signature as _PythonSignature
from typing import Any, final

from ._runtime.exports import Export
from ._runtime.module import Module
from ._signatures import Signature
from ._values import Device, DType

@final
class Tensor:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def device(self) -> Device: ...
    def data_ptr(self) -> int: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def _view_as(self, packed_dtype: int, /) -> Tensor: ...

@final
class Handle: ...

@final
class Function:
    __name__: str
    __qualname__: str
    _module: Module
    _exports: tuple[Export, ...]  # Empty for a hand-written export.
    _template: Any
    _tuner: Any
    @property
    def __signature__(self) -> _PythonSignature: ...
    @property
    def signatures(self) -> tuple[Signature, ...]: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def specialize(self, **template_arguments: Any) -> Function: ...
    def _with_template(self, owner: object, keywords: tuple[str | None, ...], /) -> Function: ...
    def _with_tuner(self, tuner: object, min_arguments: int, /) -> Function: ...
    def _describe(self, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """What a tuned function would tell its tuner of this call. It runs nothing."""
    def _forget_answers(self) -> None: ...

OMITTED: object  # As an argument of a kernel, it leaves that argument out.

def from_dlpack(source: object, /) -> Tensor: ...
def open_library(path: bytes, /) -> tuple[object, list[str], list[tuple[Any, ...]]]:
    """A handle, every exported name, and the fields of each `Export`. Raises OSError."""

def function_of(
    handle: object, module: str, name: str, keywords: tuple[str | None, ...] | None, /
) -> Function:
    """`keywords` is None for a hand-written export."""

def default_of(export_handle: object, index: int, /) -> object:
    """Evaluates a default; NotImplemented if that throws."""

def entry_of(function: Function, /) -> int:
    """The address of its `__tvm_ffi_` symbol."""

def xla_handlers() -> tuple[object, object]:
    """The capsules of XLA's handlers for the CPU and for CUDA."""

def name_for_xla(
    name: str, entry: int | Function, export_handles: tuple[object, ...] = (), /
) -> None:
    """Lets those handlers call `entry` by `name`. A name keeps its first meaning.

    The handles, one for each overload, let the handlers evaluate defaults.
    """

def parse_dtype(name: str, /) -> int | None:
    """The DLDataType as one integer, or None for an unknown name."""

def override_stream(handle: int | None, /) -> int | None:
    """Sets this thread's stream, and gives the previous one."""

def direct_call(plan: tuple[Any, ...], /) -> Callable[..., Any]:
    """Takes an operator's arguments, and gives the bare call's result or NotImplemented.

    It never records a gradient. The plan is a `Plan` of _operators/torch/direct.py.
    """

def call_operators_natively(
    cls: type,
    has_function_mode: Callable[[], bool],
    profiler_globals: dict[str, Any],
    view_key: int,
    autocast_keys: int,
    /,
) -> None:
    """Makes a call of an instance try its `_direct` first, and only then its `__call__`."""

def is_torch_unobserved() -> bool:
    """Whether no mode, tracer, transform or profiler is on. False if that cannot be proved."""

def is_exchange_table(capsule: object, /) -> bool: ...
def use_torch_shortcut(on: bool, /) -> int:
    """For tests and benchmarks. Gives how many kinds of tensor had been taking the shortcut."""
