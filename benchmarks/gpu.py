"""On a GPU: what a launch costs the host, and the examples' bandwidth. Needs torch for CUDA."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from timing import Row, per_call

import tvm_ffi_kernels as tfk

EXAMPLES = Path(__file__).parents[1] / "examples"
# Several times any GPU's cache, so that this measures its memory.
ROWS, COLS = 32768, 4096
_ROUNDS, _CALLS = 11, 10

# The bytes that a case reads and writes, by its title. `rows` fills it in.
BYTES: dict[str, int] = {}

# With no checks, as apache-tvm-ffi's users would have to write those.
PEER_ADD_ONE = r"""
__global__ void AddOne(const float* x, float* y, int64_t n) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] + 1;
}

void add_one(tvm::ffi::TensorView x, tvm::ffi::TensorView y) {
  auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, x.device().device_id));
  AddOne<<<(x.size(0) + 255) / 256, 256, 0, stream>>>(
      static_cast<const float*>(x.data_ptr()), static_cast<float*>(y.data_ptr()), x.size(0));
}
"""


def rows() -> list[Row]:
    if not torch.cuda.is_available():
        raise RuntimeError(f"torch {torch.__version__} sees no GPU")
    files = [EXAMPLES / f"{name}.cu" for name in ("add_one", "rms_norm", "softmax", "transpose")]
    functions = ["add_one", "rms_norm<float>", "rms_norm<tfk::bf16>", "softmax", "transpose"]
    ours = tfk.load("examples", files, functions)
    return [*_launch_rows(ours), *_bandwidth_rows(ours)]


def _launch_rows(ours: Any) -> list[Row]:
    """The kernel is so short that the host, and not the GPU, sets the pace."""
    kernels = {"ours": ours.add_one}
    if find_spec("tvm_ffi"):
        build = import_module("tvm_ffi.cpp").load_inline
        try:
            peer = build("peer_add_one", cuda_sources=PEER_ADD_ONE, functions="add_one")
            kernels["apache-tvm-ffi"] = peer.add_one
        except RuntimeError as error:
            print(f"apache-tvm-ffi is left out, as its build failed; set CUDA_HOME\n{error}")
    frameworks: dict[str, tuple[Any, dict[str, str]]] = {"torch": (torch, {"device": "cuda"})}
    if find_spec("cupy"):
        frameworks["cupy"] = import_module("cupy"), {}

    found = []
    for name, (framework, place) in frameworks.items():
        x, y = (framework.zeros(256, dtype=framework.float32, **place) for _ in range(2))
        contenders = {who: ("f(x, y)", {"f": f, "x": x, "y": y}) for who, f in kernels.items()}
        contenders[f"{name}.add"] = "f(x, 1, out=y)", {"f": framework.add, "x": x, "y": y}
        for who, (statement, scope) in contenders.items():
            y[...] = 0
            eval(statement, scope)
            if float(y.min()) != 1:
                raise RuntimeError(f"{who} gives a wrong result on {name} tensors")
        found.append((f"launch, 2 {name} tensors", per_call(contenders)))
        torch.cuda.synchronize()
    return found


def _bandwidth_rows(ours: Any) -> list[Row]:
    x, w = torch.randn(ROWS, COLS, device="cuda"), torch.randn(COLS, device="cuda")
    half, half_w = x.bfloat16(), w.bfloat16()
    y = torch.empty_like(x)
    turned, rms_norm = y.view(COLS, ROWS), torch.nn.functional.rms_norm
    return [
        _bandwidth("AddOne", x, lambda: ours.add_one(x, y), lambda: torch.add(x, 1, out=y)),
        _bandwidth(
            "rms_norm, float32",
            x,
            lambda: ours.rms_norm(x, w),
            lambda: rms_norm(x, [COLS], w, 1e-6),
        ),
        _bandwidth(
            "rms_norm, bfloat16",
            half,
            lambda: ours.rms_norm(half, half_w),
            lambda: rms_norm(half, [COLS], half_w, 1e-6),
        ),
        _bandwidth("softmax", x, lambda: ours.softmax(x), lambda: torch.softmax(x, -1)),
        _bandwidth("transpose", x, lambda: ours.transpose(x, turned), lambda: turned.copy_(x.T)),
    ]


def _bandwidth(name: str, x: torch.Tensor, ours: Callable[[], Any], peer: Callable[[], Any]) -> Row:
    result = ours().clone()
    torch.testing.assert_close(result, peer(), rtol=2e-2, atol=1e-6)
    copy = result.view(x.shape)
    contenders = {"ours": ours, "torch": peer, "device copy": lambda: copy.copy_(x)}
    samples = [{who: _on_device(call) for who, call in contenders.items()} for _ in range(_ROUNDS)]
    title = f"GPU {name}, {ROWS} x {COLS}, {2 * x.nbytes >> 20} MiB moved"
    BYTES[title] = 2 * x.nbytes
    return title, {who: statistics.median(each[who] for each in samples) for who in contenders}


def _on_device(call: Callable[[], Any]) -> float:
    """The GPU's seconds for each call, by CUDA events."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()  # Keeps the GPU busy while the timed calls are queued.
    start.record()
    for _ in range(_CALLS):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / _CALLS
