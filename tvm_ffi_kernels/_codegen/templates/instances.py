"""The instances that a library holds beyond those in `functions`, and what it says of templates."""

import json
import re
from collections.abc import Sequence

from ..._errors import BuildError
from ..._runtime.exports import Instance, Value
from ..._runtime.templates.cpp_types import CPP_TYPES
from ..bindings import Binding, merge_redeclarations, overloaded_names, qualified
from ..records import Scan, TemplateParameter


def bind_instance(instance: Instance, index: int, scans: Sequence[Scan]) -> Binding:
    scan, name = scans[instance.unit], instance.function.rpartition("::")[2]
    found = [
        Binding(name, instance.unit, each, None, name in overloaded_names(scan), held=instance)
        for each in scan["declarations"]
        if each["kind"] in ("host", "__global__")
        and each["template"]
        and each["prototype"]
        and (qualified(each), each["prototype"]["key"]) == (instance.function, instance.prototype)
    ]
    if not found:
        raise BuildError(f"the template {instance.function} is not in the source as it reads here")
    (binding,) = merge_redeclarations(found, scans)
    space = f"tfk_arguments_{index}"
    arguments = (f"{space}::{each['name']}" for each in _spelled(binding))
    return binding._replace(arguments=", ".join(arguments), argument_space=space)


def argument_lines(binding: Binding) -> list[str]:
    """Defines a held instance's arguments by name, so that a default can refer to earlier ones."""
    assert binding.held
    given, lines = dict(binding.held.arguments), []
    for each in _spelled(binding):
        value = given.get(each["keyword"])
        if value is None and not each["may_copy"]:
            lines.append(
                f'static_assert(false, "tfk: pass {each["name"]} too, as later code may have '
                'changed what its default means");'
            )
        text = each["default"] if value is None else _cpp(each, value, binding.held.device)
        if each["kind"] == "type":
            lines.append(f"using {each['name']} = {text};")
        else:
            lines.append(f"constexpr {each['text']} = {text};")
    return [f"namespace {binding.argument_space} {{ {' '.join(lines)} }}"]


def headers_for(bindings: Sequence[Binding]) -> list[str]:
    held = (binding.held for binding in bindings if binding.held)
    devices = {e.device for e in held for _, v in e.arguments if v in ("complex64", "complex128")}
    return [{"cpu": "complex", "cuda": "cuda/std/complex"}[device] for device in sorted(devices)]


def form_text(binding: Binding, label: str, **more: object) -> str:
    """JSON for _runtime/templates/records.py. Libraries hold it, so keys may only be added."""
    declaration = binding.declaration
    prototype, template = declaration["prototype"], declaration["template"]
    assert prototype and template
    facts = {
        "unit": binding.unit,
        "function": qualified(declaration),
        "prototype": prototype["key"],
        "place": f"{declaration['file'] or label}:{declaration['line']}",
        "parameters": [[e["keyword"], e["kind"], e["default"]] for e in template["items"]],
    }
    if binding.held:
        more |= {"device": binding.held.device, "held": binding.held.arguments}
    return json.dumps(facts | more, separators=(",", ":"))


def _spelled(binding: Binding) -> list[TemplateParameter]:
    """Up to the last one that is given. The compiler supplies the rest."""
    assert binding.held and binding.declaration["template"]
    items, given = binding.declaration["template"]["items"], dict(binding.held.arguments)
    return items[: max((i + 1 for i, e in enumerate(items) if e["keyword"] in given), default=0)]


def _cpp(parameter: TemplateParameter, value: Value, device: str) -> str:
    if parameter["kind"] == "type":
        spelling = CPP_TYPES.get(str(value), str(value))
        is_complex = value in CPP_TYPES and "complex" in spelling
        return "::cuda" + spelling if is_complex and device == "cuda" else spelling
    declared = re.sub(rf"\b{parameter['name']}$", "", parameter["text"]).strip()
    if isinstance(value, str):
        return value if "::" in value else f"{declared}::{value}"
    if re.search(r"\bauto\b", declared):
        return str(int(value))
    return f"::tfk::detail::Number<{int(value)}>()"
