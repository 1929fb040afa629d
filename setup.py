"""Builds the native parts. Everything else about the package is in pyproject.toml."""

import os
from glob import glob

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

COMMON_FLAGS = ["-O2", "-g0", "-fvisibility=hidden", "-fno-plt", "-DTFK_HEADER_WARNINGS"]

# With no exceptions or guards, it needs nothing of libstdc++; and a daemon thread that Python ends
# inside a call unwinds without running destructors that need the GIL.
CORE_FLAGS = ["-std=c++17", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-flto"]

# The simulator switches stacks by itself, and follows frame pointers.
SIMULATOR_FLAGS = [
    "-fno-omit-frame-pointer",
    "-fcf-protection=none",
    "-U_FORTIFY_SOURCE",
    "-fno-sanitize=all",
]
ARCHIVE_FLAGS = {"support": [], "simulator": SIMULATOR_FLAGS}


class BuildNative(build_ext):
    """Also puts the archives that the loader links into kernels beside the extension."""

    def run(self) -> None:
        super().run()
        package = os.path.dirname(self.get_ext_fullpath(self.extensions[0].name))
        for name, flags in ARCHIVE_FLAGS.items():
            objects = self.compiler.compile(
                sorted(glob(f"csrc/{name}/*.cc")),
                output_dir=self.build_temp,
                include_dirs=["csrc/include", "csrc/torch"],
                extra_postargs=[*COMMON_FLAGS, "-std=c++20", "-fno-lto", *flags],
            )
            self.compiler.create_static_lib(objects, f"tfk_{name}", output_dir=package)


setup(
    cmdclass={"build_ext": BuildNative},
    ext_modules=[
        Extension(
            "tvm_ffi_kernels._core",
            sources=sorted(glob("csrc/python/*.cc")),
            depends=sorted(glob("csrc/**/*.h", recursive=True)),
            include_dirs=["csrc/include"],
            libraries=["dl"],
            extra_compile_args=[*COMMON_FLAGS, *CORE_FLAGS],
            extra_link_args=["-O2", "-flto", "-Wl,--as-needed"],
        )
    ],
)
