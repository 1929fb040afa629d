"""From what a compiler said to the error or the warning that the user sees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..cache.inputs import Inputs
    from ..compilers.interface import Unit
    from ..compilers.messages import Diagnostics
    from ..request import Request
    from ..workspace import Workspace


def error_of(
    workspace: Workspace,
    request: Request,
    output: str,
    units: Sequence[Unit],
    parts: Sequence[Inputs],
) -> Exception:
    from .diagnostics import Reader

    compiler = request.compiler_of[units[0].source] if units else request.host
    return workspace.with_log(Reader(units, parts).error(compiler.diagnostics(output), request))


def warnings_of(said: Diagnostics, unit: Unit, inputs: Inputs) -> list[str]:
    if not said.of("warning"):
        return []
    from .diagnostics import Reader

    return Reader([unit], [inputs]).warnings(said)
