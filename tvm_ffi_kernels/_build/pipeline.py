"""One attempt at a build: read the declarations, compile the units, link, and publish.

Each unit's scan and object are cached on their own, so an edit redoes only what it touches.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from .. import _codegen
from .._errors import BuildError
from .._runtime.library_file import seal
from .cache.entries import Cache, Entry, key_name
from .compilers.commands import FIRST_HEADER, FIRST_HEADER_TEXT, Commands
from .dependencies import Invocation, Watch, read_depfile
from .flags import paths_in
from .guess import guess_generated
from .cache.inputs import add_inputs, digest, digest_of, no_inputs, read
from .._machine.jobs import job_limit
from .library import Library
from .ninja import Outcome
from .compilers.nvcc_quoting import check_path
from .request import Request
from .spec import Source
from .._package import INCLUDE_FOLDER
from .._machine.programs import Toolchain
from .unit_text import LIBSTDCXX, Generated, generated_for, has_prelude, unit_text
from .workspace import Workspace

if TYPE_CHECKING:
    from .compilers.diagnostics import Reader

_SUFFIXES = {"c": ".c", "c++": ".cc", "cuda": ".cu"}
_UPSTREAM_HEADERS = "tfk/detail/upstream_std.h"


class InputChanged(Exception):
    """A file may have changed while a compiler read it."""


class _WrongGuess(Exception):
    pass


class _Unit:
    def __init__(self, source: Source, file: str, request: Request, toolchain: Toolchain) -> None:
        is_cuda = source.language == "cuda"
        flags = request.spec.cuda_cflags if is_cuda else request.spec.cflags
        self.source = source
        self.file = file  # in the work folder
        self.bare_file = "bare_" + file  # the same, with nothing generated
        self.roots = request.roots_of([source], flags)
        self.key = digest_of(
            request.describe_source(source, self.roots),
            request.describe_options(flags, self.roots),
            toolchain.identity(request.spec.has_cuda),
            request.cpu_features,
            request.cuda_archs if is_cuda else (),
            has_prelude(request, source),
            request.has_support,
        )
        self.scan_key = key_name("unit", digest_of(self.key, request.spec.exports))
        self.object_key = ""
        self.scan: _codegen.Scan | None = None
        self.invocation: Invocation | None = None  # set once it is preprocessed
        self.is_clang = False
        self.generated = Generated()
        self.files_read: set[str] = set()
        self.inputs = no_inputs()
        self.ptxas_report = ""


class Pipeline:
    """With `must_finish`, inputs that change do not stop it, but nothing is kept for reuse."""

    def __init__(
        self,
        cache: Cache,
        request: Request,
        toolchain: Toolchain,
        workspace: Workspace,
        must_finish: bool,
    ) -> None:
        self._cache = cache
        self._request = request
        self._spec = request.spec
        self._toolchain = toolchain
        self._workspace = workspace
        self._must_finish = must_finish
        self._reusable = True
        self._commands = Commands(request, toolchain, workspace.folder)
        self._jobs = job_limit(self._spec.has_cuda)
        self._units = [
            _Unit(source, f"tfk_unit{index}{_SUFFIXES[source.language]}", request, toolchain)
            for index, source in enumerate(self._spec.sources)
        ]
        self.warnings: list[str] = []
        self.published: list[Entry] = []

    def run(self) -> Library:
        for unit in self._units:
            if unit.source.language == "cuda":
                for path in (*unit.roots.paths.values(), unit.source.path):
                    check_path(path, '"\\', "the path of a source or header")
            if scan := self._fetch(unit, "scans", unit.scan_key):
                unit.scan = json.loads(scan[1])
        if not self._compile_from_a_guess():
            self._scan()
            stale = [unit for unit in self._units if not self._fetch_object(unit)]
            self._preprocess([unit for unit in stale if unit.invocation is None])
            self._compile(stale)
        return self._link()

    def _compile_from_a_guess(self) -> bool:
        if self._jobs < 2 or any(unit.scan for unit in self._units):
            return False
        guess = guess_generated(self._request, self._toolchain)
        if guess is None:
            return False
        (unit,) = self._units
        unit.generated, unit.is_clang = guess

        def confirm() -> None:
            self._scan()
            if (unit.generated, unit.is_clang) != guess:
                raise _WrongGuess

        try:
            self._compile([unit], meanwhile=confirm)
        except _WrongGuess:
            return False
        return True

    def _scan(self) -> None:
        """Reads the units that have no scan yet, and generates the code of all."""
        unscanned = [unit for unit in self._units if unit.scan is None]
        self._preprocess(unscanned)
        for unit in unscanned:
            text = read(self._workspace.path(unit.bare_file + ".i"))
            unit.scan = _codegen.scan(text, self._spec.exports, is_c=unit.source.language == "c")
            file = self._workspace.write(unit.file + ".scan", json.dumps(unit.scan).encode())
            self._publish_for(unit, "scans", unit.scan_key, file)
        scans = [unit.scan for unit in self._units if unit.scan is not None]
        labels = [unit.source.label for unit in self._units]
        try:
            codes = _codegen.export_code(scans, labels, self._spec.exports)
        except BuildError as error:
            raise BuildError(self._with_log(str(error))) from None
        for unit, scan, code in zip(self._units, scans, codes, strict=True):
            unit.generated = generated_for(scan, code, _uses_our_headers(unit))
            unit.object_key = key_name("unit", digest_of(unit.key, unit.generated))

    def _fetch(self, unit: _Unit, kind: str, key: str) -> tuple[Entry, bytes] | None:
        for entry in self._cache.entries(kind, key):
            if self._request.difference(entry.record["inputs"], unit.roots) is None:
                try:
                    content = read(entry.path)
                except OSError:
                    continue
                if digest(content) == entry.record["digest"]:
                    entry.note_use()
                    add_inputs(unit.inputs, entry.record["inputs"], unit.roots.locate)
                    return entry, content
        return None

    def _fetch_object(self, unit: _Unit) -> bool:
        if found := self._fetch(unit, "objects", unit.object_key):
            unit.ptxas_report = found[0].record["ptxas_report"]
            self._workspace.write(unit.file + ".o", found[1])
        return found is not None

    def _publish_for(self, unit: _Unit, kind: str, key: str, file: str) -> None:
        if self._reusable:
            inputs = add_inputs(no_inputs(), unit.inputs, unit.roots.spell)
            facts = {"inputs": inputs, "ptxas_report": unit.ptxas_report}
            self.published.append(self._cache.publish(kind, key, file, facts))

    def _preprocess(self, units: Sequence[_Unit], keep_comments: bool = True) -> None:
        if not units:
            return
        for unit in units:
            self._workspace.write(
                unit.bare_file, unit_text(self._request, unit.source, Generated())
            )
        watch = self._watch()
        commands = [
            self._commands.preprocess(
                unit.source.language, unit.bare_file, unit.roots, keep_comments
            )
            for unit in units
        ]
        outcomes = self._run("reading", commands, meanwhile=self._load_parser)
        changed = []
        for unit, outcome in zip(units, outcomes, strict=True):
            if outcome and outcome.succeeded:
                unit.invocation = Invocation(outcome.output)
                unit.is_clang = unit.invocation.is_clang
                changed += self._note_inputs(unit, watch, unit.bare_file + ".i.d")
        self._check(changed)
        results = list(zip(units, outcomes, strict=True))
        failures = [
            (unit, outcome) for unit, outcome in results if outcome and not outcome.succeeded
        ]
        if failures and not keep_comments:
            self._fail(failures[0][1], [failures[0][0]])
        # A comment that is kept can spoil a directive or a macro's argument.
        self._preprocess([unit for unit, _ in failures], keep_comments=False)
        self._preprocess([unit for unit, outcome in results if outcome is None], keep_comments)

    def _load_parser(self) -> None:
        """Scans a trifle, so that imports are done by the time that the real text is ready."""
        if any(unit.source.language != "c" for unit in self._units):
            exports = [("f", None)] if self._spec.exports else []
            scan = _codegen.scan(b"/// f\nvoid f(int x) {}\n", exports)
            _codegen.export_code([scan], ["f"], exports)

    def _compile(self, units: Sequence[_Unit], meanwhile: Callable[[], None] | None = None) -> None:
        if not units:
            return
        self._workspace.write(FIRST_HEADER, FIRST_HEADER_TEXT)
        for unit in units:
            self._workspace.write(unit.file, unit_text(self._request, unit.source, unit.generated))
        threads = self._jobs // len(units)
        commands = [
            self._commands.compile(u.source.language, u.file, u.roots, u.is_clang, u.key, threads)
            for u in units
        ]
        watch = self._watch()
        outcomes = self._run("compiling", commands, meanwhile)
        results = list(zip(units, outcomes, strict=True))
        changed = []
        for unit, outcome in results:
            if outcome and outcome.succeeded:
                changed += (moved := self._note_inputs(unit, watch, unit.file + ".o.d"))
                if not moved:
                    self._keep(unit, outcome)
        self._check(changed)
        again = []
        for unit, outcome in results:
            if outcome and not outcome.succeeded:
                if not self._may_lack_a_header(unit, outcome):
                    self._fail(outcome, [unit])
                headers = (*unit.generated.headers, _UPSTREAM_HEADERS)
                unit.generated = unit.generated._replace(headers=headers)
            if outcome is None or not outcome.succeeded:
                again.append(unit)
        self._compile(again)

    def _may_lack_a_header(self, unit: _Unit, outcome: Outcome) -> bool:
        """A source written for upstream may lean on the standard headers that it includes."""
        if not _uses_our_headers(unit) or _UPSTREAM_HEADERS in unit.generated.headers:
            return False
        name = self._reader([unit]).unknown_name(outcome.output)
        if not name:
            return name is not None
        # Those headers take seconds to compile, and most unknown names are only typos.
        (listed,) = self._run(
            "reading", [self._commands.list_declarations(_UPSTREAM_HEADERS, "all")]
        )
        if not (listed and listed.succeeded):
            return True
        return re.search(rf"\b{name}\b".encode(), read(self._workspace.path("all"))) is not None

    def _keep(self, unit: _Unit, outcome: Outcome) -> None:
        if outcome.output:
            reader = self._reader([unit])
            self.warnings += reader.warnings(outcome.output)
            unit.ptxas_report = reader.ptxas_report(outcome.output)
        content = read(self._workspace.path(unit.file + ".o"))
        copy = self._workspace.write(unit.file + ".kept", content)
        self._publish_for(unit, "objects", unit.object_key, copy)

    def _link(self) -> Library:
        for path in paths_in(self._spec.ldflags)[1]:
            self._request.snapshot.look(path)
        watch = self._watch()
        objects = [unit.file + ".o" for unit in self._units]
        with_support = self._request.has_support and any(map(_needs_support, self._units))
        for fast in [True, False] if self._commands.can_link_fast() else [False]:
            command = self._commands.link(objects, "library.so", with_support, fast)
            (outcome,) = self._run("linking", [command])
            assert outcome
            if outcome.succeeded:
                break
            if not fast:
                self._fail(outcome, self._units)
        assert outcome
        inputs, changed = watch.linked(outcome.output)
        self._check(changed)
        for unit in self._units:
            add_inputs(inputs, unit.inputs)
        request = self._request
        facts = {
            "name": self._spec.name,
            "reusable": self._reusable,
            "compiler": self._toolchain.identity(self._spec.has_cuda),
            "cpu_features": request.cpu_features,
            "cuda_archs": request.cuda_archs,
            "gpus": request.gpus,
            "offered": _codegen.offered(
                [unit.scan for unit in self._units if unit.scan],
                [unit.source.label for unit in self._units],
                self._spec.exports,
            ),
            "ptxas_report": "".join(unit.ptxas_report for unit in self._units),
            "inputs": add_inputs(no_inputs(), inputs, request.roots.spell),
        }
        seal(self._workspace.path("library.so"))
        key = key_name(self._spec.name, request.key)
        entry = self._cache.publish("libraries", key, self._workspace.path("library.so"), facts)
        self.published.append(entry)
        return Library(entry, request)

    def _run(
        self, stage: str, commands: list[list[str]], meanwhile: Callable[[], None] | None = None
    ) -> list[Outcome | None]:
        environment = self._commands.environment
        return self._workspace.run(stage, commands, self._jobs, environment, meanwhile)

    def _watch(self) -> Watch:
        return Watch(self._request, self._toolchain, self._commands)

    def _note_inputs(self, unit: _Unit, watch: Watch, depfile: str) -> list[str]:
        assert unit.invocation
        files = read_depfile(self._workspace.path(depfile), unit.roots)
        if unit.files_read.issuperset(files):
            return watch.changed(unit.inputs)
        unit.files_read.update(files)
        inputs, changed = watch.compiled(unit.source, unit.roots, unit.invocation, files)
        add_inputs(unit.inputs, inputs)
        return changed

    def _check(self, changed: list[str]) -> None:
        if changed and not self._must_finish:
            raise InputChanged(changed[0])
        self._reusable &= not changed

    def _reader(self, units: Sequence[_Unit]) -> "Reader":
        from .compilers.diagnostics import Reader

        files = [path for unit in units for path in unit.inputs["own"]["files"]]
        return Reader(self._request, [unit.source for unit in units], files)

    def _fail(self, outcome: Outcome, units: Sequence[_Unit]) -> NoReturn:
        error = self._reader(units).error(outcome.output)
        raise type(error)(self._with_log(str(error)))

    def _with_log(self, message: str) -> str:
        log = self._workspace.save_log(key_name(self._spec.name, self._request.key))
        return f"{message}\nlog: {log}" if log else message


def _uses_our_headers(unit: _Unit) -> bool:
    files = unit.inputs["own"]["files"]
    return unit.source.language != "c" and any(path.startswith(INCLUDE_FOLDER) for path in files)


def _needs_support(unit: _Unit) -> bool:
    files = (*unit.inputs["toolchain"]["files"], *unit.inputs["own"]["files"])
    return _uses_our_headers(unit) and any(path.endswith(LIBSTDCXX) for path in files)
