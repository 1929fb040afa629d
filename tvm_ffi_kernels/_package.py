"""What a build of your own needs in order to make a library that `load_module` opens."""

import os

_PACKAGE = os.path.dirname(os.path.abspath(__file__))


def include_dir() -> str:
    """The folder that holds tfk/, tvm/ffi/ and dlpack/."""
    return os.path.join(_PACKAGE, "include")


def cmake_dir() -> str:
    """The value of `tvm_ffi_kernels_DIR`, for CMake's `find_package(tvm_ffi_kernels)`."""
    return os.path.join(_PACKAGE, "cmake")


def compile_flags(cuda: bool = False) -> list[str]:
    """Arguments for g++ or clang++, or with `cuda` for nvcc. Optimisation is yours to choose."""
    from ._build.flags import CODE_FLAGS, STANDARD

    code = [f"-Xcompiler={flag}" if cuda else flag for flag in CODE_FLAGS]
    return [STANDARD, *code, f"-I{include_dir()}"]


def link_flags(cuda: bool = False) -> list[str]:
    """Arguments to put after the objects, in a form that g++, clang++ and nvcc all take.

    With `cuda`, a failed launch raises. The CUDA runtime is not among them: nvcc adds its own.
    """
    from ._build.flags import WRAPPED_LAUNCHES

    options = ["-Bsymbolic", "--no-undefined"]
    options += [f"--wrap={name}" for name in WRAPPED_LAUNCHES] if cuda else []
    return ["-shared", *(word for option in options for word in ("-Xlinker", option)), "-ldl"]
