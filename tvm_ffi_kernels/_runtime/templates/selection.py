"""The implementations that remain for a call, by its dtypes, ranks, sizes and template keywords.

The libraries then rank those by layouts and the other arguments. In a tie the first wins, so what
is listed comes before what would be built.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..exports import Instance, Value
from . import deduction
from .cpp_types import CPP_TYPES
from .deduction import Facts
from .records import UNKNOWN_DTYPE, Argument, Form, Implementation
from .values import shown, simple_default

Arguments = Mapping[str, Value]


class Option(NamedTuple):
    implementation: Implementation
    instance: Instance | None = None  # what to build, if it is a pattern
    lacking: Sequence[str] = ()  # or the template arguments that keep it from being built


def select(
    implementations: Sequence[Implementation], facts: Facts, given: Arguments
) -> list[Option]:
    """Never empty. One that cannot serve is left only to say why, when it is called."""
    suited = [each for each in implementations if not deduction.first_misfit(each, facts)]
    if not suited:
        raise _other_kinds(implementations, facts)
    able = [each for each in suited if given.keys() <= {p.name for p in each.parameters}]
    if not able:
        unknown = [n for n in given if all(n != p.name for p in suited[0].parameters)]
        raise TypeError(
            f"{suited[0].export.name}(): the implementation for these tensors has no template "
            f"parameter {unknown[0]}"
        )
    ranked = [each for each in able if deduction.ranks_fit(each.export, facts)]
    if not ranked:
        # Any would refuse the rank, unless it first comes to a size that is not its own.
        return [Option(min(able, key=lambda each: _size_misfits(each, facts)))]

    wanted: dict[Form | None, Arguments] = {}
    opened, errors = [], []
    for pattern in (each for each in ranked if each.is_pattern):
        try:
            arguments = _deduced(pattern, facts, given)
        except (TypeError, ValueError) as error:
            errors.append(error)
            continue
        opened.append(option_for(pattern, arguments))
        if opened[-1].instance:
            wanted[pattern.form] = arguments

    listed = [each for each in ranked if not each.is_pattern]
    matching, lenient = [], []
    for each in listed:
        if each.form in wanted:
            matching += [each] * covers(each, wanted[each.form])
        elif has_arguments(each, given):
            names = deduction.size_names(each)
            strict = names - _lenient_names(each, implementations, given)
            # With nothing to choose, a tracer need not learn the sizes.
            if (len(ranked) == 1 and not strict) or _has_sizes(each, facts, names):
                matching.append(each)
            elif strict != names and _has_sizes(each, facts, strict):
                lenient.append(each)
    served = {each.form for each in matching}
    options = [Option(each) for each in _by_defaults(matching)]
    options += [o for o in opened if o.instance and o.implementation.form not in served]
    options += map(Option, lenient)
    if not (options or opened):
        raise errors[0] if errors else none_listed(listed, facts, given)
    return options or opened[:1]


def option_for(pattern: Implementation, arguments: Arguments) -> Option:
    """An argument that equals its default is left out, so that one instance has one name."""
    if lacking := [
        p.name for p in pattern.parameters if p.default is None and p.name not in arguments
    ]:
        return Option(pattern, None, lacking)
    known: dict[str, Value] = {}
    spelled = []
    for parameter in pattern.parameters:
        default = simple_default(parameter, known)
        if (value := arguments.get(parameter.name, default)) is not None:
            known[parameter.name] = value
            spelled += [(parameter.name, value)] * (value != default)
    assert pattern.form
    return Option(pattern, Instance(*pattern.form, pattern.export.device, tuple(spelled)))


def covers(each: Implementation, arguments: Arguments) -> bool:
    """Whether it is the instance that has these arguments, and defaults for the rest."""
    return has_arguments(each, arguments) and all(
        argument.is_default for name, argument in each.arguments.items() if name not in arguments
    )


def has_arguments(each: Implementation, arguments: Arguments) -> bool:
    return all(
        name in each.arguments and _is_same(each.arguments[name], value, bool(each.held))
        for name, value in arguments.items()
    )


def none_listed(listed: Sequence[Implementation], facts: Facts, given: Arguments) -> ValueError:
    name, sized = listed[0].export.name, deduction.size_names(listed[0])
    asked = [shown(given.items())] * bool(given)
    positions = {source.position for source in deduction.size_sources(listed[0])}
    for position, parameter, _, tensor in deduction.tensors_for(listed[0].export, facts):
        asked += [f"{parameter} of shape {tuple(tensor.shape)}"] * (position in positions)
    has = (
        shown((n, v) for n, v in each.export.arguments.items() if n in sized or n in given)
        for each in listed
    )
    return ValueError(
        f"{name}(): no instance is listed for {' and '.join(asked)}; {name} has "
        f'{listing(list(dict.fromkeys(has)))}. Add "{name}" to `functions` to build others'
    )


def listing(instances: Sequence[str]) -> str:
    more = f" and {len(instances) - 12} more" * (len(instances) > 12)
    return ", ".join(f"<{each}>" for each in instances[:12]) + more


def _deduced(pattern: Implementation, facts: Facts, given: Arguments) -> Arguments:
    types = deduction.types_shown(pattern, facts)
    for _, name, parameter, tensor in deduction.tensors_for(pattern.export, facts):
        asked = given.get(str(parameter.dtype))
        if asked in CPP_TYPES and asked != tensor.dtype:
            reason = f"{name} is {tensor.dtype}, but {parameter.dtype} is {asked}"
            raise TypeError(f"{pattern.export.name}(): {reason}")
    return {**types, **deduction.sizes_shown(pattern, facts, given), **given}


def _is_same(argument: Argument, value: Value, is_held: bool) -> bool:
    """A listed `__half` serves float16. One built for a keyword does not, as f16 is deduced."""
    if not isinstance(value, str):
        return argument.value == value
    if isinstance(argument.value, int):  # An enumerator may come without its scopes.
        return f"::{argument.alias}".endswith("::" + value.removeprefix("::"))
    is_spelled = "".join(str(argument.value).split()) == "".join(value.split()).removeprefix("::")
    return is_spelled or (argument.alias == value and not is_held)


def _size_misfits(each: Implementation, facts: Facts) -> bool:
    export = each.export
    fitting = [
        f if deduction.ranks_fit(export, [*[None] * i, f]) else None for i, f in enumerate(facts)
    ]
    return not (each.is_pattern or _has_sizes(each, fitting, deduction.size_names(each)))


def _has_sizes(each: Implementation, facts: Facts, names: frozenset[str]) -> bool:
    if not names:
        return True
    listed = {name: each.export.sizes[name] for name in names}
    try:
        shown = deduction.sizes_shown(each, facts, {})
        if names <= shown.keys():
            return listed.items() <= shown.items()
        deduction.sizes_shown(each, deduction.with_constant_sizes(each, facts), listed)
    except ValueError:
        return False
    return True


def _lenient_names(
    each: Implementation, implementations: Sequence[Implementation], given: Collection[str]
) -> set[str]:
    """As TemplateSize::is_lenient in tfk/detail/call.h."""
    return {
        name
        for name in deduction.size_names(each).difference(given)
        if all(
            not other.is_pattern and other.export.sizes.get(name) in (None, each.export.sizes[name])
            for other in implementations
        )
    }


def _by_defaults(matching: Sequence[Implementation]) -> list[Implementation]:
    """Of instances that only a keyword can tell apart, keeps the one nearest to the defaults."""
    alike = defaultdict(list)
    for position, each in enumerate(matching):
        parameters = each.export.parameters if each.export.is_typed else ()
        alike[each.form or position, parameters].append(each)
    return [_nearest_to_defaults(group) for group in alike.values()]


def _nearest_to_defaults(group: Sequence[Implementation]) -> Implementation:
    first = group[0]
    varying = [
        name
        for name, argument in first.arguments.items()
        if any(each.arguments.get(name, argument).value != argument.value for each in group)
    ]

    def unasked(each: Implementation) -> list[str]:
        return [
            name
            for name in varying
            if not each.arguments.get(name, first.arguments[name]).is_default
        ]

    nearest = min(group, key=lambda each: len(unasked(each)))
    # No dtype is checked, so the first would be a guess.
    if unasked(nearest) and not first.export.is_typed:
        raise lacks(first, unasked(nearest))
    return nearest


def lacks(each: Implementation, names: Sequence[str]) -> TypeError:
    return TypeError(
        f"{each.export.name}(): no argument gives the template argument {' or '.join(names)}; pass "
        f"{', '.join(f'{name}=...' for name in names)}"
    )


def _other_kinds(implementations: Sequence[Implementation], facts: Facts) -> TypeError:
    """As FailDispatch in tfk/support/dispatch.h."""
    misfits = [(deduction.first_misfit(each, facts), each) for each in implementations]
    last = max(given.position for given, _ in misfits if given)
    closest = [(given, each) for given, each in misfits if given and given.position == last]

    def kind(given: deduction.Given, each: Implementation) -> str:
        dtype = given.parameter.dtype or "any dtype"
        dtype = deduction.types_shown(each, facts[:last]).get(dtype, dtype)
        if dtype == UNKNOWN_DTYPE or dtype in (p.name for p in each.parameters if each.is_pattern):
            dtype = "any dtype" if given.tensor.dtype in CPP_TYPES else "dtypes with a C++ type"
        return f"{dtype} on {given.parameter.device}"

    kinds = ", ".join(dict.fromkeys(kind(*pair) for pair in closest))
    (blamed, each), name = closest[0], implementations[0].export.name
    start = f"{name}(): {blamed.name} is {blamed.tensor}"
    if earlier := next(deduction.tensors_for(each.export, facts[:last]), None):
        return TypeError(
            f"{start}, but {earlier.name} is {earlier.tensor}; with that, {name} takes "
            f"{blamed.name.removesuffix('[0]')} as {kinds}"
        )
    return TypeError(f"{start}; {name} is built for {kinds}")
