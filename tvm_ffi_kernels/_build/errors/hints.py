"""The way out of the build failures that we recognise."""

import os
import re
import sys
from collections.abc import Mapping, Sequence

from ..._machine.programs import INSTALL_CUDA
from ..flags import library_names, paths_in
from ..request import Request
from ..target import arch_setting
from .libtorch import needs_libtorch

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
        r"cannot find -l:?(?:lib)?(?:cu|nv|npp|nccl)\w*",
        "CUDA's libraries are found, in the toolkit or in NVIDIA's pip packages, when the build "
        'has a CUDA source; else add the folder with extra_ldflags=["-L<folder>"]',
    ),
    (
        r"(?:cannot find|unable to find library) -l([^\s:]+)",
        r'lib\1 was not found; install it, or add its folder with extra_ldflags=["-L<folder>"]',
    ),
    (
        r"undefined reference to .__cudaRegisterLinkedBinary",
        'a library that you link holds relocatable device code; pass extra_cuda_cflags="-rdc=true"',
    ),
    (
        r"Unresolved extern function",
        'to call a device function of another file, pass extra_cuda_cflags="-rdc=true"',
    ),
    (
        r"LaunchLoaded<.*>::LaunchLoaded|no (?:instance|matching).*tfk::launch",
        "a launch takes a grid and a block, each a number or {x, y, z}, and then shared bytes",
    ),
    (
        r"dynamic initialization is not supported",
        "declare the constant, and those that it is made from, constexpr",
    ),
    (
        r"tfk_runs_on_the_gpu_only",
        "[[tfk::launch]] runs on the host; make what it calls constexpr or __host__ __device__",
    ),
    (
        r"is not part of tvm_ffi_kernels|tfk::detail::left_out::",
        "that part of TVM-FFI is left out, as docs/migrating.md says; export plain functions, and "
        "return an object as a std::shared_ptr",
    ),
    (
        r"undefined reference to .__tvm_ffi__cubin_(\w+?)(?:_end)?\b",
        r'TVM_FFI_EMBED_CUBIN(\1) needs its image; pass embed_cubin={"\1": image}',
    ),
    (
        r"undefined reference to .cu[A-Z]",
        'that is a function of CUDA\'s driver; pass extra_ldflags=["-lcuda"]',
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
        "CUDA's headers are found when the build has a CUDA source or embed_cubin, and the "
        "toolkit has them",
    ),
    (
        r"\b(?:torch|ATen|c10)/\S+\.h'?:? (?:No such file|file not found)",
        "kernels are built without torch's headers; use tvm_ffi_kernels.torch.load_inline, or "
        "take a tvm::ffi::TensorView or a typed parameter in place of a torch::Tensor",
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
        r"(?:unrecognized.*option|invalid value) '(?:-std=c\+\+20'|c\+\+20'|-fdiagnostics-column)",
        "this compiler is too old; set CXX to g++ 11 or later, or to a recent clang++",
    ),
    (
        r"type cannot cross the ABI",
        "a kernel takes and returns numbers, strings, dtypes, devices, tensors, functions, and "
        "Optional, Array, Tuple, Map or Variant of those (for std's, include "
        '<tvm/ffi/extra/stl.h>); for a pointer, take In<T, "n"> or Out<T, "n">, and to return a '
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
SILENT = "the compiler failed without a message"
_OUT_OF_MEMORY = (
    r"Killed signal terminated|: Killed$|died due to signal 9"
    r"|out of memory|virtual memory exhausted|std::bad_alloc"
)
_MISSING_HEADER = r"error: '?(.+?)'?:? (?:No such file|file not found)"
_MISSING_FROM_CUDA = (
    r"error: '?(?:(?:cub|cuda|thrust|cooperative_groups|nvtx3)/|cu(?:da_|blas|rand|Complex))\S*"
    r" (?:No such file|file not found)"
)
_MISSING_LIBRARY = r"(?:cannot find|unable to find library) -l([^\s:]+)"
_NEEDS_CPP20 = r"\b(?:In|Out|InOut)\b *<|\btfk::(?:cpu|cuda)\b"


def hints_for(
    summary: str, is_placed: bool, cuda_archs: Sequence[str], request: Request
) -> list[str]:
    """`is_placed` says that the error is at a line of source."""
    first_line, flags = summary.partition("\n")[0], request.flags_by_origin()
    if hint := _old_standard(summary, flags) or _in_the_environment(first_line):
        return [hint]
    if request.spec.has_torch_headers and (hint := needs_libtorch(summary)):
        return [hint]
    if request.spec.simulate and re.search(_MISSING_FROM_CUDA, first_line):
        return ["the simulator does not run this part of CUDA; put it under #ifndef TFK_SIMULATE"]
    hints = [] if is_placed else _rejected_flag(first_line, flags)
    origin = arch_setting(request.spec)[0] if cuda_archs else ""
    archs = ";".join(cuda_archs) + (f" (from {origin})" if origin not in ("", "cuda_archs") else "")
    for pattern, template in _HINTS:
        if match := re.search(pattern, first_line):
            return [*hints, match.expand(template.replace("{archs}", archs))]
    if not is_placed and (summary == SILENT or re.search(_OUT_OF_MEMORY, first_line)):
        hints.append(
            "the compiler was killed, most likely for lack of memory; lower MAX_JOBS, "
            "build for fewer architectures, or split the source"
        )
    return hints


def _old_standard(summary: str, flags: Mapping[str, Sequence[str]]) -> str | None:
    for origin, words in flags.items() if re.search(_NEEDS_CPP20, summary) else ():
        if old := re.search(r"-?-std[= ](?:c|gnu)\+\+(?:98|0\w|1\w)", " ".join(words)):
            return f"In, Out and InOut need C++20; remove {old[0]} from {origin}"
    return None


def _in_the_environment(first_line: str) -> str | None:
    """A header or a library that a build with conda's flags would have found."""
    variables: Sequence[str]
    if header := re.search(_MISSING_HEADER, first_line):
        names, usual, variables = [header[1]], "include", ("CPPFLAGS", "CXXFLAGS", "CFLAGS")
    elif library := re.search(_MISSING_LIBRARY, first_line):
        names, usual, variables = library_names(["-l" + library[1]]), "lib", ("LDFLAGS",)
    else:
        return None
    folders = {f: name for name in variables for f in paths_in(os.getenv(name, "").split())[0]}
    prefixes = filter(None, (os.getenv("CONDA_PREFIX"), sys.prefix))
    for folder in (*folders, *(f"{prefix}/{usual}" for prefix in prefixes)):
        if any(os.path.exists(f"{folder}/{name}") for name in names):
            why = (
                f", but {folders[folder]}, which names that, is not read"
                if folder in folders
                else ""
            )
            option = (
                f'extra_include_paths="{folder}"' if header else f'"-L{folder}" in extra_ldflags'
            )
            return f"it is in {folder}{why}; pass {option}"
    return None


def _rejected_flag(first_line: str, flags: Mapping[str, Sequence[str]]) -> list[str]:
    """Where a flag that the error quotes, whole or by its value, came from."""
    if re.search("undefined reference|multiple definition|" + _MISSING_LIBRARY, first_line):
        return []
    quoted = re.findall(r"""['"`]([^'"`]+)['"]|(?<!\S)(--?[A-Za-z][^\s:;,']*)""", first_line)
    for word in ("".join(each) for each in quoted):
        for origin, words in flags.items():
            for flag in words:
                if word in (flag, *re.split("[,=]", flag), *flag.split(",")):
                    return [f"{flag} comes from {origin}"]
    return []
