"""The file that a compiler is given: our prelude, the user's source, and the exports."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._errors import BuildError
from .cache.inputs import digest, read
from .compilers.host import END_KEEP_VARIABLES, KEEP_VARIABLES
from .compilers.interface import Unit
from .request import Request

if TYPE_CHECKING:
    from .._codegen import Scan


LIBSTDCXX = "bits/c++config.h"  # the support archive is for this standard library alone
_QUIET = "#ifndef TFK_HEADER_WARNINGS\n#pragma GCC system_header\n#endif\n"


class Generated(NamedTuple):
    """What goes round the user's source."""

    headers: tuple[str, ...] = ()  # standard ones that the source uses without including them
    export_code: str = ""
    exports_by_hand: bool = False  # the source defines a __tvm_ffi_ function itself
    unused_parts: tuple[str, ...] = ()  # the macros that skip them in tfk.h


def generated_for(scan: "Scan", export_code: str, has_our_headers: bool) -> Generated:
    by_macro = {export["name"] for export in scan["macro_exports"]}
    return Generated(
        headers=tuple(scan["std_headers"]) if has_our_headers else (),
        export_code=export_code,
        exports_by_hand=not by_macro.issuperset(scan["own_exports"]),
        unused_parts=tuple(scan["unused_parts"]),
    )


def prelude_text(request: Request, unit: Unit, headers: Sequence[str]) -> bytes:
    source, lines = unit.source, []
    if request.has_support and source.language != "c":
        lines += [f"#if __has_include(<{LIBSTDCXX}>)", "#define TFK_PREBUILT_SUPPORT", "#endif"]
    if source.language == "cuda":
        lines.append(f'#define TFK_CUDA_ARCHS "{";".join(unit.target.held_archs)}"')
    if "tfk/handle.h" in headers:  # by content, as an instance's copy has another path and place
        content = read(source.path) if source.path else b""
        content += b"".join(_encode(text) for _, text in source.pieces)
        lines.append(f'#define TFK_UNIT "{digest(content)}"')
    lines += [f"#include <{header}>" for header in headers]
    if request.spec.has_prelude(source):
        lines.append("#include <tfk/tfk.h>")
    lines += request.compiler_of[source].prelude(unit)
    return _encode("\n".join(lines))


def unit_text(request: Request, unit: Unit, generated: Generated) -> bytes:
    source = unit.source
    headers, export_code, exports_by_hand, unused = generated
    parts = [_encode(f"#define {macro}") for macro in unused if request.spec.has_prelude(source)]
    parts.append(prelude_text(request, unit, headers))
    if exports_by_hand:  # such a function need not ask to be visible
        parts.append(b"#pragma GCC visibility push(default)")
    if request.spec.late:
        parts.append(KEEP_VARIABLES)
    if source.path:
        parts.append(_include(source.path))
    for label, text in source.pieces:
        parts += [_encode(f'#line 1 "{label}"'), _encode(text), b""]
    if request.spec.late:
        parts.append(END_KEEP_VARIABLES)
    if exports_by_hand:
        parts.append(b"#pragma GCC visibility pop")
    if export_code:
        parts.append(_include(exports_file(unit)))
    return b"\n".join(parts) + b"\n"


def exports_file(unit: Unit) -> str:
    return unit.file + ".h"


def exports_text(generated: Generated) -> bytes:
    """A system header of its own, so that the user's warning flags do not apply to it."""
    return _encode(f'{_QUIET}#line 1 "<generated>"\n{generated.export_code}\n')


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _include(path: str) -> bytes:
    if '"' not in path:
        return os.fsencode(f'#include "{path}"')
    if ">" not in path:
        return os.fsencode(f"#include <{path}>")
    raise BuildError(f'a compiler cannot include a path that holds both " and >: {path}')
