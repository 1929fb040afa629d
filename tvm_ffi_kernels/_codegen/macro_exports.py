"""Describes the functions that a source exports with TVM_FFI_DLL_EXPORT_TYPED_FUNC.

Such a source builds without any code of ours, so ours must never be what stops it.
"""

import re
from collections.abc import Sequence

from .bindings import (
    Binding,
    descriptions,
    fits,
    is_within,
    merge_redeclarations,
    overloaded_names,
    qualified,
)
from .exports import split_entry
from .outline import path_of
from .records import Declaration, DeclaredParameter, MacroExport, Scan


def bind_macro_export(export: MacroExport, unit: int, scans: Sequence[Scan]) -> list[Binding]:
    """The descriptions of a function that the source exports itself. Doubt means none."""
    if export["function"] is None:
        return []
    namespaces, name, arguments = split_entry(export["function"])
    scan = scans[unit]
    visible = [d for d in scan["declarations"] if d["name"] == name and is_within(d, namespaces)]
    overloaded = name in overloaded_names(scan)
    here = merge_redeclarations(
        [
            Binding(export["name"], unit, d, arguments, overloaded, implements=False)
            for d in _looked_up(visible, path_of(export["scope"]), namespaces)
            if d["kind"] == "host" and d["prototype"] and fits(d, arguments, scan)
        ],
        scans,
    )
    # The macro compiles only if they are one function, unless overloads come after it.
    if len(here) > 1:
        defined = [binding for binding in here if binding.declaration["has_body"]]
        declared = [binding for binding in here if binding not in defined]
        here = defined + descriptions(declared, defined) if len(defined) == 1 else []
    return [safe for binding in here if (safe := _safe_to_repeat(binding))]


def _safe_to_repeat(binding: Binding) -> Binding | None:
    """The binding less whatever a later `using` could make ambiguous if we wrote it again."""
    declaration = binding.declaration
    prototype, template = declaration["prototype"], declaration["template"]
    if (
        prototype is None
        or binding.alternatives
        or (declaration["using_follows"] and binding.is_overloaded)
    ):
        return None
    if not declaration["using_follows"]:
        return binding
    settled = {"true", "false", "nullptr", "__null", "std"}
    settled |= _unqualified_names(template["parameters"] if template else "")
    parameters: list[DeclaredParameter] = [
        p if _unqualified_names(p["default"] or "") <= settled else {**p, "may_copy": False}
        for p in prototype["parameters"]
    ]
    return binding._replace(
        declaration={**declaration, "prototype": {**prototype, "parameters": parameters}}
    )


def _unqualified_names(code: str) -> set[str]:
    return set(re.findall(r"(?<![\w.:])[A-Za-z_]\w*", re.sub(r'"[^"]*"', "", code)))


def _looked_up(
    found: list[Declaration], path: list[str], namespaces: list[str]
) -> list[Declaration]:
    """What a name written inside `path` finds: the innermost match, else the only namespace's."""
    for depth in range(len(path), -1, -1):
        if exact := [d for d in found if is_within(d, ["", *path[:depth], *namespaces])]:
            return exact
    return found if len({qualified(d) for d in found}) == 1 else []
