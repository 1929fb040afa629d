"""The usual build, with each CUDA unit rewritten between the preprocessor and the compiler."""

import os
import zlib
from base64 import b64encode
from collections.abc import Sequence

from ..._codegen.simulator.rewriting import rewritten
from ..._codegen.simulator.unit import Unit as Preprocessed
from ..._codegen.simulator.views import merged
from ..._errors import BuildError
from ..._package import SOURCE_MARK
from ..compilers.interface import Unit
from ..compilers.simulator import Simulator
from ..pipeline import Pipeline, Plan
from ..request import Request
from ..target import Target
from ..unit_text import exports_file
from ..workspace import Workspace
from .stand_ins import write_stand_ins


class SimulatorPipeline(Pipeline):
    def __init__(
        self, request: Request, target: Target, workspace: Workspace, must_finish: bool
    ) -> None:
        super().__init__(request, target, workspace, must_finish)
        write_stand_ins(workspace)

    def _guess(self, units: Sequence[Unit]) -> list[Plan]:
        return []

    def _compile_commands(self, plans: Sequence[Plan]) -> list[list[str]]:
        commands = super()._compile_commands(plans)
        for unit, _, is_clang in plans:
            if isinstance(compiler := self._request.compiler_of[unit.source], Simulator):
                self._outputs("reading", compiler.views(unit, is_clang), [unit], [])
                self._workspace.write(unit.file + ".ii", self._rewritten(unit))
        return commands

    def _rewritten(self, unit: Unit) -> bytes:
        views = (self._workspace.read(unit.file + end) for end in (".host", ".device"))
        try:
            whole = Preprocessed(merged(*views))
            text = rewritten(whole)
        except BuildError as error:
            raise self._workspace.with_log(error) from None
        # A finding quotes its lines from this copy, which is in a pickle too and cannot go stale.
        own = b"".join(whole.text[start:end] for start, end in whole.own_parts())
        own = own.partition(os.fsencode(exports_file(unit)))[0]  # They borrow the user's lines.
        copy = SOURCE_MARK + b64encode(zlib.compress(own))
        return (
            text[1:]
            + b'\n__asm__(".pushsection .tfk_source\\n.asciz \\"%s\\"\\n.popsection");\n' % copy
        )
