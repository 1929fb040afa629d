"""What the build asks of a compiler.

A cached load makes one too, to ask for its `identity` and `homes`, so those start no process.
Commands run in the build's work folder.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..._machine.programs import HostProgram
    from ..cache.inputs import Roots
    from ..spec import BuildSpec, Source
    from ..target import Target
    from .messages import Diagnostics


class NeedsNvcc(Exception):
    """Why NVRTC may not build a source. `error` says it better where there is no nvcc."""

    def __init__(self, reason: str, error: Exception | None = None) -> None:
        super().__init__(reason)
        self.error = error


class Runtime(NamedTuple):
    """What a compiler brings to the whole build, such as CUDA's headers and libcudart."""

    include_folders: tuple[str, ...] = ()
    library_folders: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    libraries: tuple[tuple[str, str], ...] = ()  # an -l flag that would fail, and the file for it


class Prelink(NamedTuple):
    """Work between compiling and linking."""

    commands: Sequence[list[str]] = ()
    objects: Sequence[str] = ()  # that they write, to be linked too


class Unit(NamedTuple):
    """One source, as it is to be compiled."""

    source: Source
    file: str  # its name in the work folder
    key: str  # all that is known to shape it before it is read
    roots: Roots
    target: Target
    runtime: Runtime
    work_folder: str
    debug_folder: str = "."  # where a debugger is to look for its inline text


class Compiler(ABC):
    bytes_per_job = 1 << 30
    preprocesses_once = True  # so `preprocess` shows all the text that it compiles

    def __init__(self, spec: BuildSpec, program: HostProgram) -> None:
        self.spec = spec
        self.program = program

    @abstractmethod
    def identity(self) -> list[str]:
        """Which compiler this is, and its settings. `programs` are checked by content too."""

    @abstractmethod
    def outside_flags(self) -> dict[str, Sequence[str]]:
        """The flags that it gets from the environment, by the variable."""

    def ambient_folders(self) -> list[str]:
        """The search folders in the flags that it gets from the environment."""
        return []

    def homes(self) -> dict[str, str]:
        """Its own folders, by the names that stand for them in the cache's records."""
        return {}

    def fit(self, target: Target) -> Target:
        """The nearest that it can build for, with the architectures that its code will hold."""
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

    def prelink(self, units: Sequence[Unit]) -> Prelink:
        return Prelink()

    @abstractmethod
    def list_macros(self, unit: Unit) -> list[str]:
        """Prints the predefined macros, which say what the user's flags ask of a CPU."""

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
