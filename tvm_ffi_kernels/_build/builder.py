"""Builds on a miss: once among many processes, and again if the files change under it."""

import functools
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress

from .._errors import BuildError, ToolchainError, with_remedy
from .._machine import arch
from .._ui.progress import Progress, shown
from .cache.entries import Cache, Entry, key_name
from .cache.prune import after_build, size_limit
from .cache.turns import log, turn
from .compilers import intermediates, refusal_of_nvrtc
from .compilers.interface import NeedsNvcc
from .library import Library, library_of
from .lookup import Miss, look_up
from .pipeline import InputChanged, Pipeline
from .request import Request
from .target import Target, named_archs
from .workspace import Workspace

_ATTEMPTS = 4


def build_first(
    cache: Cache, requests: Sequence[Request], why_nvcc: str | None, miss: str, verbose: bool
) -> Library:
    """By the first route that can. `miss` says why the cache could not serve."""
    spec, error = requests[0].spec, None
    if verbose:
        print(miss, file=sys.stderr)
    for request in requests:
        if request.route == "nvcc" and why_nvcc and verbose:
            print(f"{spec.name} goes to nvcc: {why_nvcc}", file=sys.stderr)
        if request.missing and request is requests[-1]:
            lacks_nvcc = why_nvcc and why_nvcc != str(request.missing)
            why = f"\nNVRTC cannot stand in for it: {why_nvcc}" if lacks_nvcc else ""
            if spec.has_cuda and not (spec.simulate or spec.portable):
                why += "\nhint: simulate=True runs CUDA on the CPU, and needs only the C++ compiler"
            raise error or ToolchainError(f"{request.missing}{why}\n{miss}")
        try:
            if request.missing:
                raise NeedsNvcc(str(request.missing))
            return _build_in_turn(cache, request, verbose)
        except NeedsNvcc as refusal:
            why_nvcc, error = str(refusal), refusal.error
    raise error or refusal_of_nvrtc(spec, str(why_nvcc))


def _build_in_turn(cache: Cache, request: Request, verbose: bool) -> Library:
    limit, name = size_limit(), request.spec.name
    try:
        cache.create()
        with (
            nullcontext() if verbose else shown(name) as progress,
            turn(cache, key_name(name, request.key), f"building {name}", progress) as report,
        ):
            return _build(cache, request, verbose, report, limit)
    except OSError as error:
        if error.errno is None or not str(error.filename or cache.folder).startswith(cache.folder):
            raise
        problem = f"{name} cannot be built in the cache at {cache.folder}"
        remedy = "fix that, or choose another folder with TFK_CACHE_DIR"
        raise with_remedy(ToolchainError, f"{problem}: {error.strerror}", remedy) from error


def confirm(cache: Cache, request: Request, entry: Entry, verbose: bool) -> Entry | None:
    """An entry that a new or a lost header put in doubt, if the preprocessor's output is the same.

    The answer is kept for the next load, unless the cache is read-only.
    """
    with ExitStack() as stack:
        is_writable = os.access(cache.scratch, os.W_OK)
        if not is_writable:
            from tempfile import TemporaryDirectory

            cache = Cache(stack.enter_context(TemporaryDirectory(prefix="tfk-confirm-")))
            cache.create()
        for _ in range(_ATTEMPTS):
            request = request.again()
            with Workspace(cache, request, verbose) as workspace, suppress(InputChanged):
                target = Target._make(map(tuple, entry.record["target"]))
                confirmed = _pipeline(request)(request, target, workspace, False).confirm(entry)
                return confirmed if is_writable or not confirmed else entry
    return None


def _build(
    cache: Cache, request: Request, verbose: bool, report: Callable[[Progress], None], limit: int
) -> Library:
    warnings: list[str] = []
    for attempt in itertools.count(1):
        request = request.again()
        if not isinstance(found := look_up(cache, request), Miss):
            break
        if request.missing:
            raise request.missing
        target = request.fitted_target()
        with Workspace(cache, request, verbose, report) as workspace:
            try:
                found = _pipeline(request)(request, target, workspace, attempt == _ATTEMPTS).run()
                _comment_on(target, request)  # Not sooner, as NVRTC may hand over to nvcc.
                _keep_intermediates(workspace, target, request, found.record["digest"])
                break
            except InputChanged:
                pass
            except BuildError:
                _keep_intermediates(workspace, target, request, library_digest="")
                raise
            finally:
                warnings += workspace.warnings
                after_build(cache, workspace.published, limit)
    assert not isinstance(found, Miss)
    return library_of(found, request, list(dict.fromkeys(warnings)))


def _pipeline(request: Request) -> type[Pipeline]:
    if request.route == "simulator":
        from .simulator.pipeline import SimulatorPipeline

        return SimulatorPipeline
    if request.route != "nvrtc":
        return Pipeline
    from .rtc.pipeline import NvrtcPipeline

    return NvrtcPipeline


def _keep_intermediates(
    workspace: Workspace, target: Target, request: Request, library_digest: str
) -> None:
    if kept := intermediates.destination(request.spec):
        subject = f"the intermediate files of {request.spec.name}"
        try:
            kept.fill(workspace.units(target), library_digest)
            log(f"{subject} are in {kept.folder}")
        except OSError as error:
            log(f"{subject} cannot be put in {kept.folder}: {error.strerror}")


def _comment_on(target: Target, request: Request) -> None:
    if request.spec.simulate:
        return
    if target.cuda_archs and not (target.gpus or named_archs(request.spec) or request.spec.late):
        log(
            f"no GPU is visible, so {request.spec.name} is built for "
            f"{target.cuda_archs[0]}; cuda_archs or TFK_CUDA_ARCHS chooses others"
        )
    if too_old := [gpu for gpu in target.gpus if not arch.has_code_for(target.cuda_archs, gpu)]:
        _say_too_old(";".join(too_old), len(too_old) == len(target.gpus))


@functools.cache  # once a process, however many modules it builds
def _say_too_old(gpus: str, is_all: bool) -> None:
    outcome = "only CPU functions will run" if is_all else "kernels are built for the other GPUs"
    log(
        f"this nvcc cannot build for a GPU as old as {gpus}, so {outcome}; "
        "to use that GPU, set CUDA_HOME to an older toolkit"
    )
