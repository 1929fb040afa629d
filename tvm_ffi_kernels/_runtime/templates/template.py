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


class KeySize(NamedTuple):
    position: int
    axis: int = 0  # From the end, and so negative. 0 for a scalar's own value.
    is_leading: bool = False  # Then it is the product of all but the last `-axis` axes.
    is_rounded: bool = False  # as a tuned function's key rounds a size


class KeyLayout(NamedTuple):
    """What csrc/python/call_table.h keeps an answer under."""

    keywords: tuple[str, ...] = ()
    codes: Mapping[object, int] = {}
    sizes: tuple[KeySize, ...] = ()
    num_tensors: int = 0  # The first of `sizes` stand for a tensor's dtype, device and rank.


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
        fixed, general = dict(sorted(self.given(keywords).items())), self.general
        if not fixed:
            return general
        if (key := frozenset(fixed.items())) not in general._specialized:
            template = Template(general.function, self._implementations, fixed)
            template.general = general
            general._specialized.setdefault(key, template)
        return general._specialized[key]

    def specialize(self, keywords: Mapping[str, object]) -> Function:
        from . import selection

        template, family = self.with_fixed(keywords), self.family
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
        self,
        arguments: Sequence[Any],
        keywords: Mapping[str, object],
        device: str | None = None,
        is_capturing: bool = False,
    ) -> Function:
        """An ordinary function of the overloads that remain for such a call, all built.

        Args:
            arguments: For a tensor, anything with a `dtype`, a `device` and a `shape`.
            device: Where no tensor settles it and this is "cpu", nothing is built for a GPU.
        """
        options = self.family.options(list(map(fact_of, arguments)), self.given(keywords))
        if device == "cpu" and any(o.implementation.export.device == device for o in options):
            options = [
                each
                for each in options
                if each.implementation.export.device == device or not each.instance
            ]
        built = self._built(options, is_capturing=is_capturing)
        if (key := tuple(map(id, built))) not in self._concrete:
            self._concrete.setdefault(key, self.only(built))
        return self._concrete[key]

    def only(self, implementations: Sequence[Implementation]) -> Function:
        """A function of these alone. A pattern among them checks a call, and always refuses it."""
        candidates = tuple(Candidate(e.library, e.export.handle, True) for e in implementations)
        function = _copy(self.function, _Fixed(candidates), implementations)
        vars(function)["_candidates"] = candidates
        return function

    def with_family(self, family: Family) -> Template:
        template = Template(self.function, self._implementations, self.fixed)
        vars(template)["_family"] = family
        return template

    # The native function calls these three.

    def key_layout(self) -> KeyLayout:
        from .deduction import size_sources

        declared = self.declared
        typed = {i for e in declared for i, p in enumerate(e.export.parameters) if p.access}
        sources = {source for each in declared for source in size_sources(each)}
        sizes = (*map(KeySize, sorted(typed)), *(KeySize(*each) for each in sorted(sources)))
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
        family, given = self.family, self.given(keywords)
        for option in family.options(facts, given) if wanted is not None else ():
            if option.implementation.export.handle is wanted:
                family.build(option, is_capturing)
        return tuple(_candidate(each.implementation) for each in family.options(facts, given))

    @property
    def family(self) -> Family:
        """Made on first use, as its imports would slow down a cached load."""
        shared = vars(self.general)
        if "_family" not in shared:
            from .family import Family

            shared.setdefault("_family", Family(self.function._module, self._implementations))
        family: Family = shared["_family"]
        return family

    def given(self, keywords: Mapping[str, object]) -> dict[str, Value]:
        from ..._core import OMITTED

        given = ((n, v) for n, v in keywords.items() if v is not OMITTED and v is not None)
        return {**self.fixed, **{name: self.value_of(name, value) for name, value in given}}

    def _built(
        self, options: Sequence[Option], may_all_fail: bool = False, is_capturing: bool = False
    ) -> list[Implementation]:
        """One that fails is left out, as no call may come to need it."""
        family, built, errors = self.family, [], list[Exception]()
        for option in options:
            found = family.resolved(option)
            try:
                if found and found.implementation.is_pattern:
                    family.build(found, is_capturing)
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


def fact_of(argument: Any) -> Any:
    from .deduction import TensorFacts

    if isinstance(argument, list):
        argument = argument[0] if argument and hasattr(argument[0], "shape") else None
    if hasattr(argument, "device") and hasattr(argument, "shape"):
        return TensorFacts(str(argument.dtype), argument.device, tuple(argument.shape))
    return argument
