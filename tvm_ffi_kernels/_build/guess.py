"""Guesses a simple source's generated code from its raw text, so that compiling can start early.

The preprocessor still runs, beside the compiler, and still decides: if what it leads to differs
from the guess in any way, the compile is stopped and started again. On two idle cores this saves
about a sixth of AddOne's build.
"""

import os
import re

from .. import _codegen
from .._errors import BuildError
from .cache.inputs import read
from .request import Request
from .unit_text import Generated, generated_for

_LONGEST = 1 << 16  # a longer source takes so long to compile that the saving is too small


def guess_generated(request: Request) -> tuple[Generated, bool] | None:
    """The code, and whether the compiler is clang. None unless the guess is likely to hold."""
    spec = request.spec
    if len(spec.sources) != 1 or not spec.exports or spec.include_paths:
        return None
    family = re.search(r"clang|g\+\+", os.path.basename(request.host.programs()[0]))
    if family is None or not request.host.is_called_directly():
        return None
    (source,) = spec.sources
    pieces = [(label, text.encode(errors="surrogateescape")) for label, text in source.pieces]
    pieces = pieces or [(source.label, read(source.path))]
    text = b"".join(b'# 1 "%s"\n%s\n' % (os.fsencode(label), text) for label, text in pieces)
    if source.language == "c" or len(text) > _LONGEST:
        return None
    if re.search(rb"#\s*(?:if|include\s*[^<\s])|TVM_FFI_DLL|__tvm_ffi_|\\\r?\n", text):
        return None
    scan = _codegen.scan(b'# 1 "unit"\n' + text, spec.exports, dict(source.pieces))
    try:
        (code,) = _codegen.export_code([scan], [source.label], spec.exports)
    except BuildError:
        return None
    return generated_for(scan, code, has_our_headers=True), family[0] == "clang"
