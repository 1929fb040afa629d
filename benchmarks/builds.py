"""Cold builds and cached loads, each in a new process."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from timing import Row

CHECKS = """
void add_one(tvm::ffi::TensorView x, tvm::ffi::TensorView y) {
  DLDataType f32{kDLFloat, 32, 1};
  TVM_FFI_ICHECK(x.ndim() == 1) << "x must be a vector";
  TVM_FFI_ICHECK(x.dtype() == f32) << "x must be float32";
  TVM_FFI_ICHECK(y.ndim() == 1) << "y must be a vector";
  TVM_FFI_ICHECK(y.dtype() == f32) << "y must be float32";
  TVM_FFI_ICHECK(x.size(0) == y.size(0)) << "x and y must have one size";
  float *from = static_cast<float*>(x.data_ptr()), *to = static_cast<float*>(y.data_ptr());
"""
PLAIN_CPP = CHECKS + "  for (int64_t i = 0; i < x.size(0); ++i) to[i] = from[i] + 1;\n}"
PLAIN_CUDA = f"""
__global__ void kernel(const float* x, float* y, int64_t n) {{
  int64_t i = blockIdx.x * int64_t{{blockDim.x}} + threadIdx.x;
  if (i < n) y[i] = x[i] + 1;
}}
{CHECKS}
  void* stream = TVMFFIEnvGetStream(x.device().device_type, x.device().device_id);
  int64_t n = x.size(0);
  kernel<<<(n + 255) / 256, 256, 0, static_cast<cudaStream_t>(stream)>>>(from, to, n);
}}"""
TYPED_CPP = """
using namespace tfk::cpu;
void add_one(In<float, "n"> x, Out<float, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) + 1;
}"""
TYPED_CUDA = """
using namespace tfk::cuda;
__global__ void kernel(In<float, "n"> x, Out<float, "n"> y) {
  int64_t i = blockIdx.x * int64_t{blockDim.x} + threadIdx.x;
  if (i < x.size(0)) y(i) = x(i) + 1;
}
void add_one(In<float, "n"> x, Out<float, "n"> y) {
  tfk::launch(kernel, (x.size(0) + 255) / 256, 256)(x, y);
}"""

OURS, APACHE = "tvm_ffi_kernels", "tvm_ffi.cpp"
_CACHE_VARIABLES = ("TFK_CACHE_DIR", "TVM_FFI_CACHE_DIR", "TORCH_EXTENSIONS_DIR")

# Prints the seconds that each `load_inline` call takes, which leaves out the package's import.
_SCRIPT = """
import time
from {package} import load_inline
for _ in range({calls}):
    start = time.perf_counter()
    load_inline("add_one", **{{"functions": ["add_one"], **{options!r}}}).add_one
    print(time.perf_counter() - start)
"""


def rows() -> list[Row]:
    found = _cold_rows("C++", "cpp_sources", PLAIN_CPP, TYPED_CPP, rounds=7)
    if shutil.which("nvcc"):
        found += _cold_rows("CUDA", "cuda_sources", PLAIN_CUDA, TYPED_CUDA, rounds=5)
    with tempfile.TemporaryDirectory() as folder:
        return [*found, *_warm_rows(folder)]


def _cold_rows(language: str, option: str, plain: str, typed: str, rounds: int) -> list[Row]:
    seconds = medians(
        {
            "plain": partial(cold, OURS, **{option: plain}),
            "typed": partial(cold, OURS, **{option: typed}),
            "apache": partial(cold, APACHE, **{option: plain}),
        },
        rounds,
    )
    return [
        (title, {"ours": seconds[kind], "apache-tvm-ffi": seconds["apache"]})
        for kind, title in [
            ("plain", f"build AddOne, {language}"),
            ("typed", f"build typed AddOne, {language}"),
        ]
    ]


def _warm_rows(folder: str) -> list[Row]:
    def whole_process(script: str) -> float:
        start = time.perf_counter()
        run_python(script, folder)
        return time.perf_counter() - start

    def loads(**options: object) -> dict[str, float]:
        """The second to last calls in a process whose cache is warm."""
        packages = {"ours": OURS, "apache-tvm-ffi": APACHE}
        for package in packages.values():
            seconds_to_load(package, folder, 1, options)
        # Files that were written a moment ago are read again, in case they are still changing.
        time.sleep(3)
        return {
            name: statistics.median(seconds_to_load(package, folder, 12, options)[1:])
            for name, package in packages.items()
        }

    headers = Path(folder, "headers")
    headers.mkdir()
    for i in range(1000):
        (headers / f"{i}.h").write_text(f"constexpr int k{i} = {i};\n")
    including = "".join(f'#include "{i}.h"\n' for i in range(1000)) + PLAIN_CPP
    found = [
        ("cached load", loads(cpp_sources=PLAIN_CPP)),
        (
            "cached load, 1,000 headers",
            loads(cpp_sources=including, extra_include_paths=[str(headers)]),
        ),
    ]
    script = partial(_SCRIPT.format, calls=1, options={"cpp_sources": PLAIN_CPP})
    processes = {
        "ours": partial(whole_process, script(package=OURS)),
        "import numpy": partial(whole_process, "import numpy"),
        "apache-tvm-ffi": partial(whole_process, script(package=APACHE)),
    }
    return [*found, ("import and cached load, whole process", medians(processes, 5))]


def medians(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    samples = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(sample[name] for sample in samples) for name in contenders}


def cold(package: str, **options: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return seconds_to_load(package, folder, 1, options)[0]


def seconds_to_load(
    package: str, cache: str, calls: int, options: Mapping[str, object]
) -> list[float]:
    script = _SCRIPT.format(package=package, calls=calls, options=options)
    return [float(line) for line in run_python(script, cache).split()]


def run_python(script: str, cache: str) -> str:
    caches = {variable: os.path.join(cache, variable) for variable in _CACHE_VARIABLES}
    # Both read this variable, so both build the same device code.
    env = {**os.environ, **caches, "TVM_FFI_CUDA_ARCH_LIST": "8.0"}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout
