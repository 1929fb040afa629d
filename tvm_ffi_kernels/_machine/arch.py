"""CUDA architectures: from what people type to one spelling, and from that to nvcc's flags.

The one spelling is "9.0", "9.0a" or "10.0f", with "+PTX" where PTX is embedded too.
"""

import os
import re
from collections.abc import Collection, Iterable, Sequence

from .._errors import with_remedy

FALLBACK = ("8.0+PTX",)
_VARIABLES = ("TFK_CUDA_ARCHS", "TVM_FFI_CUDA_ARCH_LIST", "TORCH_CUDA_ARCH_LIST")
_NVCC_OPTIONS = (
    "-arch",
    "--gpu-architecture",
    "-gencode",
    "--generate-code",
    "-code",
    "--gpu-code",
)
_SPELLING = r"(sm_?|compute_)?(\d\d?)\.?(\d)([af]?)(\+ptx)?"
# TORCH_CUDA_ARCH_LIST may hold these.
_GENERATIONS = {
    "turing": "7.5",
    "ampere": "8.0 8.6",
    "ada": "8.9",
    "hopper": "9.0",
    "blackwell": "10.0 12.0",
}


def parse(value: object, origin: str = "cuda_archs") -> tuple[str, ...]:
    """Sorted and without repeats. Empty for None or "native": the visible GPUs decide."""
    if value is None:
        return ()
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    has_ptx: dict[tuple[int, int, str], bool] = {}
    for item in items:
        for typed in str(item).replace(";", " ").replace(",", " ").split():
            word = typed.lower()
            if word == "native":
                continue
            if generation := _GENERATIONS.get(word.removesuffix("+ptx")):
                word = generation + "+ptx"
            for spelling in word.split():
                match = re.fullmatch(_SPELLING, spelling)
                if match is None or int(match[2]) < 3:
                    problem = f"{origin} holds {typed!r}, which is no CUDA architecture"
                    remedy = 'write one as "9.0", "90", "sm_90", "9.0a" or "9.0+PTX"'
                    raise with_remedy(ValueError, problem, remedy)
                arch = int(match[2]), int(match[3]), match[4]
                has_ptx[arch] = has_ptx.get(arch) or bool(match[5]) or match[1] == "compute_"
    return tuple(
        f"{major}.{minor}{suffix}{'+PTX' if ptx else ''}"
        for (major, minor, suffix), ptx in sorted(has_ptx.items())
    )


def variable() -> str | None:
    """The environment variable that names architectures."""
    return next((name for name in _VARIABLES if os.environ.get(name, "").strip()), None)


def from_environment() -> tuple[str, ...]:
    return parse(os.environ[name], name) if (name := variable()) else ()


def number(arch: str) -> tuple[int, int]:
    major, minor = arch.removesuffix("+PTX").rstrip("af").split(".")
    return int(major), int(minor)


def digits(arch: str) -> str:
    """As compilers spell it after `sm_`, such as "90a"."""
    return arch.removesuffix("+PTX").replace(".", "")


def for_gpu(gpu: str, known: Sequence[str]) -> str | None:
    """What to build for a GPU, of the sorted architectures that nvcc knows; None if too old."""
    earlier = [arch for arch in known if number(arch) <= number(gpu)]
    if not earlier:
        return None
    return gpu if number(earlier[-1]) == number(gpu) else earlier[-1] + "+PTX"


def split_flags(flags: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """The architectures that the user's own nvcc flags choose, and the flags less those."""
    if not flags:
        return (), []
    words, others = [], []
    for previous, flag in zip(("", *flags), flags, strict=False):
        if previous in _NVCC_OPTIONS or flag.partition("=")[0] in _NVCC_OPTIONS:
            # In `arch=compute_90,code=sm_90` only the code is embedded.
            chosen = flag.rpartition("code=")[2]
            found = re.findall(r"(?:sm|compute)_\d+[af]?", chosen.replace("lto_", "sm_"))
            is_shorthand = "-arch" in previous + flag
            words += [word + "+ptx" if is_shorthand else word for word in found]
        else:
            others.append(flag)
    return parse(words, "extra_cuda_cflags"), others


def nvcc_flags(archs: Sequence[str], lto: bool = False) -> list[str]:
    flags = []
    for arch in archs:
        number = digits(arch)
        code = f"[sm_{number},compute_{number}]" if arch.endswith("+PTX") else f"sm_{number}"
        flags.append(f"-gencode=arch=compute_{number},code={f'lto_{number}' if lto else code}")
    return flags


def has_code_for(archs: Collection[str], gpu: str) -> bool:
    """Whether code built for `archs`, such as "8.0+PTX", runs on a GPU such as "9.0"."""
    major, minor = number(gpu)
    for arch in archs:
        name = arch.removesuffix("+PTX")
        built = number(arch)
        if name.endswith("a"):
            runs = built == (major, minor)
        elif name.endswith("f") or name == arch:
            runs = built[0] == major and built[1] <= minor
        else:
            runs = built <= (major, minor)
        if runs:
            return True
    return False


def nvcc_settings() -> dict[str, list[str]]:
    """The flags that nvcc takes from the environment, by the variable."""
    names = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
    return {name: os.environ.get(name, "").split() for name in names}
