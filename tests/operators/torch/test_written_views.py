"""Gradients through written views. test_differential.py has many more kinds."""

import pytest
import torch
from torch.testing import assert_close

from tvm_ffi_kernels.torch import op

from .test_operator import leaves


def rotate_gradients(q, k, grad_q, grad_k, grad_product):
    """q and k are the new values."""
    return 3 * (grad_k + grad_product * q), -2 * (grad_q + grad_product * k)


def plain_rotate(q, k):
    new_q, new_k = -2 * k, 3 * q
    q.copy_(new_q), k.copy_(new_k)
    return new_q * new_k


@pytest.fixture
def rotate(mod):
    return op(mod.rotate, backward=rotate_gradients)


def loss_with(rotate):
    def loss(x):
        qkv = x * x
        product = rotate(qkv[:, 0], qkv[:, 1])
        return (qkv.sin() * product[:, None]).sum()

    return loss


def gradient(loss, x):
    return torch.autograd.grad(loss(x), x, create_graph=True)[0]


def compiled(loss, x):
    torch.compiler.reset()
    return torch.autograd.grad(torch.compile(loss, fullgraph=True, backend="aot_eager")(x), x)[0]


@pytest.mark.parametrize(
    "differentiate",
    [
        gradient,
        compiled,
        lambda loss, x: gradient(lambda x: gradient(loss, x).sum(), x),
        lambda loss, x: torch.func.grad(loss)(x),
        lambda loss, x: torch.vmap(torch.func.grad(loss))(torch.stack([x, x / 2])),
    ],
    ids=["eager", "compiled", "second derivative", "func.grad", "vmap of grad"],
)
def test_two_views_of_one_tensor_and_an_out_train(rotate, differentiate):
    (x,) = leaves((4, 3))
    wanted = differentiate(loss_with(plain_rotate), x)
    assert_close(differentiate(loss_with(rotate), x), wanted, rtol=1e-4, atol=1e-4)


def test_a_written_view_need_not_be_the_first_tensor(mod):
    x, start = leaves(2, (2, 2))
    y = start * 1
    op(mod.axpy, backward=mod.axpy_backward)(3, x, y[1])
    (y * torch.tensor([[1], [5]])).sum().backward()
    assert (x.grad.tolist(), start.grad.tolist()) == ([15, 15], [[1, 1], [5, 5]])


def test_a_write_to_an_input_of_a_compiled_function_has_its_gradient(mod):
    torch.compiler.reset()
    axpy = torch.compile(op(mod.axpy, backward=mod.axpy_backward), backend="aot_eager")
    x, start = leaves(2, 2)
    y = start * 5
    axpy(3, x, y)
    y.sum().backward()
    assert_close((x.grad, start.grad), (torch.full((2,), 3.0), torch.full((2,), 5.0)))


def test_the_rest_of_a_base_keeps_its_gradient_when_a_view_gets_none(mod):
    x, start = leaves(2, (2, 2))
    y = start * 1
    op(mod.axpy, backward=lambda grad_y: (grad_y, None))(1, x, y[1])
    y.sum().backward()
    assert start.grad.tolist() == [[1, 1], [0, 0]]


def test_a_view_that_torch_cannot_follow_is_refused_before_it_is_written(rotate):
    (x,) = leaves((2, 3))
    qk = x * 1
    with pytest.raises(RuntimeError, match=r"^rotate\(\): .* to q and k: .*unbind.* by indexing"):
        rotate(*qk.unbind())
    assert_close(qk, x)


def test_a_complex_tensor_is_written_through_a_view_of_another_dtype(mod):
    """The documented way round torch's failure to rebuild a written `view_as_real`."""
    axpy = op(mod.axpy)

    def add_to_parts(z):
        z = z * 1
        axpy(2, torch.ones(4), z.view(torch.float32))
        return z

    torch.compiler.reset()
    found = torch.compile(add_to_parts, fullgraph=True, backend="aot_eager")
    assert found(torch.tensor([1 + 2j, 3 + 4j])).tolist() == [3 + 4j, 5 + 6j]
