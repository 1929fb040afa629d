"""What a benchmark does to an array, in whichever framework made it."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FRAMEWORKS = (("numpy", "ndarray"), ("torch", "Tensor"), ("cupy", "ndarray"), ("jax", "Array"))
PACKED_FP4 = "float4_e2m1fn_x2"  # Only torch has it, and can neither convert nor fill it.
_FP4_VALUES = [sign * each for sign in (1.0, -1.0) for each in (0, 0.5, 1, 1.5, 2, 3, 4, 6)]


def framework_of(value: object) -> str | None:
    for package, cls in _FRAMEWORKS:
        if package in sys.modules and isinstance(value, getattr(sys.modules[package], cls)):
            return package
    if hasattr(value, "__dlpack__"):
        raise TypeError(
            f"benchmark() takes numpy, torch, cupy and jax arrays, not a {type(value).__name__}; "
            "convert it with your framework's from_dlpack"
        )
    return None


def leaves(value: object) -> list[Any]:
    """What nested tuples and lists hold."""
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def dtype_of(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def gpu_of(array: Any) -> Any:
    """The framework's object for the GPU that holds the array, or None."""
    match framework_of(array):
        case "torch" if array.is_cuda:
            return array.device
        case "cupy":
            return array.device
        case "jax":
            return next((each for each in array.devices() if each.platform != "cpu"), None)
    return None


def address(array: Any) -> int:
    """Of its first element. It is no jax array."""
    framework = framework_of(array)
    if framework == "numpy":
        return int(array.ctypes.data)
    return int(array.data_ptr() if framework == "torch" else array.data.ptr)


def is_same_memory(one: Any, other: Any) -> bool:
    """Whether they are writable views of the same bytes, in any dtypes and frameworks."""
    if "jax" in (framework_of(one), framework_of(other)):
        return False
    return address(one) == address(other) and distinct_bytes(one) == distinct_bytes(other) > 0


def wait_for_device(value: Any) -> None:
    """For the work of all streams, if it is a torch or cupy array on a GPU."""
    if getattr(value, "is_cuda", False) is True:
        sys.modules["torch"].cuda.synchronize(value.device)
    elif type(value).__module__.partition(".")[0] == "cupy" and hasattr(value, "device"):
        value.device.synchronize()


def to_host(value: Any) -> NDArray[Any]:
    """A copy of the values, in a dtype that numpy can calculate with."""
    match framework_of(value):
        case "torch" if dtype_of(value) == PACKED_FP4:
            packed = np.atleast_1d(to_host(_as_bytes(value)))
            pairs = np.array(_FP4_VALUES, np.float32)[np.stack([packed & 15, packed >> 4], -1)]
            value = pairs.reshape(*packed.shape[:-1], 2 * packed.shape[-1])
        case "torch":
            value = value.detach().cpu()
            is_narrow = value.is_floating_point() and value.itemsize < 4
            value = (value.float() if is_narrow else value).numpy(force=True)
        case "cupy":
            value = value.get()
    host = np.array(value, order="C")
    return host if host.dtype.type.__module__ == "numpy" else host.astype(np.float32)


def clone(array: Any) -> Any:
    return array.detach().clone() if framework_of(array) == "torch" else array.copy()


def assign(array: Any, value: Any) -> None:
    (array.detach() if framework_of(array) == "torch" else array)[...] = value


def fill(array: Any, value: float) -> None:
    if dtype_of(array) == PACKED_FP4:
        array, value = _as_bytes(array), 0x11 * _FP4_VALUES.index(value)
    assign(array, value)


def _as_bytes(tensor: Any) -> Any:
    return tensor.detach().view(sys.modules["torch"].uint8)


def writable_like(array: Any) -> Any:
    """An array that a kernel may write, or None: jax has no writable array on a GPU."""
    if framework_of(array) != "jax":
        return clone(array)
    return None if gpu_of(array) else np.array(array)


def empty_like(array: Any, dtype: str) -> Any:
    if framework_of(array) == "torch":
        dtype = PACKED_FP4 if dtype.startswith("float4") else dtype
        return array.new_empty(array.shape, dtype=getattr(sys.modules["torch"], dtype))
    return np.empty_like(array, dtype=dtype, order="C")  # cupy answers this for its own


def distinct_bytes(array: Any) -> int:
    """A broadcast axis counts once."""
    strides = array.stride() if framework_of(array) == "torch" else getattr(array, "strides", None)
    sizes = [
        size if strides is None or strides[axis] else min(size, 1)
        for axis, size in enumerate(array.shape)
    ]
    return int(math.prod(sizes) * array.itemsize)
