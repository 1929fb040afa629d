"""Runs the real preprocessor, as the builder does, ahead of the code under test."""

import json
import os
import subprocess

from tvm_ffi_kernels import _codegen
from tvm_ffi_kernels._codegen.resolve import resolve

LABELS = ["first.cc", "second.cu"]
# What nvcc's headers define.
CUDA_KEYWORDS = [f"-D__{word}__=__attribute__(({word}))" for word in ("global", "device", "host")]


def preprocess(source, *flags, compiler="g++"):
    command = [compiler, "-x", "c++", "-std=c++20", "-E", *CUDA_KEYWORDS, *flags, "-"]
    data = source if isinstance(source, bytes) else source.encode()
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def scan(source, *functions, flags=(), compiler="g++"):
    """The scan, by way of JSON as from the cache."""
    text = preprocess(source, *flags, compiler=compiler)
    inline = {"<stdin>": source if isinstance(source, str) else os.fsdecode(source)}
    return json.loads(json.dumps(_codegen.scan(text, [(name, None) for name in functions], inline)))


def declaration(source, name="f", **options):
    (found,) = scan(source, name, **options)["declarations"]
    return found


def parameters(found):
    return [(p["name"], p["default"]) for p in found["prototype"]["parameters"]]


def bindings(sources, *functions, flags=()):
    sources = [sources] if isinstance(sources, str) else sources
    scans = [scan(source, *functions, flags=flags) for source in sources]
    return resolve(scans, LABELS[: len(scans)], [(name, None) for name in functions])
