"""What the build asks of a compiler.

A cached load makes one too, to ask for its `identity` and `homes`, so those start no process.
Commands run in the build's work folder.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..._machine.programs import HostProgram
    from ..cache.inputs import Roots
    from ..spec import BuildSpec, Source
    from ..target import Target
    from .messages import Diagnostics


class Runtime(NamedTuple):
    """What a compiler brings to the whole build, such as CUDA's headers and libcudart."""

    include_folders: tuple[str, ...] = ()
    library_folders: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()


class Unit(NamedTuple):
    """One source, as it is to be compiled."""

    source: Source
    file: str  # its name in the work folder
    key: str  # all that is known to shape it before it is read
    roots: Roots
    target: Target
    runtime: Runtime
    work_folder: str


class Compiler(ABC):
    bytes_per_job = 1 << 30

    def __init__(self, spec: BuildSpec, program: HostProgram) -> None:
        self.spec = spec
        self.program = program

    @staticmethod
    @abstractmethod
    def takes(source: Source, spec: BuildSpec) -> bool: ...

    @abstractmethod
    def identity(self) -> list[str]:
        """Which compiler this is, and its settings. `programs` are checked by content too."""

    def homes(self) -> dict[str, str]:
        """Its own folders, by the names that stand for them in the cache's records."""
        return {}

    def fit(self, target: Target) -> Target:
        """The nearest that it can build for."""
        return target

    def runtime(self) -> Runtime | None:
        return None

    def prelude(self, unit: Unit) -> list[str]:
        """Lines to go between our headers and the source."""
        return []

    @abstractmethod
    def preprocess(self, unit: Unit, file: str) -> list[str]:
        """Writes the host's view to `file`.i, and prints what the host compiler's -v does."""

    @abstractmethod
    def compile(self, unit: Unit, is_clang: bool, threads: int) -> list[str]:
        """Writes `unit.file`.o."""

    @abstractmethod
    def files_read(self, unit: Unit, output: str) -> list[str]:
        """The absolute paths of what one of those two commands read, to write `output`."""

    @abstractmethod
    def programs(self) -> list[str]:
        """The files that do the work."""

    @abstractmethod
    def diagnostics(self, output: str) -> Diagnostics:
        """What one of its commands printed, as data."""

    @abstractmethod
    def editor_arguments(self, unit: Unit) -> list[str]:
        """A command, less its file, by which clangd reads the source as we do."""
