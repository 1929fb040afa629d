"""Calls the user's reference with the arguments of a tuned function's call."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from .. import _core
from .calls import Call


def bound(
    reference: Callable[..., Any],
    call: Call,
    names: Sequence[str | None],
    outs: Sequence[int],
    tuned: Collection[int],
) -> Callable[..., Any]:
    """The result ignores its own arguments. `outs` and `tuned` are positions in `names`."""
    try:
        signature = inspect.signature(reference)
    except (TypeError, ValueError):  # A built-in function may have none.
        signature = inspect.signature(lambda *args: None)
    taken = signature.parameters
    made = [i for i in outs if call.lacks(i)]
    passed = [i for i in outs if i not in made]
    hidden = [i for i in tuned if i >= len(names) or names[i] not in taken]
    keywords = {name: value for name, value in call.keywords.items() if name in taken}

    run = _without([*outs, *hidden], reference, call, names, keywords)
    try:
        signature.bind(*run.args, **run.keywords)
        takes_outputs = any(names[i] in taken for i in passed)
    except TypeError:
        takes_outputs = True
    if takes_outputs:
        run = _without([*made, *hidden], reference, call, names, keywords)

    def in_trials_order(*_: Any) -> Any:
        """A trial expects the outputs that the kernel makes before those that it is passed."""
        result, count = run(), len(outs)
        if not (passed and made and isinstance(result, tuple)) or len(result) < count:
            return result
        outputs = dict(zip(outs, result[-count:], strict=True))
        return (*result[:-count], *(outputs[i] for i in made + passed))

    return in_trials_order


def _without(
    positions: Collection[int],
    reference: Callable[..., Any],
    call: Call,
    names: Sequence[str | None],
    keywords: Mapping[str, Any],
) -> "partial[Any]":
    """What follows an argument that the caller left out goes by keyword."""
    args, named, has_gap = [], dict(keywords), False
    for i, value in enumerate(call.args):
        if i in positions:
            continue
        if value is _core.OMITTED:
            has_gap = True
        elif has_gap and i < len(names) and (name := names[i]):
            named[name] = value
        else:
            args.append(value)
    return partial(reference, *args, **named)
