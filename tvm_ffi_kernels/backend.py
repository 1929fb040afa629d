"""The build backend of projects with kernels: `build-backend = "tvm_ffi_kernels.backend"`.

There is no hook for metadata alone, so a frontend reads that from the wheel, where it is whole.
"""

import os
from collections.abc import Mapping

from ._wheel import require_tools

__all__ = ["build_editable", "build_sdist", "build_wheel"]


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, object] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Builds the current folder's manylinux wheel, and returns its name."""
    require_tools()
    from ._wheel.archives import project_wheel

    return os.path.basename(project_wheel(os.getcwd(), wheel_directory))


def build_editable(
    wheel_directory: str,
    config_settings: Mapping[str, object] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Builds a wheel whose modules build the current folder's sources as they are imported."""
    require_tools()
    from ._wheel.archives import editable_wheel

    return os.path.basename(editable_wheel(os.getcwd(), wheel_directory))


def build_sdist(sdist_directory: str, config_settings: Mapping[str, object] | None = None) -> str:
    """Packs the current folder's sources and headers, with no compiler."""
    require_tools()
    from ._wheel.archives import sdist

    return os.path.basename(sdist(os.getcwd(), sdist_directory))
