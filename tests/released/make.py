"""Makes the files that a release stores, which every later commit must open and run.

With the release built in place, run: PYTHONPATH=<its checkout> python tests/released/make.py
The files go in a folder named for its version. Never make them again: add the next release's.
0.1.0 is commit aeb2f3c.
"""

import inspect
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import jax
import numpy as np
import torch

import tvm_ffi_kernels as tfk
import tvm_ffi_kernels.jax
import tvm_ffi_kernels.torch

HERE = Path(__file__).resolve().parent
OUT = HERE / tfk.__version__
WORK = Path("/tmp/tfk-released")  # A pickle holds the paths of its sources.
FUNCTIONS = ["scale", "scale_backward", "kind", "refuse"]
OPTIONS = {
    "extra_cflags": ["-march=x86-64"],
    "extra_ldflags": ["-s"],
    "extra_include_paths": [WORK],
    "defines": {"EXTRA": 40},
}


def dump(name, value):
    (OUT / f"{name}.pickle").write_bytes(pickle.dumps(value, 4))


def make_values(module):
    x = np.ones(2, "f")
    report = tfk.benchmark(module.scale, lambda x: x * 3 + 42, lambda size: x, [2])
    values = {
        "kind": module.kind(x),
        "signatures": module.scale.signatures + module.refuse.signatures,
        "python_signature": inspect.signature(module.scale),
        "errors": [tfk.BuildError("b"), tfk.ToolchainError("t"), tfk.CompilerWarning("c")],
        "report": report,
    }
    dump("values", values)


def export(name, function):
    class Layer(torch.nn.Module):
        def forward(self, x):
            return function(x)

    program = torch.export.export(Layer(), (torch.ones(2),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It names this checkout.
    torch.export.save(program, OUT / f"{name}.pt2")


def make_program():
    library = tfk.load_module(OUT / "library.so")
    scale = tfk.torch.op(library.scale, backward=library.scale_backward)
    export("program", lambda x: scale(x, 5.0))


def make_programs_of_a_third_load():
    """Their operators' names end in _2."""
    for i in range(3):
        library = tfk.load_module(shutil.copy(OUT / "library.so", WORK / f"load{i}.so"))
        in_torch, in_jax = tfk.torch.op(library.scale), tfk.jax.op(library.scale)
    export("third_load", in_torch)
    lowered = jax.jit(in_jax).lower(np.ones(2, "f")).as_text()
    (OUT / "third_load.mlir").write_text(lowered)


def make_cuda_wheel():
    """Without NVIDIA's runtime, which is large, and which building the sources does not need."""
    options = {**OPTIONS, "extra_cuda_cflags": ["-Xcompiler=-march=x86-64"], "cuda_archs": "8.0"}
    module = tfk.load("ops", WORK / "ops.cu", "answer", **options)
    wheel = Path(tfk.build_wheel(module, "released-cuda", "1", WORK, ship_sources=True))
    with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(OUT / wheel.name, "w") as kept:
        for member in whole.infolist():
            if ".libs/" not in member.filename:
                kept.writestr(member, whole.read(member))


def main():
    OUT.mkdir()
    shutil.copytree(HERE / "sources", WORK)
    os.environ["TFK_CACHE_DIR"] = str(WORK / "cache")
    try:
        tfk.build("ops", WORK / "ops.cc", FUNCTIONS, output=OUT / "library.so", **OPTIONS)
        module, lost = (tfk.load("ops", WORK / "ops.cc", FUNCTIONS, **OPTIONS) for _ in range(2))
        tfk.build_wheel(module, "released-cpu", "1", OUT, ship_sources=True)
        make_cuda_wheel()
        dump("module", module)
        dump("torch_operator", tfk.torch.op(module.scale, backward=module.scale_backward))
        dump("jax_operator", tfk.jax.op(module.scale, backward=module.scale_backward))
        make_values(module)
        make_program()
        make_programs_of_a_third_load()
        os.unlink(lost.__file__)
        dump("module_with_no_binary", lost)
    finally:
        shutil.rmtree(WORK)


if __name__ == "__main__":
    main()
