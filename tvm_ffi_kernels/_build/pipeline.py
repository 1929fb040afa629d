"""One attempt at a build: read the units, generate their exports, compile, link and publish.

Each unit's scan and object are cached on their own, so an edit redoes only what it touches.
"""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .. import _codegen
from .._codegen.records import Scan
from .._errors import BuildError
from .._machine import cpu
from .._package import INCLUDE_FOLDER
from .._runtime.library_file import Elf, sealed
from .cache.entries import Entry, key_name
from .cache.inputs import Inputs, digest_of, merged, read
from .compilers import intermediates, linker
from .compilers.host import FIRST_HEADER, FIRST_HEADER_TEXT, PRECOMPILED
from .compilers.interface import Unit
from .dependencies.link import linked
from .dependencies.units import Invocation, compiled, preprocessed, read_invocation
from .dependencies.watch import Watch
from .errors import error_of, warnings_of
from .guess import guess_generated
from .ninja import Outcome
from .request import Request
from .spec import BuildSpec
from .target import Target
from .unit_text import LIBSTDCXX, Generated, exports_file, exports_text, generated_for, unit_text
from .workspace import Fetched, Outcomes, Workspace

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


class Linked(NamedTuple):
    content: bytes
    inputs: Inputs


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
        units = self._workspace.units(self._target)
        cached = {unit: scanned for unit in units if (scanned := self._cached_scan(unit))}
        guessed = [] if cached else self._guess(units)
        with self._workspace.start("compiling", self._compile_commands(guessed)) as wait:
            fresh = self._read([unit for unit in units if unit not in cached])
            scans = [cached.get(unit) or fresh[unit] for unit in units]
            plans = self._plan(scans)
            early = wait() if guessed == plans else None
        if self._spec.late:
            objects = self._compile_late(scans, plans)
        else:
            objects = self._compile(scans, plans, early)
        return self._publish_library(scans, objects, self._link(scans, objects))

    def confirm(self, entry: Entry) -> Entry | None:
        """Publishes the library again if its doubted units still preprocess to the same text."""
        request, old = self._request, entry.record["inputs"]
        doubted = [search for search, _ in request.doubts(old, request.roots)]
        digests = {search["unit"]: search["preprocessed"] for search in doubted}
        units = self._workspace.units(self._target)
        fresh = self._read([unit for unit in units if unit.key in digests])
        now = {unit.key: each.inputs["searches"][0]["preprocessed"] for unit, each in fresh.items()}
        if now != digests or request.difference(old, request.roots):
            return None
        kept = merged([old])
        kept["searches"] = [search for search in old["searches"] if search not in doubted]
        parts = [self._for_library(each.unit, each.inputs) for each in fresh.values()]
        facts = {**entry.record, "inputs": merged([kept, *parts])}
        key = key_name(self._spec.name, request.key)
        return self._workspace.publish("libraries", key, read(entry.path), facts)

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
        text, is_c = self._workspace.read(output), unit.source.language == "c"
        scan = _codegen.scan(text, self._spec.exports, dict(unit.source.pieces), is_c=is_c)
        inputs = self._steady(preprocessed(self._watch, unit, invocation, output, text))
        facts = {"invocation": invocation.renamed(unit.roots.spell)}
        self._publish("scans", unit, self._spec.exports, json.dumps(scan).encode(), inputs, facts)
        return Scanned(unit, scan, invocation, inputs)

    def _plan(self, scans: Sequence[Scanned]) -> list[Plan]:
        labels = [each.unit.source.label for each in scans]
        spec = self._spec
        exports = None if spec.late else spec.exports
        try:
            codes = _codegen.export_code([s.scan for s in scans], labels, exports, spec.instances)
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
        missed: dict[Unit, set[str]] = {plan.unit: set() for plan in plans}
        while pending:
            outcomes = early or self._workspace.run("compiling", self._compile_commands(pending))
            results, early = list(zip(pending, outcomes, strict=True)), None
            for plan, outcome in results:
                if outcome and outcome.succeeded:
                    done[plan.unit] = self._keep(scan_of[plan.unit], plan, keys[plan.unit], outcome)
            pending = [
                self._mended(plan, scan_of[plan.unit], outcome, missed[plan.unit])
                if outcome
                else plan
                for plan, outcome in results
                if plan.unit not in done
            ]
        return [done[plan.unit] for plan in plans]

    def _compile_late(self, scans: Sequence[Scanned], plans: Sequence[Plan]) -> list[Compiled]:
        from .late.prelude import precompiled

        (unit, _, invocation, inputs), headers = scans[0], plans[0].generated.headers
        with precompiled(self._workspace, self._watch, unit, invocation, headers) as more:
            if more:  # There is one unit.
                scans = [scans[0]._replace(inputs=merged([inputs, more]))]
            return self._compile(scans, plans, None)

    def _compile_commands(self, plans: Sequence[Plan]) -> list[list[str]]:
        self._workspace.write(FIRST_HEADER, FIRST_HEADER_TEXT)
        commands = []
        for unit, generated, is_clang in plans:
            self._workspace.write(unit.file, unit_text(self._request, unit, generated))
            self._workspace.write(exports_file(unit), exports_text(generated))
            threads = self._workspace.jobs // len(plans)
            commands.append(self._request.compiler_of[unit.source].compile(unit, is_clang, threads))
        return commands

    def _keep(self, scanned: Scanned, plan: Plan, key: Generated, outcome: Outcome) -> Compiled:
        unit, report = scanned.unit, ""
        inputs = compiled(
            self._watch, unit, scanned.invocation, scanned.inputs, plan.generated.headers
        )
        self._steady(inputs)
        if outcome.output:
            said = self._request.compiler_of[unit.source].diagnostics(outcome.output)
            self._workspace.warnings += warnings_of(said, unit, inputs)
            report = said.ptxas_report
        content = self._workspace.read(unit.file + ".o")
        facts = {"ptxas_report": report}
        self._publish("objects", unit, self._object_key(key), content, inputs, facts)
        return Compiled(inputs, report)

    def _mended(self, plan: Plan, scanned: Scanned, failure: Outcome, missed: set[str]) -> Plan:
        """With other headers, if the scan may have chosen wrongly.

        `missed` has those of tvm::ffi that a compile has lacked. They stay, so that the tries end.
        """
        from .._codegen.std_headers import rarer_headers

        unit, generated = plan.unit, plan.generated
        said = self._request.compiler_of[unit.source].diagnostics(failure.output)
        clashing = set(rarer_headers(said.ambiguous_words())) - missed
        if clashing.intersection(generated.headers):
            with suppress(FileNotFoundError):
                os.unlink(self._workspace.path(PRECOMPILED))
            headers = tuple(each for each in generated.headers if each not in clashing)
            return plan._replace(generated=generated._replace(headers=headers))
        lacking = [h for h in rarer_headers(said.missing_words()) if h not in generated.headers]
        if lacking and _uses_our_headers(scanned) and unit.source.language != "c":
            missed.update(lacking)
            headers = (*generated.headers, *lacking)
            return plan._replace(generated=generated._replace(headers=headers, unused_parts=()))
        # A source written for upstream may rely on the standard headers that it includes.
        name = said.unknown_name()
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

    def _link(self, scans: Sequence[Scanned], objects: Sequence[Compiled]) -> Linked:
        request, units = self._request, [each.unit for each in scans]
        names, runtime = [unit.file + ".o" for unit in units], request.runtime()
        parts = [each.inputs for each in objects]
        for compiler in request.compilers:
            own = [unit for unit in units if request.compiler_of[unit.source] is compiler]
            commands, more = compiler.prelink(own)
            self._outputs("linking", commands, units, parts)
            names += more
        if self._spec.cubins:
            from .compilers.cubins import write_cubins

            names.append(write_cubins(self._workspace.write, self._spec.cubins))
        cxx = request.host.program.command
        if self._spec.is_object:
            command = linker.merge_command(self._spec, cxx, names)
            (output,) = self._outputs("linking", [command], units, parts)
            inputs = self._steady(linked(self._watch, output, runtime))
            return Linked(self._workspace.read(linker.LIBRARY), inputs)
        support = request.has_support and any(map(_needs_support, scans, objects))
        *quicker, usual = linker.link_commands(self._spec, cxx, runtime, names, support)
        tried = filter(None, self._workspace.run("linking", quicker))
        outputs = [outcome.output for outcome in tried if outcome.succeeded]
        (output,) = outputs or self._outputs("linking", [usual], units, parts)
        inputs = self._steady(linked(self._watch, output, runtime))
        content = sealed(self._workspace.read(linker.LIBRARY))
        if self._spec.late:
            from .late.linking import own_copies

            problem = own_copies({s.unit: s.scan for s in scans}, list(inputs["own"]["files"]))
        else:
            problem = _missing_export(self._spec, Elf(content).defined(), scans)
        if problem:
            raise self._workspace.with_log(BuildError(problem))
        return Linked(content, inputs)

    def _asked_of_the_cpu(self, units: Sequence[Unit]) -> list[str]:
        """The features that flags ask for, beyond those of -march=native."""
        flags = (flag for each in self._request.flags_by_origin().values() for flag in each)
        if not self._spec.portable and not any(re.search(r"(^|[=, ])(-m|@)", f) for f in flags):
            return []
        kinds = list({unit.source.language: unit for unit in units}.values())
        commands = [self._request.compiler_of[unit.source].list_macros(unit) for unit in kinds]
        return sorted(
            cpu.features_in_macros("".join(self._outputs("reading", commands, kinds, [])))
        )

    def _publish_library(
        self, scans: Sequence[Scanned], objects: Sequence[Compiled], library: Linked
    ) -> Entry:
        request, units = self._request, [each.unit for each in scans]
        parts = [self._for_library(each.unit, each.inputs) for each in scans]
        parts += map(self._for_library, units, (each.inputs for each in objects))
        labels = [unit.source.label for unit in units]
        runtime = request.runtime()
        homes = (os.path.dirname(path) for _, path in runtime.libraries if os.path.isabs(path))
        facts: dict[str, object] = {
            "compiler": request.identity,
            "target": self._target,
            "asked_features": self._asked_of_the_cpu(units),
            "offered": _codegen.offered([s.scan for s in scans], labels, self._spec.exports),
            "ptxas_report": "".join(each.ptxas_report for each in objects),
            "runtime_folders": list(map(request.roots.spell, (*runtime.library_folders, *homes))),
            "inputs": merged([*parts, merged([library.inputs], request.roots.spell)]),
        }
        if self._spec.late or (len(units) > 1 and any(s.scan["identifiers"] for s in scans)):
            from .late.linking import linking_symbols

            facts["symbols"] = [linking_symbols(unit, self._spec.late) for unit in units]
        key = key_name(self._spec.name, request.key)
        return self._workspace.publish("libraries", key, library.content, facts)

    def _outputs(
        self, stage: str, commands: Sequence[list[str]], units: Sequence[Unit], parts: list[Inputs]
    ) -> list[str]:
        """Of commands that must succeed."""
        outcomes = list(filter(None, self._workspace.run(stage, commands)))
        for outcome in outcomes:
            if not outcome.succeeded:
                raise self._error(outcome, units, parts)
        return [outcome.output for outcome in outcomes]

    def _for_library(self, unit: Unit, inputs: Inputs) -> Inputs:
        """A file that the unit reaches outside its own roots does not move with another unit's."""
        spell = self._request.roots.spell
        return merged([inputs], lambda path: spell(path) if unit.roots.name_of(path) else path)

    def _cached_scan(self, unit: Unit) -> Scanned | None:
        if found := self._fetch("scans", unit, self._spec.exports):
            content, inputs, record = found
            invocation = Invocation(*record["invocation"]).renamed(unit.roots.locate)
            return Scanned(unit, json.loads(content), invocation, inputs)
        return None

    def _cached_object(self, plan: Plan) -> Compiled | None:
        if intermediates.destination(self._spec):  # only a compile makes them
            return None
        if found := self._fetch("objects", plan.unit, self._object_key(plan.generated)):
            content, inputs, record = found
            self._workspace.write(plan.unit.file + ".o", content)
            return Compiled(inputs, record["ptxas_report"])
        return None

    def _object_key(self, generated: Generated) -> object:
        """An object of a module's own build would hide its variables from `statics`."""
        return generated, self._spec.late, self._spec.with_ptx

    def _fetch(self, kind: str, unit: Unit, key: object) -> Fetched | None:
        return self._workspace.fetch(kind, _entry_name(unit, key), unit.roots)

    def _publish(
        self, kind: str, unit: Unit, key: object, content: bytes, inputs: Inputs, facts: Any
    ) -> None:
        facts = {**facts, "inputs": merged([inputs], unit.roots.spell)}
        self._workspace.publish(kind, _entry_name(unit, key), content, facts)

    def _steady(self, inputs: Inputs) -> Inputs:
        if self._watch.unsteady and not self._must_finish:
            raise InputChanged
        return inputs

    def _error(self, failure: Outcome, units: Sequence[Unit], parts: Sequence[Inputs]) -> Exception:
        return error_of(self._workspace, self._request, failure.output, units, parts)


def _missing_export(spec: BuildSpec, defined: set[bytes], scans: Sequence[Scanned]) -> str | None:
    names = [_codegen.export_name(function) for function, _ in spec.exports]
    symbols = [f"__tvm_ffi_{name}" for name in names if name != _codegen.EVERY_FUNCTION]
    if any(map(_uses_our_headers, scans)):
        symbols.append("__tfk_library")
    lacking = [symbol for symbol in symbols if symbol.encode() not in defined]
    unread = [each.unit.source.label for each in scans if not each.scan["well_formed"]]
    if unread and (lacking or _codegen.EVERY_FUNCTION in names):
        return (
            f"{unread[0]} compiles, but we could not pair its brackets and quotes, so `functions` "
            "finds nothing; export with TVM_FFI_DLL_EXPORT_TYPED_FUNC instead"
        )
    if lacking and (names or any(symbol.startswith(b"__tvm_ffi_") for symbol in defined)):
        return (
            f"{spec.name} was linked, but does not export {lacking[0]}; if a version script or "
            "another flag hides symbols, let it keep __tvm_ffi_* and __tfk_*"
        )
    return None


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
