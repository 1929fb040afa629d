"""The CUDA driver and its GPUs. As a script, it prints their compute capabilities."""

import ctypes
import os
import sys
from collections.abc import Sequence
from ctypes import byref
from functools import cache
from typing import NamedTuple

_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


class Driver(NamedTuple):
    version: tuple[int, int]  # the newest CUDA that it runs
    names: Sequence[str] = ()  # of each visible GPU
    archs: Sequence[str] = ()  # likewise, as "9.0"
    error: str | None = None  # why it does not start


def read_driver() -> Driver | None:
    """Starts CUDA in this process, after which a forked child cannot use it."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    number, count, major, minor = (ctypes.c_int() for _ in range(4))
    cuda.cuDriverGetVersion(byref(number))
    version = (number.value // 1000, number.value % 1000 // 10)
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count))
    names, archs = [], []
    for device in range(count.value):
        cuda.cuDeviceGetName(name := ctypes.create_string_buffer(256), len(name), device)
        status = status or cuda.cuDeviceGetAttribute(byref(major), _MAJOR, device)
        status = status or cuda.cuDeviceGetAttribute(byref(minor), _MINOR, device)
        names.append(name.value.decode(errors="replace"))
        archs.append(f"{major.value}.{minor.value}")
    if status in (0, _NO_DEVICE):
        return Driver(version, names, archs)
    cuda.cuGetErrorString(status, byref(text := ctypes.c_char_p()))
    return Driver(version, error=f"{(text.value or b'unknown error').decode()} (error {status})")


def gpu_archs() -> tuple[str, ...]:
    """The compute capabilities of the visible GPUs, as "9.0". CUDA is not started here."""
    return _gpu_archs(os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ.get("CUDA_DEVICE_ORDER"))


@cache
def _gpu_archs(visible: str | None, order: str | None) -> tuple[str, ...]:
    if visible is not None and visible.strip() in ("", "-1"):
        return ()
    try:
        ctypes.CDLL("libcuda.so.1")  # loading it is harmless: cuInit is what spoils a fork
    except OSError:
        return ()
    # NVML is safe before a fork, but sees every GPU, and numbers them in its own order.
    installed = _installed_archs()
    if installed and (visible is None or len(installed) == 1):
        return installed
    import subprocess

    command = [sys.executable, "-I", "-S", __file__]
    query = subprocess.run(command, capture_output=True, text=True, check=False)
    return tuple(sorted(set(query.stdout.split()))) if query.returncode == 0 else ()


def _installed_archs() -> tuple[str, ...]:
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return ()
    if nvml.nvmlInit_v2() != 0:
        return ()
    try:
        count, device = ctypes.c_uint(), ctypes.c_void_p()
        major, minor = ctypes.c_int(), ctypes.c_int()
        nvml.nvmlDeviceGetCount_v2(byref(count))
        archs = set()
        for index in range(count.value):
            if nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(device)) != 0:
                return ()
            capability = byref(major), byref(minor)
            if nvml.nvmlDeviceGetCudaComputeCapability(device, *capability) != 0:
                return ()
            archs.add(f"{major.value}.{minor.value}")
        return tuple(sorted(archs))
    finally:
        nvml.nvmlShutdown()


if __name__ == "__main__":
    print(*driver.archs if (driver := read_driver()) else ())
