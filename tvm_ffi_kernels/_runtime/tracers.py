"""What a bare kernel does under torch tracers that pass it ordinary tensors."""

import sys
from collections.abc import Callable
from typing import Any

_USE_AN_OPERATOR = "make an operator with tvm_ffi_kernels.torch.op"


def traceable_call(native_call: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel's `__call__` attribute. Python itself calls natively; torch.compile reads this."""

    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if dynamo := sys.modules.get("torch._dynamo"):
            dynamo.graph_break(msg=f"a bare kernel cannot be in a graph; {_USE_AN_OPERATOR}")
        return native_call(self, *args, **kwargs)

    return __call__


def tracing_keys(read_keys: Callable[[], tuple[int, int]]) -> int:
    """The bits that may be included while torch traces, or 0 if `read_keys` fails this check.

    It gives the thread's included keys and its excluded ones.
    """
    native = sys.modules["torch"]._C
    keys = [native._dispatch_key_parse(name) for name in ("Python", "PreDispatch", "Tracer")]
    bits = [native.DispatchKeySet(key).raw_repr() for key in keys]
    for key, bit in zip(keys, bits, strict=True):
        with native._IncludeDispatchKeyGuard(key):
            if not read_keys()[0] & bit:
                return 0
        with native._ExcludeDispatchKeyGuard(native.DispatchKeySet(key)):
            if not read_keys()[1] & bit:
                return 0
    return sum(bits)


def refuse_recording() -> None:
    """These tracers pass real tensors, and would record a kernel's result as a constant."""
    import torch
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    from .._errors import Refusal

    if torch._C._is_tracing() or get_proxy_mode() is not None:
        raise Refusal(
            RuntimeError,
            f"is being traced by torch, which would miss this call; {_USE_AN_OPERATOR}",
        )
