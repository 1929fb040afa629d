"""What `tfk doctor` looks at."""

import importlib
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

from .._build import Cache
from .._build.cache.prune import list_items
from .._errors import ToolchainError, problem_and_remedy, with_remedy
from .._loader import load_inline
from .._machine import arch, nvrtc_jobs, programs
from .._machine.arch import has_code_for
from .._machine.devices import Driver, read_driver
from .._machine.nvrtc import INSTALL_NVRTC, OLDEST_DRIVERS, find_nvrtc
from .._machine.toolkit import probe
from .._package import INCLUDE_FOLDER, STANDARD, __version__
from .._runtime.module import Module
from .cache import usage

_CPU_PROBE = """
int twice(int x) { return 2 * x; }
void add_one(tfk::cpu::In<float, "n"> x, tfk::cpu::Out<float, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) + 1;
}
"""
_CUDA_PROBE = """
static void Check(cudaError_t error) {
  if (error != cudaSuccess) TVM_FFI_THROW(RuntimeError) << cudaGetErrorString(error);
}
__device__ int result;
__global__ void Twice(int x) { result = 2 * x; }
int twice(int x, int gpu) {
  Check(cudaSetDevice(gpu));
  Check(cudaFree(nullptr));
  tfk::launch(Twice, 1, 1)(x);
  Check(cudaPeekAtLastError());
  Check(cudaMemcpyFromSymbol(&x, result, sizeof x));
  return x;
}
__global__ void AddOne(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x] + 1; }
void add_one(tfk::cuda::In<float, "n"> x, tfk::cuda::Out<float, "n"> y) {
  tfk::launch(AddOne, 1, x.size(0))(x.data(), y.data());
}
"""
_BARE_PROBE = """
using namespace tfk::cuda;
[[tfk::launch(1, n)]] __global__ void fill(int n, Out<float, "n"> y) { y(threadIdx.x) = 1; }
[[tfk::launch(1, x.size(0))]] __global__ void add_one(In<float, "n"> x, Out<float, "n"> y) {
  y(threadIdx.x) = x(threadIdx.x) + 1;
}
"""
_NVRTC_PROBE = b"""
#include <tfk/device/rtc.h>
__global__ void fill(tfk::cuda::Out<tfk::f16, "n"> y) { y(threadIdx.x) = 1; }
"""


class Finding(NamedTuple):
    name: str
    status: Literal["ok", "absent", "warning", "failed"]
    detail: str
    remedy: str | None = None


class CudaProbe(NamedTuple):
    module: Module
    gpu: int  # the first that it has code for


def examine() -> Iterator[Finding]:
    python = f"Python {platform.python_version()} ({sys.executable})"
    yield Finding("package", "ok", f"tvm-ffi-kernels {__version__}, {python}, {platform.machine()}")
    yield (cache := _attempt("cache", _cache))
    work = Cache().scratch if cache.status == "ok" else None  # TMPDIR may be noexec
    if os.environ.pop("TFK_NO_JIT", None):
        yield Finding("TFK_NO_JIT", "warning", "it is set, and is ignored for the probes below")
    tools = [_attempt("C++ compiler", _compiler), _attempt("ninja", _ninja)]
    yield from tools
    driver = read_driver()
    yield from driver_findings(driver)
    yield (nvrtc := nvrtc_finding(driver))
    cpu, cuda = None, []
    if all(each.status == "ok" for each in tools):
        # A folder of its own, so that the compilers do run, and nothing is left behind.
        with tempfile.TemporaryDirectory(dir=work) as folder:
            cpu = yield from _cpu_probe(folder)
            # With only a warning, NVRTC still builds all that does not include cuda_fp16.h.
            has_nvrtc = nvrtc.status in ("ok", "warning")
            if cpu and has_nvrtc:
                cuda.append((yield from _cuda_probe(folder, driver, "nvrtc")))
            if cpu:
                yield (toolkit := toolkit_finding(driver, has_nvrtc))
                if toolkit.status == "ok":
                    cuda.append((yield from _cuda_probe(folder, driver, "nvcc")))
    for name in ("numpy", "torch", "jax", "cupy"):
        yield _framework(name, cpu, [each for each in cuda if each])


def _attempt(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", check())
    except (ToolchainError, ValueError) as error:
        return _failure(name, error)


def _failure(name: str, error: Exception) -> Finding:
    return Finding(name, "failed", *problem_and_remedy(error))


def _cache() -> str:
    cache = Cache()
    remedy = "choose a folder with TFK_CACHE_DIR"
    try:
        cache.create()
        with tempfile.TemporaryFile(dir=cache.scratch, buffering=0) as file:
            file.write(b"probe")
    except OSError as error:
        problem = f"{cache.folder} cannot be written: {error.strerror}"
        raise with_remedy(ToolchainError, problem, remedy) from None
    if os.statvfs(cache.root).f_flag & os.ST_NOEXEC:
        problem = f"{cache.folder} is mounted noexec, so no library loads from it"
        raise with_remedy(ToolchainError, problem, remedy)
    return usage(cache, list_items(cache))


def _version_of(command: Sequence[str], remedy: str) -> str:
    try:
        done = subprocess.run([*command, "--version"], capture_output=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        problem = f"{shlex.join(command)} --version fails"
        raise with_remedy(ToolchainError, problem, remedy) from None
    return os.fsdecode(done.stdout)


def _compiler() -> str:
    remedy = "set CXX to a compiler that works, or unset it"
    try:
        command = programs.find_host_compiler().command
    except ToolchainError as error:
        if not os.environ.get("CXX"):
            raise
        raise with_remedy(ToolchainError, str(error), remedy) from None
    version = _version_of(command, remedy).partition("\n")[0]
    return f"{shlex.join(command)}: {version}"


def _ninja() -> str:
    path = programs.find_ninja()
    return f"{path}: {_version_of([path], 'run pip install --force-reinstall ninja').strip()}"


def driver_findings(driver: Driver | None) -> Iterator[Finding]:
    if driver is None:
        yield Finding("CUDA driver", "absent", "libcuda.so.1 was not found; CPU kernels need none")
    elif driver.error:
        remedy = "see what nvidia-smi says; in a container, start it with --gpus all"
        yield Finding("CUDA driver", "warning", f"it does not start: {driver.error}", remedy)
    else:
        yield Finding("CUDA driver", "ok", "for CUDA {}.{}".format(*driver.version))
    if driver and driver.names:
        lines = (f"{i}: {name} ({driver.archs[i]})" for i, name in enumerate(driver.names))
        yield Finding("GPUs", "ok", "\n".join(lines))
    else:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        setting = "" if visible is None else f" (CUDA_VISIBLE_DEVICES is {visible!r})"
        yield Finding("GPUs", "absent", f"none is visible{setting}")


def _cpu_probe(folder: str) -> Generator[Finding, None, Module | None]:
    try:
        module = load_inline(
            "probe", _CPU_PROBE, None, ["twice", "add_one"], build_directory=folder
        )
        _expect(module.twice(21), 42)
    except (RuntimeError, OSError, ValueError) as error:
        remedy = "set CXX to g++ 11 or later, or to a clang that has its standard library"
        yield _probe_failure("C++ probe", error, remedy)
        return None
    yield Finding("C++ probe", "ok", "built, loaded and called")
    return module


def _cuda_probe(
    folder: str, driver: Driver | None, compiler: Literal["nvcc", "nvrtc"]
) -> Generator[Finding, None, CudaProbe | None]:
    """Gives the probe if it has code for a GPU."""
    gpus = driver.archs if driver else ()
    name, source, tool = {
        "nvcc": ("CUDA probe", _CUDA_PROBE, "a toolkit that knows this GPU and this compiler"),
        "nvrtc": ("NVRTC probe", _BARE_PROBE, "an NVRTC that knows this GPU"),
    }[compiler]
    remedy = (
        f"use {tool} ({'CUDA_HOME, CXX' if compiler == 'nvcc' else INSTALL_NVRTC}), and see that "
        "TFK_CUDA_ARCHS or TORCH_CUDA_ARCH_LIST, if set, names this GPU"
    )
    outcome = "loaded, but not run"
    try:
        module = load_inline(
            "probe",
            cuda_sources=source,
            functions=["twice" if compiler == "nvcc" else "fill", "add_one"],
            cuda_archs=None if gpus else arch.from_environment() or arch.FALLBACK,
            cuda_compiler=compiler,
            build_directory=folder,
        )
        held = module.add_one.signatures[0].cuda_archs
        served = [i for i, gpu in enumerate(gpus) if has_code_for(held, gpu)]
        if served and compiler == "nvcc":
            _expect(module.twice(21, served[0]), 42)
            outcome = f"run on GPU {served[0]}"
        elif 0 in served:  # Only a framework's array can choose another GPU, or show the values.
            module.fill(2)
            outcome = "launched on GPU 0"
    except (RuntimeError, OSError, ValueError) as error:
        yield _probe_failure(name, error, remedy)
        return None
    detail = f"built for {', '.join(held)} and {outcome}"
    if others := [f"GPU {i} ({gpu})" for i, gpu in enumerate(gpus) if i not in served]:
        detail += f"; it has no code for {', '.join(others)}"
        yield Finding(name, "warning" if served else "failed", detail, remedy)
    else:
        yield Finding(name, "ok", detail if gpus else f"{detail}, as there is no GPU")
    return CudaProbe(module, served[0]) if served else None


def nvrtc_finding(driver: Driver | None) -> Finding:
    name = "NVRTC"
    try:
        nvrtc = find_nvrtc()
    except ToolchainError as error:
        problem, remedy = problem_and_remedy(error)
        return Finding(
            name, "absent", f"{problem}; bare kernels take nvcc, which is slower", remedy
        )
    detail = "{}: CUDA {}.{}".format(nvrtc.library, *nvrtc.version)
    options = [STANDARD, "-default-device", f"-I{INCLUDE_FOLDER}"]
    try:
        result = nvrtc_jobs.start(nvrtc, _NVRTC_PROBE, "probe.cu", options).wait()
    except ToolchainError as error:
        return _failure(name, error)
    if not result.succeeded:
        cause = next((line for line in result.log.splitlines() if "error" in line), "")
        return Finding(name, "failed", f"{detail}: {cause}", f"run {INSTALL_NVRTC}")
    if too_new := _too_new(name, detail, nvrtc.version[0], driver, "install the NVRTC of"):
        return too_new
    if nvrtc.include_folder is None:
        return Finding(name, "warning", f"{detail}, without cuda_fp16.h", f"run {INSTALL_NVRTC}")
    return Finding(name, "ok", f"{detail}; it compiled a kernel")


def toolkit_finding(driver: Driver | None, has_nvrtc: bool = False) -> Finding:
    name, has_gpu = "CUDA toolkit", bool(driver and driver.names)
    try:
        nvcc = programs.find_nvcc()
    except ToolchainError as error:
        # CUDA's runtime images name a real folder that has no nvcc.
        home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
        if home and not (has_nvrtc and os.path.isdir(home)):
            return _failure(name, error)
        if has_nvrtc:
            problem = problem_and_remedy(error)[0] if home else "no nvcc was found"
            detail = f"{problem}; bare kernels need none, but CUDA with host code does"
            return _failure(name, error)._replace(status="absent", detail=detail)
        return _failure(name, error)._replace(status="warning" if has_gpu else "absent")
    try:
        major = probe(nvcc, programs.find_host_compiler().compiler).major
        said = _version_of([nvcc], "set CUDA_HOME to a toolkit that works")
    except ToolchainError as error:
        return _failure(name, error)
    release = re.search(r"V(\d[\d.]+)", said)
    detail = f"{nvcc}: CUDA {release[1] if release else major}"
    return _too_new(name, detail, major, driver, "set CUDA_HOME to") or Finding(name, "ok", detail)


def _too_new(
    name: str, detail: str, major: int, driver: Driver | None, choose: str
) -> Finding | None:
    if not driver or not driver.names or driver.version[0] >= major:
        return None
    newer = f"{OLDEST_DRIVERS[major]} or later" if major in OLDEST_DRIVERS else "a newer one"
    remedy = f"update the driver to {newer}, or {choose} CUDA {driver.version[0]}"
    return Finding(name, "failed", f"{detail}, which is too new for the driver", remedy)


def _probe_failure(name: str, error: Exception, remedy: str) -> Finding:
    problem, own_remedy = problem_and_remedy(error)
    return Finding(name, "failed", problem.partition("\n")[0], own_remedy or remedy)


def _expect(got: object, expected: object) -> None:
    if got != expected:
        raise RuntimeError(f"the probe gave {got}, not {expected}")


def _framework(name: str, cpu: Module | None, cuda: Sequence[CudaProbe]) -> Finding:
    if find_spec(name) is None:
        return Finding(name, "absent", "not installed")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        package = importlib.import_module(name)
        passed = []
        on_gpu = [("cuda", each.module, each.gpu) for each in cuda]
        for device, module, index in [("cpu", cpu, 0), *on_gpu]:
            if module and (ones := _ones(package, device, index)) is not None:
                _expect(module.add_one(ones).tolist(), [2, 2])
                passed.append(device)
    except Exception as error:  # an import can raise anything
        cause = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        return Finding(name, "failed", cause, f"upgrade or reinstall {name}, or uninstall it")
    if cuda and "cuda" not in passed and name != "numpy":
        remedy = f"install a CUDA build of {name} that suits the driver"
        return Finding(name, "warning", f"{package.__version__}, which sees no GPU", remedy)
    tried = f"its arrays pass on {' and '.join(dict.fromkeys(passed))}" if passed else "not tried"
    return Finding(name, "ok", f"{package.__version__}; {tried}")


def _ones(package: Any, device: str, index: int) -> Any:
    match package.__name__, device:
        case "numpy", "cpu":
            return package.ones(2, "float32")
        case "cupy", "cuda":
            with package.cuda.Device(index):
                return package.ones(2, "float32")
        case "torch", _ if device == "cpu" or package.cuda.is_available():
            return package.ones(2, device=package.device(device, index))
        case "jax", _ if device == "cpu" or package.default_backend() == "gpu":
            return package.numpy.ones(2, "float32", device=package.devices(device)[index])
    return None
