"""jax arrays, dtypes and devices."""

from typing import Any

import jax
import jax.dlpack

from ... import _core
from ..._errors import Refusal
from .numpy import SCALAR_TYPE, numpy_dtype
from .routes import Adapter, Converter, Route, Tagged, device_value, refuser


class _Arrays(Adapter):
    """jax has no uninitialised or writable array, so results are our memory, handed over."""

    holds_cpu = holds_cuda = True

    def wrap(self, tensor: _core.Tensor) -> Any:
        dtype = numpy_dtype(tensor.dtype)
        if (narrowed := jax.dtypes.canonicalize_dtype(dtype)) != dtype:
            raise Refusal(
                TypeError,
                f"is {tensor.dtype}, which jax would narrow to {narrowed}; "
                'call jax.config.update("jax_enable_x64", True)',
            )
        return jax.dlpack.from_dlpack(tensor)


def _device_value(device: Any) -> Tagged:
    if device.platform == "cpu":
        return device_value("cpu", 0)
    kind = "cuda" if device.platform == "gpu" else device.platform
    return device_value(kind, device.local_hardware_id)


_ARRAYS = _Arrays(Route.DLPACK)
_DEVICE = Converter(_device_value)
_TRACER = refuser(
    "is being traced by jax, so it has no memory; make an operator with tvm_ffi_kernels.jax.op"
)


def adapter_for(cls: type) -> Adapter | None:
    if issubclass(cls, jax.core.Tracer):
        return _TRACER
    if issubclass(cls, jax.Device):
        return _DEVICE
    if issubclass(cls, type(jax.numpy.float32)):
        return SCALAR_TYPE
    return _ARRAYS if hasattr(cls, "__dlpack__") else None


def explain(value: object) -> str | None:
    if not isinstance(value, jax.Array) or isinstance(value, jax.core.Tracer):
        return None
    if value.is_deleted():
        return "has been deleted or donated; pass a live array"
    if len(value.devices()) > 1:
        return "is spread over several devices; pass each of its addressable_shards"
    return None
