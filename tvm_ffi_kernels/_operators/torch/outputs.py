"""Refuses an output that is not what a graph was traced with, since the graph would misread it.

That takes two checks. Dynamo's and export's graphs hold a call of `check_in_graph`. A compiler's
lose that call, so autograd notes the traced overload in the operator's own (see schema.py).
"""

from collections.abc import Sequence
from typing import Any

import torch

from ..shapes import differ


def check(subject: str, output: torch.Tensor, dtype: torch.dtype, shape: Sequence[Any]) -> None:
    if output.dtype != dtype or output.ndim != len(shape) or any(map(differ, output.shape, shape)):
        raise RuntimeError(
            f"{subject} is {_described(output.dtype, output.shape)}, but was traced as "
            f"{_described(dtype, shape)}, from another overload; export each overload under a "
            "name of its own"
        )


def _described(dtype: torch.dtype, shape: Sequence[Any]) -> str:
    return f"{str(dtype).removeprefix('torch.')} with shape {tuple(shape)}"


_library = torch.library.Library("tfk", "FRAGMENT")
_library.define("check_output(str subject, Tensor output, ScalarType dtype, SymInt[] shape) -> ()")
_library.impl("check_output", check, "CompositeImplicitAutograd")
_library.impl("check_output", check, "FuncTorchBatchedDecomposition")

check_in_graph: Any = torch.fx.node.has_side_effect(torch.ops.tfk.check_output.default)
