"""Our headers, precompiled, since reading them is half of a small instance's compile.

One cache entry serves every source that has the same flags. It stands in for FIRST_HEADER, which
g++ reads as usual if it finds the precompiled one unfit.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..cache.entries import key_name
from ..cache.inputs import Inputs, digest_of, merged
from ..compilers.host import FIRST_HEADER, FIRST_HEADER_TEXT, records_paths
from ..compilers.interface import Unit
from ..dependencies.units import Invocation, unit_inputs
from ..dependencies.watch import Watch
from ..spec import Source
from ..unit_text import prelude_text
from ..workspace import Workspace

PRECOMPILED = FIRST_HEADER + ".gch"
_FILE = "tfk_prelude"
_intact: set[str] = set()  # An entry never changes, and these are megabytes to check.


@contextmanager
def precompiled(
    workspace: Workspace, watch: Watch, unit: Unit, invocation: Invocation, headers: Sequence[str]
) -> Iterator[Inputs | None]:
    """Puts it in the work folder and gives its inputs, or else builds it for the next instance."""
    request = watch.request
    if not _applies(watch, unit, invocation):
        yield None
        return
    text = FIRST_HEADER_TEXT + prelude_text(request, unit, headers) + b"\n"
    roots, flags = request.roots_of([], request.spec.cflags), request.spec.cflags
    options = request.describe_options(flags, roots)
    key = digest_of(text.decode(), options, request.identity, unit.target.cpu_features)
    name = key_name("prelude", key)
    for entry in workspace.cache.entries("objects", name):
        known = entry.record["inputs"], roots
        if request.difference(*known) or request.doubts(*known):
            continue
        if entry.path in _intact or entry.is_intact():
            _intact.add(entry.path)
            entry.note_use()
            os.symlink(entry.path, workspace.path(PRECOMPILED))
            yield merged([entry.record["inputs"]], roots.locate)
            return

    bare = unit._replace(
        source=Source("c++", pieces=((_FILE, ""),)), file=_FILE, key=key, roots=roots
    )
    workspace.write(_FILE, text)
    command = request.host.compile(bare, is_clang=False, threads=1)
    del command[command.index(FIRST_HEADER) - 1 : command.index(FIRST_HEADER) + 1]
    with workspace.start("precompiling", [[*command[:-1], "-x", "c++-header", _FILE]]) as wait:
        yield None
        (outcome,) = wait()
    if outcome and outcome.succeeded:
        files = request.host.files_read(bare, _FILE + ".o")
        inputs = watch.marked(unit_inputs(watch, bare, invocation, files, headers))
        facts = {"inputs": merged([inputs], roots.spell)}
        workspace.publish("objects", name, workspace.read(_FILE + ".o"), facts)


def _applies(watch: Watch, unit: Unit, invocation: Invocation) -> bool:
    """Only where nothing comes before our headers, and no other unit would find the file."""
    request = watch.request
    flags = " ".join([*request.spec.cflags, *watch.outside])
    return (
        len(request.spec.sources) == 1
        and unit.source.language == "c++"
        and not invocation.is_clang
        and request.host.is_called_directly()
        and not records_paths(request.spec, unit.source)
        and not re.search("-include|-imacros|@", flags)
    )
