"""The inputs of preprocessing and compiling a unit."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ..._package import INCLUDE_FOLDER
from ..cache import searches
from ..cache.inputs import (
    Inputs,
    Snapshot,
    digest,
    doubt,
    is_inside,
    locate_program,
    look,
    merged,
    no_inputs,
)
from ..compilers.host import records_paths
from ..compilers.interface import Unit
from ..flags import paths_in, without_paths
from .watch import Watch

_ASSEMBLER_INCLUDE = rb'\.inc(?:bin|lude)(?:[\s"]|\\["t])+([^"\\\n]+)'


class Invocation(NamedTuple):
    """What the host compiler's -v prints."""

    is_clang: bool
    search_path: list[str]
    programs: list[str]

    def renamed(self, rename: Callable[[str], str]) -> "Invocation":
        return self._replace(search_path=list(map(rename, self.search_path)))


def read_invocation(output: str) -> Invocation:
    listing = output.partition("search starts here:")[2].partition("End of search list.")[0]
    ignored = re.findall(r'^ignoring \w+ directory "(/.*)"$', output, re.MULTILINE)
    listed = [line[1:] for line in listing.split("\n") if line.startswith(" /")]
    pattern = r'^COLLECT_GCC=(.+)$|^ "?(/.+?(?:/cc1|/cc1plus|(?="? -cc1 )))"? -'
    programs = map("".join, re.findall(pattern, output, re.MULTILINE))
    return Invocation(
        is_clang="clang version" in output,
        search_path=list(dict.fromkeys(f.rstrip("/") or "/" for f in listed + ignored)),
        programs=[os.path.realpath(path) if "/" in path else path for path in programs],
    )


def preprocessed(
    watch: Watch, unit: Unit, invocation: Invocation, output: str, text: bytes
) -> Inputs:
    compiler = watch.request.compiler_of[unit.source]
    files = compiler.files_read(unit, output)
    folders = [*invocation.search_path, *paths_in(watch.request.spec.flags_for(unit.source))[0]]
    names = map(os.fsdecode, re.findall(_ASSEMBLER_INCLUDE, text))
    embedded = dict.fromkeys(os.path.join(folder, name) for name in names for folder in folders)
    files += filter(os.path.isfile, embedded)
    inputs = unit_inputs(watch, unit, invocation, files, ())
    # The preprocessor's output would not show that one of these has appeared.
    inputs["own"]["absent"] += [path for path in embedded if path not in files]
    if compiler.preprocesses_once:
        text = text.replace(os.fsencode(os.path.realpath(unit.work_folder)), b"")
        inputs["searches"][0]["preprocessed"] = digest(text)
    # The link's largest input is beside the compiler's own headers. Hashing it now, while a
    # guessed compile runs, saves doing so after the link.
    for folder in invocation.search_path:
        look(f"{os.path.dirname(folder)}/libgcc.a")
    return watch.marked(inputs)


def compiled(
    watch: Watch, unit: Unit, invocation: Invocation, earlier: Inputs, headers: Sequence[str]
) -> Inputs:
    """`earlier` is from preprocessing, which went without the generated `headers`."""
    compiler = watch.request.compiler_of[unit.source]
    files = compiler.files_read(unit, unit.file + ".o")
    known = earlier["own"]["files"] | earlier["toolchain"]["files"]
    for path, record in known.items():
        watch.steady(path, is_installed=len(record) == 2, program=False)
    for name in earlier["toolchain"]["programs"]:
        watch.steady(locate_program(name), is_installed=True, program=True)
    if doubt(earlier["searches"][0], str, Snapshot()):
        watch.unsteady.add(unit.source.path or unit.source.label)
    parts = [earlier]
    if unseen := [path for path in files if path not in known]:
        is_whole = not compiler.preprocesses_once  # a GPU's pass may have read any file
        files = files if is_whole else unseen
        parts.append(unit_inputs(watch, unit, invocation, files, headers, is_whole))
    return watch.marked(merged(parts))


def unit_inputs(
    watch: Watch,
    unit: Unit,
    invocation: Invocation,
    files: list[str],
    headers: Sequence[str],
    is_whole: bool = True,
) -> Inputs:
    """Unless `is_whole`, the files are only those that the generated `headers` brought."""
    request, inputs = watch.request, no_inputs()
    compiler = request.compiler_of.get(unit.source, request.host)  # a prelude is no source
    flags = request.spec.flags_for(unit.source)
    is_own = _ownership(watch, unit, invocation)

    def add(path: str) -> None:
        folder = path.rpartition("/")[0]
        is_installed = is_inside(path, INCLUDE_FOLDER) or not is_own(folder)
        watch.add_file(inputs["own" if is_own(folder) else "toolchain"], path, is_installed)

    options = [p for p in watch.option_files([*flags, *watch.outside], files) if p not in files]
    for path in files + (options if is_whole else []):
        add(path)
    own = [path for path in inputs["own"]["files"] if not is_inside(path, INCLUDE_FOLDER)]
    texts = list(map(watch.text, own))
    if is_whole:
        texts += [text.encode(errors="surrogateescape") for _, text in unit.source.pieces]
    watch.fix_roots(inputs, unit.roots, [*flags, *request.spec.defines], texts)
    if is_whole:  # a flag may define a macro, or name a header as -include does
        words = without_paths([*flags, *request.spec.defines, *watch.outside])
        words += tuple(os.fsdecode(watch.text(path)) for path in options)
        directives = (f"#{w} <{w.rpartition('=')[2]}>" for w in "\n".join(words).split("\n"))
        texts.append("\n".join(directives).encode(errors="surrogateescape"))
    names = set(headers).union(
        *map(searches.names_in_own, texts),
        *map(watch.installed_names, set(files).difference(own)),
    )
    for folder in invocation.search_path:  # a macro may have put these names together
        names.update(path[len(folder) + 1 :] for path in files if is_inside(path, folder))
    names = searches.with_folders(names, texts)
    folders = dict.fromkeys([*invocation.search_path, *map(os.path.dirname, own)])
    listings = watch.listings(folders, names, is_own)
    for path in _twins(watch, listings, files):
        add(path)
    inputs["searches"].append(
        searches.Search(
            unit=unit.key, names="\n".join(sorted(names)), listings=listings, preprocessed=None
        )
    )
    if records_paths(request.spec, unit.source):
        inputs["own"]["fixed"] |= {root: root for root in unit.roots.user.values()}
    watch.add_programs(inputs["toolchain"], [*compiler.programs(), *invocation.programs])
    return inputs


def _ownership(watch: Watch, unit: Unit, invocation: Invocation) -> Callable[[str], bool]:
    """Tells the user's folders and ours from the toolchain's, which may lie inside them."""
    request = watch.request
    own = {INCLUDE_FOLDER, *request.spec.include_paths, *request.ambient_folders()}
    own.update(paths_in(request.spec.flags_for(unit.source))[0])
    folders = (each for f in invocation.search_path for each in (f, os.path.realpath(f)))
    owners = {folder: os.path.realpath(folder) in own or folder in own for folder in folders}
    owners |= dict.fromkeys(unit.roots.user.values(), True)
    innermost_first = sorted(owners, key=len, reverse=True)
    return cache(lambda at: next((owners[f] for f in innermost_first if is_inside(at, f)), True))


def _twins(watch: Watch, listings: list[list[str]], files: list[str]) -> list[str]:
    """Copies of files that were read, which a compiler may have used and not listed.

    g++ lists a system header by the target of its symlink, and skips the second of two equal
    files that have #pragma once.
    """
    seen = list(filter(None, map(watch.snapshot.look, files)))
    sizes, digests = {each.size for each in seen}, {each.digest for each in seen}
    listed, twins = {*files, *map(os.path.normpath, files)}, []
    for folder, _, found, *_ in listings:
        for path in (os.path.join(folder, name) for name in found.splitlines()):
            if path[-1] != "/" and path not in listed and os.path.normpath(path) not in listed:
                with suppress(OSError):
                    twin = look(path) if os.path.getsize(path) in sizes else None
                    twins += [path] if twin and twin.digest in digests else []
    return twins
