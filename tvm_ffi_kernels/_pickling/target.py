"""What a binary needs of a CPU and a GPU, and whether this machine has it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from .._machine import hardware
from .._machine.arch import number

# What each level of x86-64 adds, by the names in /proc/cpuinfo.
_LEVELS = {
    "x86-64-v2": "cx16 lahf_lm popcnt sse4_1 sse4_2 ssse3",
    "x86-64-v3": "abm avx avx2 bmi1 bmi2 f16c fma movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}


def features_in_flags(flags: Iterable[str]) -> list[str]:
    """The CPU features that flags such as -mavx2 and -march=x86-64-v3 ask for."""
    words = [word for flag in flags for word in re.findall(r"(?<![^=, ])-m([^, ]+)", flag)]
    level = max((word[5:] for word in words if word[5:] in _LEVELS), default="")
    features = {name for each in _LEVELS if each <= level for name in _LEVELS[each].split()}
    spelled = set(map(_letters, words))
    known = [*hardware.cpu_features(), *" ".join(_LEVELS.values()).split()]
    return sorted(features.union(name for name in known if _letters(name) in spelled))


def missing_features(needed: Iterable[str]) -> str:
    """Those that this CPU lacks, in words; empty if it has them all."""
    missing = sorted(set(needed).difference(hardware.cpu_features()))
    return " ".join(missing[:8]) + (f" and {len(missing) - 8} more" if len(missing) > 8 else "")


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


def _letters(name: str) -> str:
    """Compilers write sse4.1 and avx512vnni where the kernel writes sse4_1 and avx512_vnni."""
    return re.sub(r"[-._]", "", name)
