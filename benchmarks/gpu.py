"""On a GPU: what a launch costs the host, and the examples' bandwidth. Needs torch for CUDA."""

from __future__ import annotations

import re
import statistics
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from bare import ADD_ONE
from timing import Row, per_call

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels.torch import op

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
RAW_ADD_ONE = r"""
extern "C" __global__ void add_one(const float* x, float* y, long long n) {
  long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] + 1;
}
"""

Contenders = dict[str, tuple[str, dict[str, Any]]]


def rows() -> list[Row]:
    if not torch.cuda.is_available():
        raise RuntimeError(f"torch {torch.__version__} sees no GPU")
    files = [EXAMPLES / f"{name}.cu" for name in ("add_one", "rms_norm", "softmax", "transpose")]
    functions = ["add_one", "rms_norm<float>", "rms_norm<tfk::bf16>", "softmax", "transpose"]
    ours = tfk.load("examples", files, functions)
    return [*_launch_rows(ours), *_bare_launch_rows(), *_bandwidth_rows(ours), *_compiler_rows()]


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
        found.append(_launch(f"launch, 2 {name} tensors", contenders, y))
    return found


def _bare_launch_rows() -> list[Row]:
    def load(source: str) -> Any:
        return tfk.load_inline("bare", None, source, ["add_one"], cuda_compiler="nvrtc").add_one

    typed = load(ADD_ONE.format(template="", block=256, step=1))
    x, y = (torch.zeros(256, device="cuda") for _ in range(2))
    scope = {"f": typed, "operator": op(typed), "add": torch.add, "x": x, "y": y}
    in_place = {"ours": ("f(x, y)", scope), "torch.add": ("add(x, 1, out=y)", scope)}
    if find_spec("triton"):
        kernel = import_module("triton_add_one").add_one
        in_place["Triton"] = "f[(1,)](x, y, 256, BLOCK=256)", {**scope, "f": kernel}
    else:
        print("Triton is left out, as it is not installed")
    allocating = {
        "ours": ("operator(x)", scope),
        "the bare call": ("f(x)", scope),
        "torch.add": ("add(x, 1)", scope),
    }
    found = [
        _launch("launch a bare kernel, 2 torch tensors", in_place, y),
        _launch("launch it as a torch operator, making its output", allocating, None),
    ]
    if not find_spec("cupy"):
        print("CuPy's RawKernel is left out, as cupy is not installed")
        return found
    cupy = import_module("cupy")
    x, y = (cupy.zeros(256, dtype=cupy.float32) for _ in range(2))
    scope = {"x": x, "y": y, "n": cupy.int64(256)}
    raw = {
        "ours": ("f(x, y, 256, grid=1, block=256)", {**scope, "f": load(RAW_ADD_ONE)}),
        "RawKernel": (
            "f((1,), (256,), (x, y, n))",
            {**scope, "f": cupy.RawKernel(RAW_ADD_ONE, "add_one")},
        ),
    }
    return [*found, _launch("launch a kernel of pointers, 2 cupy tensors", raw, y)]


def _launch(title: str, contenders: Contenders, y: Any) -> Row:
    """Each writes ones to `y`, or returns them if that is None."""
    for who, (statement, scope) in contenders.items():
        if y is not None:
            y[...] = 0
        returned = eval(statement, scope)
        if float((returned if y is None else y).min()) != 1:
            raise RuntimeError(f"{who} gives a wrong result in: {title}")
    seconds = per_call(contenders)
    torch.cuda.synchronize()
    return title, seconds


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
    return _moving(name, x, {"ours": ours, "torch": peer, "device copy": lambda: copy.copy_(x)})


def _compiler_rows() -> list[Row]:
    """The examples' kernels from each compiler, launched as their own host code would."""
    x, w = torch.randn(ROWS, COLS, device="cuda"), torch.randn(COLS, device="cuda")
    half, half_w = x.bfloat16(), w.bfloat16()
    rms_norm, row_a_block = torch.nn.functional.rms_norm, {"grid": ROWS, "block": 256}
    return [
        _by_compiler(
            "add_one",
            "AddOne",
            lambda f, y: f(x, y, x.numel(), True, grid=x.numel() // 1024, block=256),
            x + 1,
        ),
        _by_compiler(
            "rms_norm",
            "RmsNorm<float, 4>",
            lambda f, y: f(x, w, y, COLS // 4, 1e-6, **row_a_block),
            rms_norm(x, [COLS], w, 1e-6),
        ),
        _by_compiler(
            "rms_norm",
            "RmsNorm<tfk::bf16, 8>",
            lambda f, y: f(half, half_w, y, COLS // 8, 1e-6, **row_a_block),
            rms_norm(half, [COLS], half_w, 1e-6),
        ),
        _by_compiler(
            "softmax",
            "Softmax<4>",
            lambda f, y: f(x, y, COLS // 4, **row_a_block),
            torch.softmax(x, -1),
        ),
        _by_compiler(
            "transpose",
            "TransposeTiles",
            lambda f, y: f(x, y, COLS // 32, grid=x.numel() // 32**2, block=(32, 8)),
            x.T.contiguous(),
        ),
    ]


def _by_compiler(
    example: str, kernel: str, call: Callable[[Any, torch.Tensor], Any], expected: torch.Tensor
) -> Row:
    source, y = _device_code(example), torch.empty_like(expected)
    contenders = {}
    for compiler in ("nvrtc", "nvcc"):
        module = tfk.load_inline(example, None, source, [kernel], cuda_compiler=compiler)
        contenders[compiler] = partial(call, getattr(module, kernel.partition("<")[0]), y)
        y.fill_(torch.nan)
        contenders[compiler]()
        torch.testing.assert_close(y, expected, rtol=2e-2, atol=1e-6)
    return _moving(f"{kernel} from NVRTC", y, contenders)


def _device_code(example: str) -> str:
    """All before its first host function, with parameters that Python can pass."""
    text = (EXAMPLES / f"{example}.cu").read_text()
    text = re.split(r"(?m)^(?:template <.*>\n)?(?:void|bool) ", text)[0]
    typed = 'In<float, "rows cols", tfk::strided> x, Out<float, "cols rows"> y'
    return text.replace("namespace {", "").replace("Source x, Destination y", typed)


def _moving(name: str, x: torch.Tensor, contenders: dict[str, Callable[[], Any]]) -> Row:
    """Each reads as many bytes as `x` has, and writes as many."""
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
