"""A kernel as a torch operator, which skips the dispatcher when nothing needs to see the call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from operator import index
from typing import Any, NoReturn

import torch
from torch import is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad, profiler
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.overrides import is_tensor_like

from ... import _core
from ..._runtime.exports import Value
from ..._runtime.refusals import may_retry
from .. import defaults, old_names
from ..backward import Backward
from ..base import Operator
from ..kernel import Kernel
from ..naming import name_of
from . import direct, registry
from .autocast import casting
from .autograd import Recorder
from .launch import PLAIN_TYPES, Launcher, pack, unpack
from .outputs import check_in_graph
from .schema import Schema, template_note
from .vmap import map_examples

_PLAIN_TYPES = frozenset(PLAIN_TYPES)

_entries: dict[str, registry.Entry] = {}
_operators: dict[tuple[str, object, object], TorchOperator] = {}


def operator_for(
    kernel: Kernel, backward: Backward | None, batched: bool, autocast: torch.dtype | None = None
) -> TorchOperator:
    name = name_of(kernel, backward, batched, autocast)
    function = backward and backward.function
    key = name, _identity(kernel.function), _identity(function)
    with registry.registering:
        if name not in _entries:
            _entries[name] = registry.Entry(name, kernel, casts=autocast is not None)
        if key not in _operators:
            _operators[key] = TorchOperator(_entries[name], kernel, backward, batched, autocast)
        return _operators[key]


def _identity(function: object) -> object:
    """Two tuned functions may share their code, and not their results."""
    if not isinstance(function, _core.Function):
        return id(function)
    return function._tuner or _core.entry_of(function)


def _constant(value: Any) -> Any:
    """An instance is built for one value, so a graph is specialised to a symbolic one."""
    if type(value) in (bool, torch.SymBool):  # Dynamo gives a symbolic value the plain type.
        return True if value else False  # noqa: SIM210, as dynamo's bool() adds no guard
    return index(value) if type(value) in (int, torch.SymInt) else value


def _is_one_value(value: Any) -> bool:
    """An array or a number. fx's stand-in for a list has every attribute, but its type has not."""
    return isinstance(value, (int, float)) or hasattr(type(value), "__dlpack__")


def _kind(value: Any) -> str:
    return "None" if value is None else type(value).__name__


def _is_plain_list(value: Any) -> bool:
    """Whether it is a list of ordinary tensors that autograd need not follow."""
    return (
        type(value) in (list, tuple)
        and _PLAIN_TYPES.issuperset(map(type, value))
        and not (is_grad_enabled() and any(each.requires_grad for each in value))
    )


# torch.library's functions, opcheck among them, take a CustomOpDef and use its `_opoverload`.
class TorchOperator(Operator, torch.library.CustomOpDef):
    _framework = "torch"
    _constant_types = (*Operator._constant_types, torch.dtype)

    def __init__(
        self,
        entry: registry.Entry,
        kernel: Kernel,
        backward: Backward | None,
        batched: bool,
        autocast: torch.dtype | None,
    ) -> None:
        super().__init__(kernel, backward, batched)
        self._autocast = autocast
        self._copy: int = len(entry.copies)
        self._namespace, self._name = registry.NAMESPACE, entry.name
        self._bind = kernel.bind
        self._tensors = [
            (i, e.optional, e.is_list) for i, e in enumerate(kernel.inputs) if e.role != "scalar"
        ]
        self._lists = [
            (i, e) for i, e in enumerate(kernel.inputs) if e.is_list and e.role != "scalar"
        ]
        self._floats = [(i, e.name) for i, e in enumerate(kernel.inputs) if "float" in e.type]
        self._default_sizes = [kernel.inputs.index(each) for each in kernel.default_sizes]
        self._tuple_size = len(kernel.returned) * kernel.returns_tuple
        self._opoverload = self._for_compiler = entry.overload

        backward_kernel = backward and backward.kernel
        self._gradients = operator_for(backward_kernel, None, batched) if backward_kernel else None
        # torch's disk cache keeps a traced backward under the forward graph's text. That text
        # shows neither all that a Python function reaches, nor which copy of a kernel is called.
        if backward and (not self._gradients or self._gradients._copy != self._copy):
            self._for_compiler = entry.uncached_alias()

        self._prepare()
        entry.copies.append(self._rules)
        if not autocast and (old_name := old_names.in_torch(kernel, backward, batched)):
            registry.add_old_name(old_name, kernel, partial(self._dispatch, entry.overload))

    def _prepare(self) -> None:
        kernel, autocast, overload = self._kernel, self._autocast, self._opoverload
        schema, launcher = Schema(kernel, self._copy), Launcher(kernel)
        self._schema, self._encode = schema.text, schema.encode
        self._run = casting(kernel, autocast, launcher.run)
        # A default belongs to an overload, which the dtypes after the cast choose.
        sized = partial(launcher.with_defaults, wanted=kernel.default_sizes, for_graph=True)
        self._with_default_sizes = casting(kernel, autocast, sized)
        self._contested = [
            f"{kernel.name}(): {e.name}" for e in kernel.outputs if launcher.has_rivals
        ]
        call = partial(self._dispatch, overload)
        recorder = Recorder(
            kernel, launcher, overload, schema, self._backward, self._gradients, bool(autocast)
        )
        self._direct = direct.call_for(launcher, recorder, autocast, self._variants)
        self._rules: registry.Rules = registry.Rules(
            launcher.run_dispatched,
            launcher.fake,
            recorder,
            partial(map_examples, kernel, call, self._batched),
            launcher.check,
            casting(kernel, autocast, call),
            lambda keywords: self._variant(keywords)._rules,
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Dynamo traces this. Python itself comes here only if `_direct` declines the call."""
        if kwargs and not self._keywords.isdisjoint(kwargs):
            if is_dynamo_compiling():
                return self._trace_with_keywords(args, kwargs)
            return self._take_keywords(kwargs)(*args, **kwargs)
        inputs: Sequence[Any] = self._bind(*args, **kwargs)
        if is_dynamo_compiling():
            return self._dispatch_in_dynamo(inputs)
        if (
            _len_torch_dispatch_stack()
            or _is_torch_function_mode_enabled()
            or _are_functorch_transforms_active()
            or _is_tracing()
            or profiler._is_profiler_enabled
            or forward_ad._current_level >= 0
        ):
            return self._dispatch_eagerly(inputs)
        for i, optional, is_list in self._tensors:
            tensor = inputs[i]
            if type(tensor) in _PLAIN_TYPES:
                if is_list or (tensor.requires_grad and is_grad_enabled()):
                    return self._dispatch_eagerly(inputs)
            elif not (optional if tensor is None else is_list and _is_plain_list(tensor)):
                return self._dispatch_eagerly(inputs)
        # No tracer, mode or gradient needs this call, so the dispatcher would only cost time.
        try:
            return self._run(inputs)
        except BufferError as error:
            # The dispatcher can take a meta or lazily negated tensor that the bare call refuses.
            # Any other BufferError may be the kernel's own, and a kernel must not run twice.
            if not may_retry(error):
                raise
        return self._dispatch_eagerly(inputs)

    def _values_of(self, kwargs: Mapping[str, Any]) -> dict[str, Value]:
        return super()._values_of({name: _constant(value) for name, value in kwargs.items()})

    def _trace_with_keywords(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        others = {name: value for name, value in kwargs.items() if name not in self._keywords}
        given = {name: _constant(value) for name, value in kwargs.items() if name not in others}
        return self._dispatch_in_dynamo(self._bind(*args, **others), self._traced_note(**given))

    def _dispatch_in_dynamo(self, inputs: Sequence[Any], note: str = "") -> Any:
        self._check_lists(inputs)
        inputs = list(inputs)
        for i in self._default_sizes:
            if inputs[i] is _core.OMITTED:
                inputs[i] = defaults.Assumed(self._traced_default(i))
        # Not is_exporting(), which older dynamos take to be true under torch.compile too.
        overload = self._opoverload if torch.compiler._is_exporting_flag else self._for_compiler
        return self._nested(self._dispatch(overload, inputs, note))

    def _dispatch_eagerly(self, inputs: Sequence[Any]) -> Any:
        if self._lists:
            self._check_lists(inputs)
        if self._default_sizes:
            inputs = self._with_default_sizes(inputs)
        return self._nested(self._dispatch(self._opoverload, inputs))

    def _check_lists(self, inputs: Sequence[Any]) -> None:
        """The dispatcher takes any iterable, even a tensor, and does not say which item is bad."""
        for place, each in self._lists:
            value, subject = inputs[place], f"{self.__name__}(): {each.name}"
            if isinstance(value, (list, tuple)):
                for i, item in enumerate(value):
                    if not isinstance(item, torch.Tensor) and not is_tensor_like(item):
                        raise TypeError(f"{subject}[{i}] must be a torch tensor, got {_kind(item)}")
            elif not each.optional if value is None else _is_one_value(value):
                raise TypeError(f"{subject} must be a list of tensors, got {_kind(value)}")

    def _nested(self, result: Any) -> Any:
        """A schema's results are flat, but a tuple that the kernel returns is one of the call's."""
        if not self._tuple_size:
            return result
        flat = unpack(result)
        return pack([flat[: self._tuple_size], *flat[self._tuple_size :]])

    def _traced_default(self, place: int) -> Any:
        return defaults.shared(self._kernel, self._kernel.inputs[place])

    def _traced_note(self, /, **keywords: Any) -> str:
        return template_note(self._values_of(keywords))

    # Dynamo calls these, and traces neither. assume_constant_result would import dynamo, slowly.
    _traced_default._dynamo_marked_constant = True  # type: ignore[attr-defined]
    _traced_note._dynamo_marked_constant = True  # type: ignore[attr-defined]

    def _dispatch(self, overload: Any, inputs: Sequence[Any], note: str = "") -> Any:
        for i, name in self._floats:
            # The dispatcher would take its value, and drop its gradient.
            if isinstance(inputs[i], torch.Tensor):
                raise TypeError(f"{self.__name__}(): {name} must be float, got Tensor")
        result = overload(*self._encode(inputs, note=note))
        if self._contested and is_compiling():
            for subject, each in zip(self._contested, unpack(result), strict=True):
                check_in_graph(subject, each, each.dtype, each.shape)
        return result

    def _refuse_change(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self.__name__} takes all of its behaviour from the arguments of op()")

    # A call that skips the dispatcher would also skip whatever these registered.
    register_autocast = register_autograd = register_fake = register_kernel = _refuse_change
    register_torch_dispatch = register_vmap = set_kernel_enabled = _refuse_change


direct.install(TorchOperator)
