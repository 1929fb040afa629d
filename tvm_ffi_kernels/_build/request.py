"""A spec, as it stands on this machine at this moment: its keys, its target and its compilers.

A key holds what is known before compiling, and no location. What only a compile reveals (the
headers read, the programs run) is recorded in each entry under that key, and checked on a hit.
"""

import os
from collections.abc import Sequence
from functools import cache

from .._package import PACKAGE
from .._errors import BuildError, ToolchainError
from .._machine import arch, cpu
from .flags import map_paths, paths_in
from .cache.inputs import Inputs, Roots, Snapshot, difference, digest, digest_of, read
from .spec import BuildSpec, Source
from .._package import INCLUDE_FOLDER, SUPPORT_ARCHIVE
from .._machine.programs import Toolchain, find_toolchain

INCLUDE_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
# Under these, the headers' code is compiled with the user's, instead of linked prebuilt.
_CHANGES_THE_ABI = ("-fsanitize", "-m32", "-mx32", "-mabi", "-fshort-", "-fpack-struct", "--target")
# The parts of this package whose code shapes a binary.
_BUILDER = ("_build", "_codegen", "_machine", "_package.py")


class Request:
    def __init__(self, spec: BuildSpec, snapshot: Snapshot) -> None:
        self.spec = spec
        self.snapshot = snapshot
        self.toolchain: Toolchain | ToolchainError
        try:
            self.toolchain = find_toolchain(spec.has_cuda)
        except ToolchainError as error:
            self.toolchain = error  # a cached library may still serve

        self.cpu_features = _cpu_features(spec)
        named = _named_archs(spec) if spec.has_cuda else ()
        # Only nvcc can say what it builds for these, so an entry records them for the look-up.
        self.gpus = arch.parse(spec.gpus or _visible_gpus()) if spec.has_cuda and not named else ()
        self.archs_are_a_guess = spec.has_cuda and not named and not self.gpus
        self.cuda_archs = arch.FALLBACK if self.archs_are_a_guess else named or self.gpus
        self.include_variables = {
            name: [os.path.realpath(path) for path in os.environ[name].split(":") if path]
            for name in INCLUDE_VARIABLES
            if os.environ.get(name)
        }

        flags = (*spec.cflags, *spec.cuda_cflags, *spec.ldflags)
        self.roots = self.roots_of(spec.sources, flags)
        is_unusual = any(word in flag for flag in flags for word in _CHANGES_THE_ABI)
        support = None if is_unusual else snapshot.look(SUPPORT_ARCHIVE)
        self.has_support = support is not None
        self.key = digest_of(
            spec.name,
            spec.exports,
            support and support.digest,
            [self.describe_source(source, self.roots) for source in spec.sources],
            [len(spec.cflags), len(spec.cuda_cflags)],
            self.describe_options(flags, self.roots),
        )

    def fit_to_nvcc(self) -> list[str]:
        """Makes the GPUs' architectures ones that nvcc knows. Gives the GPUs that are too old."""
        if not self.gpus or isinstance(self.toolchain, ToolchainError):
            return []
        from .._machine.toolkit import known_archs

        assert self.toolchain.nvcc
        known = known_archs(self.toolchain.nvcc)
        fitted = {gpu: arch.for_gpu(gpu, known) for gpu in self.gpus}
        self.cuda_archs = arch.parse(filter(None, fitted.values())) or arch.FALLBACK
        return [gpu for gpu in self.gpus if not fitted[gpu]]

    def roots_of(self, sources: Sequence[Source], flags: Sequence[str]) -> Roots:
        folders, files = paths_in(flags)
        files += [source.path for source in sources if source.path]
        installed = {"<tfk>": INCLUDE_FOLDER}
        if isinstance(self.toolchain, Toolchain) and (cuda_root := self.toolchain.cuda_root):
            installed["<cuda>"] = cuda_root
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
            (spec.defines, spec.openmp, spec.debug, spec.portable),
        )

    def difference(self, inputs: Inputs, roots: Roots) -> str | None:
        """Why an entry with these inputs cannot serve. With no compiler, its files do not count."""
        reason = difference(inputs["own"], roots, self.snapshot)
        if reason is None and isinstance(self.toolchain, Toolchain):
            return difference(inputs["toolchain"], roots, self.snapshot)
        return reason


def chooses_cpu(flags: Sequence[str]) -> bool:
    return any("-march=" in flag or "-mcpu=" in flag for flag in flags)


def _cpu_features(spec: BuildSpec) -> tuple[str, ...]:
    """This CPU's features if any unit is compiled for it, and otherwise none."""
    flags = (*spec.cflags, *spec.cuda_cflags, os.environ.get("CXX", ""))
    if any("-march=native" in flag or "-mcpu=native" in flag for flag in flags):
        if spec.portable:
            raise ValueError(
                "a library for other machines cannot be built with -march=native; "
                "name a level that they all have, such as -march=x86-64-v3"
            )
        return cpu.cpu_features()
    per_unit = (spec.cuda_cflags if s.language == "cuda" else spec.cflags for s in spec.sources)
    return () if spec.portable or all(map(chooses_cpu, per_unit)) else cpu.cpu_features()


def _visible_gpus() -> tuple[str, ...]:
    from .._machine import devices

    return devices.gpu_archs()


def _named_archs(spec: BuildSpec) -> tuple[str, ...]:
    named = spec.cuda_archs or arch.split_flags(spec.cuda_cflags)[0]
    return named if named or spec.gpus else arch.from_environment()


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
