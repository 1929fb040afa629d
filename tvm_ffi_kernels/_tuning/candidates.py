"""From a choice to the function that runs it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .. import _core
from .._runtime.exports import Instance
from .._runtime.templates import Template, selection, template_of
from .calls import Call


def function_for(function: _core.Function, call: Call) -> _core.Function:
    """What serves a call that has its choice, with each instance built."""
    if not (template := template_of(function)):
        return function
    return template.concrete(call.facts, call.keywords, call.device, call.is_capturing)


def instances_for(function: _core.Function, call: Call) -> list[Instance]:
    """Those that `function_for` has built, beyond the module's listed ones."""
    if not (template := template_of(function)):
        return []
    pairs = ((each.instance, template.family.resolved(each)) for each in _options(template, call))
    return [each for each, built in pairs if each and built and not built.implementation.is_pattern]


def is_callers_fault(function: _core.Function, call: Call, error: BaseException) -> bool:
    """Whether the template's pattern refuses the call in the same words, as any instance would."""
    if not (template := template_of(function)):
        return False
    options = (each.implementation for each in _options(template, call))
    if patterns := [each for each in options if each.is_pattern]:
        try:
            template.only(patterns)(*call.args)
        except Exception as refusal:
            return str(refusal) == str(error)
    return False


class Bench:
    """Builds many candidates at once. The module keeps none, so no pickle or wheel has a loser."""

    def __init__(self, function: _core.Function) -> None:
        from .._runtime.templates.trials import TrialFamily

        self.function, self._template = function, template_of(function)
        if self._template:
            self._family = TrialFamily(self._template.family)
            self._template = self._template.with_family(self._family)
            self.function = self._template.function

    @property
    def is_hindered(self) -> bool:
        return bool(self._template) and self._family.is_hindered

    def build(
        self, calls: Sequence[Call], may_share_units: bool, report: Callable[[int, int], None]
    ) -> None:
        if self._template:
            options: list[Any] = []
            for call in calls:
                with suppress(TypeError, ValueError):  # `function_for` raises it again.
                    options += self._family.options(call.facts, self._template.given(call.keywords))
            self._family.build_all(options, may_share_units, report)


def _options(template: Template, call: Call) -> list[selection.Option]:
    return selection.select(template.declared, call.facts, template.given(call.keywords))
