"""numpy arrays, scalars and dtypes, and those that ml_dtypes adds."""

import sys
from functools import cache
from typing import Any

import numpy as np

from ... import _core
from ..._errors import Refusal
from ..._values import Device, DType
from .routes import Adapter, Converter, Route, Tagged, dtype_value, plain, refuser


def packed_dtype(dtype: np.dtype[Any]) -> int:
    """The DLPack dtype of an array's items."""
    packed = _core.parse_dtype(dtype.name)
    # A long double is padded, and so are the 4-bit and 6-bit types of ml_dtypes.
    if packed is None or dtype.char in "gG" or (packed >> 8) & 0xFF != 8 * dtype.itemsize:
        raise Refusal(
            TypeError, f"has the dtype {dtype}, which a kernel cannot read; convert it with astype"
        )
    return packed


def numpy_dtype(name: DType) -> np.dtype[Any]:
    try:
        if name.startswith(("bfloat", "float8")):
            import ml_dtypes

            dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        else:
            dtype = np.dtype(name)
        packed_dtype(dtype)
    except ImportError:
        raise Refusal(TypeError, f"is {name}; install ml_dtypes to have it in numpy") from None
    except (AttributeError, TypeError, Refusal):
        raise Refusal(TypeError, f"is {name}, which numpy does not have") from None
    return dtype


def as_unsigned(tensor: _core.Tensor, dtype: np.dtype[Any]) -> _core.Tensor:
    """For a `from_dlpack` that does not know the dtypes of ml_dtypes; `view` brings them back."""
    if dtype.type.__module__ == "numpy":
        return tensor
    return tensor._view_as(dtype_value(f"uint{8 * dtype.itemsize}")[1])


class _Arrays(Adapter):
    holds_cpu = True

    def allocator(self, dtype: DType, device: Device) -> object:
        """The dtype, and numpy's table of C functions, which its own headers fetch from here."""
        core = sys.modules.get("numpy._core._multiarray_umath")
        return numpy_dtype(dtype), (core or sys.modules["numpy.core._multiarray_umath"])._ARRAY_API

    def wrap(self, tensor: _core.Tensor) -> Any:
        dtype = numpy_dtype(tensor.dtype)
        return np.from_dlpack(as_unsigned(tensor, dtype)).view(dtype)


@cache
def _dtype_value(spelling: Any) -> Tagged:
    """From a dtype, or from a scalar type such as np.float32 or jnp.float32."""
    try:
        dtype = np.dtype(spelling)
    except TypeError:
        dtype = np.dtype(object)  # as numpy makes of most classes
    if isinstance(spelling, type) and dtype.kind == "O":
        raise Refusal(
            TypeError,
            f"is the class {spelling.__name__}, which is no dtype; to call it, pass a lambda",
        )
    if not dtype.isnative:
        raise Refusal(TypeError, "is a byte-swapped dtype")
    return dtype_value(dtype.name)


_ARRAYS = _Arrays(Route.NUMPY)
_MASKED = refuser("is a masked array, and a kernel would not see the mask; pass .filled(value)")
_OTHER_SCALAR = refuser("is a numpy {type}, which a kernel cannot take; pass a real number")
SCALAR_TYPE = Converter(_dtype_value)


def adapter_for(cls: type) -> Adapter | None:
    if issubclass(cls, np.ndarray):
        masked = sys.modules.get("numpy.ma")
        return _MASKED if masked and issubclass(cls, masked.MaskedArray) else _ARRAYS
    if issubclass(cls, np.dtype):
        return SCALAR_TYPE
    if not issubclass(cls, np.generic):
        return None
    if issubclass(cls, np.bool_):
        return plain(Route.BOOL)
    if issubclass(cls, np.integer) and not issubclass(cls, np.timedelta64):
        return plain(Route.INT)
    if issubclass(cls, np.floating) or cls.__name__.startswith(("bfloat", "float")):
        return plain(Route.FLOAT)
    return _OTHER_SCALAR
