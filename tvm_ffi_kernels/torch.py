"""Kernels as torch operators."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

from torch import dtype as _dtype

from . import _core
from ._operators import backward as _backward
from ._operators import kernel as _kernel
from ._operators.torch import autocast as _autocast
from ._operators.torch import operator as _torch_operator

__all__ = ["op"]


def op(
    fn: _core.Function,
    *,
    backward: _Callable[..., _Any] | None = None,
    writes: _kernel.Writes = (),
    batched: bool = False,
    autocast: _dtype | None = None,
) -> _Callable[..., _Any]:
    """Makes a kernel an operator that autograd, torch.compile, torch.export and torch.func see.

    The operator takes the kernel's parameters without its `Out`s, and returns those. It changes
    an `InOut` in place.

    Args:
        fn: A kernel that returns void, or tensors from `tfk::empty` or `tfk::zeros`, which come
            before the `Out`s.
        backward: A kernel or a callable, whose parameters are matched by name: the forward's
            inputs, outputs and scalars, and `grad_<output>`. A kernel writes `grad_<input>`; a
            callable returns the gradients in input order. Only what it names is saved.
        writes: The plain tensor parameters that `fn` writes, by name or position.
        batched: The rows of `...` are independent, so `vmap` may make one call for all examples.
        autocast: Under autocast, the float16, bfloat16 and float32 inputs that are only read are
            cast to this dtype.
    """
    kernel = _kernel.Kernel(fn, writes)
    rule = None if backward is None else _backward.Backward(kernel, backward)
    return _torch_operator.operator_for(kernel, rule, bool(batched), _autocast.checked(autocast))
