"""Finds a spec's library in the cache, or has it built."""

import os
import sys
from typing import NamedTuple

from .._codegen import Omission
from .._errors import BuildError, ToolchainError
from .cache.entries import Cache, Entry, key_name
from .cache.inputs import Snapshot
from .request import Request
from .spec import BuildSpec

_contents: dict[str, bytes] = {}  # by digest: many modules include the same headers


class Progress(NamedTuple):
    stage: str  # "waiting", "reading", "compiling" or "linking"
    done: int  # steps of this stage
    total: int


class Library(NamedTuple):
    entry: Entry
    request: Request
    warnings: tuple[str, ...] = ()  # from the compiles that this call ran

    @property
    def path(self) -> str:
        return self.entry.path

    @property
    def cpu_features(self) -> tuple[str, ...]:
        """What -march=native stood for; empty if the spec or its flags chose the CPU."""
        return tuple(self.entry.record["cpu_features"])

    @property
    def cuda_archs(self) -> tuple[str, ...]:
        return tuple(self.entry.record["cuda_archs"])

    @property
    def ptxas_report(self) -> str:
        """What `ptxas -v` said of each kernel's registers, shared memory and spills."""
        return str(self.entry.record["ptxas_report"])

    @property
    def omissions(self) -> dict[str, Omission]:
        return {name: Omission(*each) for name, each in self.entry.record["offered"].items()}

    @property
    def user_files(self) -> list[str]:
        """The user's sources, headers and static libraries that the build read."""
        files = self.entry.record["inputs"]["own"]["files"]
        located = (self.request.roots.locate(f) for f in files if not f.startswith("<tfk>"))
        return sorted(set(map(os.path.normpath, located)))

    def take_contents(self) -> dict[str, bytes]:
        """The text that was built, of each of the user's files that is not large.

        It was read for the look-up. All else that was read then is let go.
        """
        contents = {}
        for spelled, known in self.entry.record["inputs"]["own"]["files"].items():
            if not spelled.startswith("<tfk>") and len(known) == 1:
                seen = self.request.snapshot.look(path := self.request.roots.locate(spelled))
                if seen and seen.digest == known[0] and seen.content is not None:
                    contents[path] = _contents.setdefault(seen.digest, seen.content)
        self.request.snapshot.seen.clear()
        return contents


def obtain(
    spec: BuildSpec,
    *,
    cache_folder: str | os.PathLike[str] | None = None,
    verbose: bool = False,
) -> Library:
    cache = Cache(cache_folder)
    request = Request(spec, Snapshot())
    found = look_up(cache, request)
    if isinstance(found, Library):
        if verbose:
            print(f"{spec.name}: cached at {found.path}", file=sys.stderr)
        return found
    miss = f"{spec.name} is not in the cache at {cache.folder}: {found}"
    if os.environ.get("TFK_NO_JIT", "").lower() not in ("", "0", "false", "no", "off"):
        raise BuildError(f"{miss}. TFK_NO_JIT forbids building it")
    if isinstance(request.toolchain, ToolchainError):
        raise ToolchainError(f"{request.toolchain}\n{miss}")
    from .builder import build

    if verbose:
        print(miss, file=sys.stderr)
        return build(cache, request, verbose, progress=None)
    from .._ui.progress import shown

    with shown(spec.name) as progress:
        return build(cache, request, verbose, progress)


def look_up(cache: Cache, request: Request) -> Library | str:
    """The library, or why there is none."""
    entries = cache.entries("libraries", key_name(request.spec.name, request.key))
    if isinstance(request.toolchain, ToolchainError):
        entries = iter(sorted(entries, key=lambda entry: -entry.record["created"]))
    first_reason = None
    for entry in entries:
        reason = _difference(entry, request)
        if reason is None:
            is_safe_from_pruning = cache.locks().share(os.path.basename(entry.path)[: -len(".so")])
            if is_safe_from_pruning and entry.is_intact():
                entry.note_use()
                return Library(entry, request)
            reason = "its file is damaged or missing"
        first_reason = first_reason or f"there is an entry for these sources, but {reason}"
    labels = ", ".join(source.label for source in request.spec.sources)
    return first_reason or f"no entry was built from this text of {labels} with these options"


def _difference(entry: Entry, request: Request) -> str | None:
    record, toolchain = entry.record, request.toolchain
    if not record["reusable"]:
        return "its inputs changed while it was built"
    is_for_these_gpus = request.gpus and tuple(record["gpus"]) == request.gpus
    if not is_for_these_gpus and tuple(record["cuda_archs"]) != request.cuda_archs:
        built, wanted = ";".join(record["cuda_archs"]), ";".join(request.cuda_archs)
        return f"it is for the CUDA architectures {built}, not {wanted}"
    if features := set(record["cpu_features"]) ^ set(request.cpu_features):
        return f"it is for another CPU, which differs in {' '.join(sorted(features))}"
    if not isinstance(toolchain, ToolchainError):
        identity = toolchain.identity(request.spec.has_cuda)
        if record["compiler"] != identity:
            return f"it was built by {' '.join(record['compiler'])}, not {' '.join(identity)}"
    return request.difference(record["inputs"], request.roots)
