"""A kernel as a jax function, with its backward as a custom VJP."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from ..._core import OMITTED
from ..._runtime.exports import Value
from ..backward import Backward, no_backward, not_given, not_taken
from ..base import Operator
from ..kernel import Argument, Kernel
from .launch import (
    Arrays,
    Launcher,
    Scalars,
    is_traced,
    sharded_like,
    template_arguments,
    tuned_choice,
    vary_alike,
)


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Inputs:
    """What the backward needs to know of the inputs, whether or not it saves them."""

    scalars: Scalars
    types: tuple[tuple[str, Any], ...]
    needed: tuple[str, ...]
    template_arguments: tuple[tuple[str, Any], ...] = ()


class JaxOperator(Operator):
    _framework = "jax"

    def __init__(self, kernel: Kernel, backward: Backward | None, batched: bool) -> None:
        if kernel.returned:
            raise TypeError(
                f"op(): {kernel.name} returns a tensor whose size depends on the data, and jax "
                "must know every shape in advance; write to an Out of the largest size, and the "
                "count to another"
            )
        super().__init__(kernel, backward, batched)
        self._gradients = None
        if backward and backward.kernel:
            self._gradients = JaxOperator(backward.kernel, None, batched)
        # XLA calls an instance itself, so a program is compiled for one candidate.
        if kernel.tuner:
            writes = [each.position for each in kernel.written]
            self._untuned = JaxOperator(Kernel(kernel.tuner.untuned, writes), backward, batched)
        self._prepare()

    def _prepare(self) -> None:
        if self._kernel.tuner:
            return
        run = Launcher(self._kernel, self._batched).run
        self._compiled = jax.jit(run, static_argnums=0)
        self._differentiable: Any = jax.custom_vjp(run, nondiff_argnums=(0,))
        self._differentiable.defvjp(self._record, self._pull_back, symbolic_zeros=True)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs and not self._keywords.isdisjoint(kwargs):
            return self._take_keywords(kwargs)(*args, **kwargs)
        results = self._results(self._kernel.bind(*args, **kwargs))
        ordered = tuple(results[each.name] for each in self._kernel.results)
        return ordered if len(ordered) > 1 else ordered[0]

    def _values_of(self, kwargs: Mapping[str, Any]) -> dict[str, Value]:
        for name in self._keywords:
            if is_traced(kwargs.get(name)):
                raise TypeError(
                    f"{self.__name__}(): {name} is being traced, but a template argument is "
                    "compiled in; name it in static_argnames"
                )
        return super()._values_of(kwargs)

    def _results(self, inputs: Any) -> Arrays:
        kernel = self._kernel
        given = kernel.by_name(inputs)
        arrays = {each.name: _as_arrays(kernel, each, given[each.name]) for each in kernel.tensors}
        if kernel.tuner:
            choice = tuned_choice(kernel, Scalars(kernel, given), arrays)
            untuned = self._untuned._variant({**kernel.keywords, **choice.keywords})
            given |= arrays | choice.plain
            return untuned._results([given.get(e.name, OMITTED) for e in untuned._kernel.inputs])
        scalars = Scalars(kernel, given).with_defaults(kernel, arrays, kernel.default_sizes)
        results: Arrays
        if is_traced(list(arrays.values())):
            results = self._differentiable(scalars, vary_alike(arrays))
        else:
            results = self._compiled(scalars, arrays)
        return results

    def _record(self, scalars: Scalars, primals: Arrays) -> tuple[Arrays, tuple[Arrays, _Inputs]]:
        arrays = jax.custom_derivatives.custom_vjp_primal_tree_values(primals)
        named = self._backward.named if self._backward else ()
        # The forward and the backward must get the same value, as with a dropout's seed.
        wanted = [e for e in self._kernel.inputs if e.role == "scalar" and e.name in named]
        scalars = scalars.with_defaults(self._kernel, arrays, wanted)
        results = self._differentiable(scalars, arrays)
        if not self._backward:
            return results, ({}, _Inputs(scalars, (), ()))
        saved = {name: a for name, a in (arrays | results).items() if name in named}
        present = {name: primal for name, primal in primals.items() if primal is not None}
        types = tuple((name, jax.typeof(primal.value)) for name, primal in present.items())
        needed = tuple(
            name
            for name, primal in present.items()
            if primal.perturbed and jnp.issubdtype(primal.value.dtype, jnp.inexact)
        )
        taken = template_arguments(self._kernel, scalars, arrays, self._backward.taken)
        return results, (saved, _Inputs(scalars, types, needed, taken))

    def _pull_back(
        self, _: Scalars, recorded: tuple[Arrays, _Inputs], cotangents: Arrays
    ) -> tuple[Arrays | None]:
        kernel, backward, (saved, inputs) = self._kernel, self._backward, recorded
        arrived = [name for name, c in cotangents.items() if not all(map(_is_zero, _leaves(c)))]
        if not arrived:
            return (None,)
        if not backward:
            raise TypeError(no_backward(kernel))
        if unfollowed := [name for name in arrived if name not in backward.follows]:
            raise TypeError(not_taken(kernel, unfollowed[0]))
        values = inputs.scalars.values | dict(inputs.template_arguments) | saved
        tape = _Tape(values, cotangents, dict(inputs.types), self._gradients)
        gradients = backward.run(tape, inputs.needed)
        if missing := [name for name in inputs.needed if name not in gradients]:
            raise TypeError(not_given(kernel, missing[0]))
        return ({each.name: tape.fit(each.name, gradients) for each in kernel.tensors},)


@dataclass
class _Tape:
    values: Mapping[str, Any]
    cotangents: Arrays
    types: Mapping[str, Any]
    operator: JaxOperator | None

    def value(self, name: str) -> Any:
        return self.values.get(name)

    def gradient(self, name: str) -> Any:
        cotangent = self.cotangents[name]
        if isinstance(cotangent, SymbolicZero):
            return jnp.zeros(cotangent.shape, cotangent.dtype)
        return cotangent

    def blank(self, name: str, zeroed: bool) -> Any:
        like = self.types.get(name)
        return None if like is None else jnp.zeros(like.shape, like.dtype)

    def copy(self, tensor: Any) -> Any:
        return tensor  # XLA copies an aliased operand that is still needed.

    def shape(self, name: str) -> tuple[Any, ...]:
        return tuple(self.types[name].shape)

    def launch(self, inputs: list[Any], keywords: Mapping[str, Any]) -> Mapping[str, Any]:
        operator = self.operator
        assert operator
        return (operator._take_keywords({**keywords}) if keywords else operator)._results(inputs)

    def fit(self, name: str, gradients: Arrays) -> Any:
        """A gradient in its input's dtype and sharding; None for zero."""
        gradient = gradients.get(name)
        if gradient is None:
            return None
        return sharded_like(gradient.astype(self.types[name].dtype), self.types[name])


def _as_arrays(kernel: Kernel, argument: Argument, value: Any) -> Any:
    if value is None and argument.optional:
        return None
    subject = f"{kernel.name}(): {argument.name}"
    if not argument.is_list:
        return _as_array(subject, value)
    if not isinstance(value, list | tuple):
        raise TypeError(f"{subject} must be a list of arrays, got {type(value).__name__}")
    return [_as_array(f"{subject}[{i}]", item) for i, item in enumerate(value)]


def _as_array(subject: str, value: Any) -> Any:
    if isinstance(value, jax.Array):
        return value
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"{subject} must be an array, got {type(value).__name__}")
    return jnp.asarray(value)


def _leaves(cotangent: Any) -> list[Any]:
    return cotangent if isinstance(cotangent, list) else [cotangent]


def _is_zero(cotangent: Any) -> bool:
    if cotangent is None or isinstance(cotangent, SymbolicZero):
        return True
    return bool(cotangent.dtype == jax.dtypes.float0)
