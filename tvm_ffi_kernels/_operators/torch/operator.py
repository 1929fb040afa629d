"""Registers a kernel with torch.library, and calls it as cheaply as the moment allows."""

from __future__ import annotations

import secrets
import threading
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
from torch.compiler import is_dynamo_compiling

from ... import _core
from ..backward import Backward
from ..base import Operator
from ..kernel import Kernel
from ..naming import Names, code_fingerprint, fingerprint
from .autograd import Recorder
from .launch import Launcher
from .schema import schema_of
from .vmap import map_examples

_NAMESPACE = "tfk"
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)
_PLAIN_TYPES = frozenset([torch.Tensor, torch.nn.Parameter])

# Nothing is ever unregistered: compiled graphs may still hold the name.
_library = torch.library.Library(_NAMESPACE, "FRAGMENT")
_names = Names()
_operators: dict[str, TorchOperator] = {}
_registering = threading.RLock()


def operator_for(kernel: Kernel, backward: Backward | None, batched: bool) -> TorchOperator:
    details: object = None
    identity = None
    if backward and backward.kernel:
        details, identity = fingerprint(backward.kernel), _core.entry_of(backward.kernel.function)
    elif backward:
        details, identity = code_fingerprint(backward.function), id(backward.function)
    with _registering:
        name = _names.claim(kernel, (details, batched), (_core.entry_of(kernel.function), identity))
        if name not in _operators:
            _operators[name] = TorchOperator(name, kernel, backward, batched)
        return _operators[name]


# torch.library's functions, opcheck among them, take a CustomOpDef and use its `_opoverload`.
class TorchOperator(Operator, torch.library.CustomOpDef):
    _framework = "torch"

    def __init__(self, name: str, kernel: Kernel, backward: Backward | None, batched: bool) -> None:
        super().__init__(kernel, backward, batched)
        self._namespace, self._name, self._schema = _NAMESPACE, name, schema_of(kernel)
        self._bind = kernel.bind
        self._launcher = Launcher(kernel)
        self._run = self._launcher.run
        self._tensors = [(i, e.optional) for i, e in enumerate(kernel.inputs) if e.role != "scalar"]
        self._floats = [(i, e.name) for i, e in enumerate(kernel.inputs) if "float" in e.type]
        self._opoverload = self._for_compiler = self._define(name)
        self._register()
        if backward and not backward.kernel:
            # torch's disk cache keeps a traced backward under the forward graph's text, and no
            # digest can cover all that a Python function reaches. A name of this process alone
            # misses that cache; it decomposes at once, so inductor's own cache still serves.
            alias = f"{name}_{secrets.token_hex(8)}"
            self._for_compiler = self._define(alias)
            _library.impl(alias, self._opoverload, "CompositeImplicitAutograd")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs = self._bind(*args, **kwargs)
        if is_dynamo_compiling():
            # Not is_exporting(), which older dynamos take to be true under torch.compile too.
            exporting = torch.compiler._is_exporting_flag
            return self._dispatch(self._opoverload if exporting else self._for_compiler, inputs)
        if (
            _len_torch_dispatch_stack()
            or _is_torch_function_mode_enabled()
            or _are_functorch_transforms_active()
            or _is_tracing()
            or profiler._is_profiler_enabled
            or forward_ad._current_level >= 0
        ):
            return self._dispatch(self._opoverload, inputs)
        for i, optional in self._tensors:
            tensor = inputs[i]
            if type(tensor) in _PLAIN_TYPES:
                if tensor.requires_grad and is_grad_enabled():
                    return self._dispatch(self._opoverload, inputs)
            elif not (optional and tensor is None):
                return self._dispatch(self._opoverload, inputs)
        # Nothing is watching, so the dispatcher would only cost time.
        try:
            return self._run(inputs)
        except BufferError:
            pass  # A meta tensor, or a lazily conjugated one: the dispatcher deals with those.
        return self._dispatch(self._opoverload, inputs)

    def _dispatch(self, overload: Any, inputs: tuple[Any, ...]) -> Any:
        for i, name in self._floats:
            # The dispatcher would take its value, and drop its gradient.
            if isinstance(inputs[i], torch.Tensor):
                raise TypeError(f"{self.__name__}(): {name} must be float, got Tensor")
        return overload(*inputs)

    def _refuse_change(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self.__name__} takes all of its behaviour from the arguments of op()")

    # A direct call would bypass whatever these added.
    register_autocast = register_autograd = register_fake = register_kernel = _refuse_change
    register_torch_dispatch = register_vmap = set_kernel_enabled = _refuse_change

    def _define(self, name: str) -> Any:
        _library.define(name + self._schema, tags=_TAGS)
        return getattr(getattr(torch.ops, _NAMESPACE), name).default

    def _register(self) -> None:
        kernel, backward, overload = self._kernel, self._backward, self._opoverload
        backward_kernel = backward and backward.kernel
        gradients = operator_for(backward_kernel, None, self._batched) if backward_kernel else None

        def run(*inputs: Any) -> Any:
            with torch.no_grad():
                return self._run(kernel.bind(*inputs))

        def vmap(info: Any, axes: Any, *inputs: Any) -> Any:
            return map_examples(kernel, overload, self._batched, info.batch_size, axes, inputs)

        recorder = Recorder(kernel, overload, backward, gradients)
        _library.impl(self._name, run, "CompositeExplicitAutograd")
        _library.impl(self._name, recorder, "Autograd", with_keyset=True)
        torch.library.register_fake(overload, self._launcher.fake, lib=_library)
        torch.library.register_vmap(overload, vmap, lib=_library)
