"""The stored form of a module. Every later release must open each version that one has written.

Version 1 is a zip archive: `manifest.json`, then `library.so` unless the binary was lost, then
`files/<index>` for each path in the recipe's `files`.
"""

from __future__ import annotations

import hashlib
import io
import json
import zipfile
from pickle import UnpicklingError
from typing import NamedTuple, NotRequired, TypedDict

VERSION = 1
# Begins each path in a recipe that leads to the files carried along. No argument can hold it.
CARRIED = "\0"


class Target(TypedDict):
    """What a binary needs of a machine."""

    machine: str
    cpu_features: list[str]  # by the names in /proc/cpuinfo
    fixed_cpu_features: list[str]  # those that the user's flags ask for, and so a rebuild needs
    cuda_archs: list[str]


class RecipeSource(TypedDict):
    language: str
    path: str
    pieces: list[list[str]]


class Recipe(TypedDict):
    """Named apart from `BuildSpec`, which is free to change."""

    sources: list[RecipeSource]
    exports: list[list[str | None]]
    cflags: list[str]
    cuda_cflags: list[str]
    ldflags: list[str]
    include_paths: list[str]
    defines: list[str]
    cuda_compiler: NotRequired[str]
    simulate: NotRequired[str]
    cubins: NotRequired[dict[str, str]]  # in base64
    openmp: bool
    debug: bool
    files: list[str]  # absolute paths on the sender's machine


class Manifest(TypedDict):
    name: str
    functions: list[str]
    target: Target
    recipe: Recipe | str  # or why there is none


class Parcel(NamedTuple):
    manifest: Manifest
    binary: bytes | None
    files: list[bytes]

    def seal(self) -> Sealed:
        """The same parcel always gives the same bytes, as schedulers name tasks by their hash."""
        members = {"manifest.json": json.dumps(self.manifest).encode()}
        members |= {} if self.binary is None else {"library.so": self.binary}
        members |= {f"files/{index}": content for index, content in enumerate(self.files)}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        content = buffer.getvalue()
        return Sealed(VERSION, hashlib.sha256(content).hexdigest(), content)


class Sealed(NamedTuple):
    """The arguments of `restore_module`."""

    version: int
    digest: str
    content: bytes

    def open(self) -> Parcel:
        if self.version > VERSION:
            raise UnpicklingError(
                f"this kernel was pickled in format {self.version}, and this release reads up to "
                f"format {VERSION}; upgrade tvm-ffi-kernels"
            )
        if hashlib.sha256(self.content).hexdigest() != self.digest:
            raise UnpicklingError("this pickle of a kernel is damaged; make it again")
        with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members.pop("manifest.json"))
        binary = members.pop("library.so", None)
        return Parcel(manifest, binary, [members[f"files/{i}"] for i in range(len(members))])
