"""Under nvcc a source follows the toolkit's headers and the C library's. Here it follows neither.

So one whose conditions could tell the difference goes to nvcc.
"""

import os
import re
from collections import Counter

from ..._machine.nvrtc_surface import HEADERS
from ..compilers.interface import NeedsNvcc, Unit
from ..dependencies.watch import Watch
from ..pipeline import Scanned
from ..workspace import Workspace

_CONDITION = re.compile(rb"^[ \t]*#[ \t]*(?:el)?if(?:n?def)?((?:\\\r?\n|.)*)", re.MULTILINE)
_DEFINITION = re.compile(rb"#[ \t]*(?:define|undef)[ \t]+(\w+)(.*)")
_HAS_INCLUDE = re.compile(rb'__has_include\w*\s*\(\s*(?:<([^>]+)|"((?:cu|nv|mma|coop)[^"]*))')
_SAME_EVERYWHERE = re.compile(
    rb"defined|__cplusplus|__has_include|(?!_|CUDA_RUNTIME)\w+_(?:H|HPP|CUH)_*|CUDART_VERSION"
    rb"|__(?:CUDACC(?:_RTC|_VER_M(?:AJ|IN)OR)?|NVCC|CUDA_ARCH(?:_FAMILY)?(?:_SPECIFIC)?)__"
    rb"|__CUDA_ARCH_FEAT_SM\d+_ALL"
)
_OF_THE_TOOLKIT = re.compile(
    rb"__(?:CUDA|NV|VECTOR_|DRIVER_|DEVICE_|SM_)|CUDART_|cuda[A-Z]|TVM_|TFK_"
)
_AHEAD_UNDER_NVCC = """assert.h cmath cstdlib ctype.h limits.h math.h stdint.h stdio.h stdlib.h
    string.h time.h utility"""
_lacking: dict[str, tuple[set[bytes], set[bytes]]] = {}  # by the compilers' identity


def check_conditions(workspace: Workspace, watch: Watch, scanned: Scanned, texts: bytes) -> None:
    is_given = any(each.startswith("NDEBUG") for each in watch.request.spec.defines)
    if sum(name == b"NDEBUG" for name, _ in _DEFINITION.findall(texts)) > is_given:
        raise NeedsNvcc("it sets NDEBUG itself")
    conditions = re.sub(rb"//.*|/\*.*?\*/", b"", b"\n".join(_CONDITION.findall(texts)))
    for name in (os.fsdecode(b"".join(each)) for each in _HAS_INCLUDE.findall(conditions)):
        is_own = any(path.endswith(f"/{name}") for path in scanned.inputs["own"]["files"])
        if name not in HEADERS and not is_own:
            raise NeedsNvcc(f"it asks for {name}, which the toolkit may have")
    words = set(re.findall(rb"\b[A-Za-z_]\w*", conditions))
    for word in sorted(words):
        if not _SAME_EVERYWHERE.fullmatch(word) and (
            _OF_THE_TOOLKIT.match(word) or word in lacking(workspace, watch, scanned.unit)[0]
        ):
            raise NeedsNvcc(f"it tests {word.decode()}, which only nvcc's headers may define")


def lacking(workspace: Workspace, watch: Watch, unit: Unit) -> tuple[set[bytes], set[bytes]]:
    """The C library's macros that our prelude has not, and the types and functions of the same."""
    request = watch.request
    if (key := repr(request.identity)) not in _lacking:
        includes = "".join(f"#include <{name}>\n" for name in _AHEAD_UNDER_NVCC.split())
        workspace.write("libc.cc", includes.encode())
        workspace.write("ours.cc", b"")
        theirs = [*request.host.program.command, "-std=c++20", "-O3", "-E", "libc.cc", "-o", "libc"]
        plain = request.spec._replace(defines=(), cuda_cflags=())
        nvrtc = type(request.compiler_of[unit.source])(plain, request.host.program)
        commands = [[*theirs, "-dD", "-P"], [*nvrtc.preprocess(unit, "ours.cc"), "-dM"]]
        if not all(each and each.succeeded for each in workspace.run("reading", commands)):
            raise NeedsNvcc("the C library's headers could not be read")
        libc, ours = map(workspace.read, ("libc", "ours.cc.i"))
        defined, known = ({*re.findall(rb"(?m)^#define (\w+)", text)} for text in (libc, ours))
        declared = re.findall(rb"\b(?:typedef\b[^;{]*\b(\w+);|(\w{4,}) ?\()", libc)
        _lacking[key] = defined - known, set(map(b"".join, declared))
    return _lacking[key]


def numbers_defined(texts: bytes) -> dict[bytes, bytes]:
    """The macros that have one definition, which is a number."""
    found = _DEFINITION.findall(texts)
    definitions = {(name, text.split(b"//")[0].strip()) for name, text in found}
    counts = Counter(name for name, _ in definitions)
    return {name: text for name, text in definitions if counts[name] == 1 and text.isdigit()}
