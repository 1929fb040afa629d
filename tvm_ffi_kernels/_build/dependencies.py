"""Works out, from what a compiler or linker reported, which inputs shaped its output.

These are the files that it read, and the files whose absence let it read those. Each is checked
to have stood still while the step ran: a digest taken afterwards could describe an edit that the
compiler never saw.
"""

import os
import re
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from .._package import INCLUDE_FOLDER, SUPPORT_ARCHIVE
from .cache.inputs import (
    UNSTEADY,
    Inputs,
    Section,
    Seen,
    has_stamp,
    is_inside,
    locate_program,
    look,
    merged,
    no_inputs,
    present,
    read,
    settled_stamp,
)
from .compilers.host import records_paths
from .compilers.interface import Runtime, Unit
from .compilers.linker import run_path
from .flags import is_shared_library, library_names, paths_in
from .request import Request

_INCLUDE = (
    rb"(?:#[ \t]*(?:include(?:_next)?|import)[ \t]*|(__has_include)\w*\s*\(\s*)"
    rb'("[^"\n]+|<[^>\n]+|\w)'
)
_COMPILER_NAME = rb"(?<![\w./+$-])[\w./+-]*(?:\+\+|nvcc|gcc|clang)[\w.-]*"


class Invocation(NamedTuple):
    """What the host compiler's -v prints."""

    is_clang: bool
    search_path: list[str]
    programs: list[str]

    def renamed(self, rename: Callable[[str], str]) -> "Invocation":
        return self._replace(search_path=list(map(rename, self.search_path)))


def read_invocation(output: str) -> Invocation:
    listing = output.partition("search starts here:")[2].partition("End of search list.")[0]
    # A folder that is missing has no place in the list, so it counts as coming first.
    missing = re.findall(r'^ignoring nonexistent directory "(.*)"$', output, re.MULTILINE)
    listed = [line[1:] for line in listing.split("\n") if line.startswith(" /")]
    pattern = r'^COLLECT_GCC=(.+)$|^ "?(/.+?(?:/cc1|/cc1plus|(?="? -cc1 )))"? -'
    programs = map("".join, re.findall(pattern, output, re.MULTILINE))
    return Invocation(
        is_clang="clang version" in output,
        search_path=[f.rstrip("/") or "/" for f in missing + listed if f.startswith("/")],
        programs=[os.path.realpath(path) if "/" in path else path for path in programs],
    )


class Watch:
    """Made before an attempt's first step, and asked for the inputs after each."""

    def __init__(self, request: Request) -> None:
        self._request = request
        for path in paths_in(request.spec.ldflags)[1]:
            request.snapshot.look(path)
        self._before = set(request.snapshot.seen)
        self._start_ns = time.time_ns()
        self._unsteady: set[str] = set()

    @property
    def has_seen_a_change(self) -> bool:
        return bool(self._unsteady)

    def compiled(
        self, unit: Unit, invocation: Invocation, output: str, earlier: Inputs | None = None
    ) -> Inputs:
        """`earlier` has the inputs of the unit's last step, which are this one's too."""
        request, inputs, source, roots = self._request, no_inputs(), unit.source, unit.roots
        compiler, flags = request.compiler_of[source], request.spec.flags_for(source)
        read_files = compiler.files_read(unit, output)
        if earlier:
            known = earlier["own"]["files"] | earlier["toolchain"]["files"]
            if known.keys() >= set(read_files):
                for path in known:
                    self._steady(path, is_installed=len(known[path]) == 2, program=False)
                for name in earlier["toolchain"]["programs"]:
                    self._steady(locate_program(name), is_installed=True, program=True)
                return self._marked(merged([earlier]))
        flag_folders, flag_files = paths_in(flags)
        own_folders = {INCLUDE_FOLDER, *request.spec.include_paths, *flag_folders}
        own_folders.update(*request.include_variables.values())
        spellings = [{folder, os.path.realpath(folder)} for folder in invocation.search_path]
        owners = {name: name in own_folders for names in spellings for name in names}
        owners |= dict.fromkeys(roots.user.values(), True)
        innermost_first = sorted(owners, key=len, reverse=True)

        @cache
        def is_own(folder: str) -> bool:
            return next((owners[f] for f in innermost_first if is_inside(folder, f)), True)

        def section(path: str) -> Section:
            folder = path if path in owners else path.rpartition("/")[0]
            return inputs["own" if is_own(folder) else "toolchain"]

        def is_installed(path: str) -> bool:
            return is_inside(path, INCLUDE_FOLDER) or section(path) is inputs["toolchain"]

        files = dict.fromkeys([*read_files, *flag_files])
        for path in files:
            self._add_file(section(path), path, is_installed(path))

        wanted: dict[str, set[str]] = {folder: set() for folder in invocation.search_path}
        every_name = set()
        for index, names in enumerate(spellings):
            prefixes = [name.rstrip("/") + "/" for name in names]
            found = {path[len(p) :] for p in prefixes for path in files if path.startswith(p)}
            every_name |= found
            for ahead in invocation.search_path[:index]:
                wanted[ahead] |= found

        own_files = [p for p in inputs["own"]["files"] if not is_inside(p, INCLUDE_FOLDER)]
        texts = [(os.path.dirname(path), _text(path)) for path in own_files]
        texts += [("", text.encode(errors="surrogateescape")) for _, text in source.pieces]
        for beside, text in texts:
            for is_query, spelled in set(re.findall(_INCLUDE, text)):
                name = os.fsdecode(spelled[1:])
                near = [beside] if beside and not spelled.startswith(b"<") else []
                for folder in near:  # a macro may stand for any name
                    wanted.setdefault(folder, set()).update([name] if name else every_name)
                if not name:
                    continue
                for folder in ["/"] if name.startswith("/") else near + invocation.search_path:
                    path = os.path.join(folder, name)
                    if os.path.isfile(path):
                        # g++ may list a system header by the target of its symlink alone.
                        if path not in files and (is_query or os.path.realpath(path) in files):
                            self._add_file(section(path), path, is_installed=False)
                        break
                    if is_query:
                        wanted.setdefault(folder, set()).add(name.lstrip("/"))
        for folder, names in wanted.items():
            self._add_absent(section(folder), folder, names, is_installed(folder))

        # A header that is named by its absolute path does not move with the project.
        mentions = [text for _, text in texts]
        mentions += [f.encode(errors="surrogateescape") for f in (*flags, *request.spec.defines)]
        for root in roots.user.values():
            spelled = os.fsencode(root.rstrip("/") + "/")
            is_named = any(b'"' + spelled in t or b"<" + spelled in t for t in mentions)
            if is_named or records_paths(request.spec, source):
                inputs["own"]["fixed"][root] = root

        self._add_programs(inputs["toolchain"], [*compiler.programs(), *invocation.programs])
        return self._marked(merged([inputs, earlier] if earlier else [inputs]))

    def linked(self, trace: str, runtime: Runtime) -> Inputs:
        inputs, ldflags = no_inputs(), self._request.spec.ldflags
        own, roots = inputs["own"], self._request.roots
        folders, named = paths_in(ldflags)
        names = library_names(ldflags)
        # A member of an archive is shown as archive(member), or as (archive)member.
        lines = [re.sub(r"^\((.*)\).*|\([^/]*\)$", r"\1", line) for line in trace.split("\n")]
        lines += trace.split("\n")
        traced = [line for line in lines if line.startswith("/") and os.path.isfile(line)]
        for path in dict.fromkeys([*named, *traced]):
            is_own = roots.name_of(path) in roots.user or path in named
            if path == SUPPORT_ARCHIVE:  # its content is in the key
                self._steady(path, is_installed=True, program=False)
            elif is_shared_library(path):
                if is_own:  # it is found again at each load, so only its place matters
                    own["fixed"][path] = path
            elif is_own or os.path.basename(path) in names:
                for member in (path, *_thin_members(path)):
                    section = own if is_own else inputs["toolchain"]
                    self._add_file(section, member, is_installed=False)
        for folder in folders:
            self._add_absent(own, folder, set(names), is_installed=False)
        for folder in run_path(self._request.spec, runtime):
            section = inputs["toolchain"] if folder in runtime.library_folders else own
            section["fixed"][folder] = folder
        self._add_programs(inputs["toolchain"], self._request.host.programs())
        return self._marked(inputs)

    def _marked(self, inputs: Inputs) -> Inputs:
        inputs["own"]["files"] |= dict.fromkeys(self._unsteady, UNSTEADY)
        return inputs

    def _add_file(self, section: Section, path: str, is_installed: bool) -> None:
        if seen := self._steady(path, is_installed, program=False):
            section["files"][path] = seen.record(is_installed)

    def _add_absent(self, section: Section, root: str, paths: set[str], is_installed: bool) -> None:
        """Files each under the nearest folder that exists, which has to change for it to appear."""
        by_parent: dict[str, list[str]] = {}
        for path in paths:
            below, slash, name = path.rpartition("/")
            by_parent.setdefault(root + slash + below, []).append(name)
        folders: dict[str, set[str]] = {}
        for folder, leaves in by_parent.items():
            missing = ""
            while not os.path.isdir(folder) and (is_installed or folder != root):
                folder, name = os.path.split(folder)
                missing = f"{name}/{missing}"
            folders.setdefault(folder, set()).update(missing + leaf for leaf in leaves)
        for folder, names in folders.items():
            stamp = settled_stamp(folder) if is_installed else []
            there = present(folder, names)
            for name in there:  # it may have appeared after the compiler looked
                self._steady(f"{folder}/{name}", is_installed, program=False)
            names.update(section["absent"].get(folder, [""])[0].splitlines())
            if absent := names.difference(there):
                section["absent"][folder] = ["\n".join(sorted(absent)), *stamp]

    def _add_programs(self, section: Section, names: Sequence[str]) -> None:
        for name in names:
            path = locate_program(name)
            if name in section["programs"] or not os.path.isfile(path):
                continue
            if seen := self._steady(path, is_installed=True, program=True):
                section["programs"][name] = seen.record(is_installed=True)
                if seen.size < 1 << 16 and (script := _text(path)).startswith(b"#!"):
                    # Whichever compiler a wrapper script names is looked up afresh at each load.
                    called = map(os.fsdecode, re.findall(_COMPILER_NAME, script))
                    usable = [c for c in called if "/" not in c or c.startswith("/")]
                    self._add_programs(
                        section, [c for c in usable if os.access(locate_program(c), os.X_OK)]
                    )

    def _steady(self, path: str, is_installed: bool, program: bool) -> Seen | None:
        snapshot = self._request.snapshot
        now = seen = snapshot.look(path, program)
        if seen and not has_stamp(path, seen.record(is_installed)):
            now = look(path, program)
        is_known = seen and ((path, program) in self._before or seen.settled_ns < self._start_ns)
        if not (seen and now and is_known and now[:2] == seen[:2]):
            self._unsteady.add(path)
        return seen


def _text(path: str) -> bytes:
    try:
        return read(path)
    except OSError:  # it has gone since it was checked, which the next load will see
        return b""


def _thin_members(path: str) -> list[str]:
    """A thin archive holds only the names of its objects."""
    with open(path, "rb") as file:
        if file.read(8) != b"!<thin>\n":
            return []
        names = re.findall(rb"^([^\0\n]+)/$", file.read(), re.MULTILINE)
    members = (os.path.join(os.path.dirname(path), os.fsdecode(name)) for name in names)
    return [member for member in members if os.path.isfile(member)]
