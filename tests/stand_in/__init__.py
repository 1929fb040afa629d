"""Builds the stand-ins for libcuda and libcudart, and reads what they have seen.

To run a program over them:  python -m tests.stand_in COMMAND...
"""

import ctypes as c
import os
import re
import shlex
import subprocess
from ast import literal_eval
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
VARIABLE = "TFK_TEST_STAND_INS"  # Their paths, if this process was started over them.
GPUS, GPU_BYTES = 4, 16 << 30


def build(folder):
    """Gives the paths of the driver and the runtime."""
    from tvm_ffi_kernels._machine.programs import find_nvcc
    from tvm_ffi_kernels._machine.toolkit import probe

    toolkit = probe(find_nvcc(), "c++")
    includes = [f"-isystem{each}" for each in toolkit.include_folders]
    cxx = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++20", "-fPIC", *includes]

    def compile_(name):
        code = f"{folder}/{name}.o"
        _run(*cxx, "-Wall", "-Wextra", "-Werror", "-c", HERE / f"{name}.cc", "-o", code)
        return code

    def link(name, parts, all_names):
        defined = _run("nm", "--defined-only", "--just-symbols", *parts).split()
        rest = Path(folder, f"{name}.c")
        rest.write_text(
            "void stand_in_log_unmodelled(const char*);\n"
            + "".join(
                f'int {each}(void) {{ stand_in_log_unmodelled("{each}"); return 0; }}\n'
                for each in sorted(set(all_names) - set(defined))
            )
        )
        options = f"-Wl,-soname,{name},--default-symver,-Bsymbolic"
        _run("cc", "-shared", "-fPIC", options, rest, *parts, "-lstdc++", "-o", f"{folder}/{name}")
        return f"{folder}/{name}"

    with ThreadPoolExecutor() as pool:
        names = ["runtime", "driver", "machine", "streams", "launches", "kernels"]
        runtime_code, *driver_code = pool.map(compile_, names)
    header = _run(*cxx, "-E", "-dD", "-xc++", "-include", "cuda.h", os.devnull)
    driver = link("libcuda.so.1", driver_code, re.findall(r"\bcu[A-Z]\w+", header))
    exported = _run("nm", "-D", "--defined-only", toolkit.cudart)
    names = re.findall(r" T (\w+)", exported)
    return driver, link(os.path.basename(toolkit.cudart), [runtime_code, driver], names)


def made_up_address(gpu, offset):
    """One that counts as that GPU's, and has no memory behind it; see machine.h."""
    return (1 << 44) + (gpu << 42) + (1 << 41) + offset


def _run(*command):
    return subprocess.check_output(command, text=True)


class Launch(NamedTuple):
    kernel: str
    grid: tuple
    block: tuple
    shared: int
    stream: int
    device: int
    arguments: tuple  # Pointers and numbers; a span as its first three words; None for the rest.


class _Gpu(c.Structure):
    _fields_ = (("has_context", c.c_bool), ("is_taken", c.c_bool), ("allocated", c.c_size_t))


class StandIns:
    """`events` is the log, with each launch cut short; `launches` has those in full."""

    def __init__(self, paths=None):
        # A later request for one of these names gets the copy that is loaded.
        self.driver, self.runtime = map(c.CDLL, paths or os.environ[VARIABLE].split(":"))
        self.driver.stand_in_take_log.restype = c.c_char_p
        self.driver.stand_in_take_violations.restype = c.c_char_p
        self.driver.stand_in_gpu.restype = c.POINTER(_Gpu)
        self.gpus = [self.driver.stand_in_gpu(index)[0] for index in range(GPUS)]
        self._events, self._launches, self._options = [], [], []

    @property
    def events(self):
        for event in map(literal_eval, self.driver.stand_in_take_log().decode().splitlines()):
            if event[0] == "launch":
                self._launches.append(launch := Launch(*event[1:-1]))
                self._options.append(event[-1])
                event = "launch", launch.stream, launch.device
            self._events.append(event)
        return self._events

    @property
    def launches(self):
        self.events  # noqa: B018
        return self._launches

    @property
    def options(self):
        """For each launch, a tuple of "cooperative", "dependent" and ("cluster", x, y, z)."""
        self.events  # noqa: B018
        return self._options

    def forget(self):
        self.events.clear()
        self.launches.clear()
        self.options.clear()

    def take_violations(self):
        return self.driver.stand_in_take_violations().decode().splitlines()

    def plan_launches(self, *statuses):
        """What the next launches give."""
        self.driver.stand_in_plan_launches((c.c_int * len(statuses))(*statuses), len(statuses))

    def variable(self, name):
        return c.c_int.in_dll(self.driver, f"stand_in_{name}")

    @property
    def device(self):
        """That of this thread's context, or None."""
        context, current = c.c_void_p(), c.c_int()
        self.driver.cuCtxGetCurrent(c.byref(context))
        return (
            None if not context or self.driver.cuCtxGetDevice(c.byref(current)) else current.value
        )

    @property
    def runtimes_device(self):
        current = c.c_int()
        self.runtime.cudaGetDevice(c.byref(current))
        return current.value
