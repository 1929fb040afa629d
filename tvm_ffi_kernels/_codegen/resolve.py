"""Decides which declarations, in which units, each entry of `functions` stands for."""

import re
from collections.abc import Iterable, Sequence

from .._errors import BuildError
from .bindings import (
    Binding,
    assign_roles,
    fits,
    is_within,
    launched,
    merge_redeclarations,
    overloaded_names,
    qualified,
)
from .exports import EVERY_FUNCTION, Requested, docstrings, export_name, split_entry
from .macro_exports import bind_macro_export
from .offers import offers
from .records import Scan
from .templates.opening import opened


def resolve(
    scans: Sequence[Scan], labels: Sequence[str], exports: Sequence[Requested]
) -> list[Binding]:
    own_exports = {name for scan in scans for name in scan["own_exports"]}
    by_macro = [
        binding
        for unit, scan in enumerate(scans)
        for export in scan["macro_exports"]
        for binding in bind_macro_export(export, unit, scans)
    ]
    bindings: list[Binding] = []
    for function, _ in exports:
        if function == EVERY_FUNCTION:
            continue
        if export_name(function) in own_exports:
            found = _beside_macro_export(function, by_macro, scans, labels)
        else:
            found = _bind_entry(function, scans, labels)
        bindings += [binding for binding in found if binding not in bindings]
    bindings += by_macro
    bindings = [_with_overload_check(binding, bindings, labels) for binding in bindings]
    bindings += offers(scans, labels, exports)[0]
    docs = docstrings(exports)
    return [
        b._replace(declaration={**b.declaration, "doc": docs[b.name]}) if b.name in docs else b
        for b in bindings
    ]


def _bind_entry(function: str, scans: Sequence[Scan], labels: Sequence[str]) -> list[Binding]:
    namespaces, name, arguments = split_entry(function)
    named = [
        Binding(name, unit, declaration, arguments, name in overloaded_names(scan))
        for unit, scan in enumerate(scans)
        for declaration in scan["declarations"]
        if declaration["name"] == name and is_within(declaration, namespaces)
    ]
    found = [b for b in named if b.declaration["kind"] == "host"]
    # A kernel with no attribute may be what its namesakes launch.
    found = found + launched(named) or [binding for binding in named if binding.is_kernel]
    if unread := [b for b in found if b.is_kernel and not b.declaration["prototype"]]:
        raise BuildError(
            f"{function} ({_place(unread[0], labels)}) is a kernel whose parameters are `auto` or "
            "`...`, or could not be read; export a host function that launches it"
        )
    if not found:
        if on_device := [b for b in named if b.declaration["kind"] == "__device__"]:
            raise BuildError(
                f"{function} ({_place(on_device[0], labels)}) is a __device__ function, which only "
                "runs on the GPU; export a __global__ function that calls it"
            )
        if not named:
            raise BuildError(_not_found(function, name, scans, labels))
        return named[:1]
    fitting = [b for b in found if fits(b.declaration, arguments, scans[b.unit])]
    fitting = _in_nearest_namespace(function, fitting, namespaces, labels)
    patterns = []
    if arguments is None:
        names = {qualified(binding.declaration) for binding in fitting}
        beside = [b for b in found if qualified(b.declaration) in names]
        beside = beside or _in_nearest_namespace(function, found, namespaces, labels)
        patterns = opened(merge_redeclarations(beside, scans), scans)
    if not fitting and not patterns:
        raise BuildError(_misfit(function, found[0], labels))
    return (assign_roles(merge_redeclarations(fitting, scans)) if fitting else []) + patterns


def _in_nearest_namespace(
    function: str, found: list[Binding], namespaces: list[str], labels: Sequence[str]
) -> list[Binding]:
    """What the entry names from global scope; failing that, in the one namespace that has it."""
    if namespaces:
        exact = [b for b in found if is_within(b.declaration, ["", *namespaces])]
    else:
        exact = [b for b in found if b.declaration["global_name"]]
    if exact:
        # A `using` in one unit vouches for the same namespace in the others.
        names = {qualified(binding.declaration) for binding in exact}
        return [binding for binding in found if qualified(binding.declaration) in names]
    places = {qualified(binding.declaration): binding for binding in found}
    if len(places) > 1:
        choices = " or ".join(f'"{name}" ({_place(b, labels)})' for name, b in places.items())
        raise BuildError(f"{function} is in several namespaces; name it as {choices}")
    return found


def _with_overload_check(
    binding: Binding, bindings: list[Binding], labels: Sequence[str]
) -> Binding:
    rivals = [
        b
        for b in bindings
        if b.name == binding.name
        and b is not binding
        and not b.is_pattern
        and (b.implements or b.declaration["has_body"])
    ]
    if not binding.implements or binding.is_pattern or not rivals:
        return binding
    if all(_is_same_template(binding, rival) for rival in rivals):
        return binding._replace(is_keyed=True)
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


def _is_same_template(one: Binding, other: Binding) -> bool:
    forms = {
        (b.unit, qualified(b.declaration), prototype["key"], b.implements)
        if (prototype := b.declaration["prototype"]) and b.declaration["template"]
        else id(b)
        for b in (one, other)
    }
    return len(forms) == 1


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
        if binding.declaration["has_body"]
        and not binding.is_pattern
        and name not in scans[binding.unit]["own_exports"]
    ]


def _place(binding: Binding, labels: Sequence[str]) -> str:
    return f"{binding.declaration['file'] or labels[binding.unit]}:{binding.declaration['line']}"


def _misfit(function: str, binding: Binding, labels: Sequence[str]) -> str:
    name, place = binding.declaration["name"], _place(binding, labels)
    template = binding.declaration["template"]
    if template is None:
        return f'{name} ({place}) is not a template; export it as "{name}", not "{function}"'
    header = re.sub(r" tfk_parameter_\d+", "", " ".join(template["parameters"].split()))
    if binding.arguments is not None:
        return f"{function} does not match the parameters of {name} ({place}): template {header}"
    example = "" if template["fewest"] == 0 else "float"
    if binding.declaration["prototype"]:
        reason = "it has overloads, and a call can choose only by In, Out or InOut parameters"
    else:
        reason = "its parameters are `auto` or `...`, or could not be read"
    return (
        f"{name} ({place}) is a template {header} that cannot be built at the call, as {reason}; "
        f'name each instance to export, as in "{function}<{example}>"'
    )


def _not_found(function: str, name: str, scans: Sequence[Scan], labels: Sequence[str]) -> str:
    import difflib

    message = f'no function named "{function}" in {_listed(labels)}'
    elsewhere = [qualified(d) for s in scans for d in s["declarations"] if d["name"] == name]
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
