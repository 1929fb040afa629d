"""The plan by which csrc/python/torch_operator.cc makes an eager call with no dispatcher."""

from collections.abc import Callable, Sequence
from sys import intern
from types import NoneType
from typing import Any, NamedTuple

import torch
from torch.autograd import profiler

from ... import _core
from ..kernel import NUMBER, Argument
from .autocast import caster
from .autograd import Recorder
from .eager_node import EagerNode
from .launch import PLAIN_TYPES, Launcher
from .registry import never_compiled

_SCALAR, _READ, _WRITTEN, _WRITTEN_PLAIN = range(4)

# What the dispatcher passes on as it is.
_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": PLAIN_TYPES,
    "bool": (bool,),
    "int": (int,),
    "float": (float,),
    NUMBER: (bool, int, float),
    "str": (str,),
    "dtype": (torch.dtype,),
    "device": (torch.device,),
}


class Input(NamedTuple):
    name: str  # Interned, as it is matched by identity.
    position: int
    role: int
    alignment: int
    types: tuple[type, ...]  # A scalar's count only if a gradient is recorded.
    default: Any  # Ellipsis if there is none.


class Plan(NamedTuple):
    function: _core.Function
    keyword_names: tuple[str, ...]
    keyword_values: tuple[Any, ...]
    variants: dict[object, Any]
    num_parameters: int
    returns_the_same: bool
    cast_dtype: torch.dtype | None
    cast: Callable[[list[Any]], list[Any]] | None
    complete: Callable[[list[Any]], list[Any]]  # Tried if a scalar lacks its type.
    record: Callable[..., Any] | None
    inputs: tuple[Input, ...]


def install(cls: type) -> None:
    def bits(*names: str) -> int:
        keys = (getattr(torch._C.DispatchKey, name) for name in names)
        return sum(torch._C.DispatchKeySet(key).raw_repr() for key in keys)

    _core.call_operators_natively(
        cls,
        torch._C._is_torch_function_mode_enabled,
        vars(profiler),
        bits("ADInplaceOrView"),
        bits("AutocastCPU", "AutocastCUDA"),
    )


def call_for(
    launcher: Launcher,
    recorder: Recorder,
    autocast: torch.dtype | None,
    variants: dict[object, Any],
) -> Callable[..., Any]:
    kernel, alignments = recorder.kernel, dict(launcher.reads)
    defaults = [...] * (len(kernel.inputs) - len(kernel.defaults)) + [*kernel.defaults]
    floats = [i for i, each in enumerate(kernel.inputs) if _types(each)[:1] == (float,)]

    def complete(inputs: list[Any]) -> Sequence[Any]:
        for i in floats:
            if type(inputs[i]) is int and abs(inputs[i]) < 2**53:
                inputs[i] = float(inputs[i])
        return launcher.with_defaults(inputs, recorder.named_scalars)

    inputs = []
    for i, (each, default) in enumerate(zip(kernel.inputs, defaults, strict=True)):
        types = _types(each)
        if default is _core.OMITTED and each not in recorder.named_scalars:
            types += (type(default),)
        alignment = alignments.get(i, 0)
        inputs.append(
            Input(intern(each.name), each.position, _role(each), alignment, types, default)
        )

    is_simple = not (kernel.written or kernel.takes_lists or kernel.returns_tuple)
    return _core.direct_call(
        Plan(
            kernel.function,
            tuple(map(intern, kernel.keywords)),
            tuple(kernel.keywords.values()),
            variants,
            len(kernel.parameters),
            launcher.returns_the_same and not kernel.returned,  # which may have to be copied
            autocast,
            caster(kernel, autocast) if autocast else None,
            never_compiled(complete),
            EagerNode(recorder).apply if is_simple else None,
            tuple(inputs),
        )
    )


def _types(argument: Argument) -> tuple[type, ...]:
    return _TYPES.get(argument.type.removesuffix(" | None"), ()) + (NoneType,) * argument.optional


def _role(argument: Argument) -> int:
    if argument.role == "written":
        return _WRITTEN if argument.access else _WRITTEN_PLAIN
    return _READ if argument.role == "read" else _SCALAR
