"""Decides which declarations, in which units, each exported name stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._errors import BuildError
from .declarations import path_of
from .exports import Export, export_name, split_entry
from .records import Declaration, MacroExport, Parameter, Scan


class Binding(NamedTuple):
    """One function, or one instance of a template, under an exported name."""

    name: str
    unit: int
    declaration: Declaration  # all that its unit says about it, merged
    arguments: str | None
    is_overloaded: bool  # its unit has other functions of that name
    has_prototype: bool = False  # besides a definition, in its unit
    implements: bool = True  # if not, it only lends its names, defaults and comment
    # The error if it has no typed parameter. Only the compiler can tell, through aliases.
    unless_typed: str | None = None


def resolve(
    scans: Sequence[Scan], labels: Sequence[str], exports: Sequence[Export]
) -> list[Binding]:
    own_exports = {name for scan in scans for name in scan["own_exports"]}
    by_macro = [
        binding
        for unit, scan in enumerate(scans)
        for export in scan["macro_exports"]
        for binding in _bind_macro_export(export, unit, scans)
    ]
    bindings: list[Binding] = []
    for function, _ in exports:
        if export_name(function) in own_exports:
            found = _beside_macro_export(function, by_macro, scans, labels)
        else:
            found = _bind_entry(function, scans, labels)
        bindings += [binding for binding in found if binding not in bindings]
    bindings += by_macro
    bindings = [_with_overload_check(binding, bindings, labels) for binding in bindings]
    docs = {export_name(function): doc for function, doc in exports if doc is not None}
    return [
        b._replace(declaration={**b.declaration, "doc": docs[b.name]}) if b.name in docs else b
        for b in bindings
    ]


def _bind_entry(function: str, scans: Sequence[Scan], labels: Sequence[str]) -> list[Binding]:
    namespaces, name, arguments = split_entry(function)
    named = [
        Binding(name, unit, declaration, arguments, _is_overloaded(name, scan))
        for unit, scan in enumerate(scans)
        for declaration in scan["declarations"]
        if declaration["name"] == name and _is_within(declaration, namespaces)
    ]
    found = [b for b in named if b.declaration["kind"] == "host"]
    if not found:
        if on_device := [b for b in named if b.declaration["kind"].startswith("__")]:
            raise BuildError(
                f"{function} ({_place(on_device[0], labels)}) is a "
                f"{on_device[0].declaration['kind']} function, which only runs on the GPU; export "
                "a host function that takes the tensors and launches the kernel"
            )
        if not named:
            raise BuildError(_not_found(function, name, scans, labels))
        return named[:1]
    fitting = [b for b in found if _fits(b.declaration, arguments, scans[b.unit])]
    if not fitting:
        raise BuildError(_misfit(function, found[0], labels))
    fitting = _in_nearest_namespace(function, fitting, namespaces, labels)
    return _assign_roles(_merge_redeclarations(fitting, scans))


def _is_overloaded(name: str, scan: Scan) -> bool:
    functions = [d for d in scan["declarations"] if d["name"] == name and d["kind"] != "other"]
    signatures = [function["signature"] for function in functions]
    return len({signature and signature["key"] for signature in signatures}) > 1


def _is_within(declaration: Declaration, namespaces: list[str]) -> bool:
    """Whether the declaration's namespaces end with those given, inline ones spelled or not."""
    spellings = path_of(declaration["scope"]), [s["name"] for s in declaration["scope"]]
    return not namespaces or any(
        ["", *path][-len(namespaces) :] == namespaces for path in spellings
    )


def _fits(declaration: Declaration, arguments: str | None, scan: Scan) -> bool:
    template = declaration["template"]
    if template is None:
        return arguments is None or declaration["signature"] is None
    if arguments is None:
        return False
    count = scan["argument_counts"].get(arguments)
    most = template["most"]
    return count is None or (template["fewest"] <= count and (most is None or count <= most))


def _in_nearest_namespace(
    function: str, found: list[Binding], namespaces: list[str], labels: Sequence[str]
) -> list[Binding]:
    """What the entry names from global scope; failing that, in the one namespace that has it."""
    if namespaces:
        exact = [b for b in found if _is_within(b.declaration, ["", *namespaces])]
    else:
        exact = [b for b in found if b.declaration["global_name"]]
    if exact:
        # A `using` in one unit vouches for the same namespace in the others.
        names = {_qualified(binding.declaration) for binding in exact}
        return [binding for binding in found if _qualified(binding.declaration) in names]
    places = {_qualified(binding.declaration): binding for binding in found}
    if len(places) > 1:
        choices = " or ".join(f'"{name}" ({_place(b, labels)})' for name, b in places.items())
        raise BuildError(f"{function} is in several namespaces; name it as {choices}")
    return found


def _merge_redeclarations(found: list[Binding], scans: Sequence[Scan]) -> list[Binding]:
    """One binding for the declarations of a unit that spell the same parameter types."""
    groups: dict[tuple[int, str, str | None], list[Binding]] = {}
    for binding in found:
        key = binding.unit, _qualified(binding.declaration), _key(binding)
        groups.setdefault(key, []).append(binding)
    merged = []
    for group in groups.values():
        declaration = _merged([binding.declaration for binding in group])
        if _is_specialized(group[0], scans[group[0].unit]):
            declaration["has_body"] = True
        merged.append(group[0]._replace(declaration=declaration, has_prototype=len(group) > 1))
    return merged


def _merged(declarations: list[Declaration]) -> Declaration:
    """The definition, with whatever it leaves out taken from the other declarations."""
    first, *others = sorted(declarations, key=lambda d: not d["has_body"])
    merged = first.copy()
    if others and others[0]["has_body"]:
        # Templates told apart by constraints: which one an instance means is not for us to say.
        merged.update({"signature": None, "doc": None})
        return merged
    for other in others:
        merged["doc"] = merged["doc"] or other["doc"]
        merged["internal"] |= other["internal"]
        merged["using_follows"] |= other["using_follows"]
        ours, theirs = merged["template"], other["template"]
        if ours and theirs and theirs["fewest"] < ours["fewest"]:
            merged["template"] = theirs
        if merged["signature"] and other["signature"]:
            known = merged["signature"]["parameters"]
            taken = {parameter["name"] for parameter in known}
            parameters = [
                Parameter(
                    name=a["name"] or ("" if b["name"] in taken else b["name"]),
                    text=a["text"],
                    default=a["default"] or b["default"],
                )
                for a, b in zip(known, other["signature"]["parameters"], strict=True)
            ]
            merged["signature"] = {**merged["signature"], "parameters": parameters}
    return merged


def _is_specialized(binding: Binding, scan: Scan) -> bool:
    """Whether the unit defines this instance as an explicit specialization."""
    wanted = "".join((binding.arguments or "").split())
    return binding.declaration["template"] is not None and any(
        d["kind"] == "specialization"
        and d["has_body"]
        and _qualified(d) == _qualified(binding.declaration)
        and (d["arguments"] is None or "".join(d["arguments"].split()) == wanted)
        for d in scan["declarations"]
    )


def _assign_roles(found: list[Binding]) -> list[Binding]:
    """Definitions are exported, and the remaining declarations describe them."""
    defined = [binding for binding in found if binding.declaration["has_body"]]
    if not defined:
        # They are in a C file or a library. Take one unit's word, lest one be exported twice.
        units = [binding.unit for binding in found]
        unit = max(units, key=units.count)
        defined = [binding for binding in found if binding.unit == unit]
    declared = [binding for binding in found if binding not in defined]
    return _without_copies(defined) + _descriptions(declared, defined)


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


def _descriptions(declared: list[Binding], defined: list[Binding]) -> list[Binding]:
    """The declarations that may be of a defined function; the loader compares addresses.

    Taking the address of an overload that nothing defines would fail the link, so a declaration
    spelled unlike every definition counts only if some definition still lacks one.
    """
    keys = {_key(binding) for binding in declared}
    unmatched = [b for b in defined if not b.has_prototype and _key(b) not in keys]
    return [
        binding._replace(implements=False)
        for binding in declared
        if binding.declaration["signature"]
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


def _with_overload_check(
    binding: Binding, bindings: list[Binding], labels: Sequence[str]
) -> Binding:
    rivals = [
        b
        for b in bindings
        if b.name == binding.name
        and b is not binding
        and (b.implements or b.declaration["has_body"])
    ]
    if not binding.implements or not rivals:
        return binding
    rival = rivals[0]
    places = " and ".join(_place(b, labels) for b in sorted((binding, rival), key=bindings.index))
    if rival.arguments != binding.arguments:
        fault, way_out = "is exported with several sets of template arguments", "export one"
    elif rival.unit != binding.unit:
        fault, way_out = f"is defined in both {places}", "define it once"
    else:
        fault, way_out = f"is overloaded ({places})", "give each overload its own name"
    return binding._replace(
        unless_typed=f"{binding.name} {fault}, but a call can choose only among functions with "
        f"In, Out or InOut parameters; {way_out}"
    )


def _bind_macro_export(export: MacroExport, unit: int, scans: Sequence[Scan]) -> list[Binding]:
    """The descriptions of a function that the source exports itself. Doubt means none."""
    namespaces, name, arguments = split_entry(export["function"])
    scan = scans[unit]
    visible = [d for d in scan["declarations"] if d["name"] == name and _is_within(d, namespaces)]
    overloaded = _is_overloaded(name, scan)
    here = _merge_redeclarations(
        [
            Binding(export["name"], unit, d, arguments, overloaded, implements=False)
            for d in _looked_up(visible, path_of(export["scope"]), namespaces)
            if d["kind"] == "host" and d["signature"] and _fits(d, arguments, scan)
        ],
        scans,
    )
    # The macro compiles only if they are one function, unless overloads come after it.
    if len(here) > 1:
        defined = [binding for binding in here if binding.declaration["has_body"]]
        declared = [binding for binding in here if binding not in defined]
        here = defined + _descriptions(declared, defined) if len(defined) == 1 else []
    return [binding for binding in here if _is_safe_to_repeat(binding)]


def _is_safe_to_repeat(binding: Binding) -> bool:
    """Whether a later `using` cannot make ambiguous any name that we would write again."""
    signature = binding.declaration["signature"]
    if signature is None or not binding.declaration["using_follows"]:
        return signature is not None
    defaults = " ".join(parameter["default"] or "" for parameter in signature["parameters"])
    words = set(re.findall(r"(?<![\w.:])[A-Za-z_]\w*", re.sub(r'"[^"]*"', "", defaults)))
    return not binding.is_overloaded and words <= {"true", "false", "nullptr", "__null", "std"}


def _beside_macro_export(
    function: str, by_macro: list[Binding], scans: Sequence[Scan], labels: Sequence[str]
) -> list[Binding]:
    """What other units define under a name that is both in `functions` and exported by macro."""
    _, name, arguments = split_entry(function)
    exported = [
        b for b in by_macro if b.name == b.declaration["name"] == name and b.arguments == arguments
    ]
    if not exported:
        return []
    # If the macro's unit only declares the function, a definition elsewhere is that function.
    is_overload = any(binding.declaration["has_body"] for binding in exported)
    return [
        binding._replace(implements=is_overload)
        for binding in _bind_entry(function, scans, labels)
        if binding.declaration["has_body"] and name not in scans[binding.unit]["own_exports"]
    ]


def _looked_up(
    found: list[Declaration], path: list[str], namespaces: list[str]
) -> list[Declaration]:
    """What a name written inside `path` finds: the innermost match, else the only namespace's."""
    for depth in range(len(path), -1, -1):
        if exact := [d for d in found if _is_within(d, ["", *path[:depth], *namespaces])]:
            return exact
    return found if len({_qualified(d) for d in found}) == 1 else []


def _key(binding: Binding) -> str | None:
    signature = binding.declaration["signature"]
    return signature["key"] if signature else None


def _arity(binding: Binding) -> int | None:
    signature = binding.declaration["signature"]
    return len(signature["parameters"]) if signature else None


def _qualified(declaration: Declaration) -> str:
    return "::".join([*path_of(declaration["scope"]), declaration["name"]])


def _place(binding: Binding, labels: Sequence[str]) -> str:
    return f"{binding.declaration['file'] or labels[binding.unit]}:{binding.declaration['line']}"


def _misfit(function: str, binding: Binding, labels: Sequence[str]) -> str:
    name, place = binding.declaration["name"], _place(binding, labels)
    template = binding.declaration["template"]
    if template is None:
        return f'{name} ({place}) is not a template; export it as "{name}", not "{function}"'
    header = " ".join(template["parameters"].split())
    if binding.arguments is not None:
        return f"{function} does not match the parameters of {name} ({place}): template {header}"
    example = "" if template["fewest"] == 0 else "float"
    return (
        f"{name} ({place}) is a template {header}; name each instance to export, "
        f'as in "{function}<{example}>"'
    )


def _not_found(function: str, name: str, scans: Sequence[Scan], labels: Sequence[str]) -> str:
    import difflib

    message = f'no function named "{function}" in {_listed(labels)}'
    elsewhere = [_qualified(d) for s in scans for d in s["declarations"] if d["name"] == name]
    known = [
        other
        for scan in scans
        for other in (*scan["function_names"], *scan["own_exports"])
        if other != name and not other.startswith("__")
    ]
    if nearest := elsewhere or difflib.get_close_matches(name, known, n=1):
        return f'{message}; did you mean "{nearest[0]}"?'
    return (
        f"{message}; it must be declared outside any class, in a C++ or CUDA source or a header "
        "of your own"
    )


def _listed(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} or {last}" if others else last
