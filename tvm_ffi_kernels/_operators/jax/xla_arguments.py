"""A call's arguments as the text that csrc/python/xla_call.cc reads.

A value is a letter and then hexadecimal numbers, each ended by a dot:

    I operand.alignment.    O result.alignment.    V tag.mark.payload.
    S size.byte.byte...     L count.value value...    D overload.position.value

D is a default as it was when traced, which the handler evaluates again and compares.
"""

import operator
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import OMITTED
from ..._errors import Refusal
from ..._runtime.producers.routes import device_value, dtype_value
from ..._values import Device
from ..kernel import NUMBER, Argument

# The handler's name carries the version of this format.
TARGET = "tvm_ffi_kernels_v1"

_NONE, _INT, _FLOAT = 0, 1, 3
_OMITTED_MARK = 1


def _text(letter: str, *numbers: int) -> str:
    return letter + "".join(f"{number:x}." for number in numbers)


NONE = _text("V", _NONE, 0, 0)


def buffer(index: int, is_result: bool, alignment: int) -> str:
    return _text("O" if is_result else "I", index, alignment)


def sequence(items: Sequence[str]) -> str:
    return _text("L", len(items)) + "".join(items)


def assumed(overload: int, argument: Argument, text: str) -> str:
    return _text("D", overload, argument.position) + text


def scalar(function: str, argument: Argument, value: Any) -> str:
    if value is OMITTED:
        return _text("V", _NONE, _OMITTED_MARK, 0)
    if value is None and argument.optional:
        return NONE
    kind = argument.type.removesuffix(" | None")
    try:
        if argument.is_list:
            return sequence([_item(kind[len("list[") : -1], item) for item in value])
        return _item(kind, value)
    except Refusal as refusal:
        raise refusal.kind(f"{function}(): {argument.name} {refusal.reason}") from None
    except TypeError:
        raise TypeError(
            f"{function}(): {argument.name} must be {kind}, got {type(value).__name__}"
        ) from None


def _item(kind: str, value: Any) -> str:
    if kind == "str":
        encoded = str.encode(value)
        return _text("S", len(encoded), *encoded)
    if kind == "float" or (kind == NUMBER and not isinstance(value, int | np.integer | np.bool_)):
        # Unlike float(), this takes no str.
        return _text("V", _FLOAT, 0, int.from_bytes(struct.pack(">d", value * 1.0)))
    if kind in ("dtype", "device"):
        tag, payload = _dtype(value) if kind == "dtype" else _device(value)
        return _text("V", tag, 0, payload)
    number = int(value) if isinstance(value, np.bool_) else operator.index(value)
    if not -(2**63) <= number < 2**64:
        raise Refusal(OverflowError, "is an integer that does not fit in 64 bits")
    return _text("V", _INT, number >= 2**63, number % 2**64)


def _dtype(value: Any) -> tuple[int, int]:
    return dtype_value(value if isinstance(value, str) else np.dtype(value).name)


def _device(value: Any) -> tuple[int, int]:
    if not isinstance(value, str):
        raise Refusal(TypeError, 'must be the name of a device, such as "cuda:0"')
    return device_value(Device(value).type, Device(value).id)
