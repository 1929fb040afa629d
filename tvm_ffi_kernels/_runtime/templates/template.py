"""A template function, with the arguments that `specialize` has fixed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import cached_property
from itertools import count
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._errors import BuildError, Refusal
from ..exports import Value, shared_keywords
from .records import Implementation, TemplateParameter
from .values import plain_value

if TYPE_CHECKING:
    from ..._core import Function
    from .family import Family
    from .selection import Option


class Candidate(NamedTuple):
    """As csrc/python/candidates.h has it."""

    library: object
    handle: object
    is_built: bool


class KeyLayout(NamedTuple):
    """What csrc/python/picker.h keeps an answer under."""

    keywords: tuple[str, ...] = ()
    codes: Mapping[object, int] = {}
    sizes: tuple[tuple[int, int], ...] = ()  # the typed parameters, then each Source
    num_typed: int = 0


class Template:
    """`function` is the callable for it, which has the attributes of `original`."""

    def __init__(
        self,
        original: Function,
        implementations: Sequence[Implementation],
        fixed: Mapping[str, Value],
    ) -> None:
        self._implementations = implementations
        self.fixed = fixed
        self.is_open = any(each.is_pattern for each in implementations)
        self.declared = [each for each in implementations if not each.held]
        self.function = _copy(original, self, self.declared)
        self.general = self  # with nothing fixed
        self._codes: dict[object, int] = {}
        self._numbers = count()
        self._concrete: dict[tuple[int, ...], Function] = {}
        self._specialized: dict[frozenset[tuple[str, Value]], Template] = {}

    @cached_property
    def parameters(self) -> dict[str, TemplateParameter]:
        """Those that have a name of their own."""
        taken = shared_keywords(self.function._exports)
        parameters: dict[str, TemplateParameter] = {}
        for parameter in (p for each in self._implementations for p in each.parameters):
            if parameter.name not in taken and not parameter.name.startswith("tfk_parameter_"):
                parameters.setdefault(sys.intern(parameter.name), parameter)
        return parameters

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.parameters)

    @property
    def keywords(self) -> tuple[str, ...]:
        """Those that a call may give."""
        parameters = self.parameters.items()
        return tuple(n for n, p in parameters if p.kind != "other" and n not in self.fixed)

    @cached_property
    def deduced(self) -> frozenset[str]:
        """Those that the tensors which must be passed always give."""
        from .deduction import always_shown

        forms = [e for e in self.declared if e.is_pattern] or [e for e in self.declared if e.form]
        return frozenset(set.intersection(*map(always_shown, forms)))

    def value_of(self, name: str, given: object) -> Value:
        function = self.function.__name__
        if name not in self.parameters:
            has = ", ".join(self.parameters) or "none with a name"
            raise TypeError(f"{function}(): there is no template parameter {name}; it has {has}")
        try:
            value = plain_value(self.parameters[name], given)
        except Refusal as refusal:
            raise refusal.kind(f"{function}(): {name} {refusal.reason}") from None
        if self.fixed.get(name, value) != value:
            raise TypeError(
                f"{function}(): {name} is {value}, but specialize fixed it as {self.fixed[name]}"
            )
        return value

    def with_fixed(self, keywords: Mapping[str, object]) -> Template:
        fixed, general = dict(sorted(self._given(keywords).items())), self.general
        if not fixed:
            return general
        if (key := frozenset(fixed.items())) not in general._specialized:
            template = Template(general.function, self._implementations, fixed)
            template.general = general
            general._specialized.setdefault(key, template)
        return general._specialized[key]

    def specialize(self, keywords: Mapping[str, object]) -> Function:
        from . import selection

        template, family = self.with_fixed(keywords), self._family
        fixed = template.fixed
        able = [e for e in family.declared if fixed.keys() <= {p.name for p in e.parameters}]
        if not able:
            raise TypeError(f"no template {family.name} has all of {', '.join(fixed)}")
        listed = [each for each in able if not each.is_pattern]
        options = [selection.option_for(each, fixed) for each in able if each.is_pattern]
        if not options and not any(selection.has_arguments(each, fixed) for each in listed):
            raise selection.none_listed(listed, (), fixed)
        served = {each.form for each in listed if selection.covers(each, fixed)}
        needed = [o for o in options if o.instance and o.implementation.form not in served]
        self._built(needed, may_all_fail=len(needed) < len(options) or not needed)
        return template.function

    def concrete(
        self, arguments: Sequence[Any], keywords: Mapping[str, object], device: str | None = None
    ) -> Function:
        """An ordinary function of the overloads that remain for such a call, all built.

        Args:
            arguments: For a tensor, anything with a `dtype`, a `device` and a `shape`.
            device: Where no tensor settles it and this is "cpu", nothing is built for a GPU.
        """
        facts = list(map(_fact_of, arguments))
        options = self._family.options(facts, self._given(keywords))
        if device == "cpu" and any(o.implementation.export.device == device for o in options):
            options = [
                each
                for each in options
                if each.implementation.export.device == device or not each.instance
            ]
        built = self._built(options)
        if (key := tuple(map(id, built))) not in self._concrete:
            candidates = tuple(map(_candidate, built))
            function = _copy(self.function, _Fixed(candidates), built)
            vars(function)["_candidates"] = candidates
            self._concrete.setdefault(key, function)
        return self._concrete[key]

    # The native function calls these three.

    def key_layout(self) -> KeyLayout:
        from .deduction import size_sources

        declared = self.declared
        typed = {i for e in declared for i, p in enumerate(e.export.parameters) if p.access}
        sources = {source for each in declared for source in size_sources(each)}
        sizes = (*((position, 0) for position in sorted(typed)), *sorted(sources))
        return KeyLayout(self.names, self._codes, sizes, len(typed))

    def code_of(self, name: str, given: object) -> int:
        """A number for a keyword's value. An object that is no dtype, str or enum may change."""
        value = self.value_of(name, given)
        is_constant = isinstance(value, str) or isinstance(given, Enum | Number)
        return self._codes.setdefault(given if is_constant else (self, value), next(self._numbers))

    def candidates(
        self, facts: Sequence[Any], keywords: dict[str, object], wanted: object, is_capturing: bool
    ) -> tuple[Candidate, ...]:
        """First builds the instance of the pattern whose handle is `wanted`."""
        from .deduction import TensorFacts

        facts = [TensorFacts(*fact) if isinstance(fact, tuple) else fact for fact in facts]
        family, given = self._family, self._given(keywords)
        for option in family.options(facts, given) if wanted is not None else ():
            if option.implementation.export.handle is wanted:
                family.build(option, is_capturing)
        return tuple(_candidate(each.implementation) for each in family.options(facts, given))

    @property
    def _family(self) -> Family:
        """Made on first use, as its imports would slow down a cached load."""
        shared = vars(self.general)
        if "family" not in shared:
            from .family import Family

            shared.setdefault("family", Family(self.function._module, self._implementations))
        family: Family = shared["family"]
        return family

    def _given(self, keywords: Mapping[str, object]) -> dict[str, Value]:
        from ..._core import OMITTED

        given = ((n, v) for n, v in keywords.items() if v is not OMITTED and v is not None)
        return {**self.fixed, **{name: self.value_of(name, value) for name, value in given}}

    def _built(self, options: Sequence[Option], may_all_fail: bool = False) -> list[Implementation]:
        """One that fails is left out, as no call may come to need it."""
        family, built, errors = self._family, [], list[Exception]()
        for option in options:
            found = family.resolved(option)
            try:
                if found and found.implementation.is_pattern:
                    family.build(found)
                    found = family.resolved(option)
            except BuildError as error:
                errors.append(error)
                continue
            if found:
                built.append(found.implementation)
        if not built and not may_all_fail:
            raise errors[0] if errors else family.unaccepted(options[0])
        return built


class _Fixed:
    """Stands for a Template, where the candidates are the same for every call."""

    key_layout = KeyLayout

    def __init__(self, candidates: tuple[Candidate, ...]) -> None:
        self.candidates: Callable[..., tuple[Candidate, ...]] = lambda *_: candidates


def _copy(original: Function, owner: object, declared: Sequence[Implementation]) -> Function:
    exports = tuple(each.export for each in declared)
    function = original._with_template(owner, shared_keywords(exports))
    vars(function).update(
        __module__=original.__module__, _module=original._module, _exports=exports
    )
    return function


def _candidate(each: Implementation) -> Candidate:
    return Candidate(each.library, each.export.handle, not each.is_pattern)


def _fact_of(argument: Any) -> Any:
    from .deduction import TensorFacts

    if isinstance(argument, list):
        argument = argument[0] if argument and hasattr(argument[0], "shape") else None
    if hasattr(argument, "device") and hasattr(argument, "shape"):
        return TensorFacts(str(argument.dtype), argument.device, tuple(argument.shape))
    return argument
