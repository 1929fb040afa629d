"""Kernels as jax functions."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

from . import _core
from ._operators import backward as _backward
from ._operators import kernel as _kernel
from ._operators.jax import operator as _jax_operator

__all__ = ["op"]


def op(
    fn: _core.Function,
    *,
    backward: _Callable[..., _Any] | None = None,
    writes: _kernel.Writes = (),
    batched: bool = False,
) -> _Callable[..., _Any]:
    """Makes a kernel a jax function that works under jit, vmap and grad, and that XLA calls itself.

    It takes the kernel's parameters without its `Out`s. It returns each `Out` and the new value
    of each `InOut`, in the kernel's order.

    Args:
        fn: A kernel that returns void.
        backward: A kernel or a callable, whose parameters are matched by name: the forward's
            inputs, outputs and scalars, and `grad_<output>`. A kernel writes `grad_<input>`; a
            callable returns the gradients in input order. Only what it names is saved.
        writes: The plain tensor parameters that `fn` writes, by name or position.
        batched: The rows of `...` are independent, so `vmap` may make one call for all examples.
    """
    kernel = _kernel.Kernel(fn, writes)
    rule = None if backward is None else _backward.Backward(kernel, backward)
    return _jax_operator.JaxOperator(kernel, rule, bool(batched))
