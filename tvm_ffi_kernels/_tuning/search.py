"""Builds, checks and times the candidates for one call."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._benchmark import arrays
from .._benchmark.check import Trial
from .._benchmark.timing import clock_for, median_times, race
from .._errors import BuildError, SimulationError, ToolchainError
from .._runtime.exports import OUT, Export
from .._runtime.templates import template_of
from .._ui.progress import Progress
from .calls import Call, placed
from .candidates import Bench, function_for, is_callers_fault
from .reference import bound
from .space import Choice
from .warning import warn

_FINALISTS = 4
_FINAL_MARGIN = 1.15
_MOST_REASONS = 5


@dataclass(eq=False)
class Candidate:
    choice: Choice
    trial: Trial | None = None  # once it has run
    seconds: float | None = None
    error: Exception | None = None  # if it did not build or run
    fault: str | None = None  # if its results are wrong

    @property
    def reason(self) -> str | None:
        return _first_error(self.error) if self.error else self.fault

    @property
    def is_wrong(self) -> bool:
        return bool(self.fault) or isinstance(self.error, SimulationError)


class _RefusedError(Exception):
    """Tells a candidate's own error, which is its cause, from a framework's or the reference's."""


class _Runner:
    def __init__(self, function: _core.Function, choice: Choice) -> None:
        self.function, self._scalars = function, choice.scalars

    def __call__(self, *args: Any) -> Any:
        try:
            result = self.function(*(placed(args, self._scalars) if self._scalars else args))
        except Exception as error:
            # Another time, there may be room.
            if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
                raise
            raise _RefusedError from error
        return _in_numpy(result)


@dataclass
class Search:
    """`call` has the copies on which the candidates run."""

    function: _core.Function
    bench: Bench
    call: Call
    export: Export | None
    reference: Callable[..., Any] | None
    tolerances: tuple[float | None, float | None]
    report: Callable[[Progress], None]

    def __post_init__(self) -> None:
        self._name = self.function.__name__
        self._first: Candidate | None = None  # that ran; the others are compared with it
        parameters = self.export.parameters if self.export else ()
        self._outs = [i for i, each in enumerate(parameters) if each.access == OUT]
        self._left_out = [i for i in self._outs if self.call.lacks(i)]
        args = placed(self.call.args, dict.fromkeys(self._left_out))
        self._arguments = tuple(each for i, each in enumerate(args) if i not in self._left_out)
        self.method = f"checked against {'the reference' if self.reference else 'each other'}"

    def run(self, choices: Sequence[Choice], may_time: bool) -> list[Candidate]:
        """From the winner down, and then those that were dropped."""
        first, *others = candidates = list(map(Candidate, choices))
        # Alone, it shows a bad call before the rest are built, and leaves them compiled headers.
        self._check_all([first], self.bench)
        call = self.call.with_choice(first.choice)
        if first.error and first.trial and is_callers_fault(self.function, call, first.error):
            raise first.error
        self._check_all(others, self.bench, may_share_units=True)
        if not self.reference and self._first:
            self._check(self._first, _passed(candidates)[-1])
        ranked = _passed(candidates)
        if not may_time:
            self.method += "; simulated, so not timed"
        elif ranked:
            ranked = self._time(ranked)
        if not ranked:
            raise self._no_winner(candidates)
        self._warn_of_wrong(candidates)
        return ranked + [each for each in candidates if each.reason]

    def _check_all(
        self, candidates: Sequence[Candidate], bench: Bench, may_share_units: bool = False
    ) -> None:
        calls = [self.call.with_choice(each.choice) for each in candidates]
        bench.build(calls, may_share_units, lambda *done: self.report(Progress("compiling", *done)))
        for done, (candidate, call) in enumerate(zip(candidates, calls, strict=True)):
            self.report(Progress("checking", done, len(candidates)))
            try:
                runner = _Runner(function_for(bench.function, call), candidate.choice)
            except (BuildError, ToolchainError, TypeError, ValueError) as error:
                candidate.error = error.with_traceback(None)  # which would keep the copies alive
                continue
            candidate.trial = self._new_trial(runner, candidate.choice)
            self._check(candidate, self._first)

    def _check(self, candidate: Candidate, witness: Candidate | None) -> None:
        assert candidate.trial
        try:
            if self.reference or witness:
                candidate.fault = candidate.trial.check(*self.tolerances)
            else:
                candidate.trial.expect()
        except _RefusedError as refusal:
            assert isinstance(refusal.__cause__, Exception)
            candidate.error = refusal.__cause__.with_traceback(None)
            return
        except Exception as error:
            error.add_note(f"while {self._name} was being tuned, at {candidate.choice}")
            raise
        self._first = self._first or candidate
        if candidate.fault and not self.reference:
            assert witness
            if witness is candidate:
                raise AssertionError(f"{self._name} at {candidate.choice}: {candidate.fault}")
            raise AssertionError(
                f"{self._name}: the candidates disagree. With {witness.choice} as the reference, "
                f"at {candidate.choice}, {candidate.fault}. Pass reference= to drop those that are "
                "wrong, or rtol= and atol= if that is close enough"
            )

    def _new_trial(self, runner: _Runner, choice: Choice) -> Trial:
        if self._first and self._first.trial:
            return self._first.trial.with_kernel(runner, runner.function)
        if reference := self.reference:
            template, names = template_of(self.function), self.export and self.export.keywords
            keywords = {**(template.fixed if template else {}), **self.call.keywords}
            call = self.call._replace(keywords=keywords)
            reference = bound(reference, call, names or (), self._outs, choice.scalars)
        return Trial(runner, reference, self._arguments, self._left_out, runner.function)

    def _time(self, passed: list[Candidate]) -> list[Candidate]:
        clock = clock_for(self._arguments)
        self.method += f"; {clock.description}"

        def time(timer: Callable[..., list[Any]], candidates: Sequence[Candidate]) -> list[Any]:
            trials = [each.trial for each in candidates if each.trial]
            calls, tick = [each.kernel for each in trials], Progress("timing", 0, 1)
            try:
                times = timer(clock, calls, Trial.reset_for(trials), partial(self.report, tick))
            except _RefusedError as refusal:
                raise refusal.__cause__ or refusal from None
            for trial in trials:
                trial.put_back()
            return times

        raced = dict(zip(passed, time(race, passed), strict=True))
        for candidate, result in raced.items():
            candidate.seconds = result.seconds
        waiting, bench = sorted(passed, key=raced.__getitem__), Bench(self.function)
        # The leaders are built again, each alone, so the code that wins is the code that will run.
        finalists: list[Candidate] = []
        while waiting and not finalists:
            limit = _FINAL_MARGIN * raced[waiting[0]].least_seconds
            leaders = [each for each in waiting[:_FINALISTS] if raced[each].least_seconds <= limit]
            waiting = [each for each in waiting if each not in leaders]
            self._check_all(leaders, bench)
            finalists = _passed(leaders)
        for candidate, seconds in zip(finalists, time(median_times, finalists), strict=True):
            candidate.seconds = seconds
        return sorted(finalists, key=lambda each: each.seconds or 0) + waiting

    def _warn_of_wrong(self, candidates: Sequence[Candidate]) -> None:
        if wrong := [each for each in candidates if each.is_wrong]:
            text = f"{len(wrong)} of {len(candidates)} candidates are wrong, and are dropped"
            warn(f"{self._name}: {text}{_reasons(wrong)}")

    def _no_winner(self, candidates: Sequence[Candidate]) -> Exception:
        if wrong := [each for each in candidates if each.fault]:
            return AssertionError(f"{self._name}: no candidate is right{_reasons(wrong)}")
        first, *others = [each.error for each in candidates if each.error]
        if all(str(each) == str(first) for each in others):
            return first
        is_ours = type(first) in (BuildError, SimulationError, TypeError, ValueError)
        kind = type(first) if is_ours else RuntimeError
        error = kind(f"{self._name}: no candidate builds and runs{_reasons(candidates)}")
        error.__cause__ = first
        return error


@contextmanager
def undisturbed(args: Sequence[Any]) -> Iterator[None]:
    """Trials run on the framework's own stream, after the caller's work, and outside autograd."""
    with ExitStack() as stack:
        stack.callback(_core.override_stream, _core.override_stream(None))
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.no_grad())
            stack.enter_context(torch._C._DisableAutocast())
        for each in arrays.leaves(args):
            arrays.wait_for_device(each)
        yield


def _in_numpy(result: Any) -> Any:
    """A call with no tensor has no framework for its results."""
    if isinstance(result, list | tuple):
        return type(result)(map(_in_numpy, result))
    return np.from_dlpack(result) if isinstance(result, _core.Tensor) else result


def _passed(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [each for each in candidates if not each.reason]


def _reasons(candidates: Sequence[Candidate]) -> str:
    lines = [f"\n  {each.choice}: {each.reason}" for each in candidates[:_MOST_REASONS]]
    more = len(candidates) - _MOST_REASONS
    return ":" + "".join(lines) + f"\n  and {more} more" * (more > 0)


def _first_error(error: Exception) -> str:
    if diagnostic := getattr(error, "diagnostic", ""):
        return "it does not build: " + re.sub(r" '_Z\w+'", "", diagnostic)  # ptxas's symbol
    if isinstance(error, SimulationError):  # Its later lines name the places.
        return " ".join(str(error).split())
    return str(error).partition("\n")[0] or type(error).__name__
