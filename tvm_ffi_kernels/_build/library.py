"""What a build gives, whether it ran or was found in the cache."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._codegen import Omission
from .cache.entries import FORMAT, Entry
from .cache.inputs import Inputs, Roots, Snapshot, difference, digest, doubt
from .flags import is_shared_library, paths_in
from .request import Request
from .spec import BuildSpec
from .target import Target

_FILE_CLOCK = 5  # CLOCK_REALTIME_COARSE, by which the kernel dates changes to files
_contents: dict[str, bytes] = {}  # by digest: many modules include the same headers


class UserFile(NamedTuple):
    digest: str
    content: bytes | None  # as it was built; None for a large file

    def matches(self, content: bytes) -> bool:
        return digest(content) == self.digest


class Library(NamedTuple):
    path: str
    spec: BuildSpec
    cpu_features: Sequence[str]  # all that it may use; empty for a baseline that any CPU has
    asked_features: Sequence[str]  # those of them that flags ask for
    cuda_archs: Sequence[str]
    ptxas_report: str  # what `ptxas -v` said of each kernel's registers, shared memory and spills
    omissions: Mapping[str, Omission]
    files: Mapping[str, UserFile]  # the sources, headers and static libraries that it read
    ambient_folders: Sequence[str]  # searched for headers because of CPATH and its kin
    library_folders: Sequence[str]  # where its link looked for libraries, the toolkit's too
    shared_libraries: Sequence[str]  # that its link read
    warnings: Sequence[str]  # from the compiles that this call ran
    obtained_ns: int  # a file that has a later ctime is not as this build would have seen it
    inputs: Inputs
    roots: Roots
    symbols: Sequence[Sequence[str] | None]  # see `linking_symbols`; empty with no template

    @property
    def cache_folder(self) -> str:
        return self.path.rpartition(f"/{FORMAT}/")[0] or "/"

    def others_define(self, unit: int) -> set[str] | None:
        """The symbols of its other units, or None if those are not known."""
        others = [each for index, each in enumerate(self.symbols) if index != unit]
        if not others or None in self.symbols:
            return None
        return {symbol for each in others for symbol in each or ()}

    def edit(self) -> str | None:
        """The first way in which the user's files have changed since, in words."""
        now = Snapshot()
        doubts = (doubt(each, self.roots.locate, now, False) for each in self.inputs["searches"])
        return difference(self.inputs["own"], self.roots, now) or next(filter(None, doubts), None)


def library_of(entry: Entry, request: Request, warnings: Sequence[str] = ()) -> Library:
    record, target = entry.record, Target(*entry.record["target"])
    files = {}
    for spelled, known in sorted(record["inputs"]["own"]["files"].items()):
        if not spelled.startswith("<tfk>"):
            path = request.roots.locate(spelled)
            seen = request.snapshot.look(path) if len(known) == 1 else None
            content = None
            if seen and seen.digest == known[0] and seen.content is not None:
                content = _contents.setdefault(seen.digest, seen.content)
            files[path] = UserFile(known[0], content)
    folders, linked = paths_in(request.spec.ldflags)
    folders += map(os.path.dirname, linked)
    programs = record["inputs"]["toolchain"]["programs"]
    return Library(
        path=entry.path,
        spec=request.spec,
        cpu_features=tuple(sorted({*target.cpu_features, *record["asked_features"]})),
        asked_features=record["asked_features"],
        cuda_archs=tuple(target.held_archs),
        ptxas_report=record["ptxas_report"],
        omissions={name: Omission(*each) for name, each in record["offered"].items()},
        files=files,
        ambient_folders=request.ambient_folders(),
        library_folders=[*folders, *map(request.roots.locate, record["runtime_folders"])],
        shared_libraries=list(filter(is_shared_library, map(request.roots.locate, programs))),
        warnings=warnings,
        obtained_ns=time.clock_gettime_ns(_FILE_CLOCK),
        inputs=record["inputs"],
        roots=request.roots,
        symbols=record.get("symbols", ()),
    )
