"""Each name means what it means in torch."""

import gc
import itertools
import math
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad


def grid(*shape, dtype=torch.float32):
    return torch.arange(math.prod(shape)).reshape(shape).to(dtype)


LAYOUTS = {
    "dense": lambda: grid(2, 3),
    "transposed": lambda: grid(2, 3, dtype=torch.float16).t(),
    "channels last": lambda: grid(2, 3, 2, 2).to(memory_format=torch.channels_last),
    "with gaps": lambda: grid(4, 6, dtype=torch.int64)[1:, ::2],
    "permuted with gaps": lambda: grid(4, 6, dtype=torch.bfloat16).t()[::2],
    "expanded": lambda: grid(3).expand(2, 3),
    "odd stride of one": lambda: grid(3, 1).t(),
    "empty": lambda: grid(3, 0),
    "scalar": lambda: torch.tensor(True),
    "complex": lambda: grid(2, 2, dtype=torch.complex64),
    "large": lambda: grid(300, 300),
    "bytes with gaps": lambda: grid(2, 3, 4, dtype=torch.uint8)[:, ::2].permute(2, 0, 1),
    "wide items with gaps": lambda: grid(2, 4, dtype=torch.complex128)[:, ::2],
    "parameter": lambda: torch.nn.Parameter(grid(2, 3).t(), requires_grad=False),
    "needs grad": lambda: grid(2, 3).requires_grad_(),
}
DENSE = {"memory_format": torch.contiguous_format}
WAYS = {
    "empty": lambda x: torch.empty(x.shape, dtype=x.dtype),
    "empty_like": torch.empty_like,
    "zeros": lambda x: torch.zeros(x.shape, dtype=x.dtype),
    "zeros_like": torch.zeros_like,
    "ones": lambda x: torch.ones(x.shape, dtype=x.dtype),
    "ones_like": torch.ones_like,
    "full": lambda x: torch.full(x.shape, 3, dtype=x.dtype),
    "full_like": lambda x: torch.full_like(x, 3),
    "int_like": lambda x: torch.zeros_like(x, dtype=torch.int32),
    "dense_like": lambda x: torch.zeros_like(x, **DENSE),
    "new_zeros": lambda x: x.new_zeros(x.numel(), 2),
    "new_full": lambda x: torch.ones(2, dtype=torch.uint8),
    "clone": lambda x: x.clone(),
    "dense_clone": lambda x: x.clone(**DENSE),
    "contiguous": lambda x: x.contiguous(),
    "to_double": lambda x: x.double(),
    "to_itself": lambda x: x,
    "to_copy": lambda x: x.to(x.dtype, copy=True),
    "cpu": lambda x: x,
    "copy_": lambda x: torch.empty(x.shape, dtype=torch.float64).copy_(x),
    "reshape": lambda x: x.reshape(-1),
    "view": lambda x: x.view(-1),
    "flatten": lambda x: x.flatten(),
    "unsqueeze": lambda x: x.unsqueeze(0).expand_as(x.unsqueeze(0)).squeeze(),
    "transpose": lambda x: x.transpose(0, -1),
    "slice": lambda x: torch.ops.aten.slice(x, -1, 1),
    "open_slice": lambda x: torch.ops.aten.slice(torch.ops.aten.slice(x, -1, 1), 0, None, 2),
    "open_format": lambda x: torch.zeros_like(x.clone()),
    "no_format": lambda x: torch.zeros(1, 2, 2, 2),
    "no_grad": lambda x: x.new_ones(1),
    "narrow": lambda x: x.narrow(0, 0, 1),
    "index": lambda x: x.select(0, -1),
    "permute": lambda x: x.t().permute(1, 0).reshape_as(x),
    "bits": lambda x: x.view(torch.int16),
    "type_as": lambda x: x.to(torch.int8),
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "detach": lambda x: x.detach(),
}


def outcome(make, x, has_values):
    try:
        y = make(x)
    except (RuntimeError, IndexError) as error:
        return type(error)
    shares = y.numel() and y.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
    facts = (y.shape, y.stride(), y.dtype, y.requires_grad, type(y), y is x, shares)
    return facts, y.tolist() if has_values else None


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize("how", WAYS)
def test_new_tensors_and_views_are_torchs(program, how):
    for name, layout in LAYOUTS.items():
        x, has_values = layout(), not how.startswith("empty")
        made = outcome(lambda x: program.make(how, x), x, has_values)
        assert made == outcome(WAYS[how], x, has_values), name


def test_zeros_clears_memory_that_was_used(program):
    for size in (100, 100_000):
        torch.ones(size)
        assert not program.make("zeros", torch.empty(size)).any()


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_tensor_describes_itself(program, layout):
    x = layout()
    assert program.describe(x) == (
        *(x.dim(), x.numel(), list(x.shape), list(x.stride()), x.is_contiguous()),
        *(x.element_size(), x.is_floating_point(), False, x.storage_offset()),
        *(x.requires_grad, x.dtype, x.device, -1),
    )


def test_an_undefined_tensor_describes_itself(program):
    assert program.describe_undefined() == (False, 1, 0, False, [0], None)


def test_sizes_dtypes_and_devices_print(program):
    assert program.spell(grid(2, 3)) == "[2, 3] Float float cpu cpu 1.5 1"
    assert program.spell(torch.tensor(1)) == "[] Long long int cpu cpu 1.5 1"
    assert program.spell(grid(1).half()).startswith("[1] Half c10::Half ")
    assert program.stream_out(grid(2, 3)) == "[2, 3]Floatcpu"


def test_sizes_dtypes_and_devices_compare(program):
    assert program.compare(grid(2, 3), grid(2, 3)) == [True] * 8 + [False] * 2
    assert program.compare(grid(3).int(), grid(2, 3)) == [False] * 6 + [True] * 2 + [False] * 2


@pytest.mark.parametrize("default", [torch.float32, torch.float64])
def test_factories_follow_the_default_dtype_and_infer_from_a_fill(program, default):
    torch.set_default_dtype(default)
    try:
        made = program.make_from_nothing(2)
    finally:
        torch.set_default_dtype(torch.float32)
    assert [(x.dtype, x.tolist(), x.requires_grad) for x in made] == [
        (default, [0, 0], False),
        (torch.int64, [0, 0], False),
        (torch.int64, [[2], [2]], False),
        (default, 2.5, False),
        (torch.bool, [True, True], False),
        (torch.float64, [1, 1], True),
    ]


def test_a_default_device_in_python_does_not_reach_the_program(program):
    with torch.device("meta"):
        assert {x.device.type for x in program.make_from_nothing(2)} == {"cpu"}


def test_writes_in_place_reach_the_caller_and_autograd(program):
    x = torch.ones(3, 2)
    program.write_in_place(x, torch.tensor([4, 5]))
    assert x.tolist() == [[4, 5], [7, 0], [0.5, 0.5]]
    assert x._version == 4
    with pytest.raises(RuntimeError, match="leaf Variable that requires grad"):
        program.write_in_place(x.requires_grad_(), torch.ones(2))


def test_a_tensor_that_requires_grad_is_accepted(program):
    x = torch.nn.Parameter(grid(3))
    y = program.add_one(x)
    assert y.tolist() == [1, 2, 3] and not y.requires_grad
    program.make("clone", x).sum().backward()
    assert x.grad.tolist() == [1, 1, 1]
    assert not program.clone_unrecorded(x).requires_grad
    assert torch.is_grad_enabled()


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_a_copy_keeps_a_forward_mode_tangent(program):
    with forward_ad.dual_level():
        copy = program.make("clone", forward_ad.make_dual(grid(2), torch.ones(2)))
        assert forward_ad.unpack_dual(copy).tangent.tolist() == [1, 1]


def test_dispatch_and_accessors_follow_dtype_and_strides(program):
    names = "uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
    for name in names.split():
        assert program.sum(grid(4, 6, dtype=getattr(torch, name))[1:, ::2]) == 126
    x = grid(4, 6).double()[::2, 1:]
    assert torch.equal(program.transposed(x), x.t())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_small_floats_round_where_torchs_do(program, dtype):
    a = torch.linspace(-3, 3, 101).to(dtype)
    b, tenth, large = (torch.tensor(value).to(dtype) for value in (0.3, 0.1, 2051.0))
    lowest = torch.full_like(a, torch.finfo(dtype).min)
    columns = [a * a + b, a.float() * 0.1, a.double() * 0.1, a / 3, large - a, -a, a + tenth]
    columns += [a.float() * 0.1, a.float().exp(), a.maximum(b), a < b, lowest]
    found = program.small_arithmetic(a)
    for index, column in enumerate(columns):
        rtol = 2e-7 if index == 8 else 0
        torch.testing.assert_close(found[:, index], column.double(), rtol=rtol, atol=0)
    assert torch.equal(found[:, 8], found[:, 8].float().double())


@pytest.mark.parametrize(
    ("value", "to", "expected"),
    [
        *[(2.9, "int", 2), (True, "float", 1), (0.5, "bool", 1), (-1, "uint8", 255)],
        *[(-(2**31), "int", -(2**31)), (-math.inf, "half", -math.inf), (2**40, "long", 2**40)],
        *[(2**31, "int", None), (256, "uint8", None), (-1.0, "uint8", None)],
        *[(math.nan, "int", None), (1e39, "float", None), (7e4, "half", None)],
    ],
)
def test_a_scalar_converts_or_overflows(program, value, to, expected):
    value = torch.from_numpy(np.array(value))
    if expected is None:
        with pytest.raises(RuntimeError, match="without overflow"):
            program.convert(value, to)
    else:
        assert program.convert(value, to) == expected


FAILURES = [
    (RuntimeError, "Expected how != 0 to be true, but got false"),
    (RuntimeError, r"x has shape \[2, 3\] and dtype Float"),
    (ValueError, "a value"),
    (IndexError, "an index"),
    (IndexError, r"Dimension out of range \(expected to be in range of \[-2, 1\], but got 5\)"),
    (RuntimeError, "expected scalar type Double but found Float"),
    (RuntimeError, "TensorAccessor expected 3 dims but tensor has 2"),
    (RuntimeError, "invalid for input of size 6"),
    (RuntimeError, "negative dimension"),
    (ValueError, "an argument"),
    (IndexError, "range_check"),
    (RuntimeError, "at run time"),
    (RuntimeError, "[Uu]ndefined|UNKNOWN"),
    (RuntimeError, "6 elements cannot be converted"),
    (NotImplementedError, "\"whole\" not implemented for 'Float'"),
    (RuntimeError, r"(?s)Float vs\. Long.*by TORCH_CHECK_EQ"),
]


@pytest.mark.parametrize("how", range(len(FAILURES)))
def test_a_failure_raises_what_it_does_under_torch(program, how):
    kind, message = FAILURES[how]
    with pytest.raises(kind, match=message) as raised:
        program.fail(how, grid(2, 3))
    assert raised.type is kind


def test_a_program_can_catch_torchs_error(program):
    assert "invalid for input of size 6" in program.caught(grid(2, 3))


def test_a_warning_reaches_python(ours):
    with pytest.warns(UserWarning, match="careful: 1"):
        ours.warn()


def test_keywords_and_defaults(program):
    x, bias = grid(1), grid(2)
    assert program.echo(x) == (x, None, 2, "sum", False)
    given = program.echo(x, bias, flag=True, scale=0.5)
    assert given[0] is x and given[1] is bias and given[2:] == (0.5, "sum", True)
    assert "Adds one." in program.add_one.__doc__


def test_vectors_are_lists_and_tuples_are_tuples(program):
    xs = [grid(1), grid(2)]
    result = program.nested(xs, torch.Size([2, 3]))
    assert result == ([(xs[1], [2, 3])], [5])
    assert program.sizes(grid(2, 3)) == (2, 3)


def test_numbers_and_sequences_convert_as_under_pybind(program):
    tensors = torch.nn.ParameterList([grid(1)] * 3)
    given = (torch.tensor(2), np.array(1.5), None, range(2), np.array([3, 4]), tensors)
    assert program.numbers(*given) == (2, 1.5, False, [0, 1], (3, 4), 3)
    given = (np.float32(1.5), None, torch.tensor(0.5), [torch.tensor([7]), 1], (1, 2), [])
    assert program.numbers(*given) == (1, None, True, [7, 1], (1, 2), 0)
    assert program.echo(grid(1), flag=0.5, scale=torch.tensor(3))[2:] == (3, "sum", True)
    for position, wrong in [(0, 1.0), (0, "1"), (1, grid(2)), (2, []), (3, "12"), (4, range(3))]:
        with pytest.raises(TypeError):
            program.numbers(*given[:position], wrong, *given[position + 1 :])


def test_a_subclass_does_not_override_what_the_program_does(program):
    class Overriding(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            if function in (torch.Tensor.clone, torch.zeros_like):
                return torch.ones(1)
            return super().__torch_function__(function, types, args, kwargs)

    x = grid(2, 3).t()
    for how in "clone", "zeros_like", "contiguous":
        made = program.make(how, x.as_subclass(Overriding))
        assert type(made) is torch.Tensor and torch.equal(made, WAYS[how](x))


DTYPES = {
    torch.uint8: (0, "Byte", "unsigned char"),
    torch.int8: (1, "Char", "signed char"),
    torch.int16: (2, "Short", "short int"),
    torch.int32: (3, "Int", "int"),
    torch.float64: (7, "Double", "double"),
    torch.complex64: (9, "ComplexFloat", "c10::complex<float>"),
    torch.bool: (11, "Bool", "bool"),
    torch.bfloat16: (15, "BFloat16", "c10::BFloat16"),
    torch.float8_e4m3fn: (24, "Float8_e4m3fn", "c10::Float8_e4m3fn"),
    torch.uint16: (27, "UInt16", "short unsigned int"),
    torch.uint64: (29, "UInt64", "long unsigned int"),
    torch.float8_e8m0fnu: (44, "Float8_e8m0fnu", "c10::Float8_e8m0fnu"),
    torch.float4_e2m1fn_x2: (45, "Float4_e2m1fn_x2", "c10::Float4_e2m1fn_x2"),
}


def test_dtypes_have_torchs_numbers_names_and_kinds(program):
    for dtype, (number, name, element) in DTYPES.items():
        is_whole = not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)
        kinds = (dtype.is_floating_point, is_whole, dtype.is_complex)
        assert program.classify(dtype) == (number, name, dtype.itemsize, *kinds, element)
        assert program.make("empty_like", torch.empty(2, dtype=dtype)).dtype == dtype
    assert program.first_of_float8(torch.tensor([1.5]).to(torch.float8_e4m3fn)) == 1.5


def test_dtypes_and_devices_are_arguments(program):
    assert program.make_as(torch.bfloat16, torch.device("cpu")).dtype == torch.bfloat16


@pytest.mark.parametrize("wrong", [np.zeros(2, np.float32), None, 1.0])
def test_only_a_torch_tensor_is_a_tensor(program, wrong):
    with pytest.raises(TypeError):
        program.add_one(wrong)


def test_a_returned_argument_is_the_same_object(program):
    x = grid(2)
    assert program.identity(x) is x


@pytest.mark.parametrize("keep", ["swap_kept", "share_among_threads"])
def test_a_kept_argument_lives_until_it_is_dropped(program, keep):
    x = grid(2, 3)
    alive = weakref.ref(x.untyped_storage())
    assert getattr(program, keep)(x) is None
    del x
    gc.collect()
    assert program.swap_kept(None).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert alive() is None


CHANGES = {
    "resize_": lambda x: x.resize_(1000, 100).fill_(7),
    "data": lambda x: setattr(x, "data", grid(5).double()),
    "set_": lambda x: x.set_(grid(4)),
    "t_": lambda x: x.t_(),
    "share_memory_": lambda x: x.share_memory_(),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("how", ["to_itself", "reshape", "ones_like"])
def test_a_kept_tensor_follows_what_python_does(program, how, change):
    x = grid(2, 3)
    kept = program.use_kept(how, x)[0]
    for changed in x, kept:
        change(changed)
        facts = [list(kept.shape), list(kept.stride()), kept.data_ptr(), kept.flatten()[-1].item()]
        assert list(program.use_kept("", None)[1:]) == facts


def test_a_kept_tensor_without_memory_raises_only_when_it_is_read(ours):
    x = grid(2, 3)
    ours.use_kept("to_itself", x)
    x.untyped_storage().resize_(4)
    assert ours.add_one(grid(1)).item() == 1
    with pytest.raises(RuntimeError, match="no longer has its memory"):
        ours.use_kept("", None)
    x.untyped_storage().resize_(24)
    x.fill_(9)
    assert ours.use_kept("", None)[-1] == 9


def test_temporaries_are_freed_during_the_call(program):
    assert program.churn(grid(1 << 16), 200) < 100


def test_calls_from_threads_do_not_interleave(program):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(program.through_static_scratch, range(200))) == list(range(200))


def test_releasing_the_gil_lets_other_calls_run(program):
    flag = torch.zeros(1, dtype=torch.int32)
    thread = threading.Thread(target=program.wait_for, args=(flag,), daemon=True)
    thread.start()
    while not flag.item():
        time.sleep(0.001)
    assert program.add_one(grid(1)).item() == 1
    flag.zero_()
    thread.join()


@pytest.mark.torch_builder
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_both_builds_agree_on_every_small_view(ours, torchs):
    cuts = [slice(None), slice(1, 2), slice(0, 0), slice(None, None, 2)]
    for order, cut in itertools.product(
        itertools.permutations(range(3)), itertools.product(cuts, repeat=3)
    ):
        x = grid(3, 2, 4).permute(order)[cut]
        assert ours.describe(x) == torchs.describe(x)
        for how in WAYS:
            has_values = not how.startswith("empty")
            made = (
                outcome(lambda x, m=m, h=how: m.make(h, x), x, has_values) for m in (ours, torchs)
            )
            assert next(made) == next(made), (how, x.shape, x.stride())
