"""Wheels of prebuilt kernels. What runs when one is imported is `_installed`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._errors import ToolchainError

if TYPE_CHECKING:
    from .._runtime.module import Module


def build_wheel(
    module: Module,
    name: str,
    version: str,
    out_dir: str | os.PathLike[str] = "dist",
    *,
    cuda_archs: str | float | Sequence[str | float] | None = None,
    ship_sources: bool = False,
) -> str:
    """Builds a module's sources again, for other machines, and returns the path of their wheel.

    It holds the winners of the module's tuned functions, and their instances.

    Args:
        module: What `load` or `load_inline` returned.
        name: The name to install. "my-kernels" is imported as `my_kernels`.
        version: The wheel's version, such as "0.1.0".
        out_dir: The folder to put it in, which is made if need be.
        cuda_archs: GPU architectures, such as "8.0;9.0+PTX". Left out: the module's own option,
            then TFK_CUDA_ARCHS, then one of each generation from 7.5 on.
        ship_sources: Include the sources, to be built on a GPU that the wheel has no code for.

    Raises:
        BuildError: The sources do not build for other machines.
        ToolchainError: A compiler, or the `wheel` extra, is missing.
    """
    require_tools()
    from .archives import module_wheel
    from .portable import spec_of
    from .tuned import results_of

    spec = spec_of(module, cuda_archs)
    return module_wheel(spec, name, version, os.fspath(out_dir), ship_sources, results_of(module))


def require_tools() -> None:
    from importlib.util import find_spec

    if missing := [
        name for name in ("hatchling", "editables", "auditwheel") if not find_spec(name)
    ]:
        raise ToolchainError(
            f"building a wheel needs {', '.join(missing)}; install the `wheel` extra, or name it "
            'in pyproject.toml: requires = ["tvm-ffi-kernels[wheel]"]'
        )
