"""One tuned function: what its native side, the operators and its pickle ask."""

import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from .. import _core
from .._build import may_compile
from .._runtime.exports import IN, OUT, Export
from .._runtime.templates import template_of
from .._runtime.templates.family import untraced
from .._runtime.templates.template import KeyLayout
from . import restore, results
from .calls import Call, fitting, is_capsule
from .candidates import Bench, function_for, instances_for, is_callers_fault
from .keys import Key, Keys
from .ranking import guesses, ranking
from .report import Report, Row
from .results import Result
from .space import Choice, Space
from .stores import Stores, digest_of
from .warning import warn

_PICKLE_VERSION = 1
_STATELESS = {"bool", "int", "float", "str", "bytes", "dtype", "device", "list", "tuple", "None"}


class Settings(NamedTuple):
    code: str  # the digest of the module's sources
    key: tuple[str, ...] | None
    rtol: float | None
    atol: float | None
    reference: Callable[..., Any] | None = None
    results: str | None = None


class Plan(NamedTuple):
    """As csrc/python/tuned.h reads it."""

    function: _core.Function
    scalars: tuple[Any, ...]  # each position, and then its value
    may_rerun: bool  # If it fails once it has started, the next can still run.
    choice: Choice


class Plans(list[Plan]):
    """For some of `order`, from its start. The native side holds no reference."""

    order: Sequence[Choice]


class _UntimedError(Exception):
    """Its text says why this call cannot be timed."""


class Tuner:
    def __init__(self, untuned: _core.Function, space: Space, settings: Settings) -> None:
        self.untuned, self.space, self._settings = untuned, space, settings
        self._name, module = untuned.__name__, untuned._module
        self._is_simulated = module.__tfk__.is_simulated
        self._keys = Keys(untuned, space, settings.key)
        self.identity = _identity(untuned, space, settings)
        has_reference = settings.reference is not None
        self.stores = Stores(module, self.identity, space, settings.results, has_reference)
        self._plans: dict[object, Plans] = {}
        self._specialized: dict[_core.Function, Tuner] = {}
        self._has_warned = False

        self.function = untuned._with_tuner(self, max(space.positions.values(), default=-1) + 1)
        inherited = {name: vars(untuned)[name] for name in ("__module__", "_module", "_exports")}
        own = {"tune": self.tune, "specialize": self.specialize, "__reduce__": self.reduce}
        vars(self.function).update(inherited, **own)
        place = _place(untuned, self.identity, settings.results)
        module.__tfk__ = module.__tfk__._replace(tuners={**module.__tfk__.tuners, place: self})

    def tune(self, *args: Any, **kwargs: Any) -> Report:
        """Checks and times each candidate on copies of these arguments, and keeps the winner."""
        report: Report = untraced(self._tune)(self._read(self.function._describe(*args, **kwargs)))
        return report

    def specialize(self, **template_arguments: Any) -> _core.Function:
        """This tuned function, with more template arguments fixed."""
        self._refuse_tuned(template_arguments)
        template = template_of(self.untuned)
        if not template:
            return self.untuned.specialize()  # which says why not
        fixed = template.with_fixed(template_arguments).function
        if fixed not in self._specialized:
            space = Space(fixed, [each.given for each in self.space.choices])
            self._specialized.setdefault(fixed, Tuner(fixed, space, self._settings))
        return self._specialized[fixed].function

    # The native function calls these four.

    def key_layout(self) -> KeyLayout:
        return self._keys.layout()

    def code_of(self, name: str, given: object) -> int:
        number: int = self.untuned._template.code_of(name, given)
        return number

    def plans_for(self, described: Sequence[Any]) -> tuple[Plans, bool]:
        """Also whether they hold for all later calls of this kind."""
        answer: tuple[Plans, bool] = untraced(self._plans_for)(self._read(described))
        return answer

    def add_plan(self, plans: Plans, described: Sequence[Any], error: BaseException) -> None:
        """The next candidate's, if there is one, for a call that the winner has refused."""
        untraced(self._add_plan)(plans, self._read(described), error)

    # The operators call these three.

    def stand_in(
        self, args: Sequence[Any], keywords: Mapping[str, Any], device: str | None
    ) -> _core.Function:
        """A candidate that gives a tracer the outputs' shapes. The call tunes when it runs."""
        call = Call.traced(args, keywords, device)
        return self._first_fitting(self._guesses(self._key(call)[0]), call).function

    def choice_for(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Choice:
        """For a program that is compiled for one candidate. It tunes, if it must."""
        call = self._read(self.function._describe(*args, **keywords))
        return self._first_fitting(self._order(call, None)[0], call).choice

    def untimed_choice_for(
        self, args: Sequence[Any], keywords: Mapping[str, Any], device: str, why: str
    ) -> Choice:
        """Likewise, where the tensors have no data."""
        call = Call.traced(args, keywords, device)
        return self._first_fitting(self._order(call, why)[0], call).choice

    def _read(self, described: Sequence[Any]) -> Call:
        call = Call.read(described)
        positions = self.space.positions
        passed = [name for name, i in positions.items() if not call.lacks(i)]
        self._refuse_tuned([*call.keywords, *passed])
        args = [_core.OMITTED if i in positions.values() else a for i, a in enumerate(call.args)]
        return call._replace(args=args)

    def _refuse_tuned(self, names: Sequence[str] | Mapping[str, Any]) -> None:
        for name in (each for each in names if each in self.space.names):
            advice = ", and pass later arguments by keyword" * (name in self.space.positions)
            raise TypeError(f"{self._name}(): {name} is tuned; leave it out{advice}")

    def _key(self, call: Call) -> tuple[Key, Export | None]:
        return self._keys.of(call, self._is_simulated)

    def _plans_for(self, call: Call) -> tuple[Plans, bool]:
        order, is_lasting = self._order(call, None)
        first = next(self._buildable(order, call))
        # In a capture, a winner that is not loaded is passed over, but only for now.
        is_lasting &= first.choice is order[0] or not call.is_capturing
        new = Plans([first])
        new.order = order
        places = first.choice.place, *(each.place for each in order)
        return self._plans.setdefault((first.function, places), new), is_lasting

    def _add_plan(self, plans: Plans, call: Call, error: BaseException) -> None:
        last = plans[-1]
        if is_callers_fault(self.untuned, call.with_choice(plans[0].choice), error):
            return
        later = plans.order[plans.order.index(last.choice) + 1 :]
        with suppress(RuntimeError, TypeError, ValueError, StopIteration):
            plan = next(self._buildable(later, call))
            if plans[-1] is last:  # Another thread may have been first.
                plans.append(plan)

    def _order(self, call: Call, why_untimed: str | None) -> tuple[list[Choice], bool]:
        """The candidates to run, best first, and whether a later call would get the same."""
        key, export = self._key(call)
        if found := self.stores.find(key):
            return ranking(self.space, found), export is not None
        if call.is_capturing:
            why_untimed = "a CUDA graph is being captured"
        is_lasting = export is not None and not why_untimed
        if not why_untimed and not may_compile():
            why_untimed = "TFK_NO_JIT is set"
        if not why_untimed:
            try:
                found, _ = self._search(call, key, export, is_asked=False)
                return ranking(self.space, found), is_lasting
            except _UntimedError as error:
                why_untimed = str(error)
                # The native key cannot tell a capsule from a tensor with which a later call tunes.
                is_lasting &= not any(map(is_capsule, call.args))
        order = self._guesses(key)
        if export and not self._has_warned:
            choice, self._has_warned = self._first_fitting(order, call).choice, True
            warn(
                f"{self._name} is not tuned for {key}, and cannot be now, as {why_untimed}. It "
                f"runs {choice}, which is not checked for this call; call {self._name}.tune(...) "
                "beforehand"
            )
        return order, is_lasting

    def _guesses(self, key: Key) -> list[Choice]:
        if order := guesses(self.space, self.stores.all(), key):
            return order
        raise RuntimeError(
            f"{self._name} is not tuned for {key}, and each candidate has been dropped for another "
            f"key; call {self._name}.tune(...) beforehand"
        )

    def _buildable(self, order: Sequence[Choice], call: Call) -> Iterator[Plan]:
        """Raises the first one's error, if there is none."""
        errors = []
        for choice in order:
            try:
                function = function_for(self.untuned, call.with_choice(choice))
            except (RuntimeError, TypeError, ValueError) as error:
                errors.append(error)
                continue
            scalars = tuple(each for pair in choice.scalars.items() for each in pair)
            # Another candidate must not hide what the simulator has found.
            may_rerun = not self._is_simulated and all(map(_only_overwrites, function._exports))
            yield Plan(function, scalars, may_rerun, choice)
        if errors and len(errors) == len(order):
            raise errors[0]

    def _first_fitting(self, order: Sequence[Choice], call: Call) -> Plan:
        plans = self._buildable(order, call)
        first = next(plans)
        if self._key(call)[1] is None or fitting(first.function, call.with_choice(first.choice)):
            return first
        return next((p for p in plans if fitting(p.function, call.with_choice(p.choice))), first)

    def _tune(self, call: Call) -> Report:
        if call.is_capturing:
            raise RuntimeError(f"{self._name}.tune(): a CUDA graph is being captured; tune before")
        try:
            report = self._search(call, *self._key(call), is_asked=True)[1]
        except _UntimedError as error:
            raise TypeError(f"{self._name}.tune(): {error}") from None
        assert report
        self.function._forget_answers()
        return report

    def _search(
        self, call: Call, key: Key, export: Export | None, is_asked: bool
    ) -> tuple[Result, Report | None]:
        try:
            from . import copies, search
        except ModuleNotFoundError as error:
            raise _UntimedError(f"{error.name}, which checks the results, is missing") from None
        shown = export or self.untuned._exports[0]
        if shown.device == "cuda" and not any(map(call.tensor, range(len(call.args)))):
            raise _UntimedError("no argument is a tensor, whose framework would time the GPU")
        settings, is_simulated = self._settings, self._is_simulated
        with self.stores.turn(key) as progress, search.undisturbed(call.args):
            # Even `tune` looks, as a damaged file must stop it before the trials.
            if (found := self.stores.find(key, again=True)) and not is_asked:
                return found, None
            try:
                args = copies.with_copies(call.args, _written(self.untuned, call), is_asked)
            except copies.NoCopyError as error:
                raise _UntimedError(f"{_label(shown, error.position)} {error}") from None
            bench, tolerances = self._bench, (settings.rtol, settings.atol)
            trials = search.Search(
                self.untuned,
                bench,
                call._replace(args=args),
                export,
                settings.reference and copies.given_as(call.args, args, settings.reference),
                tolerances,
                progress,
            )
            try:
                best, *others = ranked = trials.run(self.space.choices, not is_simulated)
            finally:
                if is_partial := bench.is_hindered or not may_compile():
                    vars(self).pop("_bench", None)
            # The module itself now gets the winner, for a capture, a pickle or a wheel.
            function_for(self.untuned, chosen := call.with_choice(best.choice))
            result = Result(
                *self.identity,
                key,
                best.choice.plain,
                best.seconds,
                settings.reference is not None,
                slower=[each.choice.place for each in others if not each.reason],
                wrong=[each.choice.place for each in others if each.is_wrong],
                failed=[each.choice.place for each in others if each.error],
                instances=instances_for(self.untuned, chosen),
            )
            is_partial &= bool(result.failed)
            result = self.stores.add(result, is_asked, not (is_partial or is_simulated))
        rows = (Row(e.choice.given, None if e.reason else e.seconds, e.reason) for e in ranked)
        return result, Report(self._name, str(key), trials.method, tuple(rows))

    @cached_property
    def _bench(self) -> Bench:
        """Kept, as other keys often need the same instances."""
        return Bench(self.untuned)

    def reduce(self) -> tuple[Any, ...]:
        """The results go along, and their file does not."""
        settings = self._settings
        state = {
            **dict(zip(Settings._fields[:4], settings, strict=False)),
            "choices": [each.plain for each in self.space.choices],
            "results": results.text_of(self.stores.all()),
        }
        if settings.reference is not None:
            # cloudpickle can send a lambda, and is imported wherever a scheduler uses it.
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                dumps = sys.modules.get("cloudpickle", pickle).dumps
                state["reference"] = dumps(settings.reference)
        return restore, (_PICKLE_VERSION, self.untuned, state)

    @classmethod
    def restored(cls, version: int, untuned: _core.Function, state: Mapping[str, Any]) -> "Tuner":
        if version > _PICKLE_VERSION:
            raise pickle.UnpicklingError(
                f"this tuned function was pickled in format {version}, and this release reads up "
                f"to format {_PICKLE_VERSION}; upgrade tvm-ffi-kernels"
            )
        space = Space(untuned, state["choices"])
        settings = Settings(*(state[name] for name in Settings._fields[:4]))
        # A worker is sent the same one with every task.
        place = _place(untuned, _identity(untuned, space, settings), None)
        tuner: Tuner | None = untuned._module.__tfk__.tuners.get(place)
        if tuner is None or ("reference" in state and tuner._settings.reference is None):
            with suppress(KeyError, ImportError, AttributeError):  # It may be the sender's alone.
                settings = settings._replace(reference=pickle.loads(state["reference"]))
            tuner = cls(untuned, space, settings)
        if tuner.stores.remember(results.parse(state["results"], "this pickle")):
            tuner.function._forget_answers()
        return tuner


def _identity(untuned: _core.Function, space: Space, settings: Settings) -> tuple[str, str, str]:
    """The first fields of its results. Fixed template arguments are in their keys."""
    choices = [sorted(each.plain.items()) for each in space.choices]
    key = settings.key and sorted(settings.key)
    search = digest_of(choices, key, settings.rtol, settings.atol, _listed_values(untuned, space))
    return untuned.__name__, settings.code, search


def _listed_values(untuned: _core.Function, space: Space) -> list[str]:
    """What `functions=["f<2>"]` has fixed. A call need not give it, so its key may lack it."""
    if not (template := template_of(untuned)):
        return []
    instances = (each for each in template.declared if not each.is_pattern)
    values = {
        f"{name}={argument.value}"
        for each in instances
        for name, argument in each.arguments.items()
        if not argument.is_default and name not in template.deduced and name not in space.names
    }
    return sorted(values)


def _place(untuned: _core.Function, identity: object, path: str | None) -> object:
    """Among its module's tuners."""
    return untuned, identity, path


def _label(export: Export, position: int) -> str:
    return next(iter(export.keywords[position:]), None) or f"argument {position + 1}"


def _only_overwrites(export: Export) -> bool:
    """Whether a run that failed half way has changed nothing that the next would read."""
    return all(
        each.access == IN
        or (each.access == OUT and not each.inplace)
        or _STATELESS.issuperset(re.findall(r"\w+", each.type))
        for each in export.parameters
    )


def _written(function: _core.Function, call: Call) -> set[int]:
    """By any overload. Nothing says that a plain tensor is only read."""
    lists = (export.parameters[: len(call.args)] for export in function._exports)
    return {i for parameters in lists for i, each in enumerate(parameters) if each.access != IN}
