"""The backward of an operator's node: from the gradients of its results to those of its inputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..backward import Backward, no_backward, not_given, not_taken
from ..kernel import Kernel
from .launch import unpack

Form = tuple[torch.Size, torch.dtype, torch.device]


class Rule(NamedTuple):
    kernel: Kernel
    backward: Backward | None
    operator: Any  # That of the backward, if it is a kernel.
    context: Any  # Gives the context manager in which the backward runs.


class Record(NamedTuple):
    """What a node keeps of one call, but for the saved tensors."""

    rule: Rule
    saved_names: Sequence[str]
    input_names: Sequence[str]
    result_names: Sequence[str]
    scalars: dict[str, Any]
    made_forms: dict[str, Form]
    input_forms: Sequence[Form]  # None for an optional input that was not given.
    writes_view: bool = False


def propagate(
    record: Record,
    saved: Callable[[], Sequence[Any]],
    needs: Sequence[bool],
    incoming: Sequence[torch.Tensor | None],
) -> list[Any]:
    """`saved` is called at most once, since unpacking runs hooks, or a checkpoint's forward."""
    kernel, backward = record.rule.kernel, record.rule.backward
    arrived = [(n, g) for n, g in zip(record.result_names, incoming, strict=True) if g is not None]
    needed = [name for name, is_needed in zip(record.input_names, needs, strict=True) if is_needed]
    gradients: dict[str, Any] = {}
    if backward is None:
        refusals = [_refuse(gradient, no_backward(kernel)) for _, gradient in arrived]
    else:
        followed = {name: gradient for name, gradient in arrived if name in backward.follows}
        refusals = [_refuse(g, not_taken(kernel, n)) for n, g in arrived if n not in followed]
        if followed:
            with record.rule.context():
                gradients = backward.run(_Tape(record, saved(), followed), needed)
            refusals += [
                _refuse(gradient, not_given(kernel, name))
                for name in needed
                if name not in gradients
                for gradient in followed.values()
            ]

    results: list[Any] = [gradients.get(name) for name in record.input_names]
    if record.writes_view and arrived and results[0] is None:  # See `_WriteView` in autograd.py.
        results[0] = torch.zeros_like(arrived[0][1])
    # Each refusal is a zero. It is added to the gradients, or a compiler would drop it.
    for zero in refusals:
        for i, form in enumerate(record.input_forms):
            if needs[i]:
                options: dict[str, Any] = {"dtype": form[1], "device": form[2]}
                known = torch.zeros(form[0], **options) if results[i] is None else results[i]
                results[i] = known + zero.to(**options)
    return results


def blank(model: torch.Tensor, form: Form | None, zeroed: bool) -> torch.Tensor | None:
    """Made from a gradient, so that under vmap each example has its own."""
    if form is None:
        return None
    shape, dtype, device = form
    return (model.new_zeros if zeroed else model.new_empty)(shape, dtype=dtype, device=device)


class _Tape:
    def __init__(
        self, record: Record, saved: Sequence[Any], gradients: Mapping[str, torch.Tensor]
    ) -> None:
        self._rule = record.rule
        self._values = record.scalars | dict(zip(record.saved_names, saved, strict=True))
        self._forms = record.made_forms | dict(
            zip(record.input_names, record.input_forms, strict=True)
        )
        self._gradients = gradients
        self._model = next(iter(gradients.values()))

    def value(self, name: str) -> Any:
        return self._values.get(name)

    def gradient(self, name: str) -> Any:
        return self._gradients[name] if name in self._gradients else self.blank(name, True)

    def blank(self, name: str, zeroed: bool) -> Any:
        return blank(self._model, self._forms.get(name), zeroed)

    def copy(self, tensor: Any) -> Any:
        return None if tensor is None else tensor.clone(memory_format=torch.contiguous_format)

    def shape(self, name: str) -> tuple[Any, ...]:
        return tuple(self._forms[name][0])

    def launch(self, inputs: list[Any], keywords: Mapping[str, Any]) -> Mapping[str, Any]:
        backward, operator = self._rule.backward, self._rule.operator
        assert backward and backward.kernel and operator
        made = zip(backward.kernel.made, unpack(operator(*inputs, **keywords)), strict=True)
        values = backward.kernel.by_name(inputs) | {each.name: tensor for each, tensor in made}
        return {each.name: values[each.name] for each in backward.kernel.results}


@torch.library.custom_op("tfk::refuse_gradient", mutates_args=())
def _refuse_when_run(gradient: torch.Tensor, reason: str) -> torch.Tensor:
    """Raises if the gradient is not zero.

    A compiler traces the backward before anyone asks for it, and feeds it zeros for the outputs
    that nobody differentiates. So the error must wait until the graph runs.
    """
    if gradient.any():
        raise RuntimeError(reason)
    return torch.zeros((), device=gradient.device)


_refuse_when_run.register_fake(lambda gradient, reason: torch.empty((), device=gradient.device))


def _refuse(gradient: torch.Tensor, reason: str) -> torch.Tensor:
    if torch._guards.detect_fake_mode([gradient]) is None:
        raise RuntimeError(reason)
    zero: torch.Tensor = _refuse_when_run(gradient.detach(), reason)
    return zero
