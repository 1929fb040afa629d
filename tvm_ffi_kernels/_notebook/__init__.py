"""The IPython extension: `%load_ext tvm_ffi_kernels`."""

from typing import Any


def load_ipython_extension(ipython: Any) -> None:
    """Adds the `%%kernel` magic. IPython calls this for `%load_ext tvm_ffi_kernels`."""
    from .magic import install

    install(ipython)
