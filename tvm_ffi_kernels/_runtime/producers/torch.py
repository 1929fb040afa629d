"""torch tensors, dtypes and devices."""

from functools import cache, partial
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils.dlpack import to_dlpack

from ... import _core
from ..._errors import Refusal
from ..._values import Device, DType
from .routes import Adapter, Converter, Route, Tagged, device_value, dtype_value, refuser
from .torch_layout import find_cpu_allocator, find_layout

_USE_AN_OPERATOR = "make an operator with tvm_ffi_kernels.torch.op"
_SUB_BYTE = {f"int{bits}" for bits in range(1, 8)}


def torch_dtype(name: DType) -> torch.dtype:
    dtype = getattr(torch, name.replace("fnx2", "fn_x2"), None)
    # torch's int4 and its like take a byte each, and DLPack's are packed.
    if not isinstance(dtype, torch.dtype) or name.removeprefix("u") in _SUB_BYTE:
        raise Refusal(TypeError, f"is {name}, which torch does not have")
    return dtype


def _is_narrow_float(dtype: torch.dtype) -> bool:
    """The DLPack of torch 2.9 has none of these, so they cross it as bytes."""
    return dtype.is_floating_point and dtype.itemsize == 1


class _Tensors(Adapter):
    holds_cpu = holds_cuda = has_streams = True

    def __init__(self) -> None:
        super().__init__(Route.TORCH)
        self.exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)

    def natives(self) -> tuple[object, ...]:
        """What csrc/python/torch.cc calls and reads."""
        return (
            torch.Tensor,
            torch.nn.Parameter,
            torch.is_grad_enabled,
            vars(forward_ad),
            torch.empty_like,
            torch.autograd.graph.increment_version,
            find_layout(),
        )

    def export(self, tensor: torch.Tensor) -> tuple[object, int]:
        """For torch 2.9, which has no exchange table: a capsule, and a dtype to relabel it with."""
        if _is_narrow_float(tensor.dtype):
            return to_dlpack(tensor.view(torch.uint8)), _DTYPE.convert(tensor.dtype)[1]
        return to_dlpack(tensor), 0

    def allocator(self, dtype: DType, device: Device) -> object:
        """`torch.empty` for these, a proved shortcut past the dispatcher or None, and the dtype."""
        element = torch_dtype(dtype)
        empty = partial(torch.empty, dtype=element, device=torch.device(device))
        return empty, find_cpu_allocator(element) if device == "cpu" else None, element

    def wrap(self, tensor: _core.Tensor) -> Any:
        dtype = torch_dtype(tensor.dtype)
        # torch would abort the process.
        if any(stride < 0 for stride in tensor.strides):
            raise Refusal(ValueError, "has a negative stride, which torch does not allow")
        if _is_narrow_float(dtype):
            return torch.from_dlpack(tensor._view_as(dtype_value("uint8")[1])).view(dtype)
        return torch.from_dlpack(tensor)

    def stream(self, device_index: int) -> int:
        if not torch.cuda.is_initialized():
            return 0
        return torch._C._cuda_getCurrentRawStream(device_index)

    def device(self) -> int:
        return torch.cuda.current_device()

    def refuse_dual(self, tensor: torch.Tensor) -> None:
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise Refusal(
                RuntimeError, "carries a forward-mode tangent, which would be lost; pass its primal"
            )


def _device_value(device: torch.device) -> Tagged:
    if device.type == "cuda" and device.index is None:
        return device_value("cuda", torch.cuda.current_device())
    return device_value(device.type, device.index or 0)


_TENSORS = _Tensors()
_DTYPE = Converter(cache(lambda dtype: dtype_value(str(dtype).removeprefix("torch."))))
_DEVICE = Converter(_device_value)
_WRAPPER = refuser(
    "is a {type}, whose values are not in a buffer of its own; pass the plain tensor inside it, "
    f"or {_USE_AN_OPERATOR}"
)
_PROXY = refuser(f"is being traced by torch, so it has no value; {_USE_AN_OPERATOR}")


def adapter_for(cls: type) -> Adapter | None:
    if issubclass(cls, torch.Tensor):
        plain = cls.__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        return _TENSORS if plain else _WRAPPER
    if issubclass(cls, torch.dtype):
        return _DTYPE
    if issubclass(cls, torch.fx.Proxy):
        return _PROXY
    return _DEVICE if issubclass(cls, torch.device) else None


def current_stream(device_index: int) -> int:
    return _TENSORS.stream(device_index)


def explain(value: object) -> str | None:
    if not isinstance(value, torch.Tensor):
        return None
    if torch._C._functorch.is_functorch_wrapped_tensor(value):
        return f"is inside a torch.func transform; {_USE_AN_OPERATOR}"
    if value.is_nested:
        return "is a nested tensor; pass its values and offsets"
    if value.layout != torch.strided:
        return f"has the layout {value.layout}; call .to_dense()"
    if value.is_quantized:
        return "is quantized; call .dequantize() or .int_repr()"
    if value.is_meta:
        return "is on the meta device, so it has no memory; pass a tensor that holds data"
    return None
