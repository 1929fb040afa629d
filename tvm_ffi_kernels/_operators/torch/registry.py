"""The names in `torch.ops.tfk`. None is ever unregistered: a compiled graph may still hold it."""

import re
import secrets
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import torch
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy

from ..kernel import Kernel
from .schema import Schema, old_schema

NAMESPACE = "tfk"
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)
_NEVER_COMPILED = _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP)

registering = threading.RLock()
_library = torch.library.Library(NAMESPACE, "FRAGMENT")


def never_compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """After a graph break at an operator, dynamo would compile the function and all that it calls.

    torch.compiler.disable would import dynamo, slowly, and cost time at each call.
    """
    set_code_exec_strategy(function.__code__, _NEVER_COMPILED)
    return function


class Rules(NamedTuple):
    """What one operator does at each level of the dispatcher. Each rule takes the inputs last."""

    run: Callable[..., Any]
    fake: Callable[..., Any]
    autograd: Callable[..., Any]
    vmap: Callable[..., Any]
    check: Callable[..., None]
    autocast: Callable[..., Any]
    with_keywords: Callable[..., "Rules"]  # Those for a call that gives template arguments.


class Entry:
    """One name, and the rules of each copy that shares it."""

    def __init__(self, name: str, kernel: Kernel, casts: bool) -> None:
        self.name = name
        self.copies: list[Rules] = []
        self._schema = Schema(kernel, 0)
        self.overload = _define(name, self._schema.text)
        _library.impl(name, self._rule("run", 0), "CompositeExplicitAutograd")
        _library.impl(name, self._rule("autograd", 1), "Autograd", with_keyset=True)
        torch.library.register_fake(self.overload, self._rule("fake", 0), lib=_library)
        torch.library.register_vmap(self.overload, self._rule("vmap", 2), lib=_library)
        for key in ("AutocastCPU", "AutocastCUDA") if casts else ():
            _library.impl(name, self._rule("autocast", 0), key)

    def uncached_alias(self) -> Any:
        """A name of this process alone, so a graph that holds it misses AOTAutograd's disk cache.

        It decomposes at once, so inductor's own cache still serves.
        """
        alias = f"{self.name}_{secrets.token_hex(8)}"
        overload = _define(alias, self._schema.text)
        _library.impl(alias, self.overload, "CompositeImplicitAutograd")
        return overload

    def _rule(self, field: str, leading: int) -> Callable[..., Any]:
        """torch passes `leading` arguments of its own before the operator's."""

        def rule(*arguments: Any) -> Any:
            inputs, copy, traced, keywords = self._schema.decode(arguments[leading:])
            rules = _copy_or_first(self.copies, copy)
            if keywords:
                rules = rules.with_keywords(keywords)
            result = getattr(rules, field)(*arguments[:leading], inputs)
            if traced is not None and field not in ("vmap", "autocast"):
                rules.check(traced, result, inputs)
            return result

        return never_compiled(rule)


class _OldName(NamedTuple):
    kernel: Kernel
    calls: list[Callable[[Sequence[Any]], Any]]  # One for each copy.


_old_names: dict[str, _OldName] = {}
_old_aliases: set[str] = set()


def add_old_name(name: str, kernel: Kernel, call: Callable[[Sequence[Any]], Any]) -> None:
    """Lets a program that release 0.1.0 exported reach `call`, which takes the inputs."""
    calls = _old_names.setdefault(name, _OldName(kernel, [])).calls
    calls.append(call)
    _define_old_alias(name, len(calls) - 1)


def _define_old_alias(name: str, copy: int) -> None:
    alias = f"{name}_{copy}" if copy else name
    if alias in _old_aliases:
        return
    _old_aliases.add(alias)
    kernel, calls = _old_names[name]
    text, defaults = old_schema(kernel)

    def forward(*inputs: Any) -> Any:
        dropped = len(kernel.inputs) - len(inputs)
        return _copy_or_first(calls, copy)([*inputs, *defaults[len(defaults) - dropped :]])

    _library.define(alias + text, tags=_TAGS)
    _library.impl(alias, forward, "CompositeImplicitAutograd")


def _define_when_asked(name: str) -> NoReturn:
    """An old name's suffix has no limit, so each is defined when a program asks for it."""
    match = re.fullmatch(r"(\w+)_([1-9]\d*)", name)
    if match and match[1] in _old_names:
        with registering:
            _define_old_alias(match[1], int(match[2]))
    raise AttributeError(name)  # torch's own look-up comes next.


_namespace = getattr(torch.ops, NAMESPACE)
vars(_namespace)["__getattr__"] = _define_when_asked  # It is a module, so PEP 562 applies.


def _define(name: str, schema: str) -> Any:
    _library.define(name + schema, tags=_TAGS)
    return getattr(_namespace, name).default


def _copy_or_first(copies: Sequence[Any], copy: int) -> Any:
    return copies[copy if copy < len(copies) else 0]
