"""Choosing the CUDA stream by hand."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import _core

# Those of torch.cuda.Stream, torch.Stream and cupy's streams.
_HANDLE_NAMES = ("cuda_stream", "native_handle", "ptr")


@contextmanager
def use_stream(stream: object) -> Iterator[None]:
    """Runs this thread's kernels on `stream`, whatever stream their tensors' framework is on.

    Args:
        stream: A torch or cupy stream, an object with `__cuda_stream__`, or a raw handle.
    """
    previous = _core.override_stream(_handle_of(stream))
    try:
        yield
    finally:
        _core.override_stream(previous)


def _handle_of(stream: Any) -> int:
    from numbers import Integral

    handle = stream
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        version, handle = protocol() if callable(protocol) else protocol
        if version != 0:
            raise ValueError(f"use_stream(): __cuda_stream__ has the unknown version {version}")
    elif hasattr(stream, "wait_event"):  # cupy's events and pointers have a `ptr` too.
        names = (name for name in _HANDLE_NAMES if hasattr(stream, name))
        handle = getattr(stream, next(names, ""), None)
    elif "ctypes" in sys.modules and isinstance(stream, sys.modules["ctypes"].c_void_p):
        handle = stream.value or 0
    if isinstance(handle, bool) or not isinstance(handle, Integral):
        raise TypeError(
            "use_stream(): the stream must be torch's or cupy's, have __cuda_stream__, or be an "
            f"integer handle, got {type(stream).__name__}"
        )
    if not 0 <= int(handle) < 1 << 64:
        raise ValueError(f"use_stream(): {handle} is not a stream handle")
    return int(handle)
