"""Which instance of a template a call runs. The rest of an operator sees ordinary overloads."""

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

from .. import _core
from .._runtime.exports import Export
from . import overloads
from .defaults import plain
from .kernel import Kernel

# Deduction takes many times as long as a call, and eager training needs it at each step.
_recent: dict[object, Kernel] = {}
_MAX_RECENT = 4096


class Choice(NamedTuple):
    kernel: Kernel  # With only the overloads that the call's template arguments leave.
    overload: int

    @property
    def export(self) -> Export:
        return self.kernel.function._exports[self.overload]


def narrow(kernel: Kernel, given: overloads.Given, device: str | None) -> Kernel:
    """Builds the instances that the call needs."""
    if not kernel.template:
        return kernel
    tensors = [_kind(given[each.name]) for each in kernel.tensors]
    sizes = [plain(given[each.name]) for each in kernel.size_inputs]
    key = (kernel, device, *tensors, *sizes)
    try:
        return _recent[key]
    except TypeError:  # torch's symbolic sizes have no hash.
        return _narrow(kernel, given, device)
    except KeyError:
        pass
    if len(_recent) >= _MAX_RECENT:
        _recent.clear()
    return _recent.setdefault(key, _narrow(kernel, given, device))


def _narrow(kernel: Kernel, given: overloads.Given, device: str | None) -> Kernel:
    assert kernel.template
    arguments = kernel.arrange(*(plain(given[each.name]) for each in kernel.inputs))
    concrete = kernel.tuner.stand_in if kernel.tuner else kernel.template.concrete
    return kernel.narrowed(concrete(arguments, kernel.keywords, device))


def _kind(tensor: Any) -> object:
    if isinstance(tensor, list):
        return tuple(map(_kind, tensor))
    return tensor and (tensor.dtype, tensor.device, tensor.shape)


def choose(
    kernel: Kernel,
    given: overloads.Given,
    device: str | None,
    can_guard: bool = True,
    taken: Collection[str] = (),
) -> Choice:
    """As `overloads.choose`, for a template too."""
    kernel = narrow(kernel, given, device)
    return Choice(kernel, overloads.choose(kernel, given, device, can_guard, taken))


def shared_keywords(forward: Kernel, backward: Kernel) -> list[str]:
    """The template arguments that a backward takes from its forward's instance."""
    ours, theirs = forward.template, backward.template
    if not ours or not theirs:
        return []
    both = set(forward.template_names).intersection(backward.template_names)
    names = [name for name in theirs.keywords if name in both and name not in theirs.deduced]
    for name in [] if ours.is_open or theirs.is_open else list(names):
        one, other = _listed(forward.function, name), _listed(backward.function, name)
        # Release 0.1.0 could pair f<256> with f_backward<128>, where the name means two things.
        if len(one) == len(other) == 1 and one != other:
            names.remove(name)
            warnings.warn(
                f"op(): {forward.name} has {name}={one[0]!r}, but {backward.name} has "
                f"{name}={other[0]!r}; list the same instance of both, or if that is meant, pass "
                f"backward={backward.name}.specialize({name}={other[0]!r})",
                RuntimeWarning,
                stacklevel=4,
            )
    return names


def _listed(function: _core.Function, name: str) -> list[object]:
    return list({each.arguments[name] for each in function._exports if name in each.arguments})
