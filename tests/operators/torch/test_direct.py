"""An eager call that skips the dispatcher does what the general one does."""

import gc
import sys
import threading
import weakref
from contextlib import contextmanager, nullcontext

import pytest
import torch
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels.torch import op

GENERAL = {"TorchOperator.__call__", "propagate"}


@contextmanager
def general_steps():
    """Collects those that run."""
    seen = set()
    sys.setprofile(lambda frame, *_: seen.update(GENERAL & {frame.f_code.co_qualname}))
    try:
        yield seen
    finally:
        sys.setprofile(None)


def leaves():
    x = torch.tensor([[1.0, 2, 3], [4, 5, 6]], requires_grad=True)
    return x, torch.nn.Parameter(torch.tensor([1.0, 10, 100]))


@pytest.fixture
def scale(mod):
    scale = op(mod.scale, backward=mod.scale_backward)
    scale(*leaves()).sum().backward()  # A kind of tensor takes the general route once.
    return scale


@pytest.fixture(params=["direct", "general"])
def call(request, scale):
    return scale if request.param == "direct" else scale.__call__


def outcome(call):
    x, w = leaves()
    y = call(x, w)
    y.sum().backward()
    return y.detach(), x.grad, w.grad


@pytest.mark.parametrize("mode", [nullcontext, torch.no_grad, torch.inference_mode])
def test_a_call_with_no_gradient_is_direct(mod, scale, mode):
    with mode():
        x, w, total = torch.ones(2, 3), torch.full((3,), 5.0), torch.zeros(3)
        scale(x, w)
        with general_steps() as seen:
            results = scale(x, w), scale(by=3, w=w, x=x), scale(x[:0], w), op(mod.axpy)(2, w, total)
    assert not seen
    assert_close(results, (10 * x, 15 * x, x[:0], None))
    assert total.tolist() == [10] * 3


@pytest.mark.parametrize(
    "use",
    [
        lambda f, x, w: f(x, w),
        lambda f, x, w: f(x, w, 3),
        lambda f, x, w: f(x, w, by=-0.5),
        lambda f, x, w: f(x[1], w.detach()),
        lambda f, x, w: f(x.detach(), w).T @ x,
        lambda f, x, w: f(w, w),
    ],
)
def test_a_gradient_is_direct_and_the_same(scale, use):
    with general_steps() as seen:
        direct = outcome(lambda x, w: use(scale, x, w))
    assert not seen
    assert_close(direct, outcome(lambda x, w: use(scale.__call__, x, w)), rtol=0, atol=0)


def test_a_template_backward_is_direct_and_takes_each_calls_arguments(templates):
    times = op(templates.times, backward=templates.times_backward)
    for _ in range(2):
        with general_steps() as seen:
            found = [outcome(lambda x, w, k=k: times(x, K=k))[1][0, 0] for k in (1, 2, 1)]
    assert not seen
    assert found == [3, 6, 3]


def test_autocast_is_direct(mod):
    scale = op(mod.scale, backward=mod.scale_backward, autocast=torch.float32)
    for _ in range(2):
        with torch.autocast("cpu"), general_steps() as seen:
            y, grad_x, _ = outcome(lambda x, w: scale(x.bfloat16(), w))
    assert not seen
    assert_close((y[1], grad_x[1]), (torch.tensor([8.0, 100, 1200]), 2 * leaves()[1]))


def test_a_backward_gets_scalars_as_the_dispatcher_gives_them(mod):
    seen = []
    scale = op(mod.scale, backward=lambda by, grad_y: (seen.append(repr(by)), None))
    for arguments in [(), (3,), (-0.0,), (True,)] * 2:
        scale(*leaves(), *arguments).sum().backward()
    assert seen == ["2.0", "3.0", "-0.0", "1.0"] * 2


class Dispatching(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return function(*args, **kwargs or {})


class Subclass(torch.Tensor):
    pass


class Passing(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(
    "observer", [Dispatching, Passing, forward_ad.dual_level, torch.autograd.profiler.profile]
)
def test_whatever_may_observe_a_call_gets_the_general_one(scale, observer):
    with observer(), general_steps() as seen:
        scale(*leaves())
    assert seen == {"TorchOperator.__call__"}


@pytest.mark.parametrize("observer", [Dispatching, torch.autograd.profiler.profile])
def test_an_observer_of_the_backward_alone_gets_the_general_one(scale, observer):
    x, w = leaves()
    total = scale(x, w).sum()
    with observer(), general_steps() as seen:
        total.backward()
    assert seen == GENERAL
    assert w.grad.tolist() == [10, 14, 18]


def test_a_subclass_keeps_its_type(call):
    x, w = leaves()
    assert type(call(x.as_subclass(Subclass), w)) is Subclass


def test_nothing_is_recorded_below_autograd(call):
    with torch._C._AutoDispatchBelowAutograd():
        assert call(*leaves()).grad_fn is None


def test_a_new_thread_records(scale):
    found = []
    thread = threading.Thread(target=lambda: found.extend(outcome(scale) for _ in range(2)))
    thread.start()
    thread.join()
    assert_close(found, [outcome(scale.__call__)] * 2)


@pytest.mark.parametrize(
    "use",
    [
        lambda f, x, w: f(x),
        lambda f, x, w: f(x, w, 1, 2),
        lambda f, x, w: f(x, w, x=x),
        lambda f, x, w: f(x, w, y=x),
        lambda f, x, w: f(x, None),
        lambda f, x, w: f(x, w, "2"),
        lambda f, x, w: f(x, w[:2]),
        lambda f, x, w: f(x, w.double()),
        lambda f, x, w: f(x, w, w),
    ],
)
@pytest.mark.parametrize("mode", [nullcontext, torch.no_grad])
def test_a_wrong_call_gets_the_general_error(scale, use, mode):
    errors = []
    for call in scale, scale.__call__:
        with mode(), pytest.raises((TypeError, ValueError, RuntimeError)) as caught:
            use(call, *leaves())
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


def test_the_node_has_the_kernels_name_and_tensor_inputs(call):
    x, w = leaves()
    node = call(x, w).grad_fn
    assert node.name() == "scaleBackward"
    assert [id(each.variable) for each, _ in node.next_functions] == [id(x), id(w)]


def test_a_saved_tensor_may_not_change(call):
    x, w = leaves()
    y = call(changed := x * 1, w)
    changed += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_the_node_keeps_nothing_alive_after_the_backward(call):
    gc.disable()
    try:
        x, w = leaves()
        y = call(x := x * 1, w)
        y.sum().backward()
        references = weakref.ref(x), weakref.ref(y)
        del x
        assert references[0]() is None
        del y
        assert references[1]() is None
    finally:
        gc.enable()


# The second gradient is one that the backward's kernel cannot take as it is.
@pytest.mark.parametrize("gradient", [torch.ones(2, 3), torch._neg_view(-torch.ones(2, 3))])
def test_saved_tensors_are_packed_and_unpacked_once(call, gradient):
    x, w = leaves()
    steps = []
    pack, unpack = (lambda t, step=step: (steps.append((step, t.ndim)), t)[1] for step in "pu")
    with torch.autograd.graph.saved_tensors_hooks(pack, unpack):
        y = call(x, w)
    y.backward(gradient)
    assert steps == [("p", 2), ("p", 1), ("u", 2), ("u", 1)]
    assert w.grad.tolist() == [10, 14, 18]


@pytest.mark.parametrize("reentrant", [False, True])
def test_it_can_be_checkpointed(call, reentrant):
    found = outcome(lambda x, w: checkpoint(call, x, w, use_reentrant=reentrant))
    assert found[2].tolist() == [10, 14, 18]


@pytest.mark.filterwarnings("ignore:.*(Anomaly|Error detected)")
def test_anomaly_mode_names_the_node(call):
    with torch.autograd.detect_anomaly(), pytest.raises(RuntimeError, match=r"scaleBackward.*nan"):
        call(*leaves(), float("nan")).sum().backward()


def test_a_kernels_gradient_of_another_shape_is_refused():
    source = """using namespace tfk::cpu;
    void same(In<float, "n"> x, Out<float, "n"> y) {}
    void wrong(In<float, "n"> grad_y, Out<float, "2 n"> grad_x) {}"""
    mod = tfk.load_inline("wrong", source, functions=["same", "wrong"])
    for _ in range(2):
        with pytest.raises(ValueError, match=r"shape \(2, 3\) for grad_x, but x has shape \(3,\)"):
            op(mod.same, backward=mod.wrong)(leaves()[1]).sum().backward()
