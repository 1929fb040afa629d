"""Works around an inductor bug that would send an operator's writes to the wrong offset.

A written view, such as `cache[layer]`, is rebuilt from its base and its storage offset. With
dynamic shapes that offset is a `sym_storage_offset` node, which inductor (2.13) has no lowering
for, and takes to be 0. torch's own custom operators suffer from it too.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes


def protect_offsets(written: Iterable[torch.Tensor]) -> None:
    if any(isinstance(tensor.storage_offset(), torch.SymInt) for tensor in written):
        _lower_storage_offsets()


@cache
def _lower_storage_offsets() -> None:
    with _disable_current_modes():
        from torch._inductor.lowering import fallbacks, lowerings, register_lowering
        from torch._inductor.virtualized import V

    def traced_offset(tensor: Any) -> Any:
        offset = V.graph.current_node.meta["val"]
        return offset.node.expr if isinstance(offset, torch.SymInt) else offset

    target = torch.ops.aten.sym_storage_offset.default
    # An earlier compilation may have left the faulty fallback in place.
    if target not in lowerings or target in fallbacks:
        fallbacks.discard(target)
        register_lowering(target)(traced_offset)
