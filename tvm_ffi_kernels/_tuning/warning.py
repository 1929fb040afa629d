"""Warnings that name the caller's line, by whichever route the call came."""

import sys
import traceback
import warnings

_ON_THE_WAY = ("tvm_ffi_kernels", "torch", "jax", "contextlib")


def warn(text: str) -> None:
    frames = traceback.walk_stack(sys._getframe())
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
    level = next((i for i, each in enumerate(packages, 1) if each not in _ON_THE_WAY), 1)
    warnings.warn(text, RuntimeWarning, stacklevel=level)
