"""Our headers, precompiled, since reading them is half of a small instance's compile.

One cache entry serves every source that has the same flags. It stands in for FIRST_HEADER, which
g++ reads as usual if it finds the precompiled one unfit.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

from ..cache.entries import key_name
from ..cache.inputs import Inputs, digest, digest_of, merged
from ..compilers import intermediates
from ..compilers.host import FIRST_HEADER, FIRST_HEADER_TEXT, PRECOMPILED, records_paths
from ..compilers.interface import Compiler, Unit
from ..dependencies.units import Invocation, unit_inputs
from ..dependencies.watch import Watch
from ..spec import Source
from ..unit_text import prelude_text
from ..workspace import Workspace

_FILE = "tfk_prelude"
_intact: set[str] = set()  # An entry never changes, and these are megabytes to check.


class Prelude(NamedTuple):
    compiler: Compiler
    unit: Unit  # with no source; its key and roots are those of the compiler's flags
    invocation: Invocation
    text: bytes
    headers: Sequence[str]


def precompiled(
    workspace: Workspace, watch: Watch, unit: Unit, invocation: Invocation, headers: Sequence[str]
) -> AbstractContextManager[Inputs | None]:
    """For an instance in C++; see `use_or_build`."""
    request = watch.request
    if unit.source.language != "c++" or not applies(watch, unit, invocation):
        return nullcontext()
    roots, flags = request.roots_of([], request.spec.cflags), request.spec.cflags
    options = request.describe_options(flags, roots)
    key = digest_of(options, request.identity, unit.target.cpu_features)
    text, bare = prelude_text(request, unit, headers), unit._replace(key=key, roots=roots)
    return use_or_build(workspace, watch, Prelude(request.host, bare, invocation, text, headers))


@contextmanager
def use_or_build(workspace: Workspace, watch: Watch, prelude: Prelude) -> Iterator[Inputs | None]:
    """Puts it in the work folder and gives its inputs, or else builds it for the next instance."""
    compiler, unit, invocation, text, headers = prelude
    text = FIRST_HEADER_TEXT + text + b"\n"
    key, roots = digest_of(digest(text), unit.key), unit.roots
    name = key_name("prelude", key)
    for entry in workspace.current("objects", name, roots):
        if entry.path in _intact or entry.is_intact():
            _intact.add(entry.path)
            os.symlink(entry.path, workspace.path(PRECOMPILED))
            yield merged([entry.record["inputs"]], roots.locate)
            return

    bare = unit._replace(source=Source("c++", pieces=((_FILE, ""),)), file=_FILE, key=key)
    workspace.write(_FILE, text)
    command = compiler.compile(bare, is_clang=False, threads=1)
    del command[command.index(FIRST_HEADER) - 1 : command.index(FIRST_HEADER) + 1]
    with workspace.start("precompiling", [[*command[:-1], "-x", "c++-header", _FILE]]) as wait:
        yield None
        (outcome,) = wait()
    if outcome and outcome.succeeded:
        files = compiler.files_read(bare, _FILE + ".o")
        inputs = watch.marked(unit_inputs(watch, bare, invocation, files, headers))
        facts = {"inputs": merged([inputs], roots.spell)}
        workspace.publish("objects", name, workspace.read(_FILE + ".o"), facts)


def applies(watch: Watch, unit: Unit, invocation: Invocation) -> bool:
    """Only where nothing comes before our headers, and no other unit would find the file."""
    request = watch.request
    flags = " ".join([*request.spec.cflags, *watch.outside])
    return (
        len(request.spec.sources) == 1
        and not invocation.is_clang
        and request.host.is_called_directly()
        and not records_paths(request.spec, unit.source)
        and not intermediates.is_asked(request.spec.cflags)
        and not re.search("-include|-imacros|@", flags)
    )
