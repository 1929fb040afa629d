"""Makes sure that the tensors which a kernel returns are the caller's alone.

A compiler takes an operator's result for fresh memory, and reuses it in place. So one that C++
keeps, or returns twice, is copied.
"""

from collections.abc import Callable
from sys import getrefcount
from typing import Any

import torch

from .. import results
from ..kernel import Kernel


def unshared(kernel: Kernel, function: Callable[..., Any]) -> Callable[..., Any]:
    has_outs = any(each.access == "out" for each in kernel.parameters)
    is_unseen = results.are_unseen(kernel.function)

    def call(*arguments: Any) -> Any:
        # References are counted, so nothing but these lists may hold a tensor.
        items = [function(*arguments)]
        is_packed = has_outs and type(items[0]) is tuple
        items = list(items[0]) if is_packed else items
        if type(items[0]) is tuple:
            tensors = list(items.pop(0))
            for i in range(len(tensors)):
                _copy_if_shared(tensors, i)
            items.insert(0, tuple(tensors))
        else:
            _copy_if_shared(items, 0)
        if items[0] is not None or not is_unseen:  # An unseen instance may return nothing.
            refuse_null(kernel, items[0])
        return tuple(items) if is_packed else items[0]

    return call


def _copy_if_shared(items: list[Any], i: int) -> None:
    # C++ holds a reference to a tensor that this call allocated. Memory from an earlier call, or
    # from another thread, comes through DLPack, and such storage cannot be resized.
    if isinstance(items[i], torch.Tensor) and (
        getrefcount(items[i]) > 2 or not items[i].untyped_storage().resizable()
    ):
        items[i] = items[i].clone()


def refuse_null(kernel: Kernel, result: Any) -> None:
    tensors = result if type(result) is tuple else (result,)
    for each, tensor in zip(kernel.returned, tensors, strict=False):
        if tensor is None:
            raise ValueError(
                f"{kernel.name}(): {each.name} is a tfk::Owned with no memory, but an operator "
                "must return a tensor; return one of size 0 from tfk::empty"
            )
