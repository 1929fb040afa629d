"""Preprocesses the CUDA unit with the host compiler, as NVRTC cannot say what it has read."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ... import _codegen
from ..._codegen.kernels.sides import INCLUDE_PRAGMA, Sides
from ..._errors import BuildError
from ..._machine.nvrtc_surface import HEADERS
from ..._package import INCLUDE_FOLDER
from ..cache.inputs import is_inside
from ..compilers.interface import NeedsNvcc, Unit
from ..compilers.nvrtc import STAND_INS
from ..dependencies.units import preprocessed, read_invocation
from ..dependencies.watch import Watch
from ..errors import error_of
from ..pipeline import Scanned
from ..unit_text import Generated, unit_text
from ..workspace import Workspace
from .macros import check_conditions, numbers_defined

# Our prelude has been read by now, and the source means what it does to nvcc.
_ONLY_FOR_NVRTC = "__CUDACC_RTC__ pow isfinite isinf isnan signbit"


class View(NamedTuple):
    sides: Sides
    scanned: Scanned


def read_views(workspace: Workspace, watch: Watch, unit: Unit) -> list[View]:
    """One for each architecture and then the host's, or one alone if the text cannot tell."""
    headers = {name: f"{INCLUDE_PRAGMA} <{real}>\n" * bool(real) for name, real in HEADERS.items()}
    workspace.write_headers(STAND_INS, headers)
    archs = unit.target.cuda_archs
    (first,) = _read(workspace, watch, unit, [archs[:1]])
    texts = _own_texts(watch, first.scanned)
    views = [first]
    if b"__CUDA_ARCH" in texts:
        views += _read(workspace, watch, unit, [*([each] for each in archs[1:]), []])
        texts = b"\n".join(_own_texts(watch, view.scanned) for view in views)
    check_conditions(workspace, watch, first.scanned, texts)
    for view in views:
        view.sides.numbers = numbers_defined(texts)
    return views


def _read(
    workspace: Workspace, watch: Watch, unit: Unit, archs: Iterable[Sequence[str]]
) -> list[View]:
    request, compiler = watch.request, watch.request.compiler_of[unit.source]
    files, commands = [], []
    for each in archs:
        files.append(f"bare_{''.join(each)}_{unit.file}")
        undone = "".join(f"#undef {name}\n" for name in _ONLY_FOR_NVRTC.split())
        workspace.write(files[-1], undone.encode() + unit_text(request, unit, Generated()))
        target = unit.target._replace(cuda_archs=each)
        commands.append(compiler.preprocess(unit._replace(target=target), files[-1]))
    with workspace.start("reading", commands) as wait:
        _codegen.import_stages(request.spec.exports)
        outcomes = wait()
    views = []
    for file, outcome in zip(files, outcomes, strict=True):
        if outcome and not outcome.succeeded:
            error = error_of(workspace, request, outcome.output, [unit], [])
            raise NeedsNvcc(*_reason_to_doubt(error))
        if outcome:
            text, invocation = workspace.read(file + ".i"), read_invocation(outcome.output)
            if reason := (sides := Sides(text)).why_not_nvrtc():
                raise NeedsNvcc(reason)
            scan = _codegen.scan(text, request.spec.exports, dict(unit.source.pieces))
            inputs = preprocessed(watch, unit, invocation, file + ".i", text)
            views.append(View(sides, Scanned(unit, scan, invocation, inputs)))
    return views


def _reason_to_doubt(error: Exception) -> tuple[str, Exception | None]:
    """nvcc may get further, with the toolkit's headers and macros."""
    said = error.diagnostic if isinstance(error, BuildError) else str(error)
    if missing := re.match("'?(.+?)'?:? (?:No such file|file not found)", said):
        is_cudas = re.match("cu|nv|thrust|mma|cooperative_groups|sm_", missing[1])
        return f"NVRTC has no {missing[1]}", None if is_cudas else error
    return f"it cannot be preprocessed without the toolkit: {said}", error


def _own_texts(watch: Watch, scanned: Scanned) -> bytes:
    spec, files = watch.request.spec, scanned.inputs["own"]["files"]
    defines = (f"#define {each.replace('=', ' ', 1)}" for each in spec.defines)
    flags = [*defines, *spec.cuda_cflags, *watch.outside]
    inline = [*(text for _, text in scanned.unit.source.pieces), *flags]
    texts = [watch.text(path) for path in files if not is_inside(path, INCLUDE_FOLDER)]
    return b"\n".join([*texts, *(each.encode(errors="surrogateescape") for each in inline)])
