"""Matches the declarations of a function with one another, within a unit and across units."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .._errors import BuildError
from .._runtime.exports import Instance
from .defaults import names_in
from .outline import path_of
from .records import Declaration, DeclaredParameter, Scan, Template, TemplateParameter


class Binding(NamedTuple):
    """One function, or one instance of a template, under an exported name."""

    name: str
    unit: int
    declaration: Declaration  # all that its unit says about it, merged
    arguments: str | None
    is_overloaded: bool  # its unit has other functions of that name
    # Other templates with these parameter types. Their constraints decide which one is meant.
    alternatives: tuple[Declaration, ...] = ()
    has_prototype: bool = False  # besides a definition, in its unit
    implements: bool = True  # if not, it only lends its names, defaults and comment
    # The error if it has no typed parameter. Only the compiler can tell, through aliases.
    unless_typed: str | None = None
    is_offered: bool = False  # where it would be an error, the compiler leaves it out instead
    is_pattern: bool = False  # it stands for the instances of a template that calls will build
    may_be_helper: bool = False  # of a plain function, so it is left out if it cannot cross the ABI
    is_keyed: bool = False  # without typed parameters, keywords tell it from its other instances
    held: Instance | None = None  # if it is such an instance
    argument_space: str = ""  # the namespace in which that one's `arguments` are defined
    # For a kernel that NVRTC compiles: the compiler that this code is for, and the kernel's number.
    side: Literal["both", "host", "device"] = "both"
    position: int = 0

    @property
    def is_kernel(self) -> bool:
        return self.declaration["kind"] == "__global__"


def overloaded_names(scan: Scan) -> set[str]:
    functions = {
        (each["name"], each["prototype"] and each["prototype"]["key"])
        for each in scan["declarations"]
        if each["kind"] != "other"
    }
    return {name for name, count in Counter(name for name, _ in functions).items() if count > 1}


def launched(found: Sequence[Binding]) -> list[Binding]:
    """Every declaration of each kernel that has the attribute on one of them."""
    marked: dict[tuple[object, ...], str] = {}
    for binding in found:
        declaration = binding.declaration
        if launch := declaration["launch"]:
            text, problem = "".join(launch["arguments"].split()), launch["problem"]
            if declaration["kind"] == "specialization":
                problem = "is a specialization, which is launched as its template is"
            elif not binding.is_kernel:
                problem = "has [[tfk::launch]], but is not __global__"
            elif marked.setdefault(_identity(binding), text) != text:
                problem = "has another [[tfk::launch]] on an earlier declaration; keep one"
            if problem:
                place = f"{launch['file']}:" if launch["file"] else "line "
                raise BuildError(f"{binding.name} ({place}{launch['line']}) {problem}")
    kernels = {key[:2] for key in marked}
    return [b for b in found if b.is_kernel and _identity(b)[:2] in kernels]


def _identity(binding: Binding) -> tuple[object, ...]:
    declaration = binding.declaration
    return qualified(declaration), _key(binding), template_key(declaration), binding.unit


def is_within(declaration: Declaration, namespaces: list[str]) -> bool:
    """Whether the declaration's namespaces end with those given, inline ones spelled or not."""
    spellings = path_of(declaration["scope"]), [s["name"] for s in declaration["scope"]]
    return not namespaces or any(
        ["", *path][-len(namespaces) :] == namespaces for path in spellings
    )


def fits(declaration: Declaration, arguments: str | None, scan: Scan) -> bool:
    template = declaration["template"]
    if template is None:
        return arguments is None or declaration["prototype"] is None
    if arguments is None:
        return False
    count = scan["argument_counts"].get(arguments)
    most = template["most"]
    return count is None or (template["fewest"] <= count and (most is None or count <= most))


def qualified(declaration: Declaration) -> str:
    return "::".join([*path_of(declaration["scope"]), declaration["name"]])


def merge_redeclarations(found: list[Binding], scans: Sequence[Scan]) -> list[Binding]:
    """One binding for the declarations of a unit that spell the same parameter types."""
    groups: dict[tuple[int, str, str | None, bool], list[Binding]] = {}
    for binding in found:
        is_template = binding.declaration["template"] is not None
        key = binding.unit, qualified(binding.declaration), _key(binding), is_template
        groups.setdefault(key, []).append(binding)
    merged = []
    for group in groups.values():
        declaration, *alternatives = map(_merged, _by_template([b.declaration for b in group]))
        if _is_specialized(group[0], scans[group[0].unit]):
            declaration["has_body"] = True
        merged.append(
            group[0]._replace(
                declaration=declaration,
                alternatives=tuple(alternatives),
                has_prototype=len(group) > 1 + len(alternatives),
            )
        )
    return merged


def _by_template(declarations: list[Declaration]) -> list[list[Declaration]]:
    """Two definitions are two templates, each with the declarations that are spelled like it."""
    defined = [each for each in declarations if each["has_body"]]
    if len(defined) < 2:
        return [declarations]
    if not all(map(_can_be_selected, defined)):
        return [[{**defined[0], "prototype": None, "doc": None}]]
    declared = [each for each in declarations if not each["has_body"]]
    return [
        [one, *(d for d in declared if template_key(d) == template_key(one))] for one in defined
    ]


def _can_be_selected(declaration: Declaration) -> bool:
    """Whether a function without its parameters can have the same constraints."""
    prototype = declaration["prototype"]
    if not prototype or not declaration["template"]:
        return False
    return names_in(prototype["requires"]).isdisjoint(p["name"] for p in prototype["parameters"])


def template_key(declaration: Declaration) -> str | None:
    template = declaration["template"]
    return template["key"] if template and _can_be_selected(declaration) else None


def _merged(declarations: list[Declaration]) -> Declaration:
    """The definition, with whatever it leaves out taken from the other declarations."""
    declarations = sorted(declarations, key=lambda each: not each["has_body"])
    # Types are spelled with one declaration's template parameters: the one that has defaults.
    spelled = min(declarations, key=lambda d: d["template"]["fewest"] if d["template"] else 0)
    merged = declarations[0].copy()
    merged["doc"] = next((each["doc"] for each in declarations if each["doc"]), None)
    merged["launch"] = next((each["launch"] for each in declarations if each["launch"]), None)
    merged["internal"] = any(each["internal"] for each in declarations)
    merged["using_follows"] = any(each["using_follows"] for each in declarations)
    merged["template"] = _with_keywords(spelled["template"], declarations[0]["template"])
    if prototype := spelled["prototype"]:
        parameters = [
            DeclaredParameter(name="", text=each["text"], default=None, may_copy=True)
            for each in prototype["parameters"]
        ]
        for other in declarations:
            _fill_in(parameters, other, _renamed(spelled, other))
        merged["prototype"] = {**prototype, "parameters": parameters}
    return merged


def _with_keywords(template: Template | None, definition: Template | None) -> Template | None:
    """A dims string means the definition's names, so callers use those too."""
    if not template or not definition or len(template["items"]) != len(definition["items"]):
        return template
    items: list[TemplateParameter] = [
        ours
        if theirs["name"].startswith("tfk_parameter_")
        else {**ours, "keyword": theirs["keyword"]}
        for ours, theirs in zip(template["items"], definition["items"], strict=True)
    ]
    return {**template, "items": items}


def _fill_in(parameters: list[DeclaredParameter], other: Declaration, renamed: set[str]) -> None:
    assert other["prototype"]
    taken = {parameter["name"] for parameter in parameters}
    for ours, theirs in zip(parameters, other["prototype"]["parameters"], strict=True):
        if not ours["name"] and theirs["name"] not in taken:
            ours["name"] = theirs["name"]
        if not ours["default"] and theirs["default"]:
            ours["default"] = theirs["default"]
            ours["may_copy"] = theirs["may_copy"] and renamed.isdisjoint(
                names_in(theirs["default"])
            )


def _renamed(one: Declaration, other: Declaration) -> set[str]:
    """The template parameters' names that do not mean the same in the two."""
    lists = (each["template"]["names"] if each["template"] else [] for each in (one, other))
    pairs = (pair for pair in zip(*lists, strict=False) if pair[0] != pair[1])
    return {name.removesuffix("...") for pair in pairs for name in pair}


def _is_specialized(binding: Binding, scan: Scan) -> bool:
    """Whether the unit defines this instance as an explicit specialization."""
    wanted = "".join((binding.arguments or "").split())
    return binding.declaration["template"] is not None and any(
        d["kind"] == "specialization"
        and d["has_body"]
        and qualified(d) == qualified(binding.declaration)
        and (d["arguments"] is None or "".join(d["arguments"].split()) == wanted)
        for d in scan["declarations"]
    )


def assign_roles(found: list[Binding]) -> list[Binding]:
    """Definitions are exported, and the remaining declarations describe them."""
    defined = [binding for binding in found if binding.declaration["has_body"]]
    if not defined:
        # They are in a C file or a library. Export from one unit only, or there would be two.
        units = [binding.unit for binding in found]
        unit = max(units, key=units.count)
        defined = [binding for binding in found if binding.unit == unit]
    declared = [binding for binding in found if binding not in defined]
    return _without_copies(defined) + descriptions(declared, defined)


def _without_copies(defined: list[Binding]) -> list[Binding]:
    """A definition in a header that several units include is one function.

    Not so with a bare `In`, `Out` or `InOut`, whose device each unit may pick with a `using`.
    """
    kept: dict[object, Binding] = {}
    for position, binding in enumerate(defined):
        found = binding.declaration
        is_shared = found["file"] and not re.search(
            r"(?<![\w:])(In|Out|InOut)<", _key(binding) or ""
        )
        identity = found["file"], found["line"], found["checksum"], _key(binding)
        kept.setdefault(identity if is_shared else position, binding)
    return list(kept.values())


def descriptions(declared: list[Binding], defined: list[Binding]) -> list[Binding]:
    """The declarations that may be of a defined function; the loader compares addresses.

    Taking the address of an overload that nothing defines would fail the link, so a declaration
    spelled unlike every definition counts only if some definition still lacks one.
    """
    keys = {_key(binding) for binding in declared}
    unmatched = [b for b in defined if not b.has_prototype and _key(b) not in keys]
    return [
        binding._replace(implements=False)
        for binding in declared
        if binding.declaration["prototype"]
        and not binding.is_kernel
        and any(
            (binding.unit == other.unit or not other.declaration["internal"])
            and (binding.unit == other.unit or not binding.declaration["internal"])
            and (
                _key(binding) == _key(other)
                or (other in unmatched and _arity(other) in (None, _arity(binding)))
            )
            for other in defined
        )
    ]


def _key(binding: Binding) -> str | None:
    prototype = binding.declaration["prototype"]
    return prototype["key"] if prototype else None


def _arity(binding: Binding) -> int | None:
    prototype = binding.declaration["prototype"]
    return len(prototype["parameters"]) if prototype else None
