from functools import partial

import pytest

from tvm_ffi_kernels._operators.backward import Backward
from tvm_ffi_kernels._operators.kernel import Kernel


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda x, grad_out: 0, "takes grad_out, which matches nothing.*x, w, y, by, T, grad_y$"),
        (lambda grad_y, epsilon=1: 0, "takes epsilon, which matches nothing"),
        (lambda grad_y, grad_x: 0, "takes grad_x, which matches nothing"),
        (lambda *grads: 0, r"takes \*grads; name each"),
        (lambda x, w: 0, "takes no gradient; name grad_y"),
    ],
)
def test_a_name_that_matches_nothing_is_refused_at_once(mod, backward, message):
    with pytest.raises(ValueError, match=message):
        Backward(Kernel(mod.scale), backward)


def test_a_kernel_must_write_gradients_of_inputs_only(mod):
    with pytest.raises(ValueError, match="writes grad_w, which matches no input of total"):
        Backward(Kernel(mod.total), mod.scale_backward)


def test_what_a_partial_binds_is_left_to_it(mod):
    backward = partial(lambda grad_y, *, w, clip: 0, clip=1)
    assert Backward(Kernel(mod.scale), backward).named == {"w"}


def test_a_backward_must_be_callable(mod):
    with pytest.raises(TypeError, match="backward must be a kernel or a callable, got str"):
        Backward(Kernel(mod.scale), "scale_backward")


def test_a_kernel_of_lists_has_no_backward(mod):
    with pytest.raises(TypeError, match="steps is a list"):
        Backward(Kernel(mod.add_each, "totals"), lambda grad_totals: 0)
