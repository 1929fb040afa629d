"""The cost of one call, beside apache-tvm-ffi, nanobind and, on request, a torch extension."""

from __future__ import annotations

import importlib.util
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import nanobind
import numpy as np
import torch
import tvm_ffi.cpp
from from_torch import cpp_build
from timing import Row, per_call

import tvm_ffi_kernels as tfk

# The bodies are empty, so the time is the binding's alone.
PLAIN = """
void nothing() {}
void three(tvm::ffi::TensorView a, tvm::ffi::TensorView b, tvm::ffi::TensorView c) {}
"""
TYPED = """
using namespace tfk::cpu;
void typed(In<float, "n"> a, In<float, "n"> b, Out<float, "n"> c) {}
"""
NANOBIND = """
#include <nanobind/ndarray.h>
using Array = nanobind::ndarray<>;
NB_MODULE(bound, module) {
  module.def("nothing", [] {});
  module.def("nothing_released", [] {}, nanobind::call_guard<nanobind::gil_scoped_release>());
  module.def("three", [](Array, Array, Array) {});
}
"""


def rows(with_torch_extension: bool) -> list[Row]:
    ours = tfk.load_inline("calls", PLAIN + TYPED, functions=["nothing", "three", "typed"])
    apache = tvm_ffi.cpp.load_inline("calls", cpp_sources=PLAIN, functions=["nothing", "three"])
    peers: dict[str, Any] = {"apache-tvm-ffi": apache, "nanobind": _nanobind_module()}
    torch_peers = dict(peers)
    if with_torch_extension:
        _, torch_peers["torch extension"] = cpp_build()

    def three(function: Any, tensors: dict[str, Any], against: dict[str, Any]) -> dict[str, float]:
        functions = {"ours": function, **{name: peer.three for name, peer in against.items()}}
        return per_call(
            {name: ("f(a, b, c)", {"f": f, **tensors}) for name, f in functions.items()}
        )

    def allocating(tensors: dict[str, Any], framework: Any) -> dict[str, float]:
        names = {"f": ours.typed, "empty_like": framework.empty_like, **tensors}
        separately = ("f(a, b, empty_like(a))", names)
        return per_call({"ours": ("f(a, b)", names), "empty_like, then ours": separately})

    def beside_plain(others: dict[str, Any]) -> dict[str, float]:
        cases = {"ours": others, "ours, on plain tensors": tensors}
        return per_call({name: ("f(a, b, c)", {"f": ours.three, **t}) for name, t in cases.items()})

    tensors = {name: torch.ones(16) for name in "abc"}
    arrays = {name: np.ones(16, np.float32) for name in "abc"}
    views = {name: torch.ones(32)[16:] for name in "abc"}
    only_apache = {"apache-tvm-ffi": apache}
    idle = {name: module.nothing for name, module in {"ours": ours, **torch_peers}.items()}
    # As ours and apache-tvm-ffi always do.
    idle["nanobind, releasing the GIL"] = peers["nanobind"].nothing_released
    found = [
        ("call, no arguments", per_call({name: ("f()", {"f": f}) for name, f in idle.items()})),
        ("call, 3 torch tensors", three(ours.three, tensors, torch_peers)),
        ("call, 3 numpy arrays", three(ours.three, arrays, peers)),
        ("typed call, 3 torch tensors", three(ours.typed, tensors, only_apache)),
        ("typed call, 3 numpy arrays", three(ours.typed, arrays, only_apache)),
        ("call, 3 torch views", three(ours.three, views, only_apache)),
        ("call, 3 torch views, beside plain ones", beside_plain(views)),
        ("call, 3 empty torch tensors", beside_plain({name: torch.ones(0) for name in "abc"})),
        ("typed call that allocates, torch", allocating(tensors, torch)),
        ("typed call that allocates, numpy", allocating(arrays, np)),
    ]
    tfk._core.use_torch_shortcut(False)
    found.append(("call, 3 torch tensors, public route", three(ours.three, tensors, only_apache)))
    tfk._core.use_torch_shortcut(True)
    return found


def _nanobind_module() -> Any:
    root = Path(nanobind.include_dir()).parent
    includes = [root / "include", root / "ext/robin_map/include", sysconfig.get_path("include")]
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "bound.cc"), Path(folder, "bound.so")
        source.write_text(NANOBIND)
        flags = ["-std=c++17", "-O3", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden"]
        flags += ["-fno-strict-aliasing", *(f"-I{folder}" for folder in includes)]
        subprocess.run(
            ["c++", *flags, source, root / "src/nb_combined.cpp", "-o", library], check=True
        )
        spec = importlib.util.spec_from_file_location("bound", library)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
