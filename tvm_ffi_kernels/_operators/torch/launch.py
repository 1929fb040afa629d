"""Runs a kernel on torch tensors, real or fake, below autograd."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from operator import is_
from typing import Any

import torch
from torch._C import _is_alias_of  # type: ignore[attr-defined]
from torch.autograd.graph import increment_version
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from ..._core import OMITTED, is_torch_unobserved
from .. import defaults, instances, overloads, results, shapes
from ..defaults import Assumed
from ..instances import Choice
from ..kernel import Argument, Kernel, is_generic
from . import outputs
from .inductor import protect_offsets
from .layouts import Memory, aligned_like, extra_alignment, fitted, tensor_type
from .returned import refuse_null, unshared
from .schema import as_dtype

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_MAX_CHOICES = 1024


class Launcher:
    """Its calls take the operator's inputs, and give None, the one output, or a tuple of them.

    Only `run` keeps a tuple that the kernel returns as one item, as the bare call does.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._function: Any = kernel.function
        if kernel.keywords:
            self._function = partial(kernel.function, **kernel.keywords)
        if kernel.returned:
            self._function = unshared(kernel, self._function)
        self._arrange = kernel.arrange
        self._choices: dict[object, Choice] = {}
        is_settled = len(kernel.signatures) == 1 and not kernel.template
        self._only_choice = Choice(kernel, 0) if is_settled else None
        self.has_rivals = overloads.has_rivals(kernel)
        places = self._places = {each: i for i, each in enumerate(kernel.inputs)}
        read = [each for each in kernel.tensors if each.role == "read"]
        self.reads = [(places[each], extra_alignment(kernel, each.position)) for each in read]
        self._tensors = [places[each] for each in kernel.tensors]
        self._sizes = [places[each] for each in kernel.size_inputs]
        self._takes_lists = kernel.takes_lists
        self._pairs = [(places[one], places[other]) for one in read for other in kernel.written]
        # The library bumps the version of a typed tensor that it writes, but not of a plain one.
        self._plain_writes = [places[each] for each in kernel.written if not each.access]
        # The bare call makes torch tensors only if it is given one, and returns every Out.
        outs = [each for each in kernel.parameters if each.access == "out"]
        self._has_outs = bool(outs)
        self._is_unseen = results.are_unseen(kernel.function)
        self.returns_the_same = (
            not self._is_unseen
            and all(each.role == "made" and not each.optional for each in outs)
            and (not outs or any(not (each.optional or each.is_list) for each in kernel.tensors))
        )

    def run(self, inputs: Sequence[Any]) -> Any:
        if self._takes_lists:
            if not self._are_laid_out(inputs):
                inputs = self._laid_out(inputs)
        else:
            for i, alignment in self.reads:
                tensor = inputs[i]
                if tensor is not None and (
                    not tensor.is_contiguous() or (alignment and tensor.data_ptr() % alignment)
                ):
                    inputs = self._laid_out(inputs)
                    break
            for i, j in self._pairs:
                one, other = inputs[i], inputs[j]
                if one is not None and other is not None and _is_alias_of(one, other):
                    inputs = self._laid_out(inputs)
                    break
        for i in self._plain_writes:
            if inputs[i] is not None:
                increment_version(inputs[i])
        try:
            if self.returns_the_same:
                return self._function(*self._arrange(*inputs))
            return self._run_with_outputs(inputs)
        except ValueError as error:
            # Only an instance shows an alignment that depends on a template argument.
            if not self._kernel.template or "aligned" not in str(error):
                raise
            aligned = self._laid_out(inputs)
            if all(map(is_, _tensors_in(aligned), _tensors_in(inputs))):
                raise  # It may be the kernel's own error, and a kernel must not run twice.
        return self._run_with_outputs(aligned)

    def _run_with_outputs(self, inputs: Sequence[Any]) -> Any:
        inputs = self.with_defaults(inputs, self._kernel.default_sizes)
        made = self._allocate(inputs, aligned=True) if self._kernel.made else []
        arguments = list(self._arrange(*inputs))
        for each, tensor in zip(self._kernel.made, made, strict=True):
            arguments[each.position] = tensor
        result = self._function(*arguments)
        if not self._kernel.returned:
            return pack(made)
        returned = result[0] if self._has_outs else result
        if (
            self._is_unseen
            and not isinstance(returned, torch.Tensor)
            and not self._kernel.returns_tuple
        ):
            self._choose(inputs)  # It says what is wrong with this instance.
            refuse_null(self._kernel, returned)
        return pack([returned, *made])

    def run_dispatched(self, inputs: list[Any]) -> Any:
        """As `run`, but a graph may be calling, so each default that it assumed is checked."""
        for i, value in enumerate(inputs):
            if type(value) is Assumed:
                argument, inputs[i] = self._kernel.inputs[i], OMITTED
                inputs[i] = self.with_defaults(inputs, [argument])[i]
                if repr(inputs[i]) != repr(value.value):
                    raise defaults.changed(self._kernel, argument)
        if torch.is_grad_enabled():
            with torch.no_grad():
                result = self.run(inputs)
        else:
            result = self.run(inputs)
        return pack(_tensors_in(result)) if self._kernel.returns_tuple else result

    def fake(self, inputs: Sequence[Any]) -> Any:
        protect_offsets(self._written(inputs))
        inputs = self._as_sized(inputs)
        return pack([*self._fake_returned(inputs), *self._allocate(inputs, aligned=False)])

    def _fake_returned(self, inputs: Sequence[Any]) -> list[torch.Tensor]:
        if not self._kernel.returned:
            return []
        export = self._choose(inputs)[0].export
        new_size = torch.library.get_ctx().new_dynamic_size
        return [
            _empty([new_size() for _ in range(rank)], dtype, kind, inputs)
            for dtype, rank, kind in results.types_of(export)
        ]

    def traced_overload(self, inputs: Sequence[Any]) -> int | None:
        """The overload that a graph will count on, if the library could run one that differs."""
        if not self.has_rivals or not _is_recorded(inputs):
            return None
        inputs = self._as_sized(inputs)
        (kernel, overload), given = self._choose(inputs)
        return overload if overloads.is_contested(kernel, given, _device(inputs)) else None

    def template_arguments(
        self, inputs: Sequence[Any], names: tuple[str, ...]
    ) -> Mapping[str, Any]:
        """Those of the instance that the call runs, with a type as a torch dtype if it is one."""
        return _arguments_of(self._choice(inputs, names), names)

    def check(self, traced: int, result: Any, inputs: Sequence[Any]) -> None:
        """Raises unless `result` has the dtypes and shapes of that overload's outputs."""
        given = self._given(self._as_sized(inputs))
        kernel = instances.narrow(self._kernel, given, _device(inputs))
        if traced >= len(kernel.signatures):
            return  # These are other dtypes than the traced ones, so other instances.
        returned = results.types_of(kernel.function._exports[traced])
        foreseen = [(each.dtype, (None,) * each.rank) for each in returned]
        foreseen += [(each.dtype, each.shape) for each in shapes.outputs(kernel, traced, given)]
        for each, (dtype, shape), tensor in zip(
            kernel.outputs, foreseen, unpack(result), strict=True
        ):
            outputs.check(f"{kernel.name}(): {each.name}", tensor, as_dtype(dtype), shape)

    def _as_sized(self, inputs: Sequence[Any]) -> list[Any]:
        """With a plain value for each default that an output's shape names."""
        return [*map(defaults.plain, self.with_defaults(inputs, self._kernel.default_sizes))]

    def with_defaults(
        self, inputs: Sequence[Any], wanted: Sequence[Argument], for_graph: bool = False
    ) -> Sequence[Any]:
        """Evaluates the default of each `wanted` argument that was left out.

        With `for_graph`, a value is `Assumed` if this call is going into a graph.
        """
        filled, choice = [*inputs], self._only_choice
        for each in wanted:
            i = self._places[each]
            if inputs[i] is OMITTED:
                choice = choice or self._choice(inputs)
                value = _default(choice, each)
                filled[i] = Assumed(value) if for_graph and _is_recorded(inputs) else value
        return filled

    def _given(self, inputs: Sequence[Any]) -> dict[str, Any]:
        return self._kernel.by_name([tensor_type(value) for value in inputs])

    def _choice(self, inputs: Sequence[Any], taken: Collection[str] = ()) -> Choice:
        """Kept if only kinds and sizes decide it, as eager training asks at each step."""
        key = self._kinds_and_sizes(inputs)
        if choice := self._choices.get(key):
            return choice
        choice = self._choose(inputs, taken)[0]
        if key and self._kernel.outputs and not overloads.has_rivals(choice.kernel):
            if len(self._choices) >= _MAX_CHOICES:
                self._choices.clear()
            self._choices[key] = choice
        return choice

    def _kinds_and_sizes(self, inputs: Sequence[Any]) -> tuple[Any, ...] | None:
        """None unless they are plain values, and a tensor settles the device."""
        if not self._tensors or not is_torch_unobserved():
            return None
        key: tuple[Any, ...] = ()
        for i in self._tensors:
            tensor = inputs[i]
            if type(tensor) in PLAIN_TYPES and not (tensor.is_meta or tensor.is_nested):
                key += tensor.dtype, tensor.device, tensor.shape
            elif tensor is None and key:
                key += (None,)
            else:
                return None
        for i in self._sizes:
            if type(inputs[i]) is not int and inputs[i] is not OMITTED:
                return None
            key += (inputs[i],)
        return key

    def _choose(
        self, inputs: Sequence[Any], taken: Collection[str] = ()
    ) -> tuple[Choice, dict[str, Any]]:
        given = self._given(inputs)
        return instances.choose(self._kernel, given, _device(inputs), taken=taken), given

    def _allocate(self, inputs: Sequence[Any], aligned: bool) -> list[torch.Tensor]:
        (kernel, overload), given = self._choose(inputs)
        made = []
        types = shapes.outputs(kernel, overload, given)
        for each, (shape, dtype, kind, *_) in zip(kernel.made, types, strict=True):
            tensor = _empty(shape, dtype, kind, inputs)
            alignment = kernel.signatures[overload].parameters[each.position].alignment
            if aligned and alignment and tensor.data_ptr() % alignment:
                tensor = aligned_like(tensor, alignment)
            made.append(tensor)
        return made

    def _are_laid_out(self, inputs: Sequence[Any]) -> bool:
        written = Memory(self._written(inputs))
        return all(
            tensor.is_contiguous()
            and not (alignment and tensor.data_ptr() % alignment)
            and not written.meets(tensor)
            for i, alignment in self.reads
            for tensor in unpack(inputs[i])
        )

    def _laid_out(self, inputs: Sequence[Any]) -> list[Any]:
        """Copies each tensor that is only read, and that the kernel cannot take as it is."""
        (kernel, overload), _ = self._choose(inputs)
        signature = kernel.signatures[overload]
        written = Memory(self._written(inputs))
        return [
            fitted(value, signature.parameters[each.position], written)
            if each.role == "read"
            else value
            for each, value in zip(self._kernel.inputs, inputs, strict=True)
        ]

    def _written(self, inputs: Sequence[Any]) -> list[torch.Tensor]:
        given = self._kernel.by_name(inputs)
        return [tensor for each in self._kernel.written for tensor in unpack(given[each.name])]


@cache
def _arguments_of(choice: Choice, names: tuple[str, ...]) -> Mapping[str, Any]:
    return {
        name: as_dtype(value) if isinstance(value, str) and not is_generic(value) else value
        for name, value in choice.export.arguments.items()
        if name in names
    }


def _default(choice: Choice, argument: Argument) -> Any:
    value = defaults.evaluate(choice.kernel, choice.overload, argument)
    if not isinstance(value, str):  # A device and a dtype come as text.
        return value
    if argument.type.startswith("device"):
        return torch.device(value)
    return as_dtype(value) if argument.type.startswith("dtype") else value


def _tensors_in(values: Sequence[Any]) -> list[torch.Tensor]:
    return [item for value in values for item in unpack(value) if isinstance(item, torch.Tensor)]


def _empty(shape: Sequence[Any], dtype: str, kind: str, inputs: Sequence[Any]) -> torch.Tensor:
    devices = (each.device for each in _tensors_in(inputs))
    device = next((one for one in devices if one.type in (kind, "meta")), kind)
    return torch.empty(shape, dtype=as_dtype(dtype), device=device)


def _device(inputs: Sequence[Any]) -> str | None:
    """The device to prefer, if no tensor settles it."""
    has_device = any(not each.is_meta for each in _tensors_in(inputs))
    return None if has_device else torch.get_default_device().type


def _is_recorded(inputs: Sequence[Any]) -> bool:
    """Whether this call is going into a graph that will run later."""
    return (
        torch.compiler.is_compiling()
        or torch._C._is_tracing()
        or get_proxy_mode() is not None
        or torch.fx.Proxy in map(type, inputs)
    )


def pack(made: Sequence[Any]) -> Any:
    return tuple(made) if len(made) > 1 else made[0] if made else None


def unpack(result: Any) -> tuple[Any, ...]:
    return (
        tuple(result) if isinstance(result, (tuple, list)) else () if result is None else (result,)
    )
