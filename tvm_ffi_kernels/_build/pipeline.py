"""One attempt at a build: read the units, generate their exports, compile, link and publish.

Each unit's scan and object are cached on their own, so an edit redoes only what it touches.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _codegen
from .._codegen.records import Scan
from .._errors import BuildError
from .._package import INCLUDE_FOLDER
from .._runtime.library_file import sealed
from .cache.entries import Entry, key_name
from .cache.inputs import Inputs, digest, digest_of, merged, read
from .compilers import linker
from .compilers.host import FIRST_HEADER, FIRST_HEADER_TEXT
from .compilers.interface import Unit
from .dependencies import Invocation, Watch, read_invocation
from .guess import guess_generated
from .ninja import Outcome
from .request import Request
from .target import Target
from .unit_text import LIBSTDCXX, Generated, generated_for, unit_text
from .workspace import Outcomes, Workspace

_UPSTREAM_HEADERS = "tfk/detail/upstream_std.h"


class InputChanged(Exception):
    """A file may have changed while a compiler read it."""


class Scanned(NamedTuple):
    unit: Unit
    scan: Scan
    invocation: Invocation
    inputs: Inputs


class Plan(NamedTuple):
    """All that decides a unit's compile command and text."""

    unit: Unit
    generated: Generated
    is_clang: bool


class Compiled(NamedTuple):
    """Its object is in the work folder."""

    inputs: Inputs
    ptxas_report: str


class Pipeline:
    """With `must_finish`, inputs that change do not stop it, and its entries are never reused."""

    def __init__(
        self, request: Request, target: Target, workspace: Workspace, must_finish: bool
    ) -> None:
        self._request = request
        self._spec = request.spec
        self._target = target
        self._workspace = workspace
        self._must_finish = must_finish
        self._watch = Watch(request)

    def run(self) -> Entry:
        units = self._request.units(self._target, self._workspace.folder)
        cached = {unit: scanned for unit in units if (scanned := self._cached_scan(unit))}
        guessed = [] if cached else self._guess(units)
        with self._workspace.start("compiling", self._compile_commands(guessed)) as wait:
            fresh = self._read([unit for unit in units if unit not in cached])
            scans = [cached.get(unit) or fresh[unit] for unit in units]
            plans = self._plan(scans)
            early = wait() if guessed == plans else None
        return self._link(scans, self._compile(scans, plans, early))

    def _guess(self, units: Sequence[Unit]) -> list[Plan]:
        guess = guess_generated(self._request) if self._workspace.jobs > 1 else None
        return [Plan(units[0], *guess)] if guess else []

    def _read(self, units: Sequence[Unit]) -> dict[Unit, Scanned]:
        commands = []
        for unit in units:
            self._workspace.write(_bare(unit), unit_text(self._request, unit, Generated()))
            commands.append(self._request.compiler_of[unit.source].preprocess(unit, _bare(unit)))
        with self._workspace.start("reading", commands) as wait:
            if any(unit.source.language != "c" for unit in units):
                _codegen.import_stages(self._spec.exports)  # while the preprocessor runs
            outcomes = wait()
        results = [(unit, each) for unit, each in zip(units, outcomes, strict=True) if each]
        for unit, outcome in results:
            if not outcome.succeeded:
                raise self._error(outcome, [unit], [])
        return {unit: self._scan(unit, outcome) for unit, outcome in results}

    def _scan(self, unit: Unit, outcome: Outcome) -> Scanned:
        output, invocation = _bare(unit) + ".i", read_invocation(outcome.output)
        inputs = self._steady(self._watch.compiled(unit, invocation, output))
        text = self._workspace.read(output)
        is_c = unit.source.language == "c"
        scan = _codegen.scan(text, self._spec.exports, dict(unit.source.pieces), is_c=is_c)
        facts = {"invocation": invocation.renamed(unit.roots.spell)}
        self._publish("scans", unit, self._spec.exports, json.dumps(scan).encode(), inputs, facts)
        return Scanned(unit, scan, invocation, inputs)

    def _plan(self, scans: Sequence[Scanned]) -> list[Plan]:
        labels = [each.unit.source.label for each in scans]
        try:
            codes = _codegen.export_code([each.scan for each in scans], labels, self._spec.exports)
        except BuildError as error:
            raise self._workspace.with_log(error) from None
        return [
            Plan(s.unit, generated_for(s.scan, code, _uses_our_headers(s)), s.invocation.is_clang)
            for s, code in zip(scans, codes, strict=True)
        ]

    def _compile(
        self, scans: Sequence[Scanned], plans: Sequence[Plan], early: Outcomes | None
    ) -> list[Compiled]:
        """`early` has the outcomes of `plans`, if they have been compiled already."""
        scan_of = {each.unit: each for each in scans}
        keys = {plan.unit: plan.generated for plan in plans}
        done = {} if early else {p.unit: c for p in plans if (c := self._cached_object(p))}
        pending = [plan for plan in plans if plan.unit not in done]
        while pending:
            outcomes = early or self._workspace.run("compiling", self._compile_commands(pending))
            results, early = list(zip(pending, outcomes, strict=True)), None
            for (unit, *_), outcome in results:
                if outcome and outcome.succeeded:
                    done[unit] = self._keep(scan_of[unit], keys[unit], outcome)
            pending = [
                self._mended(plan, scan_of[plan.unit], outcome) if outcome else plan
                for plan, outcome in results
                if plan.unit not in done
            ]
        return [done[plan.unit] for plan in plans]

    def _compile_commands(self, plans: Sequence[Plan]) -> list[list[str]]:
        self._workspace.write(FIRST_HEADER, FIRST_HEADER_TEXT)
        commands = []
        for unit, generated, is_clang in plans:
            self._workspace.write(unit.file, unit_text(self._request, unit, generated))
            threads = self._workspace.jobs // len(plans)
            commands.append(self._request.compiler_of[unit.source].compile(unit, is_clang, threads))
        return commands

    def _keep(self, scanned: Scanned, key: Generated, outcome: Outcome) -> Compiled:
        unit, report = scanned.unit, ""
        output = unit.file + ".o"
        inputs = self._steady(
            self._watch.compiled(unit, scanned.invocation, output, scanned.inputs)
        )
        if outcome.output:
            from .compilers.diagnostics import Reader

            said = self._request.compiler_of[unit.source].diagnostics(outcome.output)
            self._workspace.warnings += Reader([unit], [inputs]).warnings(said)
            report = said.ptxas_report
        content = self._workspace.read(output)
        self._publish("objects", unit, key, content, inputs, {"ptxas_report": report})
        return Compiled(inputs, report)

    def _mended(self, plan: Plan, scanned: Scanned, failure: Outcome) -> Plan:
        """A source written for upstream may rely on the standard headers that it includes."""
        unit, generated = plan.unit, plan.generated
        name = self._request.compiler_of[unit.source].diagnostics(failure.output).unknown_name()
        may_help = _uses_our_headers(scanned) and _UPSTREAM_HEADERS not in generated.headers
        if not may_help or name is None or (name and not self._upstream_declares(name, unit)):
            raise self._error(failure, [unit], [scanned.inputs])
        headers = (*generated.headers, _UPSTREAM_HEADERS)
        return plan._replace(generated=generated._replace(headers=headers))

    def _upstream_declares(self, name: str, unit: Unit) -> bool:
        """Those headers take seconds to compile, and most unknown names are only typos."""
        as_cpp = unit._replace(source=unit.source._replace(language="c++"))
        self._workspace.write("all.cc", f"#include <{_UPSTREAM_HEADERS}>\n".encode())
        command = [*self._request.host.editor_arguments(as_cpp), "-E", "-dD", "-P", "all.cc"]
        (listed,) = self._workspace.run("reading", [[*command, "-o", "all"]])
        if not (listed and listed.succeeded):
            return True
        return re.search(rf"\b{name}\b".encode(), self._workspace.read("all")) is not None

    def _link(self, scans: Sequence[Scanned], objects: Sequence[Compiled]) -> Entry:
        request, runtime = self._request, self._request.runtime()
        units = [each.unit for each in scans]
        support = request.has_support and any(map(_needs_support, scans, objects))
        names = [unit.file + ".o" for unit in units]
        cxx = request.host.program.command
        for command in linker.link_commands(self._spec, cxx, runtime, names, support):
            (outcome,) = self._workspace.run("linking", [command])
            assert outcome
            if outcome.succeeded:
                break
        assert outcome
        parts = [each.inputs for each in scans] + [each.inputs for each in objects]
        if not outcome.succeeded:
            raise self._error(outcome, units, parts)
        parts.append(self._steady(self._watch.linked(outcome.output, runtime)))
        labels = [unit.source.label for unit in units]
        facts = {
            "compiler": request.identity,
            "target": self._target,
            "offered": _codegen.offered([s.scan for s in scans], labels, self._spec.exports),
            "ptxas_report": "".join(each.ptxas_report for each in objects),
            "runtime_folders": list(map(request.roots.spell, runtime.library_folders)),
            "inputs": merged(parts, request.roots.spell),
        }
        key, content = key_name(self._spec.name, request.key), self._workspace.read(linker.LIBRARY)
        return self._workspace.publish("libraries", key, sealed(content), facts)

    def _cached_scan(self, unit: Unit) -> Scanned | None:
        if found := self._fetch("scans", unit, self._spec.exports):
            content, inputs, record = found
            invocation = Invocation(*record["invocation"]).renamed(unit.roots.locate)
            return Scanned(unit, json.loads(content), invocation, inputs)
        return None

    def _cached_object(self, plan: Plan) -> Compiled | None:
        if found := self._fetch("objects", plan.unit, plan.generated):
            content, inputs, record = found
            self._workspace.write(plan.unit.file + ".o", content)
            return Compiled(inputs, record["ptxas_report"])
        return None

    def _fetch(self, kind: str, unit: Unit, key: object) -> tuple[bytes, Inputs, Any] | None:
        for entry in self._workspace.cache.entries(kind, _entry_name(unit, key)):
            if self._request.difference(entry.record["inputs"], unit.roots) is None:
                try:
                    content = read(entry.path)
                except OSError:
                    continue
                if digest(content) == entry.record["digest"]:
                    entry.note_use()
                    inputs = merged([entry.record["inputs"]], unit.roots.locate)
                    return content, inputs, entry.record
        return None

    def _publish(
        self, kind: str, unit: Unit, key: object, content: bytes, inputs: Inputs, facts: Any
    ) -> None:
        facts = {**facts, "inputs": merged([inputs], unit.roots.spell)}
        self._workspace.publish(kind, _entry_name(unit, key), content, facts)

    def _steady(self, inputs: Inputs) -> Inputs:
        if self._watch.has_seen_a_change and not self._must_finish:
            raise InputChanged
        return inputs

    def _error(self, failure: Outcome, units: Sequence[Unit], parts: Sequence[Inputs]) -> Exception:
        from .compilers.diagnostics import Reader

        compiler = self._request.compiler_of[units[0].source] if units else self._request.host
        error = Reader(units, parts).error(compiler.diagnostics(failure.output))
        return self._workspace.with_log(error)


def _bare(unit: Unit) -> str:
    """The unit's file with nothing generated."""
    return "bare_" + unit.file


def _entry_name(unit: Unit, key: object) -> str:
    return key_name("unit", digest_of(unit.key, key))


def _uses_our_headers(scanned: Scanned) -> bool:
    is_ours = (path.startswith(INCLUDE_FOLDER) for path in scanned.inputs["own"]["files"])
    return scanned.unit.source.language != "c" and any(is_ours)


def _needs_support(scanned: Scanned, compiled: Compiled) -> bool:
    files = (*compiled.inputs["toolchain"]["files"], *compiled.inputs["own"]["files"])
    return _uses_our_headers(scanned) and any(path.endswith(LIBSTDCXX) for path in files)
