"""cupy arrays and devices."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy

from ... import _core
from ..._values import Device, DType
from .numpy import as_unsigned, numpy_dtype
from .routes import Adapter, Converter, Route, device_value


class _Arrays(Adapter):
    holds_cuda = has_streams = True

    def allocator(self, dtype: DType, device: Device) -> Callable[[tuple[int, ...]], Any]:
        return partial(cupy.ndarray, dtype=numpy_dtype(dtype))

    def wrap(self, tensor: _core.Tensor) -> Any:
        dtype = numpy_dtype(tensor.dtype)
        return cupy.from_dlpack(as_unsigned(tensor, dtype)).view(dtype)

    def stream(self, device_index: int) -> int:
        return int(cupy.cuda.get_current_stream(device_index).ptr)


_ARRAYS = _Arrays(Route.CUPY)
_DEVICE = Converter(lambda device: device_value("cuda", device.id))


def adapter_for(cls: type) -> Adapter | None:
    if issubclass(cls, cupy.ndarray):
        return _ARRAYS
    return _DEVICE if issubclass(cls, cupy.cuda.Device) else None


def current_stream(device_index: int) -> int:
    return _ARRAYS.stream(device_index)
