"""The host function that is exported in a kernel's place, as part of its declaration's struct."""

import re
from collections.abc import Iterator, Sequence

from ..bindings import Binding
from ..defaults import names_in
from ..records import Declaration, DeclaredParameter

FACTS_FILE = "<facts>"
_EXTENT = "::tfk::detail::GivenExtent"
_AT_THE_CALL = {"grid": (_EXTENT, "{}"), "block": (_EXTENT, "{}"), "shared_bytes": ("size_t", "0")}
_INDEXED = re.compile(r"(?<![\w.:])(?<!->)(\w+)\s*[([]")
_READS_AN_ELEMENT = "a launch is worked out on the host, so it can read sizes but no element"
_BRACKETS = r"\((?:[^()]|\([^()]*\))*\)"
_ARGUMENTS = r"<(?:[\w\s:,*]|<[\w\s:,*]*>)*>"
# A measure of a type, or a name that is neither a member nor called.
_CONSTANT = re.compile(
    rf"\b(?:sizeof|alignof)\s*{_BRACKETS}"
    rf"|(?<![\w.:])(?<!->)(?:\w+\s*(?:{_ARGUMENTS})?\s*::\s*)*+[A-Za-z_]\w*+(?!\s*[(<{{[.])"
)


def launcher_parameters(
    declaration: Declaration, parameters: Sequence[DeclaredParameter]
) -> list[DeclaredParameter]:
    """From the kernel's own, or its pattern's. A name is the keyword, and is not in the text."""
    is_given = declaration["launch"] is None
    received: list[DeclaredParameter] = [
        {
            **each,
            "name": "" if is_given and each["name"] in _AT_THE_CALL else each["name"],
            "text": f"::tfk::detail::Received<void({each['text']})>",
        }
        for each in parameters
    ]
    return received + [
        DeclaredParameter(name=name, text=text, default=default, may_copy=True)
        for name, (text, default) in _AT_THE_CALL.items()
        if is_given
    ]


def launcher_lines(binding: Binding, reference: str, directive: str) -> list[str]:
    """`reference` names the kernel, and `directive` gives the place of its attribute."""
    declaration, launch = binding.declaration, binding.declaration["launch"]
    assert declaration["prototype"]
    own = declaration["prototype"]["parameters"]
    kernel_type = f"void({', '.join(each['text'] for each in own)})"
    pointer = f"static_cast<void (*){kernel_type.removeprefix('void')}>(&{reference})"
    facts = (
        f'#line 1 "{FACTS_FILE}"\n  static constexpr auto tfk_facts = '
        f"&::tfk_agreed<{', '.join(_facts(binding, kernel_type))}>;"
    )
    if binding.side == "device":
        # A variable would hold the kernel's address, which makes ptxas give it more registers.
        return [f"  static consteval auto tfk_global() {{ return {pointer}; }}", facts]

    parameters = launcher_parameters(declaration, own)
    names = [f"tfk_argument_{position}" for position in range(len(parameters))]
    if launch:
        names = [theirs or ours for theirs, ours in zip(launch["names"], names, strict=True)]
    plan = launch["arguments"] if launch else ", ".join(names[len(own) :])
    if binding.side == "host":
        members = [f"  static constexpr int tfk_kernel = {binding.position};", facts]
        start = f"::tfk::detail::LinkTo(tfk_facts); ::tfk::detail::LaunchLoaded<{kernel_type}>("
    else:
        members = [f"  static auto tfk_global() {{ return {pointer}; }}"]
        start = "::tfk::launch(tfk_global(), "
    if launch and set(_INDEXED.findall(plan)).intersection(names):
        start = f'static_assert(false, "tfk: {_READS_AN_ELEMENT}"); {start}'
    declared = (f"{each['text']} {name}" for each, name in zip(parameters, names, strict=True))
    return [
        *members,
        f"  static void tfk_launcher({', '.join(declared)}) {{",
        f"{directive}\n{start}{plan})({', '.join(names[: len(own)])});",
        "  } static constexpr auto tfk_function = &tfk_launcher;",
    ]


def _facts(binding: Binding, kernel_type: str) -> Iterator[str]:
    """The numbers on which the launcher and the kernel must agree; see tfk/device/agreement.h."""
    template, launch = binding.declaration["template"], binding.declaration["launch"]
    yield str(binding.position)
    yield f"::tfk::detail::kLayoutFact<{kernel_type}>"
    items = template["items"] if template else []
    constants = [each["name"] for each in items if each["kind"] != "other"]
    for found in _CONSTANT.findall(launch["arguments"]) if launch else ():
        assert launch
        is_known = re.split(r"\W", found)[0] in ("sizeof", "alignof", *launch["constants"])
        constants += [found] * (is_known and names_in(found).isdisjoint(launch["names"]))
    yield from (f"::tfk::detail::Fact<{each}>()" for each in dict.fromkeys(constants))
