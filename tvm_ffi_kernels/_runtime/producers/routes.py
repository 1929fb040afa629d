"""What the native call path asks of Python about a type of argument."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any

from ... import _core
from ..._errors import Refusal
from ..._values import Device, DType

# Keep in step with Route in csrc/python/routes.h.
Route = IntEnum(
    "Route",
    "NONE BOOL INT FLOAT STR BYTES SEQUENCE MAPPING CALLABLE CONVERTED HANDLE "
    "TORCH NUMPY CUPY EXCHANGE DLPACK CAPSULE OWN",
    start=0,
)

# The tag and payload of an ABI value.
Tagged = tuple[int, int]
_POINTER_TAG, _DTYPE_TAG, _DEVICE_TAG = 4, 5, 6
_DEVICE_TYPES = {"cpu": 1, "cuda": 2, "cuda_host": 3, "rocm": 10, "cuda_managed": 13}


class Adapter:
    """How values of some types are read. The native side keeps each one for good."""

    exchange: object = None  # The DLPack exchange table, if there is one.
    holds_cpu = False  # Whether results on such a device can be its tensors.
    holds_cuda = False
    has_streams = False

    def __init__(self, route: Route) -> None:
        self.route = route

    def allocator(self, dtype: DType, device: Device) -> object:
        """What makes an uninitialised tensor from a shape; None to wrap our own memory.

        The numpy and torch routes take a tuple instead, for their own native code.
        """
        return None

    def wrap(self, tensor: _core.Tensor) -> Any:
        """The same memory as one of the framework's tensors."""
        return tensor

    def stream(self, device_index: int) -> int:
        """The handle of the current CUDA stream."""
        return 0


plain = cache(Adapter)  # for a route that needs nothing of Python


class Converter(Adapter):
    """For types that Python itself turns into a value, or refuses."""

    def __init__(self, convert: Callable[[Any], Tagged]) -> None:
        super().__init__(Route.CONVERTED)
        self.convert = convert


def refuser(reason: str) -> Converter:
    """Refuses every value; `{type}` in the reason is the name of its type."""

    def refuse(value: object) -> Tagged:
        raise Refusal(TypeError, reason.format(type=type(value).__name__))

    return Converter(refuse)


def dtype_value(name: str) -> Tagged:
    packed = _core.parse_dtype(name)
    if packed is None:
        raise Refusal(TypeError, f"is the dtype {name}, which DLPack does not have")
    return _DTYPE_TAG, packed


def device_value(kind: str, index: int) -> Tagged:
    if kind not in _DEVICE_TYPES:
        raise Refusal(ValueError, f"is a {kind} device, which a kernel cannot use")
    return _DEVICE_TAG, _DEVICE_TYPES[kind] | index << 32


def pointer_value(address: int | None) -> Tagged:
    return (_POINTER_TAG, address) if address else (0, 0)
