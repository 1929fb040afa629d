"""Operators in eager torch."""

import copy
import inspect
import pickle

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._operators.base import restore
from tvm_ffi_kernels.torch import op


def scale_gradients(x, w, grad_y, *, by):
    return grad_y * w * by, (grad_y * x * by).sum_to_size(w.shape)


def leaves(*shapes, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(s, dtype=dtype, generator=generator, requires_grad=True) for s in shapes]


@pytest.fixture(params=["kernel", "callable"])
def scale(mod, request):
    return op(
        mod.scale, backward=mod.scale_backward if request.param == "kernel" else scale_gradients
    )


@pytest.fixture(params=["direct", "dispatched"])
def route(request):
    """A torch function mode, such as this, makes an operator go through the dispatcher."""
    if request.param == "direct":
        yield
    else:
        with torch.device("cpu"):
            yield


def test_it_looks_like_the_kernel_without_its_outs(mod):
    scale = op(mod.scale)
    assert list(inspect.signature(scale).parameters) == ["x", "w", "by"]
    assert (scale.__name__, scale.__doc__) == ("scale", "Weighs each column.")
    assert op(mod.scale) is scale
    with pytest.raises(TypeError, match="from the arguments of op"):
        torch.library.register_autograd(scale, scale_gradients)


@pytest.mark.parametrize(
    ("name", "writes", "schema"),
    [
        ("scale", (), "(Tensor x, Tensor w, float? by=None) -> Tensor"),
        ("axpy", (), "(float a, Tensor x, Tensor(a2!) y) -> ()"),
        ("gather", (), "(Tensor at, Tensor table, Tensor? bias) -> Tensor"),
        ("square_and_cube", (), "(Tensor x) -> (Tensor, Tensor)"),
        ("add_each", "totals", "(Tensor[] steps, Tensor(a1!)[] totals) -> ()"),
        ("iota", (), "(SymInt n) -> Tensor"),
    ],
)
def test_the_schema_comes_from_the_signature(mod, name, writes, schema):
    assert op(mod[name], writes=writes)._schema.replace(', str tfk_note=""', "") == schema


def test_it_gives_its_outputs(mod, route):
    x = torch.tensor([1.0, 2, 3])
    assert_close(op(mod.scale)(x, x, by=3), 3 * x * x)
    assert_close(op(mod.scale)(w=x.double(), x=x.double()), 2 * x.double() ** 2)
    assert_close(op(mod.square_and_cube)(x), (x**2, x**3))
    assert_close(op(mod.iota)(3), x - 1)
    assert_close(op(mod.gather)(torch.tensor([2, 0]).int(), x, None), x[[2, 0]])


def test_every_kind_of_scalar_arrives(mod, route):
    seen = op(mod.echo)(torch.ones(1), True, -7, 0.5, "aBé", [4, 5], torch.float16)
    assert seen.tolist() == [1, -7, 0.5, 4, ord("B"), 5, 16, -1]


def test_it_writes_in_place_and_says_so(mod, route):
    x, y = torch.ones(2), torch.zeros(2)
    for expected, call in [
        ([3, 3], lambda: op(mod.axpy)(3, x, y)),
        ([2, 2], lambda: op(mod.plain_double, writes="y")(x, y)),
        ([7, 7], lambda: op(mod.fill)(7, y)),
        ([8, 7], lambda: op(mod.add_each, writes="totals")([x], [y])),
    ]:
        version = y._version
        assert call() is None
        assert y.tolist() == expected
        assert y._version > version
    assert x._version == 0


def test_an_input_is_copied_only_if_the_kernel_would_refuse_it(mod, route):
    x = torch.arange(24.0).view(4, 6)
    assert_close(op(mod.scale)(x.T, x[:, 0]), 2 * x.T * x[:, 0])
    assert op(mod.strides_of)(x[:, :4], x[:, 0]).tolist() == [6, 6]
    assert op(mod.strides_of)(x.T, x[:, 0]).tolist() == [4, 6]
    assert op(mod.strides_of)(x.view(2, 2, 6).transpose(0, 1)[..., :4], x[:, 0]).tolist() == [4, 6]
    y = torch.empty(4)
    op(mod.plain_double, writes="y")(x[:, 1], y)
    assert_close(y, 2 * x[:, 1])


def test_a_misaligned_or_lazily_negated_input_is_copied(mod, route):
    x = torch.arange(5.0)
    assert_close(op(mod.on_pages)(x[1:]), x[1:] + 1)
    assert_close(op(mod.scale)(torch._neg_view(x), x), -2 * x * x)


def test_an_input_that_is_also_written_is_read_as_it_was(mod, route):
    y = torch.tensor([1.0, 2, 3])
    op(mod.axpy)(1, y[:2], y[1:])
    assert y.tolist() == [1, 3, 5]
    op(mod.plain_double, writes="y")(y[:2], y[1:])
    assert y.tolist() == [1, 2, 6]


def test_a_written_tensor_is_never_copied(mod, route):
    y = torch.zeros(4)
    with pytest.raises(ValueError, match="y is not contiguous"):
        op(mod.axpy)(1, torch.ones(2), y[::2])
    assert not y.any()


def test_a_kernels_error_keeps_its_type(mod, route):
    with pytest.raises(IndexError, match="no entry 5"):
        op(mod.gather)(torch.tensor([5]).int(), torch.ones(2), None)


def test_a_kernel_that_throws_has_run_once(mod, route):
    calls = torch.zeros(())
    with pytest.raises(BufferError, match="full"):
        op(mod.count_and_throw)(torch.ones(2), calls)
    assert calls == 1
    # The copy of a strided input is one that the bare call takes, whatever the input was.
    with pytest.raises(BufferError, match="full"):
        op(mod.count_and_throw)(torch._neg_view(torch.ones(4))[::2], calls)
    assert calls == 2
    with pytest.raises(BufferError, match="full"):
        op(mod.count_and_throw)(torch._neg_view(torch.ones(2)), calls)
    assert calls == 3


def test_meta_tensors_give_shapes(mod):
    y = op(mod.resize)(torch.empty(5, 8, 3, device="meta"), 2)
    assert (y.shape, y.dtype, y.is_meta) == ((5, 2, 5), torch.int32, True)


def test_the_profiler_sees_it(mod):
    with torch.autograd.profiler.profile() as profile:
        op(mod.scale)(torch.ones(2), torch.ones(2))
    assert any(event.name.startswith("tfk::scale_") for event in profile.function_events)


def test_gradcheck_passes(scale):
    x, w = leaves((2, 3, 4), 4, dtype=torch.float64)
    assert gradcheck(lambda x, w: scale(x, w, by=0.5), (x, w))
    assert gradcheck(lambda x: scale(x.transpose(0, 1), w.detach()), (x,))


def test_an_expanded_gradient_is_made_contiguous(scale):
    x, w = leaves((2, 3), 3)
    scale(x, w).sum().backward()
    assert_close((x.grad, w.grad), (2 * w.expand(2, 3), 2 * x.sum(0)))


def test_a_second_derivative_needs_a_differentiable_backward(mod):
    x, w = leaves((2, 3), 3, dtype=torch.float64)
    assert gradgradcheck(op(mod.scale, backward=scale_gradients), (x, w))
    y = op(mod.scale, backward=mod.scale_backward)(x, w)
    (grad_x,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match=r"scale_backward\(\) has no backward"):
        grad_x.sum().backward()


def test_only_what_the_backward_names_is_saved(mod):
    x, w = leaves(3, 3)
    for backward, expected in [
        (lambda grad_y: (grad_y, None), lambda y: []),
        (lambda w, by, grad_y: (grad_y, None), lambda y: [w]),
        (lambda y, grad_y: (grad_y, None), lambda y: [y]),
    ]:
        y = op(mod.scale, backward=backward)(x, w)
        saved = y.grad_fn.saved_tensors
        assert [each.data_ptr() for each in saved] == [each.data_ptr() for each in expected(y)]


def test_a_backward_kernel_gets_shapes_and_zeros_from_the_forward(mod):
    x, w = leaves((2, 3), 3)
    (3 * op(mod.total, backward=mod.total_backward)(x)).backward()
    assert_close(x.grad, torch.full((2, 3), 3.0))
    op(mod.scale, backward=mod.scale_accumulating)(x.detach(), w).sum().backward()
    assert_close(w.grad, 2 * x.sum(0))


@pytest.mark.parametrize("padding", [(), (None,)])
def test_a_callable_may_skip_integer_inputs(mod, padding):
    def backward(at, table, grad_y):
        return *padding, torch.zeros_like(table).index_add(0, at, grad_y), None

    (table,) = leaves(3)
    op(mod.gather, backward=backward)(torch.tensor([2, 2]).int(), table, None).sum().backward()
    assert table.grad.tolist() == [0, 0, 2]


def test_an_unused_output_has_a_zero_gradient(mod):
    def backward(x, grad_square, grad_cube):
        return 2 * x * grad_square + 3 * x * x * grad_cube

    (x,) = leaves(3)
    op(mod.square_and_cube, backward=backward)(x)[1].sum().backward()
    assert_close(x.grad, 3 * x * x)


def test_a_gradient_never_goes_missing_in_silence(mod):
    x, w = leaves(3, 3)
    with pytest.raises(RuntimeError, match=r"scale\(\) has no backward.*pass backward="):
        op(mod.scale)(x, w).sum().backward()
    with pytest.raises(RuntimeError, match="x needs a gradient, but backward gives no grad_x"):
        op(mod.scale, backward=mod.scale_accumulating)(x, w).sum().backward()
    powers = op(mod.square_and_cube, backward=lambda x, grad_square: 2 * x * grad_square)
    assert_close(torch.autograd.grad(powers(x)[0].sum(), x), (2 * x,))
    with pytest.raises(RuntimeError, match="reached cube, but backward takes no grad_cube"):
        sum(powers(x)).sum().backward()
    y = torch.zeros(3)
    op(mod.axpy)(1, x, y)
    with pytest.raises(RuntimeError, match=r"axpy\(\) has no backward"):
        (y + w).sum().backward()
    with pytest.raises(TypeError, match="by must be float, got Tensor"):
        op(mod.scale)(x, w, by=w.sum())
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="x carries a tangent"):
        op(mod.scale)(forward_ad.make_dual(x.detach(), y.detach()), w.detach())


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda grad_y: grad_y, "must return grad_x, grad_w.*returned 1 value$"),
        (
            lambda grad_y: (grad_y, grad_y),
            r"gave shape \(2, 3\) for grad_w, but w has shape \(3,\)",
        ),
    ],
)
def test_results_that_do_not_fit_the_inputs_are_refused(mod, backward, message):
    with pytest.raises(ValueError, match=message):
        op(mod.scale, backward=backward)(*leaves((2, 3), 3)).sum().backward()


def test_a_gradient_flows_through_a_written_tensor(mod):
    x, start = leaves(3, 3)
    y = start * 5
    op(mod.axpy, backward=mod.axpy_backward)(3, x, y)
    out = torch.empty(3)
    op(mod.plain_double, writes="y", backward=mod.plain_double_backward)(y, out)
    out.sum().backward()
    assert (x.grad.tolist(), start.grad.tolist()) == ([6] * 3, [10] * 3)


def test_a_written_tensor_that_the_backward_ignores_is_state(mod):
    counted = op(mod.counted_copy, backward=lambda grad_y: grad_y)
    (x,), calls = leaves(3), torch.zeros(())
    for _ in range(2):
        counted(x, calls).sum().backward()
    assert (calls.item(), calls.requires_grad, x.grad.tolist()) == (2, False, [2] * 3)
    with pytest.raises(RuntimeError, match="calls is written and requires grad"):
        counted(x, x.sum())


def test_a_leaf_is_refused_before_it_is_written(mod):
    y = torch.zeros(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="y is written, but is a leaf"):
        op(mod.axpy)(1, torch.ones(2), y)
    with torch.no_grad():
        op(mod.axpy)(1, torch.ones(2), y)
    assert y.tolist() == [1, 1]


@pytest.mark.parametrize("batched", [False, True])
def test_vmap_of_grad_gives_each_example_its_own_weight_gradient(mod, batched):
    scale = op(mod.scale, backward=mod.scale_backward, batched=batched)
    x, w = (each.detach() for each in leaves((5, 2, 3), 3))
    per_example = torch.func.grad(lambda x, w: scale(x, w).sum(), argnums=1)
    assert_close(torch.vmap(per_example, (0, None))(x, w), 2 * x.sum(1))


def test_autograd_reaches_through_torch_func(scale):
    x, w = leaves((2, 3), 3)
    torch.vmap(scale, (0, None))(x, w).sum().backward()
    assert_close(w.grad, 2 * x.sum(0))
    _, value = torch.func.grad_and_value(lambda x: scale(x, w).sum())(x.detach())
    assert_close(torch.autograd.grad(value, w), (2 * x.sum(0),))
    assert_close(torch.func.jacrev(scale)(x[0], w), torch.diag(2 * w))


@pytest.mark.parametrize(("batched", "rows"), [(False, 2), (True, 10)])
def test_vmap_folds_examples_only_when_told_to(mod, batched, rows):
    count = torch.vmap(op(mod.count_rows, batched=batched), (1, None))
    assert_close(count(torch.ones(2, 5, 3), torch.ones(2, 3)), torch.full((5, 2, 3), rows + 1.0))


def test_vmap_writes_each_example(mod):
    def step(x, y):
        op(mod.axpy)(2, x, y)
        return x

    x, y = torch.arange(6.0).view(3, 2), torch.zeros(3, 2)
    torch.vmap(step)(x, y)
    assert_close(y, 2 * x)
    with pytest.raises(ValueError, match="y is written, but every example of this vmap shares it"):
        torch.vmap(step, (0, None))(x, y[0])


class Layer(torch.nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale, self.w = scale, torch.nn.Parameter(torch.full((3,), 4.0))

    def forward(self, x):
        return self.scale(x, self.w)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_a_module_that_holds_an_operator_can_be_copied(scale, clone):
    layer = clone(Layer(scale))
    layer(torch.ones(3)).sum().backward()
    assert layer.scale is scale
    assert layer.w.grad.tolist() == [2] * 3


def test_a_pickle_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match=r"pickled in format 2.*upgrade"):
        restore(2)


def test_a_backward_may_be_an_operator_with_a_backward_of_its_own(mod):
    def second(grad_y, by, w, x, grad_grad_x, grad_grad_w):
        to_grad_y = grad_grad_x * w + grad_grad_w * x
        return by * to_grad_y, by * (grad_grad_x * grad_y).sum(0), by * grad_grad_w * grad_y

    # Its results are in another order than the inputs.
    scale = op(mod.scale, backward=op(mod.scale_backward, backward=second))
    x, w = leaves((2, 3), 3, dtype=torch.float64)
    assert gradcheck(scale, (x, w))
    assert gradgradcheck(scale, (x, w))


def test_output_is_on_the_gpu_of_tensors_that_are_all_in_a_list():
    source = 'void first(tvm::ffi::Array<tvm::ffi::Tensor>, int n, tfk::cuda::Out<float, "n">) {}'
    first = op(tfk.load_inline("listed", source, functions="first").first)
    with torch._subclasses.FakeTensorMode():
        assert first([torch.empty(3, device="cuda:1")], 3).device == torch.device("cuda:1")
