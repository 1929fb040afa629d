"""The file that a compiler is given: our prelude, the user's source, and the exports."""

import os
from collections.abc import Sequence

from .._errors import BuildError
from .request import Request
from .spec import Source

GENERATED = "<generated>"


def has_prelude(request: Request, source: Source) -> bool:
    return source.language != "c" and bool(request.spec.exports or not source.path)


def unit_text(
    request: Request,
    source: Source,
    headers: Sequence[str] = (),
    export_code: str = "",
    exports_by_hand: bool = False,
) -> bytes:
    """`headers` are standard ones that the source uses without including them."""
    lines = []
    if source.language == "cuda":
        lines.append(f'#define TFK_CUDA_ARCHS "{";".join(request.cuda_archs)}"')
    lines += [f"#include <{header}>" for header in headers]
    if has_prelude(request, source):
        lines.append("#include <tfk/tfk.h>")
    if source.language == "cuda":
        lines.append("#include <tfk/detail/cuda.h>")
    parts = [_encode("\n".join(lines))]
    if exports_by_hand:  # a __tvm_ffi_ function need not ask to be visible
        parts.append(b"#pragma GCC visibility push(default)")
    if source.path:
        parts.append(_include(source.path))
    for label, text in source.pieces:
        parts += [_encode(f'#line 1 "{label}"'), _encode(text), b""]
    if exports_by_hand:
        parts.append(b"#pragma GCC visibility pop")
    if export_code:
        parts += [_encode(f'#line 1 "{GENERATED}"'), _encode(export_code)]
    return b"\n".join(parts) + b"\n"


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _include(path: str) -> bytes:
    if '"' not in path:
        return os.fsencode(f'#include "{path}"')
    if ">" not in path:
        return os.fsencode(f"#include <{path}>")
    raise BuildError(f'a compiler cannot include a path that holds both " and >: {path}')
