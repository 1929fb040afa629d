"""An operator's place in torch's autograd.

`torch.library.register_autograd` would refuse an operator that writes an argument, and does not
work under torch.func. This does what torch's own operators do: it records one level of autograd
from inside the dispatcher.

torch lets a node write a view only if the view is its first input and its only result. So where a
call has several results, its node returns a stand-in for the new value of each written view, and a
second node, which moves no data, puts that stand-in's history on the view.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import torch
from torch._C import _is_alias_of  # type: ignore[attr-defined]
from torch._C._autograd import CreationMeta, _get_creation_meta
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction
from torch.autograd.graph import increment_version

from ..._core import OMITTED
from ..backward import Backward
from ..defaults import plain, varying
from ..kernel import Kernel
from .gradients import Record, Rule, propagate
from .launch import Launcher, pack, unpack
from .schema import Schema

Named = list[tuple[str, torch.Tensor]]

_DEVICES = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA)


class Recorder:
    """The Autograd kernel of one operator."""

    def __init__(
        self,
        kernel: Kernel,
        launcher: Launcher,
        overload: Any,
        schema: Schema,
        backward: Backward | None,
        backward_operator: Callable[..., Any] | None,
        casts: bool,
    ) -> None:
        self.kernel = kernel
        self._launcher = launcher
        self._overload = overload
        self._encode = schema.encode
        # A compiler traces the backward under the forward's autocast, which would undo the cast.
        context = torch._C._DisableAutocast if casts else nullcontext
        self.rule = Rule(kernel, backward, backward_operator, context)
        # A written tensor that the backward ignores is state, like a batch norm's statistics.
        self.tracked = [
            each.name for each in kernel.written if not backward or each.name in backward.follows
        ]
        self.written = [each.name for each in kernel.written]
        self._read = [each.name for each in kernel.tensors if each.role == "read"]
        self.named = backward.named if backward else set()
        self.taken = backward.taken if backward else []
        self.template_arguments = partial(launcher.template_arguments, names=tuple(self.taken))
        self.named_scalars = [
            each for each in kernel.inputs if each.role == "scalar" and each.name in self.named
        ]
        self._varying = [kernel.inputs.index(each) for each in varying(kernel)]
        self._floats = [i for i, each in enumerate(kernel.inputs) if "float" in each.type]
        self._numbers = count(1)
        self._node: Any = type(kernel.name, (_Node,), {})  # Named, for grad_fn and profiles.

    def __call__(self, keys: Any, inputs: Sequence[Any]) -> Any:
        kernel = self.kernel
        keys = keys & torch._C._after_autograd_keyset
        if keys.highestPriorityTypeId() in _DEVICES:
            keys = None  # No tracer or transform is below, so the kernel is called directly.
        needs_grad = torch.is_grad_enabled() and torch._C._any_requires_grad(*inputs)
        if not needs_grad and not kernel.written and forward_ad._current_level < 0:
            return self.redispatch(keys, inputs)
        given = kernel.by_name(inputs)
        read, written = _flatten(given, self._read), _flatten(given, self.written)
        if written or forward_ad._current_level >= 0:
            self._check(read + written, written)
        if needs_grad:
            return self._record(keys, inputs, read, written)
        # The kernel does this too, but a tracer never runs the kernel.
        increment_version([tensor for _, tensor in written])
        return self.redispatch(keys, inputs)

    def redispatch(self, keys: Any, inputs: Sequence[Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            if keys is None:
                return self._launcher.run_dispatched(list(inputs))
            number = next(self._numbers) if self._is_unique(inputs) else 0
            traced = self._launcher.traced_overload(inputs)
            return self._overload.redispatch(keys, *self._encode(inputs, number, traced))

    def _is_unique(self, inputs: Sequence[Any]) -> bool:
        """Whether a call may differ from one whose arguments compare equal, as -0.0 and 0.0 do."""
        for i in self._floats:
            for value in unpack(inputs[i]):
                if value == 0 and math.copysign(1, value) < 0:
                    return True
        return bool(self._varying) and any(inputs[i] is OMITTED for i in self._varying)

    def _record(self, keys: Any, inputs: Sequence[Any], read: Named, written: Named) -> Any:
        tracked = [(name, tensor) for name, tensor in written if name in self.tracked]
        state = [(name, tensor) for name, tensor in written if name not in self.tracked]
        if tracked:
            self._check_views(tracked)
        if self.named_scalars:
            # The forward and the backward must get the same value, as with a dropout's seed.
            inputs = self._launcher.with_defaults(inputs, self.named_scalars, keys is not None)
        if written:  # The backward needs these as they were before the write.
            read = [
                (n, t.clone() if n in self.named and _aliases(t, written) else t) for n, t in read
            ]
        made = len(self.kernel.outputs)
        relayed = [(n, t) for n, t in tracked if t._is_view() and made + len(tracked) > 1]
        call = _Call(self, keys, inputs, tracked + state + read, tracked, relayed)
        with enable_single_level_autograd_function():
            results = self._node.apply(call, *(tensor for _, tensor in call.tensors))
            for i, (_, tensor) in enumerate(tracked, made):
                if _is_among(tensor, relayed):
                    _WriteView.apply(tensor, results[i])
        return pack(results[:made])

    def _check_views(self, tracked: Named) -> None:
        """torch would refuse these only after the kernel had written them, and name no argument."""
        names = dict.fromkeys(
            name
            for name, tensor in tracked
            if tensor._is_view() and _get_creation_meta(tensor) != CreationMeta.DEFAULT
        )
        if names:
            raise RuntimeError(
                f"{self.kernel.name}(): autograd cannot record a write to {' and '.join(names)}: "
                "torch forbids one to a view that comes from split, chunk, unbind or a custom "
                "Function, or that was made with gradients off; take the view by indexing or "
                "with narrow(), or pass a clone"
            )

    def _check(self, tensors: Named, written: Named) -> None:
        function = self.kernel.name
        for name, tensor in tensors if forward_ad._current_level >= 0 else ():
            if forward_ad.unpack_dual(tensor).tangent is not None:
                raise NotImplementedError(
                    f"{function}(): {name} carries a tangent, but an operator has no forward-mode "
                    "derivative; use reverse mode"
                )
        for name, tensor in written if torch.is_grad_enabled() else ():
            base = tensor if tensor._base is None else tensor._base
            if tensor.requires_grad and base.is_leaf:
                raise RuntimeError(
                    f"{function}(): {name} is written, but is a leaf that requires grad; use "
                    "torch.no_grad()"
                )
            if tensor.requires_grad and name not in self.tracked:
                raise RuntimeError(
                    f"{function}(): {name} is written and requires grad, but backward takes no "
                    f"grad_{name}"
                )


class _Call(NamedTuple):
    recorder: Recorder
    keys: Any
    inputs: Sequence[Any]
    tensors: Named  # The node's inputs, with `tracked` first.
    tracked: Named  # The written tensors whose new values are results of the node.
    relayed: Named  # Those of them that get their history from a `_WriteView`.

    def run(self) -> tuple[tuple[Any, ...], Named]:
        """Gives the outputs, and what the node returns or saves for each of `tensors`."""
        if self.tracked and self.keys is not None:
            # A compiler gives no gradient to a write that it sees with gradients off.
            with torch.enable_grad():
                outputs = unpack(self.recorder.redispatch(self.keys, self.inputs))
        else:
            outputs = unpack(self.recorder.redispatch(self.keys, self.inputs))
        if not self.relayed:
            return outputs, self.tensors
        return outputs, [(name, self._stand_in(name, tensor)) for name, tensor in self.tensors]

    def _stand_in(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        # A `_WriteView` bumps the version of its whole base, and torch then refuses a saved alias.
        if name in self.recorder.named and _aliases(tensor, self.relayed):
            return tensor.clone()
        return tensor.detach() if _is_among(tensor, self.relayed) else tensor


class Function(_SingleLevelFunction):
    apply: Callable[..., Any]
    _compiled_autograd_key = vars(torch.autograd.Function)["_compiled_autograd_key"]


class _WriteView(Function):
    """Tells autograd that a view now holds `new_value`. The kernel has already put it there."""

    @staticmethod
    def forward(ctx: Any, view: torch.Tensor, new_value: torch.Tensor) -> Any:
        ctx.mark_dirty(view)
        return view

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> Any:
        # With None for the view, torch would drop the gradient of the rest of its base too.
        return torch.zeros_like(incoming[0]), incoming[0]


class _Node(Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *_: Any) -> Any:
        recorder, kernel = call.recorder, call.recorder.kernel
        given = kernel.by_name(call.inputs)

        if kernel.written:
            increment_version([tensor for _, tensor in _flatten(given, recorder.written)])
        if torch._C._are_functorch_transforms_active():  # Outer levels must record it too.
            with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
                outputs, after = call.run()
        else:
            outputs, after = call.run()
        made = [(each.name, tensor) for each, tensor in zip(kernel.outputs, outputs, strict=True)]
        results = made + after[: len(call.tracked)]
        saved = [(name, tensor) for name, tensor in after + made if name in recorder.named]

        ctx.set_materialize_grads(False)
        if call.tracked:
            ctx.mark_dirty(*(t for _, t in call.tracked if not _is_among(t, call.relayed)))
        ctx.save_for_backward(*(tensor for _, tensor in saved))
        scalars = {e.name: plain(given[e.name]) for e in kernel.inputs if e.role == "scalar"}
        if recorder.taken:
            scalars |= recorder.template_arguments(call.inputs)
        ctx.record = Record(
            recorder.rule,
            saved_names=[name for name, _ in saved],
            input_names=[name for name, _ in call.tensors],
            result_names=[name for name, _ in results],
            scalars=scalars,
            made_forms={name: (t.shape, t.dtype, t.device) for name, t in made},
            input_forms=[(t.shape, t.dtype, t.device) for _, t in call.tensors],
            writes_view=not call.relayed and any(t._is_view() for _, t in call.tracked),
        )
        return tuple(tensor for _, tensor in results)

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor | None) -> Any:
        needs = ctx.needs_input_grad[1:]
        return None, *propagate(ctx.record, lambda: ctx.saved_tensors, needs, incoming)


def _flatten(given: Mapping[str, Any], names: Sequence[str]) -> Named:
    return [(name, tensor) for name in names for tensor in unpack(given[name])]


def _is_among(tensor: torch.Tensor, others: Named) -> bool:
    return any(tensor is other for _, other in others)


def _aliases(tensor: torch.Tensor, others: Named) -> bool:
    unwrap = torch.func.debug_unwrap  # A torch.func wrapper has no storage to compare.
    return any(_is_alias_of(unwrap(tensor), unwrap(other)) for _, other in others)
