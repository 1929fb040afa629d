"""Writes the C++ that exports a unit's functions."""

import re
import zlib

from .bindings import Binding, qualified, template_key
from .defaults import names_in
from .kernels.launchers import launcher_lines, launcher_parameters
from .outline import path_of, reopened
from .parsing import count_template_arguments
from .records import Declaration, DeclaredParameter, Launch, MacroExport, Scan
from .templates.instances import argument_lines, form_text, headers_for
from .templates.patterns import pattern_of

_NEVER_MACROS = "and and_eq bitand bitor compl defined not not_eq or or_eq xor xor_eq"


def unit_code(bindings: list[Binding], scan: Scan, label: str, namesakes: int) -> str:
    """`namesakes` counts the earlier units of the same label."""
    if not bindings:
        return ""
    # The linker would merge two units' structs of one name. An anonymous namespace is no way out:
    # nvcc names it, and the name can clash with that of one of the user's.
    prefix = f"tfk_declaration_{zlib.crc32(label.encode(errors='replace')):x}_{namesakes}"
    # The first line break ends a last line of source that has none.
    lines = ["", *_undefine_later_macros(bindings)]
    lines += [f"#include <{header}>" for header in headers_for(bindings)]
    on_host = [binding for binding in bindings if binding.side != "device"]
    offered = dict.fromkeys(binding.name for binding in on_host if binding.is_offered)
    lines += [f"TFK_DETAIL_OFFERED_ENTRY({name})" for name in offered]
    families = _constrained_families(bindings)
    for index, binding in enumerate(bindings):
        declaration, family = binding.declaration, families.get(index)
        directive = _directive(declaration, label)
        opening, closing = reopened(declaration["scope"])
        struct = f"{prefix}_{index}"
        if binding.is_pattern:
            own = _pattern_lines(binding, scan, struct, label)
            own.append(f"TFK_DETAIL_PATTERN({binding.name}, {index}, {struct}, {_entry(binding)})")
        elif family or (binding.held and template_key(declaration)):
            own = _selection_lines(binding, struct, label) + _export_lines(binding, struct, index)
        else:
            own = _struct_lines(binding, struct, label)
            own += _export_lines(binding, _instance(binding, struct), index)
        if binding.held:
            own = argument_lines(binding) + own
        if family and index == family[-1] and binding.side != "device":
            own.append(_match_check(binding, [f"{prefix}_{each}" for each in family]))
        own[0], own[-1] = opening + own[0], own[-1] + closing
        for line in own:
            lines += [directive, line]
    names = dict.fromkeys(b.name for b in on_host if b.implements and not (b.is_offered or b.held))
    lines.append(" ".join(f"TFK_DETAIL_ENTRY({name})" for name in names))
    return "\n".join(lines) + "\n"


def name_expressions(binding: Binding) -> list[str]:
    """By which NVRTC gives the symbols of a kernel and of its facts."""
    alias = "::".join(
        ["", *path_of(binding.declaration["scope"]), f"tfk_kernel_{binding.position}"]
    )
    return [f"{alias}::tfk_global()", f"{alias}::tfk_facts"]


def docstring_code(exports: list[MacroExport], docs: dict[str, str]) -> str:
    """Gives what the source exports by macro, a lambda too, the docstring from `functions`."""
    code = ""
    for export in exports:
        if (name := export["name"]) in docs:
            opening, closing = reopened(export["scope"])
            code += (
                f"\n{opening}[[maybe_unused]] static const char* const tfk_doc_{name} = "
                f"tfk_exported_{name}.doc = {_literal(docs[name])};{closing}\n"
            )
    return code


def _directive(place: Declaration | Launch, label: str) -> str:
    return f"#line {max(place['line'], 1)} {_literal(place['file'] or label)}"


def _undefine_later_macros(bindings: list[Binding]) -> list[str]:
    """The text that we copy is preprocessed already; a macro defined since must not touch it."""
    copied: list[str | None] = []
    for declaration in (each for b in bindings for each in (b.declaration, *b.alternatives)):
        copied += [declaration["name"], *(space["name"] for space in declaration["scope"])]
        if template := declaration["template"]:
            copied += [template["parameters"], template["requires"]]
        if launch := declaration["launch"]:
            copied.append(launch["arguments"])
        if prototype := declaration["prototype"]:
            copied += [prototype["result"], prototype["requires"]]
            copied += [p[part] for p in prototype["parameters"] for part in ("text", "default")]
    code = re.sub(r'"(?:[^"\\]|\\.)*"', " ", " ".join(filter(None, copied)))
    words = set(re.findall(r"(?<![\w\\])[A-Za-z][A-Za-z0-9_]*+(?![\w\\])", code))
    return [f"#undef {word}" for word in sorted(words.difference(_NEVER_MACROS.split()))]


def _constrained_families(bindings: list[Binding]) -> dict[int, list[int]]:
    """For each binding whose template may not accept its arguments, those of the same entry."""
    entries: dict[tuple[str, str | None], list[int]] = {}
    for index, binding in enumerate(bindings):
        is_listed = binding.implements and not (binding.is_pattern or binding.held)
        if is_listed and template_key(binding.declaration):
            entries.setdefault((qualified(binding.declaration), binding.arguments), []).append(
                index
            )
    families: dict[int, list[int]] = {}
    for family in entries.values():
        keys = {template_key(bindings[index].declaration) for index in family}
        if len(keys) > 1 or any(bindings[index].alternatives for index in family):
            families |= dict.fromkeys(family, family)
    return families


def _selection_lines(binding: Binding, alias: str, label: str) -> list[str]:
    """A struct for each template, and an alias of the one that overload resolution picks."""
    lines = []
    for index, declaration in enumerate((binding.declaration, *binding.alternatives)):
        prototype, template = declaration["prototype"], declaration["template"]
        assert prototype and template
        lines += _struct_lines(binding._replace(declaration=declaration), f"{alias}_{index}", label)
        parameters = ", ".join(parameter["text"] for parameter in prototype["parameters"])
        lines.append(
            f"template {template['parameters']} {template['requires']} "
            f"auto {alias}_select(::tfk::detail::Index<0>) -> ::tfk::detail::Selected<"
            f"{alias}_{index}<{', '.join(template['names'])}>, "
            f"auto (*)({parameters}) -> {prototype['result'] or 'void'}> {prototype['requires']};"
        )
    return [
        *lines,
        f"template <class TfkTag> auto {alias}_try(TfkTag tfk_tag, int) -> "
        f"typename decltype({alias}_select<{binding.arguments}>(tfk_tag))::type;",
        f"template <class TfkTag> ::tfk::detail::NoMatch {alias}_try(TfkTag, long);",
        f"using {alias} = decltype({alias}_try(::tfk::detail::Index<0>(), 0));",
    ]


def _match_check(binding: Binding, aliases: list[str]) -> str:
    matches = " || ".join(f"!::tfk::detail::kSame<{a}, ::tfk::detail::NoMatch>" for a in aliases)
    message = (
        f"tfk: no template {binding.name} accepts <{binding.arguments}>, or several do equally "
        "well; check their constraints"
    )
    return f"static_assert({matches}, {_literal(message)});"


def _instance(binding: Binding, struct: str) -> str:
    is_template = binding.declaration["template"] and binding.declaration["prototype"]
    return f"{struct}<{binding.arguments}>" if is_template else struct


def _struct_lines(binding: Binding, struct: str, label: str) -> list[str]:
    """It stands in the function's own namespace, where its types and defaults mean the same."""
    declaration = binding.declaration
    prototype, template = declaration["prototype"], declaration["template"]
    header = f"template {template['parameters']} " if template and prototype else ""
    parameters = prototype["parameters"] if prototype else []
    function = [f"  static constexpr auto {_pointer(binding)} = {_address(binding)};"]
    if binding.is_kernel:
        place = _directive(declaration["launch"] or declaration, label)
        function = launcher_lines(binding, _reference(binding), place)
        parameters = launcher_parameters(declaration, parameters)
    if binding.side == "device":
        return [f"{header}struct {struct} {{", *function, "};"]
    return [
        f"{header}struct {struct} {{",
        *function,
        *_text_lines(declaration, parameters),
        *(_instance_lines(binding, label) if _is_instance(binding) else ()),
        *_default_lines(binding, parameters),
        "};",
    ]


def _text_lines(declaration: Declaration, parameters: list[DeclaredParameter]) -> list[str]:
    names = ",".join(parameter["name"] for parameter in parameters) if parameters else None
    return [
        f"  static constexpr const char* tfk_names = {_literal(names)};",
        f"  static constexpr const char* tfk_doc = {_literal(declaration['doc'])};",
    ]


def _is_instance(binding: Binding) -> bool:
    declaration = binding.declaration
    return bool(binding.implements and declaration["template"] and declaration["prototype"])


def _form_line(binding: Binding, label: str, **more: object) -> str:
    return (
        f"  static constexpr const char* tfk_form = {_literal(form_text(binding, label, **more))};"
    )


def _instance_lines(binding: Binding, label: str) -> list[str]:
    """The compiler says what each template argument is, and whether that is its default."""
    assert binding.declaration["template"]
    arguments, spelled = [], count_template_arguments(binding.arguments or "") or 0
    for position, each in enumerate(binding.declaration["template"]["items"]):
        name, keyword, default = each["name"], _literal(each["keyword"]), each["default"]
        if each["kind"] == "other" or not (each["may_copy"] or position < spelled):
            arguments.append(f"{{{keyword}, nullptr, 0, {{}}, kTFKOtherArgument, true}}")
            continue
        is_default = "false"
        # A brace list or a lambda cannot be compared.
        if default and each["may_copy"] and "{" not in default:
            is_default = f"TFK_DETAIL_IS_DEFAULT({name}, {default})"
        arguments.append(f"::tfk::detail::ArgumentOf<{name}>({keyword}, {is_default})")
    return [_form_line(binding, label), f"  TFK_DETAIL_TEMPLATE_ARGUMENTS({', '.join(arguments)})"]


def _pattern_lines(binding: Binding, scan: Scan, struct: str, label: str) -> list[str]:
    """The source's checksum makes the library differ when only the template's body does."""
    parameters, result, is_exact = pattern_of(binding.declaration, scan["typed_aliases"])
    if binding.is_kernel:
        parameters = launcher_parameters(binding.declaration, parameters)
    texts = ", ".join(parameter["text"] for parameter in parameters)
    is_exact &= not binding.alternatives
    return [
        f"struct {struct} {{",
        f"  template <class TfkTag> static auto tfk_try(int) -> auto (*)({texts}) -> {result};",
        "  template <class TfkTag> static decltype(nullptr) tfk_try(long);",
        "  static constexpr decltype(tfk_try<void>(0)) tfk_function = nullptr;",
        *_text_lines(binding.declaration, parameters),
        _form_line(binding, label, is_exact=is_exact, checksum=scan["checksum"]),
        *_default_lines(binding, parameters),
        "};",
    ]


def _entry(binding: Binding) -> str:
    if binding.is_offered:
        return f"::tfk_entry_{binding.name}"
    return "::tfk::detail::EntryElsewhere" if binding.may_be_helper else "void"


def _default_lines(binding: Binding, parameters: list[DeclaredParameter]) -> list[str]:
    # As a template, a default is compiled only if its function is exported.
    lazy = "template <class TfkFunction = decltype(tfk_function)> " if binding.is_offered else ""
    function_type = "TfkFunction" if lazy else "decltype(tfk_function)"
    copies, left = [], []
    for position, parameter in enumerate(parameters):
        if (default := parameter["default"]) is None:
            continue
        index = f"::tfk::detail::Index<{position}>"
        if parameter["may_copy"]:
            copies.append(
                f"  {lazy}static ::TVMFFIAny tfk_default({index}) {{ return "
                "::tfk::detail::DefaultToValue<::tfk::detail::Parameter<"
                f"{function_type}, {position}>>({default}); }}"
            )
        if (names_in(default) and not binding.is_kernel) or not parameter["may_copy"]:
            left.append(f"  static void tfk_leaves({index}) {{}}")
    if not left or binding.is_pattern or binding.is_kernel:
        return copies + left
    call = f"({_reference(binding)})(static_cast<TfkArgs&&>(tfk_args)...)"
    return [
        *copies,
        *left,
        "  template <class TfkSink, class... TfkArgs> static auto tfk_call(TfkSink tfk_sink, "
        f"TfkArgs&&... tfk_args) -> ::tfk::detail::Is<decltype({call})> "
        f"{{ static_cast<void>(({call}, tfk_sink)); return {{}}; }}",
    ]


def _export_lines(binding: Binding, instance: str, index: int) -> list[str]:
    if binding.side == "device":
        return [f"using tfk_kernel_{binding.position} = {instance};"]
    if binding.is_offered:
        must_be_typed = "true" if binding.unless_typed else "false"
        return [f"TFK_DETAIL_OFFER({binding.name}, {index}, {instance}, {must_be_typed})"]
    lines = []
    if binding.unless_typed:
        lines.append(
            f"static_assert(::tfk::detail::kIsTyped<decltype({instance}::tfk_function)>, "
            f"{_literal('tfk: ' + binding.unless_typed)});"
        )
    if _is_instance(binding):
        role = "kHeld" if binding.held else "kListedIfTyped" if binding.is_keyed else "kListed"
        return [*lines, f"TFK_DETAIL_INSTANCE({binding.name}, {index}, {role}, {instance})"]
    macro = "TFK_DETAIL_IMPLEMENT" if binding.implements else "TFK_DETAIL_DESCRIBE"
    return [*lines, f"{macro}({binding.name}, {index}, {instance})"]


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
    return operator + _reference(binding)


def _reference(binding: Binding) -> str:
    name = binding.declaration["name"]
    name += "" if binding.arguments is None else f"<{binding.arguments}>"
    namespaces = [space["name"] for space in binding.declaration["scope"]]
    return "::".join(["", *namespaces, name]) if all(namespaces) else name


def _literal(text: str | None) -> str:
    """A string literal in plain ASCII; an escaped question mark cannot start a trigraph."""
    if text is None:
        return "nullptr"
    escaped = re.sub(
        rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % match[0][0], text.encode(errors="replace")
    )
    return f'"{escaped.decode()}"'
