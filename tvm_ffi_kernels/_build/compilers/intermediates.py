"""The files that `--keep` and `-save-temps` ask for, which would go with the work folder.

A list of them lies beside them, and names their library. The cache does not hold them, so a
library serves only while its files are there.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..cache.entries import copy_into_place
from ..cache.inputs import read
from ..spec import BuildSpec
from .interface import Unit

_ASKS = r"(?:-Xcompiler=)?--?(?:keep|save-temps(?:=\w+)?)"
_KEEP_DIR = ("--keep-dir", "-keep-dir")
_FORMAT = "tfk-temps-1"


class Destination(NamedTuple):
    folder: str
    listing: str

    def lacks(self, library_digest: str) -> bool:
        """Whether building that library again would bring files that are not there."""
        owner, names = self._listed()
        if owner == library_digest and all(os.path.exists(f"{self.folder}/{n}") for n in names):
            return False
        nearest = self.folder
        while not os.path.exists(nearest):
            nearest = os.path.dirname(nearest)
        return os.path.isdir(nearest) and os.access(nearest, os.W_OK)

    def fill(self, units: Sequence[Unit], library_digest: str) -> None:
        """In place of those of the build before."""
        for name in self._listed()[1]:
            with suppress(FileNotFoundError):
                os.unlink(f"{self.folder}/{name}")
        files = dict(_made_for(units))
        for name, path in files.items():
            copy_into_place(path, f"{self.folder}/{name}")
        os.makedirs(self.folder, exist_ok=True)
        with open(self.listing, "wb") as file:
            file.write(os.fsencode("\n".join([f"{_FORMAT} {library_digest}", *files])))

    def _listed(self) -> tuple[str | None, list[str]]:
        with suppress(OSError):
            head, *names = os.fsdecode(read(self.listing)).split("\n")
            if head.startswith(_FORMAT + " "):
                return head.partition(" ")[2], list(map(os.path.basename, names))
        return None, []


def is_asked(flags: Sequence[str]) -> bool:
    return any(re.fullmatch(_ASKS, flag) for flag in flags if "keep" in flag or "-temps" in flag)


def destination(spec: BuildSpec) -> Destination | None:
    if spec.portable or spec.with_ptx or not is_asked([*spec.cflags, *spec.cuda_cflags]):
        return None
    folder = os.path.abspath(split_keep_dir(spec.cuda_cflags)[0] or f"{spec.name}-temps")
    for instance in spec.instances if spec.late else ():
        words = [instance.function, *(f"{name}={value}" for name, value in instance.arguments)]
        folder += "/" + re.sub(r"[^\w=-]", "_", "-".join(words))[:200]
    return Destination(folder, f"{folder}/.{spec.name}.tfk-temps")


def split_keep_dir(flags: Sequence[str]) -> tuple[str | None, list[str]]:
    """The folder that nvcc's flags name, and the other flags."""
    folder, others, words = None, [], iter(flags)
    for flag in words:
        name, equals, value = flag.partition("=")
        if name in _KEEP_DIR:
            folder = value if equals else next(words, None)
        else:
            others.append(flag)
    return folder, others


def _made_for(units: Sequence[Unit]) -> Iterator[tuple[str, str]]:
    """The path of each, by a name that has the source's in place of the unit's."""
    stems = [os.path.splitext(unit.source.label)[0] for unit in units]
    kinds = [(stem, unit.source.language) for stem, unit in zip(stems, units, strict=True)]
    for index, unit in enumerate(units):
        stem = stems[index] + f"-{index}" * (kinds.count(kinds[index]) > 1)
        ours = {unit.file + suffix for suffix in ("", ".h", ".o", ".o.d")}
        # nvcc names them for /dev/null where it is given that as its input.
        prefixes = (unit.file.partition(".")[0], *["null"] * (unit.source.language == "cuda"))
        for name in sorted(set(os.listdir(unit.work_folder)) - ours):
            prefix, dot, rest = name.partition(".")
            if prefix in prefixes:
                yield stem + dot + rest, f"{unit.work_folder}/{name}"
