"""Template functions: which instance a call runs, and when one is built.

    records     a library's instances and patterns
    values      template arguments as plain data
    deduction   the arguments that a call's tensors show
    selection   the implementations that remain for a call
    family      all that is known of one name, and its late builds
    template    what the native function, `specialize`, the operators and the tuner ask
    trials      many instances that are built at once, to be tried and not kept

csrc/python/picker.h keeps each answer, so Python runs once for each kind of call.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..exports import Export
from .records import Implementation, read_implementations
from .template import Template

if TYPE_CHECKING:
    from ..._core import Function

__all__ = ["Template", "add_templates", "template_of"]


def add_templates(
    module: Any, table: Sequence[Export], library: object, instances: Sequence[tuple[Any, ...]]
) -> None:
    """Replaces each function of a new module that has an instance or a pattern."""
    implementations = read_implementations(table, library, instances)
    by_name: dict[str, list[Implementation]] = {}
    for each in implementations:
        by_name.setdefault(each.export.name, []).append(each)
    for name, group in by_name.items():
        if any(each.form and not each.held for each in group):
            setattr(module, name, Template(module[name], group, {}).function)
    module.__tfk__ = module.__tfk__._replace(held=[each for each in implementations if each.held])


def template_of(function: object) -> Template | None:
    template = getattr(function, "_template", None)
    return template if isinstance(template, Template) else None


def specialize(
    function: Function, args: tuple[Any, ...], keywords: dict[str, Any] | None
) -> Function:
    template = template_of(function)
    if template is None:
        raise TypeError(f"{function.__name__} is not a template, so it cannot be specialized")
    if args:
        raise TypeError(f"{function.__name__}.specialize() takes template arguments by keyword")
    return template.specialize(keywords or {})
