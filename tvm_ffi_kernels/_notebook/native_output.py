"""Brings what C and CUDA code prints to the cell that ran it.

A notebook shows `sys.stdout`, and `printf` writes to file descriptor 1 through a buffer. Some
kernels forward that descriptor, but none flushes the buffer or waits for the text as a cell ends.
"""

import codecs
import ctypes
import os
import select
import sys
import threading
from contextlib import suppress

_LINE_BUFFERED = 1
_libc = ctypes.CDLL(None)


class Relay:
    """Copies descriptor 1 to `sys.stdout` from now until `stop`, in order with Python's output."""

    def __init__(self) -> None:
        _libc.fflush(None)
        _libc.setvbuf(ctypes.c_void_p.in_dll(_libc, "stdout"), None, _LINE_BUFFERED, 0)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._stream = sys.stdout
        self._write = sys.stdout.write
        self._was_patched = "write" in vars(sys.stdout)
        self._has_ended = False
        self._original = os.dup(1)
        self._pipe, writer = os.pipe()
        os.set_blocking(self._pipe, False)
        os.dup2(writer, 1)
        os.close(writer)
        vars(self._stream)["write"] = self._write_in_order
        threading.Thread(target=self._pump, name="tfk-printf", daemon=True).start()

    def stop(self) -> None:
        """Copies what has been printed. It does not wait for a child that still holds the pipe."""
        flush()
        os.dup2(self._original, 1)
        os.close(self._original)
        self._copy()
        if vars(self._stream).get("write") == self._write_in_order:
            del vars(self._stream)["write"]
            if self._was_patched:
                vars(self._stream)["write"] = self._write

    def _write_in_order(self, text: str) -> int:
        if os.getpid() == self._process:  # a forked child may have inherited the lock, held
            self._copy()
        return self._write(text)

    def _pump(self) -> None:
        poller = select.poll()
        poller.register(self._pipe, select.POLLIN)
        while not self._has_ended:
            poller.poll()
            self._copy()
        os.close(self._pipe)

    def _copy(self) -> None:
        with self._lock, suppress(BlockingIOError):
            if not self._has_ended:
                chunk = os.read(self._pipe, 1 << 20)  # more than a pipe holds
                self._has_ended = not chunk
                if text := self._decoder.decode(chunk, final=self._has_ended):
                    self._write(text)


def flush() -> None:
    _libc.fflush(None)


def wait_for_gpu() -> None:
    """The driver holds a kernel's `printf` until the host waits. This never starts CUDA."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return
    count, flags, is_open = (ctypes.c_int() for _ in range(3))
    context = ctypes.c_void_p()
    driver.cuDeviceGetCount(ctypes.byref(count))
    for gpu in range(count.value):  # A call does not leave the thread on the GPU that it used.
        driver.cuDevicePrimaryCtxGetState(gpu, ctypes.byref(flags), ctypes.byref(is_open))
        if is_open and driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), gpu) == 0:
            driver.cuCtxPushCurrent_v2(context)
            driver.cuCtxSynchronize()
            driver.cuCtxPopCurrent_v2(ctypes.byref(context))
            driver.cuDevicePrimaryCtxRelease_v2(gpu)
