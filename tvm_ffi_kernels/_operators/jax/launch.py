"""Puts one call of a kernel into a jax program, as a custom call to the handler in xla.cc."""

import copy
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from ... import _core
from .. import defaults, instances, shapes
from ..instances import Choice
from ..kernel import Argument, Kernel, is_generic
from . import xla_arguments, xla_names

# By name: an array, a list of them, or None.
Arrays = dict[str, Any]


class Scalars:
    """A call's scalars. They compare by their bits, since to a kernel 0.0 is not -0.0."""

    def __init__(self, kernel: Kernel, given: Mapping[str, Any]) -> None:
        self.values: dict[str, Any] = {}
        self.texts: dict[str, str] = {}
        for each in kernel.inputs:
            if each.role != "scalar":
                continue
            value = self.values[each.name] = given[each.name]
            if is_traced(value):
                raise TypeError(
                    f"{kernel.name}(): {each.name} is being traced, but a scalar is compiled in; "
                    'name it in static_argnames, or make it a 0-d tensor: In<float, "">'
                )
            self.texts[each.name] = xla_arguments.scalar(kernel.name, each, value)

    def with_defaults(self, kernel: Kernel, arrays: Arrays, wanted: Sequence[Argument]) -> Self:
        """Evaluates the default of each `wanted` argument that was left out.

        A program that is being traced will run again later, so it checks that value each time.
        """
        left_out = [each for each in wanted if self.values[each.name] is _core.OMITTED]
        if not left_out:
            return self
        choice, _ = _choose(kernel, self, arrays)
        overload = xla_names.overload_of(kernel, choice)
        is_recorded = _is_recorded()
        filled = copy.copy(self)
        filled.values, filled.texts = dict(self.values), dict(self.texts)
        for each in left_out:
            value = filled.values[each.name] = defaults.evaluate(*choice, each)
            text = xla_arguments.scalar(kernel.name, each, value)
            filled.texts[each.name] = (
                xla_arguments.assumed(overload, each, text) if is_recorded else text
            )
        return filled

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scalars) and self.texts == other.texts

    def __hash__(self) -> int:
        return hash(tuple(self.texts.values()))


class Launcher:
    def __init__(self, kernel: Kernel, batched: bool) -> None:
        self._name = xla_names.register(kernel)
        self._kernel = kernel
        self._batched = batched

    def run(self, scalars: Scalars, arrays: Arrays) -> Arrays:
        """Gives what is made and what is written."""
        call = partial(self._call, scalars)
        if not self._batched and not jax.sharding.get_abstract_mesh().explicit_axes:
            return call(arrays)
        mappable = custom_vmap(lambda arrays: call(arrays))
        mappable.def_vmap(partial(self._map_examples, scalars))
        return mappable(arrays)  # type: ignore[no-any-return]

    def _map_examples(
        self, scalars: Scalars, size: int, in_batched: Sequence[Arrays], arrays: Arrays
    ) -> tuple[Arrays, Arrays]:
        kernel, (mapped,) = self._kernel, in_batched
        mesh_axes = _mesh_axes_of_examples(arrays, mapped)
        is_mapped = {name: any(jax.tree.leaves(each)) for name, each in mapped.items()}
        if self._batched and not kernel.takes_lists and shapes.folds(kernel, is_mapped):
            for each in kernel.tensors:
                array, parameter = arrays[each.name], kernel.signatures[0].parameters[each.position]
                if array is not None and shapes.has_batch(parameter) and not mapped[each.name]:
                    arrays = {**arrays, each.name: jnp.broadcast_to(array, (size, *array.shape))}
            results = self.run(scalars, arrays)
        elif jax.sharding.get_abstract_mesh().explicit_axes:
            results = self._loop(scalars, arrays, mapped)
        else:
            axes = jax.tree.map(lambda each: 0 if each else None, mapped)
            arrays = jax.tree.map(_unsharded, arrays)  # jax cannot loop over a sharded axis.
            results = jax.vmap(partial(self._call, scalars), (axes,), axis_size=size)(arrays)
        if mesh_axes:  # vmap takes the examples of a result to be sharded as its arguments' are.
            results = jax.tree.map(partial(_with_examples_on, mesh_axes), results)
        return results, jax.tree.map(lambda _: True, results)

    def _loop(self, scalars: Scalars, arrays: Arrays, mapped: Arrays) -> Arrays:
        """Each example goes through `run`, since an outer vmap's axis may be sharded too."""

        def run_one(example: Arrays) -> Arrays:
            whole = jax.tree.map(lambda m, one, same: one if m else same, mapped, example, arrays)
            return self.run(scalars, whole)

        arrays = jax.tree.map(_unsharded, arrays)  # jax cannot loop over a sharded axis.
        examples = jax.tree.map(lambda m, array: array if m else None, mapped, arrays)
        return jax.lax.map(run_one, examples)  # type: ignore[no-any-return]

    def _call(self, scalars: Scalars, arrays: Arrays) -> Arrays:
        choice, given = _choose(self._kernel, scalars, arrays)
        kernel, types = choice.kernel, iter(_outputs(choice, given))
        operands: list[Any] = []
        results: list[shapes.TensorType] = []
        aliases: dict[int, int] = {}
        places: Arrays = {}  # The index of each result.

        def place(each: Argument, array: Any) -> str:
            """A written array is an operand, and the result that XLA puts in the same memory."""
            alignment = max(s.parameters[each.position].alignment or 1 for s in kernel.signatures)
            if each.role == "written":
                aliases[len(operands)] = len(results)
            if each.role != "made":
                operands.append(array)
            if each.role == "read":
                return xla_arguments.buffer(len(operands) - 1, False, alignment)
            results.append(next(types) if each.role == "made" else _tensor_type(array))
            return xla_arguments.buffer(len(results) - 1, True, alignment)

        texts = []
        for each in kernel.parameters:
            array, first = arrays.get(each.name), len(results)
            if each.role == "scalar":
                texts.append(scalars.texts[each.name])
            elif array is None and each.role != "made":
                texts.append(xla_arguments.NONE)
                places[each.name] = None
            elif isinstance(array, list):
                texts.append(xla_arguments.sequence([place(each, item) for item in array]))
                places[each.name] = list(range(first, len(results)))
            else:
                texts.append(place(each, array))
                places[each.name] = first

        varying = defaults.varying(kernel)
        call = jax.ffi.ffi_call(
            xla_arguments.TARGET,
            [_result_type(each, operands) for each in results],
            has_side_effect=any(scalars.values[e.name] is _core.OMITTED for e in varying),
            vmap_method="sequential",
            input_output_aliases=aliases,
        )
        name = xla_names.of_call(self._name, self._kernel, choice)
        values = list(call(*operands, arguments=xla_arguments.sequence(texts), kernel=name))
        for operand, result in aliases.items():
            values[result] = sharded_like(values[result], jax.typeof(operands[operand]))
        return {
            each.name: jax.tree.map(values.__getitem__, places[each.name])
            for each in kernel.results
        }


def _outputs(choice: Choice, given: Mapping[str, Any]) -> list[shapes.TensorType]:
    types = shapes.outputs(*choice, given)
    for each, made in zip(choice.kernel.made, types, strict=True):
        try:
            narrowed = jax.dtypes.canonicalize_dtype(made.dtype)
        except TypeError:
            raise TypeError(
                f"{choice.kernel.name}(): {each.name} is {made.dtype}, which jax does not have; "
                "declare it as an unsigned integer of that size"
            ) from None
        if narrowed != made.dtype:
            raise TypeError(
                f"{choice.kernel.name}(): {each.name} is {made.dtype}, which jax would narrow to "
                f'{narrowed}; call jax.config.update("jax_enable_x64", True)'
            )
    return types


def _choose(
    kernel: Kernel, scalars: Scalars, arrays: Arrays, taken: Collection[str] = ()
) -> tuple[Choice, dict[str, Any]]:
    given = _given(scalars, arrays)
    return instances.choose(kernel, given, _default_device(), can_guard=False, taken=taken), given


def tuned_choice(kernel: Kernel, scalars: Scalars, arrays: Arrays) -> Any:
    """The candidate for a call of a tuned kernel. Only a call that has data can be tuned."""
    leaves = jax.tree.leaves(arrays)
    if _is_recorded() or is_traced(leaves):
        why = "jax is tracing it"
    elif any(len(each.devices()) > 1 for each in leaves):
        why = "an array is spread over several devices"
    else:
        given = scalars.values | arrays
        arguments = kernel.arrange(*(given[each.name] for each in kernel.inputs))
        return kernel.tuner.choice_for(arguments, kernel.keywords)
    given = _given(scalars, arrays)
    arguments = kernel.arrange(*(given[each.name] for each in kernel.inputs))
    return kernel.tuner.untimed_choice_for(arguments, kernel.keywords, _default_device(), why)


def _given(scalars: Scalars, arrays: Arrays) -> dict[str, Any]:
    return scalars.values | {name: _tensor_type(array) for name, array in arrays.items()}


def _default_device() -> str:
    return "cpu" if jax.default_backend() == "cpu" else "cuda"


def _is_recorded() -> bool:
    return is_traced(jax.lax.add(0, 0))  # Under jit, even a sum of constants is traced.


def template_arguments(
    kernel: Kernel, scalars: Scalars, arrays: Arrays, names: Collection[str]
) -> tuple[tuple[str, Any], ...]:
    """Those of the instance that the call runs, with a type as a dtype if it is one."""
    arguments = _choose(kernel, scalars, arrays, names)[0].export.arguments if names else {}
    return tuple(
        (name, jnp.dtype(value) if isinstance(value, str) and not is_generic(value) else value)
        for name, value in arguments.items()
        if name in names
    )


def is_traced(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(is_traced, value))
    return isinstance(value, jax.core.Tracer)


def _tensor_type(array: Any) -> Any:
    if isinstance(array, list):
        return [*map(_tensor_type, array)]
    if array is None:
        return None
    return shapes.TensorType(array.shape, str(array.dtype), None, array.dtype.itemsize)


def sharded_like(array: Any, like: Any) -> Any:
    """With explicit mesh axes, sharding is part of a type, and a kernel's results have none."""
    if jax.typeof(array).sharding == like.sharding or not like.sharding.mesh.explicit_axes:
        return array
    return jax.sharding.reshard(array, like.sharding)


def _mesh_axes_of_examples(arrays: Arrays, mapped: Arrays) -> Any:
    """The explicit mesh axes over which a vmap's axis is sharded, or None."""
    pairs = zip(jax.tree.leaves(arrays), jax.tree.leaves(mapped), strict=True)
    specs = (jax.typeof(array).sharding.spec for array, is_mapped in pairs if is_mapped)
    return next((spec[0] for spec in specs if spec[0]), None)


def _with_examples_on(mesh_axes: Any, array: Any) -> Any:
    sharding = jax.typeof(array).sharding
    return jax.sharding.reshard(array, sharding.update(spec=jax.P(mesh_axes, *sharding.spec[1:])))


def _unsharded(array: Any) -> Any:
    sharding = jax.typeof(array).sharding
    is_sharded = any(sharding.spec)
    return jax.sharding.reshard(array, sharding.update(spec=jax.P())) if is_sharded else array


def vary_alike(arrays: Arrays) -> Arrays:
    """Under shard_map, marks a replicated array as varying, so that its gradient gets summed."""
    varying = _varying(jax.tree.leaves(arrays))

    def vary(array: Any) -> Any:
        missing = tuple(sorted(varying - _varying([array]), key=str))
        return jax.lax.pcast(array, missing, to="varying") if missing else array

    return jax.tree.map(vary, arrays) if varying else arrays


def _varying(arrays: Sequence[Any]) -> frozenset[Any]:
    """The mesh axes along which any of the arrays differs from shard to shard."""
    return frozenset().union(*(jax.typeof(each).manual_axis_type.varying for each in arrays))


def _result_type(result: shapes.TensorType, operands: Sequence[Any]) -> jax.ShapeDtypeStruct:
    varying = _varying(operands)
    if not varying:
        return jax.ShapeDtypeStruct(result.shape, result.dtype)
    return jax.ShapeDtypeStruct(
        result.shape,
        result.dtype,
        sharding=jax.NamedSharding(jax.sharding.get_abstract_mesh(), jax.P()),
        manual_axis_type=jax.sharding.ManualAxisType(varying=varying),
    )
