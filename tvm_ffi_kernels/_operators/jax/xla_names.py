"""The names by which XLA's handler finds a kernel."""

import threading
from functools import cache

import jax

from ... import _core
from .. import old_names
from ..instances import Choice
from ..kernel import Kernel
from ..naming import digest_name, name_of
from . import xla_arguments

_copies: dict[str, list[int]] = {}  # By name, the entry point of each load of that build.
_registering = threading.Lock()


def register(kernel: Kernel) -> str:
    _register_handlers()
    if old_name := old_names.in_jax(kernel):
        _register(old_name, kernel)
    return _register(name_of(kernel), kernel)


def of_call(name: str, kernel: Kernel, choice: Choice) -> str:
    """`name` is what `register` gave. The instances of a template get a name of their own."""
    if _has_own_entry(kernel):
        return name
    concrete = choice.kernel.function
    instances = [(sorted(e.arguments.items()), e.parameters, e.device) for e in concrete._exports]
    name = digest_name(kernel, (name, instances))
    _core.name_for_xla(name, concrete)
    return name


def overload_of(kernel: Kernel, choice: Choice) -> int:
    """Its index among those that the call's name stands for."""
    return (
        kernel.function._exports.index(choice.export) if _has_own_entry(kernel) else choice.overload
    )


def _has_own_entry(kernel: Kernel) -> bool:
    """Whether the library's entry point picks the right implementation from the arguments alone."""
    template = kernel.template
    if not template:
        return True
    is_keyed = any(
        each.kind is each.KEYWORD_ONLY for each in kernel.function.__signature__.parameters.values()
    )
    return not (template.is_open or template.fixed or kernel.keywords or is_keyed)


def _register(name: str, kernel: Kernel) -> str:
    """Gives the name of this copy of the kernel: `name`, then `name_1` for a second load."""
    entry = _core.entry_of(kernel.function)
    with _registering:
        copies = _copies.setdefault(name, [])
        if entry not in copies:
            copies.append(entry)
    name += f"_{copies.index(entry)}" if entry != copies[0] else ""
    if _has_own_entry(kernel):
        _core.name_for_xla(name, entry, tuple(each.handle for each in kernel.function._exports))
    return name


@cache
def _register_handlers() -> None:
    for platform, handler in zip(("cpu", "CUDA"), _core.xla_handlers(), strict=True):
        jax.ffi.register_ffi_target(xla_arguments.TARGET, handler, platform=platform)
