"""Which GPUs are visible, learnt without starting CUDA in this process."""

import os
import sys
from functools import cache

# Run as a script when only a started driver can say which GPUs are visible.
_DRIVER_QUERY = """
import ctypes
driver, count, value = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
if driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0:
    for device in range(count.value):
        for attribute, end in (75, "."), (76, " "):
            assert driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device) == 0
            print(value.value, end=end)
"""


def gpu_archs() -> tuple[str, ...]:
    """The compute capabilities of the visible GPUs, as "9.0"; empty without a driver."""
    return _gpu_archs(os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ.get("CUDA_DEVICE_ORDER"))


@cache
def _gpu_archs(visible: str | None, order: str | None) -> tuple[str, ...]:
    import ctypes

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

    command = [sys.executable, "-I", "-S", "-c", _DRIVER_QUERY]
    query = subprocess.run(command, capture_output=True, text=True, check=False)
    return tuple(sorted(set(query.stdout.split()))) if query.returncode == 0 else ()


def _installed_archs() -> tuple[str, ...]:
    import ctypes

    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return ()
    if nvml.nvmlInit_v2() != 0:
        return ()
    try:
        count, device = ctypes.c_uint(), ctypes.c_void_p()
        major, minor = ctypes.c_int(), ctypes.c_int()
        nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
        archs = set()
        for index in range(count.value):
            if nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device)) != 0:
                return ()
            capability = ctypes.byref(major), ctypes.byref(minor)
            if nvml.nvmlDeviceGetCudaComputeCapability(device, *capability) != 0:
                return ()
            archs.add(f"{major.value}.{minor.value}")
        return tuple(sorted(archs))
    finally:
        nvml.nvmlShutdown()
