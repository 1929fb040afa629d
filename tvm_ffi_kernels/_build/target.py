"""The CPU and the GPUs that a binary is built for."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from .._machine import arch, cpu
from .spec import BuildSpec


class Target(NamedTuple):
    cpu_features: Sequence[str]  # what -march=native stands for; empty if no unit uses it
    cuda_archs: Sequence[str] = ()
    gpus: Sequence[str] = ()  # unless architectures were named: those that they follow
    held_archs: Sequence[str] = ()  # from the compiler: `cuda_archs`, and what flags add to them

    def difference(self, built: "Target") -> str | None:
        """Why a binary that was built for `built` cannot serve."""
        # Only the compiler knows what it builds for a GPU, so the same GPUs are enough.
        is_for_these_gpus = self.gpus and tuple(built.gpus) == self.gpus
        if not is_for_these_gpus and tuple(built.cuda_archs) != self.cuda_archs:
            held, wanted = ";".join(built.cuda_archs), ";".join(self.cuda_archs)
            return f"it is for the CUDA architectures {held}, not {wanted}"
        if features := set(built.cpu_features) ^ set(self.cpu_features):
            return f"it is for another CPU, which differs in {' '.join(sorted(features))}"
        return None


def target_of(spec: BuildSpec) -> Target:
    features = _cpu_features(spec)
    if not spec.has_cuda:
        return Target(features)
    if named := named_archs(spec):
        return Target(features, named)
    if spec.simulate:
        return Target(features, arch.FALLBACK)
    from .._machine import devices

    gpus = arch.parse(spec.gpus or devices.gpu_archs())
    return Target(features, gpus or arch.FALLBACK, gpus)


def named_archs(spec: BuildSpec) -> tuple[str, ...]:
    return arch_setting(spec)[1]


def arch_setting(spec: BuildSpec) -> tuple[str, tuple[str, ...]]:
    """The setting that names the architectures, and those. Empty if none does."""
    flags = {"extra_cuda_cflags": spec.cuda_cflags, **arch.nvcc_settings()}
    origin = next((name for name, words in flags.items() if arch.split_flags(words)[0]), "")
    if spec.cuda_archs:
        return "cuda_archs", spec.cuda_archs
    if origin:
        return origin, arch.split_flags([word for words in flags.values() for word in words])[0]
    return ("", ()) if spec.gpus else (arch.variable() or "", arch.from_environment())


def chooses_cpu(flags: Sequence[str]) -> bool:
    return any("-march=" in flag or "-mcpu=" in flag for flag in flags)


def _cpu_features(spec: BuildSpec) -> tuple[str, ...]:
    outside = [os.environ.get("CXX", "")]
    flags = (*spec.cflags, *spec.cuda_cflags, *outside)
    if any("-march=native" in flag or "-mcpu=native" in flag for flag in flags):
        if spec.portable:
            raise ValueError(
                "a library for other machines cannot be built with -march=native; "
                "name a level that they all have, such as -march=x86-64-v3"
            )
    elif spec.portable or all(chooses_cpu([*spec.flags_for(s), *outside]) for s in spec.sources):
        return ()
    return cpu.cpu_features()
