"""How soon a bare kernel is ready through NVRTC, beside Triton. Neither needs a GPU."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from timing import Row

import tvm_ffi_kernels as tfk

CUDA_PYTHON = Path(__file__).parents[1] / ".venv-cuda/bin/python"
_ROUNDS, _VERSIONS = 5, 4
_TITLES = (
    "build bare AddOne, NVRTC",
    "the same after an edit to its body",
    "one more template instance",
    "the first instance in a cache",
)

ADD_ONE = """
using namespace tfk::cuda;
{template}
[[tfk::launch((x.size(0) + {block} - 1) / {block}, {block})]]
__global__ void add_one(In<float, "n"> x, Out<float, "n"> y) {{
  int64_t i = blockIdx.x * int64_t{{{block}}} + threadIdx.x;
  if (i < x.size(0)) y(i) = x(i) + {step};
}}"""
TRITON_ADD_ONE = """
@triton.jit
def {name}(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i, mask=i < n) + {step}, mask=i < n)
"""

# Each script prints the seconds of each version of the body, and then of each instance.
_TIMED = """
import json, time
def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start
"""
_OURS = """
from tvm_ffi_kernels import load_inline
def load(source):
    return load_inline("add_one", cuda_sources=source, functions=["add_one"]).add_one
versions = [timed(load, source) for source in {sources!r}]
template = load({template!r})
print(json.dumps([versions, [timed(template.specialize, BLOCK=each) for each in {blocks}]]))
"""
_TRITON = """
import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
{kernels}
def build(kernel, block):
    signature = dict(x="*fp32", y="*fp32", n="i64", BLOCK="constexpr")
    source = ASTSource(kernel, signature, dict(BLOCK=block))
    assert triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["cubin"]
versions = [timed(build, kernel, 256) for kernel in [{names}]]
print(json.dumps([versions, [timed(build, add_1, each) for each in {blocks}]]))
"""


def rows() -> list[Row]:
    python = _python_with_triton()
    if not python:
        print(
            "The rows beside Triton are left out, as it is not installed; "
            "`make .venv-cuda/installed` brings it\n"
        )
        return []
    steps, blocks = range(1, _VERSIONS + 1), [64, 128, 512, 1024]
    ours = _OURS.format(
        sources=[ADD_ONE.format(template="", block=256, step=step) for step in steps],
        template=ADD_ONE.format(template="template <int BLOCK>", block="BLOCK", step=1),
        blocks=blocks,
    )
    triton = _TRITON.format(
        kernels="".join(TRITON_ADD_ONE.format(name=f"add_{step}", step=step) for step in steps),
        names=", ".join(f"add_{step}" for step in steps),
        blocks=blocks,
    )
    with tempfile.TemporaryDirectory() as bytecode:
        run = partial(_run, python, bytecode)
        _, *samples = (  # The first round writes the bytecode of all that either side imports.
            {
                "ours": run(ours, _nvrtc_libraries, len(steps) + 1 + len(blocks)),
                "Triton": run(triton, _triton_cubins, len(steps) + len(blocks)),
            }
            for _ in range(1 + _ROUNDS)
        )
    return [
        (title, {who: statistics.median(s[who][case] for s in samples) for who in samples[0]})
        for case, title in enumerate(_TITLES)
    ]


def _python_with_triton() -> str | None:
    if find_spec("triton"):
        return sys.executable
    has_triton = any(CUDA_PYTHON.parents[1].glob("lib/*/site-packages/triton"))
    return str(CUDA_PYTHON) if has_triton else None


def _run(
    python: str, bytecode: str, script: str, count: Callable[[Path], int], builds: int
) -> list[float]:
    """The seconds for each of `_TITLES`, from a new process with empty caches."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "timed.py").write_text(_TIMED + script)  # Triton reads a kernel from its file.
        env = {
            **os.environ,
            "PYTHONPATH": str(Path(tfk.__file__).parents[1]),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": bytecode,
            "TFK_CACHE_DIR": str(folder / "cache"),
            "TFK_CUDA_ARCHS": "8.0",
            "TRITON_CACHE_DIR": str(folder / "cache"),
        }
        output = subprocess.check_output([python, folder / "timed.py"], env=env)
        if (found := count(folder / "cache")) != builds:
            raise RuntimeError(f"expected {builds} builds, but {count.__name__} found {found}")
    versions, instances = json.loads(output)
    later = [statistics.median(each[1:]) for each in (versions, instances)]
    return [versions[0], *later, instances[0]]


def _nvrtc_libraries(cache: Path) -> int:
    records = (json.loads(path.read_text()) for path in cache.glob("*/libraries/*/*.json"))
    return sum("NVRTC" in record["compiler"] for record in records)


def _triton_cubins(cache: Path) -> int:
    return len(list(cache.glob("*/*.cubin")))
