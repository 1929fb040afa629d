"""The compilers. To add one, implement `interface.Compiler` and give it a route."""

from contextlib import suppress

from ..._errors import BuildError, ToolchainError
from ..._machine.programs import find_host_compiler
from ..spec import BuildSpec, Source
from .host import HostCompiler
from .interface import Compiler
from .nvcc import Nvcc


def routes_for(spec: BuildSpec) -> tuple[list[str], str | None]:
    """The compilers to try for the CUDA sources, in order, and why NVRTC is not among them."""
    if spec.simulate:
        return ["simulator"], None
    if not spec.has_cuda or spec.cuda_compiler == "nvcc":
        return ["nvcc"], None
    from .nvrtc import why_not

    if (reason := why_not(spec)) and spec.cuda_compiler:
        raise refusal_of_nvrtc(spec, reason)
    return ["nvcc"] if reason else ["nvrtc"] if spec.cuda_compiler else ["nvrtc", "nvcc"], reason


def refusal_of_nvrtc(spec: BuildSpec, reason: str) -> BuildError:
    return BuildError(f'{spec.name} cannot be built with cuda_compiler="nvrtc": {reason}')


def compilers_for(spec: BuildSpec, route: str) -> tuple[HostCompiler, dict[Source, Compiler]]:
    """The host compiler, which links, and that of each source."""
    for_cuda = host = HostCompiler(spec, find_host_compiler())
    if route == "nvrtc":
        from .nvrtc import Nvrtc

        for_cuda = Nvrtc(spec, host.program)
    elif route == "simulator":
        from .simulator import Simulator

        for_cuda = Simulator(spec, host.program)
    elif spec.has_cuda:
        for_cuda = Nvcc(spec, host.program)
    elif spec.cubins:
        from .cubins import HostWithToolkit

        with suppress(ToolchainError):  # The user's own flags may name CUDA's headers.
            host = HostWithToolkit(spec, host.program)
    return host, {each: for_cuda if each.language == "cuda" else host for each in spec.sources}
