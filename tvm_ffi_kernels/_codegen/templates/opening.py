"""Which templates a bare name opens, so that their instances are built at the call."""

from collections.abc import Sequence

from ..bindings import Binding, assign_roles
from ..defaults import names_in
from ..records import Scan
from .patterns import TYPED_NAMES, is_typed


def opened(named: Sequence[Binding], scans: Sequence[Scan]) -> list[Binding]:
    """The patterns for the functions of one name, whose redeclarations are merged.

    A call can choose only by typed parameters, so a template that has none is opened only if it
    stands alone. Beside plain functions, one that cannot stand in for any is taken for a helper.
    """

    def typed(binding: Binding) -> bool:
        return is_typed(binding.declaration, scans[binding.unit]["typed_aliases"])

    templates = [b for b in named if b.declaration["template"] and b.declaration["prototype"]]
    plain = [b for b in named if not b.declaration["template"]]
    if not templates or not all(map(typed, plain)):
        return []
    forms = [binding for binding in assign_roles(templates) if binding.implements]
    if plain or len(forms) > 1:
        forms = list(filter(typed, forms))
    return [
        form._replace(is_pattern=True, may_be_helper=bool(plain))
        for form in forms
        if not plain or any(_is_alike(form, each, scans) for each in plain)
    ]


def _is_alike(form: Binding, plain: Binding, scans: Sequence[Scan]) -> bool:
    """Whether only the types of tensors, and what the template's parameters decide, differ."""
    template, ours = form.declaration["template"], form.declaration["prototype"]
    theirs = plain.declaration["prototype"]
    assert template and ours and theirs
    varying = {*TYPED_NAMES, *scans[form.unit]["typed_aliases"], *template["names"]}
    return len(ours["parameters"]) == len(theirs["parameters"]) and all(
        one["name"] == other["name"]
        and (names_in(one["text"]) & varying or one["text"].split() == other["text"].split())
        for one, other in zip(ours["parameters"], theirs["parameters"], strict=True)
    )
