"""Arguments and results that are not tensors."""

import ctypes
import enum
import math

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

RANGES = {"int8": np.int8, "int32": np.int32, "int64": np.int64, "uint16": np.uint16}
RANGES |= {"uint64": np.uint64, "mode": np.uint8}

leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**64 - 1),
    st.floats(allow_nan=False),
    st.text(),
    st.binary(),
)


@given(value=st.recursive(leaves, lambda items: st.lists(items, max_size=4).map(tuple)))
def test_any_value_comes_back_as_it_went(plain, value):
    assert repr(plain.any(value)) == repr(value)


@pytest.mark.parametrize("name", RANGES)
def test_integers_are_taken_to_the_ends_of_their_range_and_no_further(plain, name):
    limits = np.iinfo(RANGES[name])
    assert [plain[name](limits.min), plain[name](limits.max)] == [limits.min, limits.max]
    for outside in (limits.min - 1, limits.max + 1):
        with pytest.raises(OverflowError, match=rf"^{name}\(\): value is "):
            plain[name](outside)


class Level(enum.IntEnum):
    HIGH = 3


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("int32", True, 1),
        ("int32", np.int8(-3), -3),
        ("int32", Level.HIGH, 3),
        ("uint64", np.uint64(2**64 - 1), 2**64 - 1),
        ("boolean", 5, True),
        ("boolean", np.False_, False),
        ("float64", 3, 3.0),
        ("float64", 2**63, 2.0**63),
        ("float64", np.float32(0.5), 0.5),
        ("float64", ml_dtypes.bfloat16(1.5), 1.5),
        ("float32", math.inf, math.inf),
        ("string", "naïve\0", "naïve\0"),
        ("string", "", ""),
        ("std_string", b"raw", "raw"),
        ("c_string", np.str_("text"), "text"),
        ("any", bytearray(b"ab"), b"ab"),
        ("optional", None, None),
        ("optional", 4, 4),
        ("pointer", None, None),
        ("nested", [[1, 2], (), torch.Size([3])], ((1, 2), (), (3,))),
        ("pair", (1, "b"), (1, "b")),
        ("std_tuple", [2, ["a", "b"]], (2.0, ("a", "b"))),
    ],
)
def test_conversions(plain, name, value, expected):
    result = plain[name](value)
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ("int8x4", "int8x4"),
        (torch.bfloat16, "bfloat16"),
        (torch.bool, "bool"),
        (torch.float4_e2m1fn_x2, "float4_e2m1fnx2"),
        (np.float32, "float32"),
        (np.dtype("complex128"), "complex128"),
        (ml_dtypes.float8_e5m2, "float8_e5m2"),
        (jnp.float16, "float16"),
    ],
)
def test_dtypes(plain, value, name):
    assert plain.dtype(value) == plain.dtype(plain.dtype(value)) == name


def test_devices(plain):
    device = plain.device(torch.device("cuda:3"))
    assert (device, device.type, device.id) == ("cuda:3", "cuda", 3)
    assert plain.device(device) == device
    assert plain.device(torch.device("cpu")) == plain.device(jax.devices("cpu")[0]) == "cpu"


def test_pointers(plain):
    assert plain.pointer(ctypes.c_void_p(4096)).value == 4096


def nest(depth):
    return [nest(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("name", "arguments", "error", "text"),
    [
        ("int32", (1.0,), TypeError, "value must be int, got float"),
        ("int32", (2**31,), OverflowError, "value is 2147483648, which is out of range for int32"),
        ("int64", (2**70,), OverflowError, "value is an integer that does not fit in 64 bits"),
        ("float32", (1e39,), OverflowError, "value is 1e+39, which is out of range for float32"),
        ("int32", (), TypeError, "value is missing; it must be int"),
        ("int32", (1, 2), TypeError, "takes 1 argument, got 2"),
        ("add_one", (None, 1), TypeError, "x must be a tensor, got None"),
        ("nested", ([[1], [2, "a"]],), TypeError, 'value[1][1] must be int, got the str "a"'),
        ("pair", ([1],), TypeError, "value must be tuple[int, str], got a sequence of 1"),
        ("c_string", ("a\0b",), TypeError, "value must be a str with no NUL in it, got the str"),
        ("string", ("\udc80",), ValueError, "value cannot be passed: 'utf-8' codec"),
        ("dtype", ("flaot32",), TypeError, "value must be a dtype or the name of one, got the"),
        ("dtype", (np.dtype(">f4"),), TypeError, "value is a byte-swapped dtype"),
        ("dtype", (dict,), TypeError, "value is the class dict, which is no dtype"),
        ("device", (torch.device("meta"),), ValueError, "value is a meta device"),
        ("any", ({1},), TypeError, "value has the type set, which a kernel cannot take; pass"),
        ("any", (1j,), TypeError, "value has the type complex"),
        ("float64", (np.complex64(1),), TypeError, "value is a numpy complex64"),
        ("int64", (np.timedelta64(1, "s"),), TypeError, "value is a numpy timedelta64"),
        ("any", (nest(33),), ValueError, "value is nested more than 32 deep; flatten it"),
        ("total_numel", ([1], None), TypeError, "argument 1[0] must be a tensor, got int"),
    ],
)
def test_refusals(plain, name, arguments, error, text):
    with pytest.raises(error) as raised:
        plain[name](*arguments)
    assert str(raised.value).startswith(f"{name}(): {text}")


def test_nesting_to_the_limit_and_a_list_that_holds_itself(plain):
    assert str(plain.any(nest(32))).count("(") == 32
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="nested more than 32 deep"):
        plain.any(endless)


def test_list_that_an_item_empties_is_passed_whole(plain):
    class Emptying:
        def __index__(self):
            items.clear()
            return 1

    items = [Emptying(), 2, 3]
    assert plain.any(items) == (1, 2, 3)


def test_more_types_than_the_route_table_holds(plain):
    assert [plain.int32(type("N", (int,), {})(i)) for i in range(1200)] == list(range(1200))
