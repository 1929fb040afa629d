"""Compiles the host's side of a source of bare kernels, unless the cache has that same text's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ..cache.entries import key_name
from ..cache.inputs import Inputs, digest, digest_of, is_inside, merged, read
from ..compilers.host import FIRST_HEADER, FIRST_HEADER_TEXT
from ..compilers.nvrtc import STAND_INS
from ..dependencies.units import unit_inputs
from ..dependencies.watch import Watch
from ..ninja import Outcome
from ..pipeline import Scanned
from ..spec import Source
from ..unit_text import Generated, exports_file, exports_text, prelude_text
from ..workspace import Workspace

_KEYWORDS = b"""
#define __host__
#define __device__
#define __constant__
#define __shared__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
"""


@contextmanager
def compiling(
    workspace: Workspace, watch: Watch, scanned: Scanned, host_text: bytes, export_code: str
) -> Iterator[Callable[[], Inputs | Outcome]]:
    """Gives a function that waits for the object's inputs, or else for the compiler's failure."""
    request, unit = watch.request, scanned.unit
    headers = ["tfk/detail/driver_launch.h", "tfk/device/agreement.h", *scanned.scan["std_headers"]]
    text = prelude_text(request, unit, headers) + _KEYWORDS + host_text
    text += f'\n#include "{exports_file(unit)}"\n'.encode()
    exports = exports_text(Generated(export_code=export_code))
    roots = request.roots_of([], ())
    options = request.describe_options((), roots), request.spec.late, unit.target.cpu_features
    key = digest_of(digest(text + exports), options, request.host.identity())
    name, output = key_name("launcher", key), unit.file + ".o"

    for entry in workspace.cache.entries("objects", name):
        known = entry.record["inputs"], roots
        if not (request.difference(*known) or request.doubts(*known)) and entry.is_intact():
            entry.note_use()
            workspace.write(output, read(entry.path))
            yield partial(merged, [entry.record["inputs"]], roots.locate)
            return

    workspace.write(FIRST_HEADER, FIRST_HEADER_TEXT)
    workspace.write(unit.file, text)
    workspace.write(exports_file(unit), exports)
    compiler, invocation = request.compiler_of[unit.source], scanned.invocation
    command = compiler.compile(unit, invocation.is_clang, threads=1)

    def finish() -> Inputs | Outcome:
        (outcome,) = wait()
        assert outcome
        if not outcome.succeeded:
            return outcome
        own = [*unit.roots.user.values(), STAND_INS]
        folders = [f for f in invocation.search_path if not any(is_inside(f, o) for o in own)]
        bare = unit._replace(source=Source("c++", pieces=((name, ""),)), key=key, roots=roots)
        files = compiler.files_read(unit, output)
        found = unit_inputs(watch, bare, invocation._replace(search_path=folders), files, headers)
        facts = {"inputs": merged([watch.marked(found)], roots.spell)}
        workspace.publish("objects", name, workspace.read(output), facts)
        return found

    with workspace.start("launcher", [command]) as wait:
        yield finish
