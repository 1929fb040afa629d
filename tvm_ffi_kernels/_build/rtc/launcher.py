"""Compiles the host's side of a source of bare kernels, unless the cache has that same text's."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ..cache.entries import key_name
from ..cache.inputs import Inputs, digest, digest_of, is_inside, merged
from ..compilers.host import FIRST_HEADER, FIRST_HEADER_TEXT
from ..compilers.nvrtc import STAND_INS
from ..dependencies.units import unit_inputs
from ..dependencies.watch import Watch
from ..late.prelude import Prelude, applies, use_or_build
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
_TENSOR_WORDS = re.compile(rb"\b(?:tvm|ffi|DLTensor|Tensor|TensorView)\b")


@contextmanager
def compiling(
    workspace: Workspace, watch: Watch, scanned: Scanned, host_text: bytes, export_code: str
) -> Iterator[Callable[[], Inputs | Outcome]]:
    """Gives a function that waits for the object's inputs, or else for the compiler's failure."""
    request, unit = watch.request, scanned.unit
    headers = ["tfk/detail/driver_launch.h", "tfk/device/agreement.h", *scanned.scan["std_headers"]]
    prelude = prelude_text(request, unit, headers)
    # Instances share one precompiled prelude, and our optional headers may need the tensors.
    is_plain = not request.spec.late and set(scanned.scan["std_headers"]) <= {"tfk/detail/bare.h"}
    if is_plain and not _TENSOR_WORDS.search(host_text + export_code.encode(errors="replace")):
        prelude = b"#define TFK_WITHOUT_TENSOR\n" + prelude
    text = prelude + _KEYWORDS + host_text + f'\n#include "{exports_file(unit)}"\n'.encode()
    exports = exports_text(Generated(export_code=export_code))
    roots = request.roots_of([], ())
    options = request.describe_options((), roots), request.spec.late, unit.target.cpu_features
    flags_key = digest_of(options, request.host.identity())
    key = digest_of(digest(text + exports), flags_key)
    name, output = key_name("launcher", key), unit.file + ".o"

    if cached := workspace.fetch("objects", name, roots):
        workspace.write(output, cached.content)
        yield lambda: cached.inputs
        return

    workspace.write(FIRST_HEADER, FIRST_HEADER_TEXT)
    workspace.write(unit.file, text)
    workspace.write(exports_file(unit), exports)
    compiler, invocation = request.compiler_of[unit.source], scanned.invocation
    command = compiler.compile(unit, invocation.is_clang, threads=1)
    own = [*unit.roots.user.values(), STAND_INS]
    folders = [f for f in invocation.search_path if not any(is_inside(f, o) for o in own)]
    invocation = invocation._replace(search_path=folders)
    bare = unit._replace(source=Source("c++", pieces=((name, ""),)), key=key, roots=roots)

    def finish() -> Inputs | Outcome:
        (outcome,) = wait()
        assert outcome
        if not outcome.succeeded:
            return outcome
        found = unit_inputs(watch, bare, invocation, compiler.files_read(unit, output), headers)
        # The compiler does not list the files that are in a precompiled header.
        found = merged([found, precompiled]) if precompiled else found
        facts = {"inputs": merged([watch.marked(found)], roots.spell)}
        workspace.publish("objects", name, workspace.read(output), facts)
        return found

    with ExitStack() as stack:
        precompiled = None
        if request.spec.late and applies(watch, unit, invocation):
            shared = Prelude(compiler, bare._replace(key=flags_key), invocation, prelude, headers)
            precompiled = stack.enter_context(use_or_build(workspace, watch, shared))
        wait = stack.enter_context(workspace.start("launcher", [command]))
        yield finish
