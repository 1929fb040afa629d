"""An operator's place in torch's autograd.

`torch.library.register_autograd` would refuse an operator that writes an argument, and does not
work under torch.func. This does what torch's own operators do: it records one level of autograd
from inside the dispatcher.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction
from torch.autograd.graph import increment_version

from ..backward import Backward, no_backward, not_given, not_taken
from ..kernel import Kernel
from .launch import pack, unpack

Named = list[tuple[str, torch.Tensor]]


@torch.library.custom_op("tfk::refuse_gradient", mutates_args=())
def _refuse_when_run(gradient: torch.Tensor, reason: str) -> torch.Tensor:
    """A compiler traces the backward before anyone asks for it, and feeds it zeros for the
    outputs that nobody differentiates. So only a real gradient is an error."""
    if gradient.any():
        raise RuntimeError(reason)
    return torch.zeros((), device=gradient.device)


_refuse_when_run.register_fake(lambda gradient, reason: torch.empty((), device=gradient.device))


class Recorder:
    """The Autograd kernel of one operator."""

    def __init__(
        self,
        kernel: Kernel,
        overload: Any,
        backward: Backward | None,
        backward_operator: Callable[..., Any] | None,
    ) -> None:
        self.kernel = kernel
        self.overload = overload
        self.backward = backward
        self.backward_operator = backward_operator
        # A written tensor that the backward ignores is state, like a batch norm's statistics.
        self.tracked = [
            each.name for each in kernel.written if not backward or each.name in backward.follows
        ]
        self._node: Any = type(kernel.name, (_Node,), {})  # Named, for grad_fn and profiles.

    def __call__(self, keys: Any, *inputs: Any) -> Any:
        needs_grad = torch.is_grad_enabled() and torch._C._any_requires_grad(*inputs)
        if not needs_grad and not self.kernel.written and forward_ad._current_level < 0:
            return self.redispatch(keys, inputs)
        given = self.kernel.by_name(self.kernel.bind(*inputs))
        tensors = _flatten(given, [each.name for each in self.kernel.tensors])
        written = _flatten(given, [each.name for each in self.kernel.written])
        self._check(tensors, written)
        # Here too, so that a tracer notices if a saved tensor is overwritten.
        increment_version([tensor for _, tensor in written])
        if not needs_grad:
            return self.redispatch(keys, inputs)
        with enable_single_level_autograd_function():
            results = self._node.apply((self, keys, given), *(tensor for _, tensor in tensors))
        return pack(results[: len(self.kernel.made)])

    def redispatch(self, keys: Any, inputs: Sequence[Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return self.overload.redispatch(keys & torch._C._after_autograd_keyset, *inputs)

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


class _Node(_SingleLevelFunction):
    _compiled_autograd_key = vars(torch.autograd.Function)["_compiled_autograd_key"]

    @staticmethod
    def forward(ctx: Any, call: tuple[Recorder, Any, dict[str, Any]], *_: Any) -> Any:
        recorder, keys, given = call
        kernel = recorder.kernel
        with ExitStack() as stack:
            if torch._C._are_functorch_transforms_active():  # Outer levels must record it too.
                stack.enter_context(torch.enable_grad())
                stack.enter_context(forward_ad._set_fwd_grad_enabled(True))
            outputs = unpack(recorder.redispatch(keys, list(given.values())))
        made = [(each.name, tensor) for each, tensor in zip(kernel.made, outputs, strict=True)]
        dirty = _flatten(given, recorder.tracked)
        inputs = _flatten(given, [each.name for each in kernel.tensors])
        named = recorder.backward.named if recorder.backward else ()
        saved = [(name, tensor) for name, tensor in inputs + made if name in named]

        ctx.set_materialize_grads(False)
        ctx.mark_dirty(*(tensor for _, tensor in dirty))
        ctx.save_for_backward(*(tensor for _, tensor in saved))
        ctx.recorder = recorder
        ctx.saved_names = [name for name, _ in saved]
        ctx.input_names = [name for name, _ in inputs]
        ctx.result_names = [name for name, _ in made + dirty]
        ctx.scalars = {e.name: given[e.name] for e in kernel.inputs if e.role == "scalar"}
        ctx.input_forms = [_form(tensor) for _, tensor in inputs]
        ctx.made_forms = {name: _form(tensor) for name, tensor in made}
        return tuple(tensor for _, tensor in made + dirty)

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor | None) -> Any:
        kernel, backward = ctx.recorder.kernel, ctx.recorder.backward
        arrived = [(n, g) for n, g in zip(ctx.result_names, incoming, strict=True) if g is not None]
        needs = list(zip(ctx.input_names, ctx.needs_input_grad[1:], strict=True))
        needed = [name for name, is_needed in needs if is_needed]
        gradients: dict[str, Any] = {}
        if backward is None:
            refusals = [_refuse(gradient, no_backward(kernel)) for _, gradient in arrived]
        else:
            followed = {name: gradient for name, gradient in arrived if name in backward.follows}
            refusals = [_refuse(g, not_taken(kernel, n)) for n, g in arrived if n not in followed]
            if followed:
                gradients = backward.run(_Tape(ctx, followed), needed)
                refusals += [
                    _refuse(gradient, not_given(kernel, name))
                    for name in needed
                    if name not in gradients
                    for gradient in followed.values()
                ]

        results: list[Any] = [gradients.get(name) for name in ctx.input_names]
        # Each refusal is a zero, which is added so that a compiler keeps it.
        for zero in refusals:
            for i, (shape, options) in enumerate(ctx.input_forms):
                if needs[i][1]:
                    known = torch.zeros(shape, **options) if results[i] is None else results[i]
                    results[i] = known + zero.to(**options)
        return None, *results


class _Tape:
    def __init__(self, ctx: Any, gradients: Mapping[str, torch.Tensor]) -> None:
        self._recorder: Recorder = ctx.recorder
        self._values = ctx.scalars | dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True))
        self._forms = ctx.made_forms | dict(zip(ctx.input_names, ctx.input_forms, strict=True))
        self._gradients = gradients
        self._model = next(iter(gradients.values()))

    def value(self, name: str) -> Any:
        return self._values.get(name)

    def gradient(self, name: str) -> Any:
        return self._gradients[name] if name in self._gradients else self.blank(name, True)

    def blank(self, name: str, zeroed: bool) -> Any:
        if name not in self._forms:
            return None
        shape, options = self._forms[name]
        # Made from a gradient, so that under vmap each example has its own.
        return (self._model.new_zeros if zeroed else self._model.new_empty)(shape, **options)

    def copy(self, tensor: Any) -> Any:
        return None if tensor is None else tensor.clone(memory_format=torch.contiguous_format)

    def shape(self, name: str) -> tuple[Any, ...]:
        return tuple(self._forms[name][0])

    def launch(self, inputs: list[Any]) -> Mapping[str, Any]:
        backward, operator = self._recorder.backward, self._recorder.backward_operator
        assert backward and backward.kernel and operator
        made = zip(backward.kernel.made, unpack(operator(*inputs)), strict=True)
        values = backward.kernel.by_name(inputs) | {each.name: tensor for each, tensor in made}
        return {each.name: values[each.name] for each in backward.kernel.results}


def _form(tensor: torch.Tensor) -> tuple[torch.Size, dict[str, Any]]:
    return tensor.shape, {"dtype": tensor.dtype, "device": tensor.device}


def _flatten(given: Mapping[str, Any], names: Sequence[str]) -> Named:
    return [(name, tensor) for name in names for tensor in unpack(given[name])]


def _refuse(gradient: torch.Tensor, reason: str) -> torch.Tensor:
    if torch._guards.detect_fake_mode([gradient]) is None:
        raise RuntimeError(reason)
    zero: torch.Tensor = _refuse_when_run(gradient.detach(), reason)
    return zero
