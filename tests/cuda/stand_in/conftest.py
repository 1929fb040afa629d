"""Puts stand-ins for the CUDA runtime and driver into this process, for good.

So the check_*.py files here get a process of their own, from ../test_stand_in.py. To run some
by hand: pytest tests/cuda/stand_in/check_streams.py -k capture
"""

import ctypes as c
import gc
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest


class Launch(NamedTuple):
    kernel: str
    grid: tuple
    block: tuple
    shared: int
    stream: int
    device: int
    arguments: tuple


class _Configuration(c.Structure):
    _fields_ = (
        ("grid", c.c_uint * 3),
        ("block", c.c_uint * 3),
        ("shared", c.c_size_t),
        ("stream", c.c_size_t),
    )


_OnEvent = c.CFUNCTYPE(None, c.c_char_p, c.c_long, c.c_long, c.c_long)
_OnLaunch = c.CFUNCTYPE(
    c.c_int, c.c_char_p, c.POINTER(_Configuration), c.c_int, c.POINTER(c.POINTER(c.c_int64))
)


class StandIns:
    """`events` is everything asked of the two libraries, in order; `launches` has the details."""

    def __init__(self, runtime, driver):
        self.runtime, self.driver = runtime, driver
        self.events, self.launches, self.launch_errors = [], [], []
        self._callbacks = on_event, on_launch = _OnEvent(self._event), _OnLaunch(self._launch)
        c.c_void_p.in_dll(runtime, "on_launch").value = c.cast(on_launch, c.c_void_p).value
        for each in runtime, driver:
            c.c_void_p.in_dll(each, "on_event").value = c.cast(on_event, c.c_void_p).value

    def _event(self, name, *values):
        self.events.append((name.decode(), *(value for value in values if value != -1)))

    def _launch(self, kernel, configuration, device, arguments):
        if self.launch_errors and (error := self.launch_errors.pop(0)):
            return error
        how = configuration[0]
        second = tuple(arguments[1][:3]) if b"TakeSpan" in kernel else arguments[1][0]
        values = arguments[0][0], second, arguments[2][0]
        shape = tuple(how.grid), tuple(how.block)
        self.launches.append(
            Launch(kernel.decode(), *shape, how.shared, how.stream, device, values)
        )
        self.events.append(("launch", how.stream, device))
        return 0

    def variable(self, name):
        return c.c_int.in_dll(self.driver, name)

    def capture(self, first=-1, second=-1, *, blocking=False):
        (c.c_long * 2).in_dll(self.driver, "captured")[:] = first, second
        self.variable("capture_bars_default_stream").value = blocking

    @property
    def device(self):
        current = c.c_int()
        self.runtime.cudaGetDevice(c.byref(current))
        return current.value

    def reset(self):
        self.capture()
        self.runtime.cudaSetDevice(0)
        self.runtime.leave_error(0)
        self.variable("calls").value = self.variable("synchronize_status").value = 0
        self.events, self.launches, self.launch_errors = [], [], []


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    home = os.environ.get("CUDA_HOME")
    nvcc = (home and shutil.which(f"{home}/bin/nvcc")) or "nvcc"
    cxx = shlex.split(os.environ.get("CXX", "c++"))
    major = re.search(r"release (\d+)", subprocess.check_output([nvcc, "--version"], text=True))[1]
    folder = tmp_path_factory.mktemp("stand_ins")

    def build(source, name, compile_command):
        source, code = Path(__file__).with_name(source), folder / f"{source}.o"
        subprocess.run([*compile_command, "-std=c++17", "-c", source, "-o", code], check=True)
        link = f"-Wl,-soname,{name},--default-symver,-Bsymbolic"
        subprocess.run([*cxx, "-shared", link, code, "-o", folder / name], check=True)
        # A later request for this name gets the copy that is loaded.
        return c.CDLL(folder / name)

    runtime = build("runtime.cc", f"libcudart.so.{major}", [nvcc, "-Xcompiler", "-fPIC"])
    yield StandIns(runtime, build("driver.cc", "libcuda.so.1", [*cxx, "-fPIC"]))
    gc.collect()  # A tensor that outlived Python could not report its release.


@pytest.fixture
def cuda(stand_ins):
    gc.collect()
    stand_ins.reset()
    yield stand_ins
    assert stand_ins.variable("live_events").value == 0
    assert stand_ins.driver.pushed_contexts() == 0


@pytest.fixture(scope="session")
def mod(stand_ins):
    import library

    return library.load()
