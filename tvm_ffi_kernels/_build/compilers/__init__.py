"""The compilers. To add one, implement `interface.Compiler` and list it in `_KINDS`."""

from ..._machine.programs import find_host_compiler
from ..spec import BuildSpec, Source
from .host import HostCompiler
from .interface import Compiler
from .nvcc import Nvcc

_KINDS: tuple[type[Compiler], ...] = (Nvcc, HostCompiler)  # a source goes to the first to take it


def compilers_for(spec: BuildSpec) -> tuple[HostCompiler, dict[Source, Compiler]]:
    """The host compiler, which links, and that of each source."""
    host = HostCompiler(spec, find_host_compiler())
    made: dict[type[Compiler], Compiler] = {HostCompiler: host}
    chosen = {}
    for source in spec.sources:
        kind = next(kind for kind in _KINDS if kind.takes(source, spec))
        chosen[source] = made[kind] = made.get(kind) or kind(spec, host.program)
    return host, chosen
