"""Writes the C++ that exports a unit's functions."""

import re
import zlib

from .bindings import Binding
from .records import Declaration, MacroExport, Namespace

_NEVER_MACROS = "and and_eq bitand bitor compl defined not not_eq or or_eq xor xor_eq"


def unit_code(bindings: list[Binding], label: str, namesakes: int) -> str:
    """`namesakes` counts the earlier units of the same label."""
    if not bindings:
        return ""
    # The linker would merge two units' structs of one name. An anonymous namespace is no way out:
    # nvcc names it, and the name can clash with that of one of the user's.
    prefix = f"tfk_declaration_{zlib.crc32(label.encode(errors='replace')):x}_{namesakes}"
    # The first line break ends a last line of source that has none.
    lines = ["", *_undefine_later_macros(bindings)]
    offered = dict.fromkeys(binding.name for binding in bindings if binding.is_offered)
    lines += [f"TFK_DETAIL_OFFERED_ENTRY({name})" for name in offered]
    for index, binding in enumerate(bindings):
        declaration = binding.declaration
        directive = f"#line {max(declaration['line'], 1)} {_literal(declaration['file'] or label)}"
        for line in _binding_lines(binding, f"{prefix}_{index}", index):
            lines += [directive, line]
    names = dict.fromkeys(b.name for b in bindings if b.implements and not b.is_offered)
    lines.append(" ".join(f"TFK_DETAIL_ENTRY({name})" for name in names))
    return "\n".join(lines) + "\n"


def docstring_code(exports: list[MacroExport], docs: dict[str, str]) -> str:
    """Gives what the source exports by macro, a lambda too, the docstring from `functions`."""
    code = ""
    for export in exports:
        if (name := export["name"]) in docs:
            opening, closing = _reopen(export["scope"])
            code += (
                f"\n{opening}[[maybe_unused]] static const char* const tfk_doc_{name} = "
                f"tfk_exported_{name}.doc = {_literal(docs[name])};{closing}\n"
            )
    return code


def _reopen(scope: list[Namespace]) -> tuple[str, str]:
    opening = "".join(f"{'inline ' * s['inline']}namespace {s['name']} {{ " for s in scope)
    return opening, " }" * len(scope)


def _undefine_later_macros(bindings: list[Binding]) -> list[str]:
    """The text that we copy is preprocessed already; a macro defined since must not touch it."""
    copied: list[str | None] = []
    for binding in bindings:
        declaration = binding.declaration
        copied += [declaration["name"], *(space["name"] for space in declaration["scope"])]
        if template := declaration["template"]:
            copied.append(template["parameters"])
        if prototype := declaration["prototype"]:
            copied.append(prototype["result"])
            copied += [p[part] for p in prototype["parameters"] for part in ("text", "default")]
    code = re.sub(r'"(?:[^"\\]|\\.)*"', " ", " ".join(filter(None, copied)))
    words = set(re.findall(r"(?<![\w\\])[A-Za-z][A-Za-z0-9_]*+(?![\w\\])", code))
    return [f"#undef {word}" for word in sorted(words.difference(_NEVER_MACROS.split()))]


def _binding_lines(binding: Binding, struct: str, index: int) -> list[str]:
    """A struct in the function's own namespace, where its types and defaults mean the same."""
    declaration = binding.declaration
    prototype, template = declaration["prototype"], declaration["template"]
    instance = struct
    opening, closing = _reopen(declaration["scope"])
    header = ""
    if template and prototype:
        header = f"template {template['parameters']} "
        instance += f"<{binding.arguments}>"
    parameters = prototype["parameters"] if prototype else []
    names = ",".join(parameter["name"] for parameter in parameters) if parameters else None
    # As a template, a default is compiled only if its function is exported.
    lazy = "template <class TfkFunction = decltype(tfk_function)> " if binding.is_offered else ""
    function_type = "TfkFunction" if lazy else "decltype(tfk_function)"
    lines = [
        f"{opening}{header}struct {struct} {{",
        f"  static constexpr auto {_pointer(binding)} = {_address(binding)};",
        f"  static constexpr const char* tfk_names = {_literal(names)};",
        f"  static constexpr const char* tfk_doc = {_literal(declaration['doc'])};",
        *(
            f"  {lazy}static auto tfk_default(::tfk::detail::Index<{position}>) -> "
            f"::tfk::detail::Parameter<{function_type}, {position}> "
            f"{{ return {parameter['default']}; }}"
            for position, parameter in enumerate(parameters)
            if parameter["default"] is not None
        ),
        "};",
    ]
    if binding.is_offered:
        must_be_typed = "true" if binding.unless_typed else "false"
        offer = f"TFK_DETAIL_OFFER({binding.name}, {index}, {instance}, {must_be_typed})"
        return [*lines, offer + closing]
    if binding.unless_typed:
        lines.append(
            f"static_assert(::tfk::detail::kIsTyped<decltype({instance}::tfk_function)>, "
            f"{_literal('tfk: ' + binding.unless_typed)});"
        )
    macro = "TFK_DETAIL_IMPLEMENT" if binding.implements else "TFK_DETAIL_DESCRIBE"
    return [*lines, f"{macro}({binding.name}, {index}, {instance}){closing}"]


def _pointer(binding: Binding) -> str:
    """The pointer's declarator. Its type picks the user's `tanh` from among the library's."""
    prototype = binding.declaration["prototype"]
    if prototype is None or (binding.declaration["using_follows"] and not binding.is_overloaded):
        return "tfk_function"
    parameters = ", ".join(parameter["text"] for parameter in prototype["parameters"])
    result = f" -> {prototype['result']}" if prototype["result"] else ""
    return f"(*tfk_function)({parameters}){result}"


def _address(binding: Binding) -> str:
    # Unary plus also turns a lambda, or a constant that points at a function, into a pointer.
    operator = "+" if binding.declaration["kind"] == "other" else "&"
    arguments = "" if binding.arguments is None else f"<{binding.arguments}>"
    return f"{operator}{_reference(binding.declaration)}{arguments}"


def _reference(declaration: Declaration) -> str:
    namespaces = [space["name"] for space in declaration["scope"]]
    if not all(namespaces):
        return declaration["name"]
    return "::".join(["", *namespaces, declaration["name"]])


def _literal(text: str | None) -> str:
    """A string literal in plain ASCII; an escaped question mark cannot start a trigraph."""
    if text is None:
        return "nullptr"
    escaped = re.sub(
        rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % match[0][0], text.encode(errors="replace")
    )
    return f'"{escaped.decode()}"'
