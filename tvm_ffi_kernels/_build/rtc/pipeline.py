"""A build in which NVRTC compiles the one CUDA unit. Raises NeedsNvcc if it may not."""

import re
from collections.abc import Sequence
from contextlib import closing

from ... import _codegen
from ..._codegen.kernels.launchers import FACTS_FILE
from ..._errors import BuildError
from ..cache.entries import Entry
from ..cache.inputs import merged
from ..compilers.interface import NeedsNvcc
from ..compilers.nvrtc import Nvrtc
from ..errors import error_of, warnings_of
from ..ninja import Outcome
from ..pipeline import Compiled, Pipeline, Scanned
from . import images, launcher
from .macros import lacking
from .views import View, read_views

_ONLY_NVRTC_REFUSES = r"disagree on|not open source file|dynamic initialization"
_MATH = re.compile(rb"\b(?:ceil|floor|round|sqrt|cbrt|pow|exp2?|log(?:2|10)?|fabs|fm(?:in|ax))f?\b")
_LEFT_TO_THE_TOOLKIT = r"No such file|file not found|undefined reference to .(?:__)?cu"


class NvrtcPipeline(Pipeline):
    def run(self) -> Entry:
        units = self._workspace.units(self._target)
        own = next(unit for unit in units if unit.source.language == "cuda")
        position, views = units.index(own), read_views(self._workspace, self._watch, own)
        scanned = views[0].scanned._replace(inputs=merged(view.scanned.inputs for view in views))
        self._steady(scanned.inputs)
        others = [unit for unit in units if unit is not own]
        try:
            found = {unit: each for unit in others if (each := self._cached_scan(unit))}
            found |= self._read([unit for unit in others if unit not in found])
            scans = [found.get(unit, scanned) for unit in units]
            plans = [plan for plan in self._plan(scans) if plan.unit is not own]
            compiled = self._compile_kernels(scans, position, views)
            objects = self._compile([each for each in scans if each is not scanned], plans, None)
            objects.insert(position, compiled)
            library = self._link(scans, objects)
        except BuildError as error:
            if "tfk_agreed" in error.diagnostic:
                raise NeedsNvcc("NVRTC and the host disagree on a layout or a constant") from None
            lacked = re.search(r"undefined reference to .(?:\w+::)*(\w+)", error.diagnostic)
            if lacked and views[0].sides.defines_function(lacked[1]):
                raise NeedsNvcc(f"host code calls its function {lacked[1]}", error) from None
            if others and re.search(_LEFT_TO_THE_TOOLKIT, error.diagnostic):
                reason = f"another source may need the toolkit: {error.diagnostic}"
                raise NeedsNvcc(reason, error) from None
            raise
        return self._publish_library(scans, objects, library)

    def _split(
        self, scans: Sequence[Scanned], position: int, view: View
    ) -> tuple[_codegen.SplitCode, bytes]:
        """The export code, and the part of the source that the launcher needs."""
        spec, all_scans = self._spec, [each.scan for each in scans]
        all_scans[position] = view.scanned.scan
        labels = [each.unit.source.label for each in scans]
        exports = None if spec.late else spec.exports
        code = _codegen.split_code(all_scans, labels, exports, spec.instances, position)
        if code is None:
            raise NeedsNvcc("it exports no kernel; give one [[tfk::launch(...)]], or name it")
        return code, view.sides.for_host(code.host)

    def _compile_kernels(
        self, scans: Sequence[Scanned], position: int, views: Sequence[View]
    ) -> Compiled:
        workspace, scanned = self._workspace, scans[position]
        unit, archs = scanned.unit, scanned.unit.target.cuda_archs
        nvrtc = self._request.compiler_of[unit.source]
        assert isinstance(nvrtc, Nvrtc)
        code, host_text = self._split(scans, position, views[0])
        if any(self._split_or_none(scans, position, v) != (code, host_text) for v in views[1:]):
            raise NeedsNvcc("what its launch uses depends on __CUDA_ARCH__")
        if unproven := views[0].sides.unproven(host_text):
            raise NeedsNvcc(f"its launch uses {unproven}, which compilers may lay out differently")
        texts = [images.device_text(view.sides, code) for view in views[: len(archs)]]
        pairs = list(zip(archs, texts * len(archs), strict=False))

        if _MATH.search(host_text + code.host.encode(errors="replace")):
            headers = [*scanned.scan["std_headers"], "math.h"]
            scanned = scanned._replace(scan={**scanned.scan, "std_headers": headers})
        results, report = {}, ""
        with (
            launcher.compiling(workspace, self._watch, scanned, host_text, code.host) as finish,
            closing(images.compile_each(workspace, nvrtc, unit.source.label, pairs, code)) as each,
        ):
            inputs = [scanned.inputs, images.headers_read(self._watch, nvrtc, b"".join(texts))]
            for architecture, result in zip(archs, each, strict=True):
                if not result.succeeded:
                    raise self._failure(result.log, scanned, "NVRTC")
                said = nvrtc.diagnostics(result.log)
                workspace.warnings += warnings_of(said, unit, scanned.inputs)
                results[architecture], report = result, report + said.ptxas_report
            host = finish()
        if isinstance(host, Outcome):
            raise self._failure(host.output, scanned, "the host compiler", host_text)
        for view, result in zip(views, results.values(), strict=False) if self._spec.late else ():
            from ..late.linking import refusal_of

            if names := images.mutable_variables(result, view.sides.declares_constant):
                raise workspace.with_log(BuildError(refusal_of(names)))
        images.write_images(workspace, results, code, b"".join(texts), self._spec.with_ptx)
        return Compiled(self._steady(merged([*inputs, host])), report)

    def _split_or_none(self, scans: Sequence[Scanned], position: int, view: View) -> object:
        try:
            return self._split(scans, position, view)
        except BuildError:
            return None

    def _failure(
        self, output: str, scanned: Scanned, compiler: str, host_text: bytes = b""
    ) -> Exception:
        """The user's own mistake is reported at once. nvcc gets only what it might build."""
        unit = scanned.unit
        error = error_of(self._workspace, self._request, output, [unit], [scanned.inputs])
        first = next(
            iter(self._request.compiler_of[unit.source].diagnostics(output).of("error")), None
        )
        if first is None:
            is_unfit = "--gpu-architecture" in output
        else:
            file, line, _ = first.places[0]
            is_unfit = file == FACTS_FILE or (file, line) in _lines_of(host_text)
            is_unfit |= bool(re.search(_ONLY_NVRTC_REFUSES, first.text))
            unknown = re.match(r'identifier "(\w+)" is undefined', first.text)
            if unknown and not host_text:
                macros, declared = lacking(self._workspace, self._watch, unit)
                is_unfit |= unknown[1].encode() in macros | declared
        if not is_unfit or (first and "static assert" in first.text and host_text):
            return error
        return NeedsNvcc(f"{compiler} could not build it: {str(error).splitlines()[0]}", error)


def _lines_of(text: bytes) -> set[tuple[str, int]]:
    parts = re.split(r'(?m)^#line (\d+) "(.*)"\n', text.decode(errors="replace"))
    return {
        (file, int(line) + offset)
        for line, file, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
        for offset in range(body.rstrip().count("\n") + 1)
    }
