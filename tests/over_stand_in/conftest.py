"""Puts the stand-ins for the CUDA runtime and driver into this process, for good."""

import ctypes as c
import gc
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests import stand_in

from . import library

CUPY_STREAM = 0xC00


class Cuda(stand_in.StandIns):
    def __init__(self, paths):
        super().__init__(paths)
        self.captures = ExitStack()

    def capture(self, origin, *branches, blocking=False):
        """Lasts until the test ends, or `captures` is closed."""
        origin, *branches = map(c.c_void_p, (origin, *branches))
        self.driver.stand_in_set_blocking(origin, blocking)
        assert self.runtime.cudaStreamBeginCapture(origin, 0) == 0
        self.captures.callback(self.driver.stand_in_set_blocking, origin, False)
        self.captures.callback(self.runtime.cudaStreamEndCapture, origin, c.byref(c.c_void_p()))
        for branch in branches:
            self.order(origin, branch)
            self.captures.callback(self.order, branch, origin)
        self.forget()

    def order(self, earlier, later):
        event = c.c_void_p()
        self.runtime.cudaEventCreateWithFlags(c.byref(event), 0)
        self.runtime.cudaEventRecord(event, earlier)
        self.runtime.cudaStreamWaitEvent(later, event, 0)
        self.runtime.cudaEventDestroy(event)


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    return Cuda(stand_in.build(tmp_path_factory.mktemp("stand_ins")))


@pytest.fixture(scope="session")
def mod(stand_ins):
    return library.load()


@pytest.fixture
def cuda(stand_ins, mod, monkeypatch):
    """The thread is on GPU 0, and our pools are empty. The test fails if it breaks a rule."""
    if cupy := sys.modules.get("cupy"):
        # cupy has its own copy of the runtime, which cannot use the stand-in.
        def stream(device):
            return SimpleNamespace(ptr=CUPY_STREAM + device)

        monkeypatch.setattr(cupy.cuda, "get_current_stream", stream)
    gc.collect(1)
    for index in reversed(range(stand_in.GPUS)):
        stand_ins.runtime.cudaSetDevice(index)
        with pytest.raises(MemoryError):
            mod.make(stand_in.GPU_BYTES)
    stand_ins.forget()
    yield stand_ins
    stand_ins.captures.close()
    stand_ins.plan_launches()
    stand_ins.runtime.cudaGetLastError()
    stand_ins.variable("wait_status").value = 0
    stand_ins.variable("arch").value = 80
    for gpu in stand_ins.gpus:
        gpu.is_taken = False
    assert stand_ins.take_violations() == []
    assert stand_ins.variable("live_events").value == 0
    assert stand_ins.driver.stand_in_context_depth() == 1
