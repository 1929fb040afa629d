"""What EVERY_FUNCTION stands for: the non-static host functions that a unit's own text defines,
and its kernels that have `[[tfk::launch]]`.

None of them may fail a build. Those that only the compiler can judge are offered to it.
"""

from collections.abc import Sequence

from .bindings import Binding, launched, merge_redeclarations, overloaded_names, qualified
from .exports import EVERY_FUNCTION, Omission, Requested, export_name
from .records import Scan
from .templates.opening import opened
from .templates.patterns import is_typed

_CANNOT_CROSS = "has a parameter or a result that cannot cross the ABI"
_UNREADABLE = "has parameters that are `auto` or `...`, or that could not be read"
_UNTYPED_TEMPLATE = "is a template with no In, Out or InOut parameter"
_UNTYPED = "is overloaded, and no overload has In, Out or InOut parameters"


def offers(
    scans: Sequence[Scan], labels: Sequence[str], exports: Sequence[Requested]
) -> tuple[list[Binding], dict[str, Omission]]:
    """The bindings, and for each function the reason why the library would lack it."""
    taken = {export_name(function) for function, _ in exports}
    if EVERY_FUNCTION not in taken:
        return [], {}
    taken.update(name for scan in scans for name in scan["own_exports"])
    overloaded = [overloaded_names(scan) for scan in scans]
    declared = [
        Binding(each["name"], unit, each, None, each["name"] in overloaded[unit], is_offered=True)
        for unit, scan in enumerate(scans)
        for each in scan["declarations"]
        if each["name"] not in taken and each["name"][:2] != "__"
    ]
    declared = [b for b in declared if b.declaration["kind"] == "host"] + launched(declared)
    by_name: dict[str, list[Binding]] = {}
    for binding in merge_redeclarations(declared, scans):
        found = binding.declaration
        is_own = found["file"] in ("", labels[binding.unit])
        if is_own and found["has_body"] and (binding.is_kernel or not found["internal"]):
            by_name.setdefault(binding.name, []).append(binding)
    bindings, reasons = [], {}
    for name, group in by_name.items():
        plain = [b for b in group if b.declaration["prototype"] and not b.declaration["template"]]
        patterns = [
            each
            for each in opened(group, scans)
            if is_typed(each.declaration, scans[each.unit]["typed_aliases"])
            and qualified(each.declaration) == qualified((plain or group)[0].declaration)
        ]
        if not plain and len({qualified(each.declaration) for each in group}) > 1:
            reasons[name] = Omission("is in several namespaces", qualified(group[0].declaration))
        elif patterns and len({qualified(each.declaration) for each in plain}) < 2:
            reasons[name] = Omission(_CANNOT_CROSS)
            bindings += [each._replace(unless_typed=_UNTYPED) for each in plain] + patterns
        elif not plain and any(each.declaration["template"] for each in group):
            reasons[name] = Omission(
                _UNTYPED_TEMPLATE, f"{name}, or an instance such as {name}<float>"
            )
        elif not plain:
            reasons[name] = Omission(_UNREADABLE)
        elif len({qualified(each.declaration) for each in plain}) > 1:
            reasons[name] = Omission("is in several namespaces", qualified(plain[0].declaration))
        elif len(plain) > 1:
            reasons[name] = Omission(_UNTYPED)
            bindings += [each._replace(unless_typed=_UNTYPED) for each in plain]
        else:
            reasons[name] = Omission(_CANNOT_CROSS)
            bindings += plain
    return bindings, reasons
