"""How clangd reads a source."""

from .compilers.host import HostCompiler
from .compilers.interface import Unit
from .flags import preprocessor_flags
from .request import Request
from .spec import Source


def arguments(request: Request, unit: Unit) -> list[str]:
    """The command, less its file. With no toolkit clang cannot read CUDA, so it is given C++."""
    if request.route != "nvrtc" or unit.source.language != "cuda":
        return request.compiler_of[unit.source].editor_arguments(unit)
    spec = request.spec
    flags = preprocessor_flags(spec.cuda_cflags)
    host = HostCompiler(
        spec._replace(cflags=("-include", "tfk/detail/editor.h", *flags)), request.host.program
    )
    command = host.editor_arguments(unit._replace(source=Source("c++", unit.source.path)))
    headers = request.compiler_of[unit.source].homes().values()
    return [
        *command,
        *(f"-isystem{folder}" for folder in headers),
        *("-Wno-attributes", "-x", "c++"),
    ]
