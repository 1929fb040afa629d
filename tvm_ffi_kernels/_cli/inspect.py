"""Show a library's or a wheel's functions, signatures, architectures and ABI version.

It needs no compiler and no GPU. It loads the library, which runs its initialisers, so inspect only
what you would import.

examples:
  tfk inspect ops.so
  tfk inspect dist/my_kernels-0.1.0-*.whl --json
"""

import argparse
import ctypes
import dataclasses
import inspect
import json
import math
import os
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

from .._core import Function
from .._machine import arch
from .._runtime.display import function_lines
from .._runtime.module import Module, functions_of, load_library, load_module
from .._signatures import Parameter


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a library (.so) or a wheel (.whl)")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    path = arguments.file
    with tempfile.TemporaryDirectory() as folder:
        modules = _load_wheel(path, Path(folder)) if path.endswith(".whl") else [load_module(path)]
        described = [_describe(module) for module in modules]
    if arguments.json:
        print(json.dumps({"file": os.path.abspath(path), "modules": described}, indent=2))
        return
    for index, (module, facts) in enumerate(zip(modules, described, strict=True)):
        archs = f", CUDA {', '.join(facts['cuda_archs'])}" if facts["cuda_archs"] else ""
        title = f"{facts['name']}: ABI version {facts['abi_version']}, {facts['machine']}{archs}"
        lines = function_lines(functions_of(module)) or ["  no functions"]
        print("\n" * bool(index) + title, *lines, sep="\n")


def _load_wheel(path: str, folder: Path) -> list[Module]:
    try:
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(folder)  # a library finds its CUDA runtime elsewhere in the wheel
    except (zipfile.BadZipFile, zlib.error) as error:
        raise OSError(f"{path} is damaged, or is not a wheel: {error}") from None
    libraries = sorted(folder.rglob("library.tfk.so"))
    if not libraries:
        raise OSError(f"{path} holds no library built by tvm-ffi-kernels")
    try:
        return [
            load_library(str(f), ".".join(f.parent.relative_to(folder).parts)) for f in libraries
        ]
    except OSError as error:
        raise OSError(str(error).replace(str(folder), path)) from None


def _describe(module: Module) -> dict[str, Any]:
    functions = functions_of(module)
    table = ctypes.CDLL(module.__file__)["__tfk_library"]
    table.restype = ctypes.POINTER(ctypes.c_uint32)  # its first field is the version
    archs = {name for f in functions for each in f.signatures for name in each.cuda_archs}
    return {
        "name": module.__name__,
        "abi_version": table()[0],
        "machine": os.uname().machine,  # or it would not have loaded
        "cuda_archs": arch.parse(archs),
        "functions": [_describe_function(function) for function in functions],
    }


def _describe_function(function: Function) -> dict[str, Any]:
    return {
        "name": function.__name__,
        "signature": str(function.__signature__),
        "doc": function.__doc__,
        "implementations": [
            {**vars(each), "parameters": [_describe_parameter(p) for p in each.parameters]}
            for each in function.signatures
        ],
    }


def _describe_parameter(parameter: Parameter) -> dict[str, Any]:
    facts = {field.name: getattr(parameter, field.name) for field in dataclasses.fields(parameter)}
    default = facts.pop("default")
    if default is not inspect.Parameter.empty:
        is_number = isinstance(default, int | float) and math.isfinite(default)
        is_json = is_number or isinstance(default, str | None)
        facts["default"] = default if is_json else repr(default)
    return facts
