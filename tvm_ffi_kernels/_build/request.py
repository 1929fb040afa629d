"""A spec, as it stands on this machine at this moment: its keys, its target and its compilers.

A key holds what is known before compiling, and no location. What only a compile reveals (the
headers read, the programs run) is recorded in each entry under that key, and checked on a hit.
"""

import os
from collections.abc import Sequence
from functools import cache

from .._errors import BuildError, ToolchainError
from .._package import INCLUDE_FOLDER, PACKAGE, SUPPORT_ARCHIVE, TORCH_INCLUDE_FOLDER
from .cache.inputs import Inputs, Roots, Snapshot, difference, digest, digest_of, doubt, read
from .cache.searches import Search
from .compilers import compilers_for
from .compilers.interface import Compiler, Runtime, Unit
from .flags import map_paths, paths_in
from .spec import BuildSpec, Source
from .target import Target, target_of

INCLUDE_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
# Under these, the headers' code is compiled with the user's, instead of linked prebuilt.
_CHANGES_THE_ABI = ("-fsanitize", "-m32", "-mx32", "-mabi", "-fshort-", "-fpack-struct", "--target")
# The parts of this package whose code shapes a binary.
_BUILDER = (
    *("_build", "_codegen", "_machine", "_package.py"),
    *("_runtime/cuda_libraries.py", "_runtime/templates/cpp_types.py"),
)
_SUFFIXES = {"c": ".c", "c++": ".cc", "cuda": ".cu"}


class Request:
    def __init__(self, spec: BuildSpec, snapshot: Snapshot, route: str = "nvcc") -> None:
        self.spec = spec
        self.route = route  # the compiler of its CUDA sources
        self.snapshot = snapshot
        self.target = target_of(spec)
        self.compilers: list[Compiler] = []
        self.missing: ToolchainError | None = None  # a cached library may still serve
        try:
            self.host, self.compiler_of = compilers_for(spec, route)
            self.compilers = list(dict.fromkeys([self.host, *self.compiler_of.values()]))
        except ToolchainError as error:
            self.missing = error
        self.identity = [word for compiler in self.compilers for word in compiler.identity()]
        self.include_variables = {
            name: [os.path.realpath(path) for path in os.environ[name].split(":") if path]
            for name in INCLUDE_VARIABLES
            if os.environ.get(name)
        }

        flags = (*spec.cflags, *spec.cuda_cflags, *spec.ldflags)
        self.roots = self.roots_of(spec.sources, flags)
        words = (*flags, os.environ.get("CXX", ""))
        is_unusual = any(word in flag for flag in words for word in _CHANGES_THE_ABI)
        support = None if is_unusual or spec.is_object else snapshot.look(SUPPORT_ARCHIVE)
        self.has_support = support is not None
        self.key = digest_of(
            spec.name,
            spec.exports,
            (spec.instances, spec.late, spec.with_ptx, route),
            (spec.is_object, [(name, digest(image)) for name, image in spec.cubins]),
            support and support.digest,
            [self.describe_source(source, self.roots) for source in spec.sources],
            [len(spec.cflags), len(spec.cuda_cflags)],
            self.describe_options(flags, self.roots),
        )

    def again(self) -> "Request":
        return Request(self.spec, self.snapshot.again(), self.route)

    def outside_flags(self) -> dict[str, Sequence[str]]:
        return {name: each for c in self.compilers for name, each in c.outside_flags().items()}

    def ambient_folders(self) -> list[str]:
        """Those that the environment has searched for headers: CPATH, -I in CXX and the like."""
        folders = [path for paths in self.include_variables.values() for path in paths]
        folders += [folder for each in self.compilers for folder in each.ambient_folders()]
        return [os.path.realpath(folder) for folder in folders if os.path.isabs(folder)]

    def flags_by_origin(self) -> dict[str, Sequence[str]]:
        spec = self.spec
        options = {"cflags": spec.cflags, "cuda_cflags": spec.cuda_cflags, "ldflags": spec.ldflags}
        return {f"extra_{name}": flags for name, flags in options.items()} | self.outside_flags()

    def fitted_target(self) -> Target:
        """Like `runtime` and `units`, this may run the compilers."""
        target = self.target
        for compiler in self.compilers:
            target = compiler.fit(target)
        return target

    def runtime(self) -> Runtime:
        return next(filter(None, (each.runtime() for each in self.compilers)), Runtime())

    def units(self, target: Target, work_folder: str) -> list[Unit]:
        units, runtime = [], self.runtime()
        for index, source in enumerate(self.spec.sources):
            roots = self.roots_of([source], flags := self.spec.flags_for(source))
            key = digest_of(
                self.describe_source(source, roots),
                self.describe_options(flags, roots),
                (self.identity, self.has_support, self.spec.has_prelude(source)),
                list(map(roots.spell, runtime.include_folders)),
                target.cpu_features,
                (target.cuda_archs, target.held_archs) if source.language == "cuda" else (),
            )
            file = f"tfk_unit{index}{_SUFFIXES[source.language]}"
            units.append(Unit(source, file, key, roots, target, runtime, work_folder))
        return units

    def roots_of(self, sources: Sequence[Source], flags: Sequence[str]) -> Roots:
        folders, files = paths_in(flags)
        files += [source.path for source in sources if source.path]
        installed = {"<tfk>": INCLUDE_FOLDER}
        if self.spec.has_torch_headers:
            installed["<torch>"] = TORCH_INCLUDE_FOLDER
        for compiler in self.compilers:
            installed |= compiler.homes()
        folders += [*map(os.path.dirname, files), *self.spec.include_paths]
        return Roots(folders, installed)

    def describe_source(self, source: Source, roots: Roots) -> object:
        if not source.path:
            return source.language, source.pieces
        seen = self.snapshot.look(source.path)
        if seen is None:
            raise FileNotFoundError(f"the source file {source.path} is missing or unreadable")
        if seen.content and seen.content.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise BuildError(
                f"{source.path} is UTF-16, which compilers do not read; save it as UTF-8"
            )
        return source.language, roots.spell(source.path), seen.digest

    def describe_options(self, flags: Sequence[str], roots: Roots) -> object:
        spec = self.spec
        # Whether a toolkit was found must not change the key.
        spell = Roots(roots.user.values(), {}).spell
        return (
            _builder_digest(),
            os.uname().machine,
            map_paths(flags, spell, spell),
            [spell(path) for path in spec.include_paths],
            sorted(self.include_variables.items()),
            (spec.defines, spec.openmp, spec.debug, spec.portable, spec.simulate),
        )

    def difference(self, inputs: Inputs, roots: Roots) -> str | None:
        """Why an entry with these inputs cannot serve. With no compiler, its files do not count."""
        reason = difference(inputs["own"], roots, self.snapshot)
        if reason is None and not self.missing:
            return difference(inputs["toolchain"], roots, self.snapshot)
        return reason

    def doubts(self, inputs: Inputs, roots: Roots) -> list[tuple[Search, str]]:
        """The searches that may go another way now, each with the reason."""
        return [
            (search, reason)
            for search in inputs["searches"]
            if (reason := doubt(search, roots.locate, self.snapshot, not self.missing))
        ]


@cache
def _builder_digest() -> str:
    """Our own code chooses flags and writes C++, and changes between releases too."""
    return digest(b"".join(map(read, builder_files())))


def builder_files() -> list[str]:
    paths = [f"{PACKAGE}/{name}" for name in _BUILDER]
    for path in paths:  # grows as folders are opened
        if not path.endswith((".py", "/__pycache__")):
            with os.scandir(path) as children:
                paths += sorted(c.path for c in children if c.name.endswith(".py") or c.is_dir())
    return [path for path in paths if path.endswith(".py")]
