"""This installation: its version, its folders, and the flags that a kernel library needs."""

import os

__version__ = "0.1.0"

PACKAGE = os.path.dirname(os.path.abspath(__file__))
INCLUDE_FOLDER = os.path.realpath(f"{PACKAGE}/include")
# Stand-ins for torch's headers, which only a build that defines the macro sees.
TORCH_INCLUDE_FOLDER = os.path.realpath(f"{PACKAGE}/torch_include")
TORCH_HEADERS_MACRO = "TFK_TORCH_HEADERS"
# The headers' non-template code, prebuilt.
SUPPORT_ARCHIVE = f"{os.path.realpath(PACKAGE)}/libtfk_support.a"
SIMULATOR_ARCHIVE = f"{os.path.realpath(PACKAGE)}/libtfk_simulator.a"
# Begins the copy of its source that a simulated library carries.
SOURCE_MARK = b"tfk-source-v1:"

STANDARD = "-std=c++20"
CODE_FLAGS = ("-fPIC", "-fvisibility=hidden")
# Under -static-libstdc++, the copy would otherwise share some of its state with the process's own.
HIDE_LIBSTDCXX = "--exclude-libs=libstdc++.a"
WRAPPED_LAUNCHES = (
    "__cudaPushCallConfiguration",
    "cudaLaunchKernel",
    "cudaLaunchKernelExC",
    "cudaLaunchCooperativeKernel",
    "cudaLaunchKernel_ptsz",
    "cudaLaunchKernelExC_ptsz",
    "cudaLaunchCooperativeKernel_ptsz",
)


def include_dir() -> str:
    """The folder that holds tfk/, tvm/ffi/ and dlpack/."""
    return os.path.join(PACKAGE, "include")


def cmake_dir() -> str:
    """The value of `tvm_ffi_kernels_DIR`, for CMake's `find_package(tvm_ffi_kernels)`."""
    return os.path.join(PACKAGE, "cmake")


def compile_flags(cuda: bool = False) -> list[str]:
    """Arguments for g++ or clang++, or with `cuda` for nvcc. Optimisation is yours to choose."""
    code = [f"-Xcompiler={flag}" if cuda else flag for flag in CODE_FLAGS]
    return [STANDARD, *code, f"-I{include_dir()}"]


def link_flags(cuda: bool = False) -> list[str]:
    """Arguments to put after the objects, in a form that g++, clang++ and nvcc all take.

    With `cuda`, a failed launch raises. The CUDA runtime is not among them: nvcc adds its own.
    """
    options = ["-Bsymbolic", "--no-undefined", HIDE_LIBSTDCXX]
    options += [f"--wrap={name}" for name in WRAPPED_LAUNCHES] if cuda else []
    return ["-shared", *(word for option in options for word in ("-Xlinker", option)), "-ldl"]
