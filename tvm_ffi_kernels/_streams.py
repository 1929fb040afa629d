"""Choosing the CUDA stream by hand."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _core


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
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        version, handle = protocol() if callable(protocol) else protocol
        if version != 0:
            raise ValueError(f"use_stream(): __cuda_stream__ has the unknown version {version}")
    else:
        # torch's name for it, cupy's, and that of a ctypes pointer, whose null is None.
        names = [name for name in ("cuda_stream", "ptr", "value") if hasattr(stream, name)]
        handle = (getattr(stream, names[0]) or 0) if names else stream
    if isinstance(handle, bool) or not isinstance(handle, int):
        raise TypeError(
            "use_stream(): the stream must be torch's or cupy's, have __cuda_stream__, or be an "
            f"integer handle, got {type(stream).__name__}"
        )
    if not 0 <= handle < 1 << 64:
        raise ValueError(f"use_stream(): {handle} is not a stream handle")
    return handle
