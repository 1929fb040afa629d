"""A library that is built for other machines."""

import os
import re
import warnings
from collections.abc import Sequence

from .._build import BuildSpec, Library, obtain
from .._errors import BuildError, CompilerWarning, ToolchainError
from .._machine import arch, nvrtc_jobs
from .._machine.nvrtc import find_nvrtc
from .._machine.programs import find_nvcc
from .._machine.toolkit import known_archs
from .._runtime.module import Module

# Code for one of these runs on the rest of its generation, and the last one's PTX on later ones.
_GENERATIONS = ("7.5", "8.0", "9.0", "10.0", "12.0")
_NATIVE = r"(?:-march|-mcpu|-arch|--gpu-architecture)[= ]native"


def spec_of(module: object, cuda_archs: object) -> BuildSpec:
    """The spec of a loaded module, which must still describe what was loaded."""
    if not isinstance(module, Module) or module.__tfk__.library is None:
        raise TypeError(
            f"build_wheel takes a module from load or load_inline, which knows its sources; "
            f"{module!r:.80} is not one"
        )
    built: Library = module.__tfk__.library
    spec = built.spec
    if instances := module.__tfk__.instances:
        held = (each for each, loaded in list(instances.loaded.items()) if loaded.__tfk__.held)
        spec = spec._replace(instances=tuple(sorted(held, key=repr)))
    if edit := built.edit():
        raise ValueError(
            f"{edit} since {spec.name} was loaded; load it again, so that the wheel holds what "
            "you have tried"
        )
    if chosen := arch.parse(cuda_archs):
        others = arch.split_flags(spec.cuda_cflags)[1]
        return spec._replace(cuda_archs=chosen, cuda_cflags=tuple(others))
    return spec


def build(spec: BuildSpec, cache_folder: str | None = None, verbose: bool = False) -> Library:
    if spec.simulate:
        raise ValueError(
            f"{spec.name} is simulated, but a wheel holds code for a GPU; load it without "
            "simulate, and unset TFK_SIMULATE"
        )
    _refuse_native(spec)
    is_default = spec.has_cuda and not (
        spec.cuda_archs or arch.split_flags(spec.cuda_cflags)[0] or arch.from_environment()
    )
    if is_default:
        spec = spec._replace(cuda_archs=default_archs(spec.cuda_compiler))
    try:
        library = obtain(spec._replace(portable=True), cache_folder, verbose)
    except BuildError as error:
        if is_default:
            error.add_note(f"This is for {';'.join(spec.cuda_archs)}; cuda_archs chooses others.")
        raise
    for text in library.warnings:
        warnings.warn(text, CompilerWarning, stacklevel=2)
    return library


def default_archs(cuda_compiler: str = "") -> tuple[str, ...]:
    """Every generation that this nvcc, or else NVRTC, knows. Users' GPUs may differ from ours."""
    compiler, known = _known_archs(cuda_compiler)
    known = [each for each in known if each in _GENERATIONS]
    if not known:
        raise ToolchainError(f"{compiler} lists no architecture that we know; give cuda_archs")
    return (*known[:-1], known[-1] + "+PTX")


def _known_archs(cuda_compiler: str) -> tuple[str, Sequence[str]]:
    errors = []
    for route in [cuda_compiler] if cuda_compiler else ["nvcc", "nvrtc"]:
        try:
            if route == "nvcc":
                return (nvcc := find_nvcc()), known_archs(nvcc)
            return (nvrtc := find_nvrtc()).library, nvrtc_jobs.known_archs(nvrtc)
        except ToolchainError as error:
            errors.append(error)
    raise errors[0]


def _refuse_native(spec: BuildSpec) -> None:
    variables = ("CXX", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS") if spec.has_cuda else ("CXX",)
    places = {
        "extra_cflags": " ".join(spec.cflags),
        "extra_cuda_cflags": " ".join(spec.cuda_cflags),
        "extra_ldflags": " ".join(spec.ldflags),
        **{name: os.environ.get(name, "") for name in variables},
    }
    for place, flags in places.items():
        if found := re.search(_NATIVE, flags):
            is_cpu = found[0].startswith("-m")
            way_out = "a level such as -march=x86-64-v3" if is_cpu else "the GPUs in cuda_archs"
            raise ValueError(
                f"{place} holds {found[0]}, but a wheel runs on other machines; remove it, or "
                f"name {way_out}"
            )
