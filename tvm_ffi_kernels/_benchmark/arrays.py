"""What a benchmark does to an array, in whichever framework made it."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FRAMEWORKS = (("numpy", "ndarray"), ("torch", "Tensor"), ("cupy", "ndarray"), ("jax", "Array"))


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


def to_host(value: Any) -> NDArray[Any]:
    """A copy of the values, in a dtype that numpy can calculate with."""
    match framework_of(value):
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


def writable_like(array: Any) -> Any:
    """An array that a kernel may write, or None: jax has no writable array on a GPU."""
    if framework_of(array) != "jax":
        return clone(array)
    return None if gpu_of(array) else np.array(array)


def empty_like(array: Any, dtype: str) -> Any:
    if framework_of(array) == "torch":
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
