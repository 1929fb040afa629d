"""The autograd node of a direct call, which has written nothing and whose kernel has already run.

Names are turned into places here, once. A backward that is not a plain call of a kernel goes
through `propagate`, as any other node's does.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from ..._core import is_torch_unobserved
from ..backward import Backward
from .autograd import Function, Recorder
from .gradients import Record, blank, propagate
from .registry import never_compiled


class EagerNode:
    """Its `apply` takes `(*inputs, result)` and then each tensor input, and gives the result."""

    def __init__(self, recorder: Recorder) -> None:
        kernel, backward = recorder.kernel, recorder.rule.backward
        self._recorder = recorder
        self._inputs = [each.name for each in kernel.tensors]
        self._results = [each.name for each in kernel.outputs]
        self._saved = [name for name in self._inputs + self._results if name in recorder.named]
        self._scalars = [each.name for each in recorder.named_scalars]
        self._pick_saved = _picker(self._inputs + self._results, self._saved)
        self._pick_scalars = _picker([each.name for each in kernel.inputs], self._scalars)
        has_outs_only = backward and backward.kernel and not backward.kernel.returned
        self._is_direct = bool(backward and has_outs_only and self._plan_backward(backward))
        methods = {
            "forward": never_compiled(self._forward),
            # Compiled autograd calls it as a function, and would not pass `self`.
            "backward": staticmethod(lambda ctx, *incoming: self._backward(ctx, *incoming)),
        }
        node: Any = type(kernel.name, (Function,), methods)  # Named, for grad_fn and profiles.
        self.apply: Callable[..., Any] = node.apply

    def _plan_backward(self, backward: Backward) -> bool:
        kernel = backward.kernel
        assert kernel
        # The names of the values that `_launch` picks the kernel's inputs from.
        known = [("value", name) for name in self._saved + self._scalars]
        known += [("gradient", name) for name in self._results]
        feeds = [(feed.source, feed.name) for feed in backward.feeds]
        self._blanks = [
            (self._inputs.index(feed.name), feed.source == "zeros", feed.optional)
            for feed in backward.feeds
            if feed.source in ("empty", "zeros")
        ]
        known += [feed for feed in feeds if feed[0] in ("empty", "zeros")]
        if not set(feeds) <= set(known) or kernel.returned or kernel.takes_lists:
            return False
        self._pick_inputs = _picker(known, feeds)
        self._followed = [name in backward.follows for name in self._results]
        self._dense = [
            i
            for i, each in enumerate(kernel.inputs)
            if feeds[i][0] == "gradient"
            and all(
                one.parameters[each.position].layout in (None, "contiguous")
                for one in kernel.signatures
            )
        ]
        # The bare call gives every Out. Any other gradient is in a tensor that it was passed.
        outs = [each.name for each in kernel.parameters if each.access == "out"]
        written = [each.name if each.role == "written" else "" for each in kernel.inputs]
        found, wanted = written + outs, [f"grad_{name}" for name in self._inputs]
        self._given = [(i, found.index(name)) for i, name in enumerate(wanted) if name in found]
        self._not_given = [i for i, name in enumerate(wanted) if name not in found]
        self._has_one_out = len(outs) == 1
        return True

    def _forward(self, ctx: Any, values: tuple[Any, ...], *tensors: Any) -> Any:
        result = values[-1]
        tensors += result if type(result) is tuple else (result,)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*self._pick_saved(tensors))
        forms = []
        for each in tensors:
            forms.append(None if each is None else (each.shape, each.dtype, each.device))
        recorder = self._recorder
        arguments = recorder.template_arguments(values[:-1]) if recorder.taken else {}
        ctx.call = self._pick_scalars(values), arguments, forms
        return result

    def _backward(self, ctx: Any, *incoming: Any) -> Any:
        scalars, arguments, forms = ctx.call
        needs, saved = ctx.needs_input_grad[1:], None
        if not is_dynamo_compiling() and self._may_launch(needs, incoming):
            saved = ctx.saved_tensors
            gradients = self._launch([*saved, *scalars, *incoming], arguments, forms, needs)
            if gradients is not None:
                return None, *gradients
        count = len(self._inputs)
        record = Record(
            self._recorder.rule,
            self._saved,
            self._inputs,
            self._results,
            dict(zip(self._scalars, scalars, strict=True)) | arguments,
            dict(zip(self._results, forms[count:], strict=True)),
            forms[:count],
        )
        return None, *propagate(
            record, lambda: ctx.saved_tensors if saved is None else saved, needs, incoming
        )

    def _may_launch(self, needs: Sequence[bool], incoming: Sequence[Any]) -> bool:
        """Whether `propagate` would refuse nothing, and make up no gradient."""
        if not self._is_direct or torch.is_grad_enabled() or not is_torch_unobserved():
            return False
        for i, is_followed in enumerate(self._followed):
            if type(incoming[i]) is not torch.Tensor if is_followed else incoming[i] is not None:
                return False
        return not (self._not_given and any(needs[i] for i in self._not_given))

    def _launch(
        self, known: list[Any], arguments: dict[str, Any], forms: list[Any], needs: Sequence[bool]
    ) -> list[Any] | None:
        """The gradients, or None if the backward's kernel has not run."""
        _, backward, operator, _ = self._recorder.rule
        assert backward
        if self._blanks:
            model = known[self._followed.index(True) - len(self._followed)]
            for i, zeroed, optional in self._blanks:
                known.append(blank(model, forms[i], zeroed) if needs[i] or not optional else None)
        inputs = [*self._pick_inputs(known)]
        for i in self._dense:
            if not inputs[i].is_contiguous() and inputs[i].layout is torch.strided:
                inputs[i] = inputs[i].contiguous()
        if arguments:
            arguments = {n: v for n in backward.shared if (v := arguments.get(n)) is not None}
        outs = operator._direct(*inputs, **arguments)
        if outs is NotImplemented:
            return None
        inputs += (outs,) if self._has_one_out else outs or ()
        gradients: list[Any] = [None] * len(needs)
        for i, place in self._given:
            if needs[i]:
                gradient = gradients[i] = inputs[place]
                if gradient.shape != forms[i][0]:
                    backward.check_shape(self._inputs[i], gradient, forms[i][0])
        return gradients


def _picker(names: Sequence[Any], wanted: Sequence[Any]) -> Callable[[Any], Any]:
    """Takes values in the order of `names`, and gives a sequence of the `wanted` ones."""
    places = [names.index(name) for name in wanted]
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
