"""The implementations of one name, with the instances that have been built since it was loaded."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

from ..._errors import BuildError, ToolchainError
from ..exports import Instance
from . import selection
from .deduction import Facts
from .records import Implementation
from .selection import Arguments, Option
from .values import shown

_MANY_INSTANCES = 32


class Family:
    def __init__(self, module: Any, implementations: Sequence[Implementation]) -> None:
        self._module = module
        self.name = implementations[0].export.name
        self.declared = [each for each in implementations if not each.held]
        # None for arguments that the template's constraints refuse.
        self._built: dict[Instance, Implementation | None] = {}
        for each in implementations:
            if each.held:
                self._built[each.held] = self._first_like(each)
        self._count_at_load = len(self._built)
        self._has_warned = False

    def options(self, facts: Facts, given: Arguments) -> list[Option]:
        """With each pattern replaced by its instance, if that is built."""
        options = selection.select(self.declared, facts, given)
        if remaining := list(filter(None, map(self.resolved, options))):
            return remaining
        raise self.unaccepted(options[0])

    def resolved(self, option: Option) -> Option | None:
        instance = option.instance
        if instance is None:
            return option
        if instance in self._built:
            built = self._built[instance]
            return built and Option(built)
        alike = (
            each
            for each in list(self._built.values())
            if each and each.form == option.implementation.form
        )
        same = next((e for e in alike if selection.covers(e, dict(instance.arguments))), None)
        return Option(same) if same else option

    def unaccepted(self, option: Option) -> TypeError:
        assert option.instance
        return TypeError(
            f"{self.name}(): the template at {option.implementation.place} does not accept "
            f"{shown(option.instance.arguments) or 'its defaults'}; check its constraints"
        )

    def build(self, option: Option, is_capturing: bool = False) -> None:
        instance = option.instance
        if instance is None:
            raise selection.lacks(option.implementation, option.lacking)
        subject = self._subject(instance)
        call = f"{self.name}.specialize({shown(instance.arguments, quote=chr(34))})"
        if is_capturing or _torch_is_capturing(option.implementation):
            raise RuntimeError(
                f"{subject} is not loaded yet, and loading it would break the CUDA graph capture; "
                f"call {call} before the capture"
            )
        if self._instances is None:
            has = [
                each for each in (*self.declared, *self._built.values()) if each and each.arguments
            ]
            listing = selection.listing([shown(each.export.arguments.items()) for each in has])
            raise BuildError(
                f"{subject} is not in {self._module.__name__}, which has no sources to build it "
                f"from. It has {listing or 'no instance'}; list this one in `functions` too, or "
                "build the wheel with ship_sources"
            )
        try:
            held = untraced(self._instances.load)(instance, call).__tfk__.held
        except (BuildError, ToolchainError) as error:
            error.args = (f"{subject} cannot be built: {error}",)
            raise
        self._built.setdefault(instance, self._first_like(held[0]) if held else None)
        self._warn_of_many()

    @property
    def _instances(self) -> Any:
        return self._module.__tfk__.instances

    def _subject(self, instance: Instance) -> str:
        return f"{self.name}<{shown(instance.arguments)}>"

    def _first_like(self, new: Implementation) -> Implementation:
        """Two spellings may name one instance, which must have one copy of its statics."""
        known = filter(None, (*self.declared, *self._built.values()))
        alike = (each for each in known if each.form == new.form and not each.is_pattern)
        return next((each for each in alike if each.export.arguments == new.export.arguments), new)

    def _warn_of_many(self) -> None:
        late = list(self._built)[self._count_at_load :]
        if len(late) <= _MANY_INSTANCES or self._has_warned:
            return
        self._has_warned = True
        arguments = [dict(each.arguments) for each in late]
        counts = {name: len({a.get(name) for a in arguments}) for one in arguments for name in one}
        name = max(counts, key=counts.__getitem__)
        warnings.warn(
            f"{self.name} has built {len(late)} instances, with {counts[name]} values of {name}; "
            f"if {name} varies from call to call, make it an ordinary parameter or a size",
            RuntimeWarning,
            stacklevel=4,
        )


def _torch_is_capturing(each: Implementation) -> bool:
    """For `specialize`, an operator, and a call with no tensor that would give its stream."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if each.export.device != "cuda" or cuda is None or not cuda.is_initialized():
        return False
    return bool(cuda.is_current_stream_capturing())


def untraced(function: Any) -> Any:
    """torch.compile would otherwise try to compile our own Python."""
    disable = getattr(sys.modules.get("torch._dynamo"), "disable", None)
    return disable(function) if disable else function
