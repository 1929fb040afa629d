"""Builds the native call path. Everything else about the package is in pyproject.toml."""

from glob import glob

from setuptools import Extension, setup

setup(
    ext_modules=[
        Extension(
            "tvm_ffi_kernels._core",
            sources=sorted(glob("csrc/python/*.cc")),
            depends=sorted(glob("csrc/**/*.h", recursive=True)),
            include_dirs=["csrc/include"],
            libraries=["dl"],
            # With no exceptions or guards, it needs nothing of libstdc++; and a daemon thread that
            # Python ends inside a call unwinds without running destructors that need the GIL.
            extra_compile_args=[
                "-std=c++17",
                "-O2",
                "-g0",
                "-fno-exceptions",
                "-fno-rtti",
                "-fno-threadsafe-statics",
                "-fvisibility=hidden",
                "-fno-plt",
                "-flto",
            ],
            extra_link_args=["-O2", "-flto", "-Wl,--as-needed"],
        )
    ]
)
