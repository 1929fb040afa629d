"""The way out of the build failures that we recognise."""

import os
import re
from collections.abc import Sequence

from ..._machine.programs import INSTALL_CUDA, which

# (a pattern for the error as we show it, the hint, which may use the pattern's groups)
_HINTS = (
    (
        r"No space left|Disk quota exceeded|File size limit|File too large",
        "the cache's disk is full; free some room, or choose another folder with TFK_CACHE_DIR",
    ),
    (
        r"Unsupported \.version",
        f"this toolkit mixes versions of nvcc and nvvm; {INSTALL_CUDA} installs a matched set",
    ),
    (
        r"(?:requires|needs) \.target sm_(\d+)(\d)([af]?)",
        r'this needs a newer architecture than {archs}; pass cuda_archs="\1.\2\3", '
        "or guard the code with __CUDA_ARCH__",
    ),
    (
        r"'wgmma.*not supported on \.target|'setmaxnreg.*not supported on \.target",
        'this instruction is specific to an architecture; pass cuda_archs="9.0a", not {archs}',
    ),
    (
        r"not supported on \.target",
        "this needs a newer or a specific architecture, such as 9.0a or 10.0f, and the build is "
        "for {archs}; pass cuda_archs",
    ),
    (
        r'identifier "(__\w+)" is undefined',
        r"if \1 is an intrinsic, it needs its header, or a newer architecture than {archs} "
        "in cuda_archs",
    ),
    (
        r"Unsupported gpu architecture",
        "this nvcc cannot build for {archs}; `nvcc --list-gpu-code` shows what it can",
    ),
    (
        r"cannot find -lcuda\b",
        "this toolkit has no stub of the driver; link the driver itself with -l:libcuda.so.1",
    ),
    (
        r"(?:cannot find|unable to find library) -l([^\s:]+)",
        r'lib\1 was not found; install it, or add its folder with extra_ldflags=["-L<folder>"]',
    ),
    (
        r"undefined reference to .__cudaRegisterLinkedBinary",
        "device code is not linked across files; drop -rdc, and define device functions in headers",
    ),
    (
        r"undefined reference to .(?:omp_|GOMP_|__kmpc_)",
        "pass openmp=True",
    ),
    (
        r"undefined reference to [`']([^']+)",
        r"\1 is declared but never defined; add the source that defines it, "
        "or its library to extra_ldflags",
    ),
    (
        r"'omp\.h' file not found",
        "clang needs its OpenMP package for this; install libomp-dev, or set CXX=g++",
    ),
    (
        r"\bcuda(?:_\w+)?\.h'?:? (?:No such file|file not found)",
        "CUDA's headers are found when the build has a CUDA source, and the toolkit has them",
    ),
    (
        r"\b(?:torch|ATen|c10)/\S+\.h'?:? (?:No such file|file not found)",
        "kernels are built without torch's headers; take a tvm::ffi::TensorView or a typed "
        "parameter in place of a torch::Tensor",
    ),
    (
        r"\.(?:h|hh|hpp|hxx|cuh|inc|inl)'?:? (?:No such file|file not found)",
        "add the header's folder to extra_include_paths",
    ),
    (
        r"""["']cuda["'] is ambiguous""",
        "write `using namespace tfk::cuda;`: `using namespace tfk;` makes `cuda` ambiguous",
    ),
    (
        r"'__(?:global|device|host)__'|'(?:threadIdx|blockIdx)'",
        "CUDA code goes in cuda_sources, a .cu file or a `%%kernel cuda` cell",
    ),
    (
        r"(?:unrecognized command.line option|unknown argument:|Unknown option) '-[^']* ",
        'each item of a list of flags is one argument; write ["-O2", "-g"], not ["-O2 -g"]',
    ),
    (
        r"(?:unrecognized.*option|invalid value) '(?:-std=c\+\+20|c\+\+20|-fdiagnostics-column)",
        "this compiler is too old; set CXX to g++ 11 or later, or to a recent clang++",
    ),
    (
        r"type cannot cross the ABI",
        "a kernel takes and returns numbers, strings, dtypes, devices, tensors, and Optional, "
        'Array or Tuple of those; for a pointer, take In<T, "n"> or Out<T, "n">, and to return a '
        "tensor, use an Out or a tvm::ffi::Tensor",
    ),
    (
        r"read-only location$|operator\(\).* returns a const value",
        "an In, or a span of const, cannot be written; declare it Out or InOut",
    ),
    (
        r"stray '\\37[67]'|UTF-16",
        "the file is saved as UTF-16, which compilers do not read; save it as UTF-8",
    ),
)
_OUT_OF_MEMORY = (
    r"(?:Killed|Terminated) signal terminated|: Killed|died due to signal 9"
    r"|out of memory|virtual memory exhausted|std::bad_alloc"
)


def hint_for(summary: str, cuda_archs: Sequence[str]) -> str | None:
    archs = ";".join(cuda_archs)
    first_line = summary.partition("\n")[0]
    for pattern, hint in _HINTS:
        if match := re.search(pattern, first_line):
            return match.expand(hint.replace("{archs}", archs))
    if re.search(_OUT_OF_MEMORY, first_line) or "without a message" in first_line:
        return (
            "the compiler was killed, most likely for lack of memory; lower MAX_JOBS, "
            "build for fewer architectures, or split the source"
        )
    return None


def rejected_host_compiler(output: str) -> str | None:
    """A message that names what would do, if nvcc refused the host compiler."""
    if match := re.search(r"unsupported GNU version! gcc versions later than (\d+)", output):
        family, newest = "g++", int(match[1])
    elif match := re.search(r"unsupported clang version!.* less than (\d+)", output):
        family, newest = "clang++", int(match[1]) - 1
    else:
        return None
    candidates = (f"{family}-{version}" for version in range(newest, 10, -1))
    installed = next(filter(which, candidates), None)
    remedy = f"set CXX={installed}" if installed else f"install {family}-{newest} and set CXX to it"
    return (
        f"nvcc does not accept the host compiler ({os.environ.get('CXX') or 'c++'}): it takes "
        f"{family} {newest} or older; {remedy}, or use a newer CUDA toolkit"
    )
