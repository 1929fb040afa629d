"""Which templates a bare name opens, so that their instances are built at the call."""

from collections.abc import Sequence

from ..bindings import Binding, assign_roles
from ..records import Scan
from .patterns import is_typed


def opened(named: Sequence[Binding], scans: Sequence[Scan]) -> list[Binding]:
    """The patterns for the functions of one name, whose redeclarations are merged.

    A call can choose only by typed parameters. So beside a plain function that has none, a template
    is taken for its helper; and one that has none is opened only if it stands alone.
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
    return [form._replace(is_pattern=True) for form in forms]
