"""Each test of an order holds one stream back, so that the wrong order gives a wrong value.

Each also runs with that order taken away, and must then see the wrong value.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.stand_in.producers import framework

pytestmark = pytest.mark.gpu
SIZE = 1024
WITH_AND_WITHOUT = pytest.mark.parametrize("ordered", [True, False], ids=["ordered", "control"])


class Torch:
    """A framework's side stream, which does not wait for the default one, and work for it."""

    def __init__(self, kernels):
        self.kernels = kernels
        self.stream = torch.cuda.Stream()
        self.handle = self.stream.cuda_stream

    def current(self):
        return torch.cuda.stream(self.stream)

    def view(self, tensor):
        return torch.from_dlpack(tensor)

    def zeros(self):
        with torch.cuda.stream(torch.cuda.default_stream()):
            tensor = self.view(torch.zeros(SIZE).cuda())
        torch.cuda.synchronize()
        return tensor

    def is_idle(self):
        return torch.cuda.ExternalStream(self.handle).query()

    def hold_back(self):
        self.kernels.spin_on(self.handle)

    def add(self, x, value, into=None):
        """By address, so that our loader orders nothing."""
        addresses = (tfk.from_dlpack(each).data_ptr() for each in (x, x if into is None else into))
        self.kernels.add_on(self.handle, *addresses, SIZE, value)


class Cupy(Torch):
    def __init__(self, kernels, cupy):
        self.kernels, self.view = kernels, cupy.from_dlpack
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.handle = self.stream.ptr

    def current(self):
        return self.stream


class Table(Torch):
    """A framework of which we know only its DLPack exchange table."""

    def __init__(self, kernels):
        super().__init__(kernels)
        self.type = framework(0)

    @contextmanager
    def current(self):
        self.type.stream = self.handle
        yield
        self.type.stream = 0

    def view(self, tensor):
        tensor.__dlpack__(stream=self.type.stream or 1)
        view = self.type(SIZE, address=tensor.data_ptr())
        view.tolist = tensor.tolist if isinstance(tensor, torch.Tensor) else None
        view.base = tensor
        return view


class Streamless:
    """Like a jax array, it has only `__dlpack__`."""

    def __init__(self, tensor):
        self.__dlpack_device__ = tensor.__dlpack_device__
        self.tensor = tensor

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)


@pytest.fixture(scope="module")
def kernels(examples, gpu_kernels):
    # A kernel's first launch loads it, which waits for the whole device and would hide a race.
    x = torch.zeros(SIZE).cuda()
    gpu_kernels.fill_late(x, 0)
    Torch(gpu_kernels).add(examples.add_one(x), 0)
    gpu_kernels.arange(SIZE)
    torch.cuda.synchronize()
    return gpu_kernels


def make_side(request, name):
    kernels = request.getfixturevalue("kernels")
    if name == "cupy":
        return Cupy(kernels, request.getfixturevalue("cupy"))
    return {"torch": Torch, "table": Table}[name](kernels)


def cases(*names):
    return [pytest.param(each, marks=[pytest.mark.real_gpu] * ("cupy" in each)) for each in names]


@pytest.fixture(params=cases("torch", "table", "cupy"))
def side(request):
    return make_side(request, request.param)


@pytest.fixture(params=cases("torch,table", "table,torch", "torch,cupy", "cupy,torch"))
def pair(request):
    return [make_side(request, name) for name in request.param.split(",")]


def unless(ordered, stream):
    """Under use_stream, the arguments' streams are not ordered with the call's."""
    return nullcontext() if ordered else tfk.use_stream(stream)


def values(tensor):
    torch.cuda.synchronize()
    return set(tensor.tolist())


def test_kernel_gets_the_frameworks_current_stream(side, kernels):
    x = side.zeros()
    assert kernels.stream_of(x) == 0
    with side.current():
        assert kernels.stream_of(x) == side.handle


@WITH_AND_WITHOUT
def test_kernel_follows_earlier_work_on_a_side_stream_without_waiting(side, examples, ordered):
    x, y = side.zeros(), side.zeros()
    with side.current(), unless(ordered, 0):
        side.hold_back()
        side.add(x, 41)
        examples.add_one(x, y)
        assert not side.is_idle()
    assert values(y) == {42 if ordered else 1}


@WITH_AND_WITHOUT
def test_later_work_on_a_side_stream_follows_the_kernel(side, kernels, ordered):
    x = side.zeros()
    with side.current(), unless(ordered, 0):
        kernels.fill_late(x, 41)
        side.add(x, 1)
    assert values(x) == {42 if ordered else 41}


def test_use_stream_takes_either_frameworks_stream(pair, kernels):
    side, other = pair
    for stream in other.stream, other.handle:
        with side.current(), tfk.use_stream(stream):
            assert kernels.stream_of(side.zeros()) == other.handle


@WITH_AND_WITHOUT
def test_kernel_waits_for_the_second_framework(pair, examples, ordered):
    side, other = pair
    x, y = side.zeros(), other.zeros()
    with side.current(), other.current(), unless(ordered, side.handle):
        other.hold_back()
        other.add(y, 100)
        examples.add_one(x, y)
        assert not other.is_idle()
    assert values(y) == {1 if ordered else 101}


@WITH_AND_WITHOUT
def test_second_framework_waits_for_the_kernel(pair, examples, ordered):
    side, other = pair
    x, y = side.zeros(), other.zeros()
    with side.current(), other.current(), unless(ordered, side.handle):
        side.hold_back()
        examples.add_one(x, y)
        other.add(y, 100)
    assert values(y) == {101 if ordered else 1}


@pytest.fixture(params=["any", pytest.param("jax", marks=pytest.mark.real_gpu)])
def streamless_ones(request):
    if request.param == "jax":
        return request.getfixturevalue("gpu_jax").numpy.ones(SIZE).block_until_ready()
    return Streamless(torch.ones(SIZE).cuda())


def test_call_with_an_unknown_stream_returns_when_the_kernel_has_finished(
    side, examples, streamless_ones
):
    y = side.zeros()
    with side.current():
        side.hold_back()
        assert not side.is_idle()
        examples.add_one(streamless_ones, y)
        assert side.is_idle()
    assert values(y) == {2}


def test_kernel_waits_for_jaxs_pending_work(examples, kernels, gpu_jax):
    ones = gpu_jax.numpy.ones((4096, 4096))

    @gpu_jax.jit
    def slow(matrix, ones):
        for _ in range(200):  # No step but the last, of either run, leaves 201 in a buffer.
            matrix = matrix @ ones / 4096 + 1
        return matrix

    examples.add_one(slow(-1000 * ones, ones))
    pending = slow(ones, ones)
    assert not pending.is_ready()
    assert bool((examples.add_one(pending) == 202).all())


@WITH_AND_WITHOUT
def test_own_tensor_reaches_a_consumer_on_another_stream(pair, kernels, ordered):
    side, other = pair
    copy, made = other.zeros(), kernels.arange(SIZE)
    torch.cuda.synchronize()
    with tfk.use_stream(side.stream):
        kernels.fill_late(made, -5)
    with other.current():
        other.add(other.view(made) if ordered else made, 0, into=copy)
    assert values(copy) == ({-5} if ordered else set(range(SIZE)))


def test_own_memory_is_reused_only_after_its_last_kernel(kernels):
    first, second = Torch(kernels), Torch(kernels)
    with tfk.use_stream(first.stream):
        kernels.fill_late(kernels.arange(SIZE), -5)
    with tfk.use_stream(second.stream):
        reused = kernels.arange(SIZE)
    assert not second.is_idle()
    assert values(torch.from_dlpack(reused)) == set(range(SIZE))


def test_exported_memory_is_not_reused_while_its_consumer_reads_it(side, kernels):
    copy, exported = side.zeros(), [side.view(kernels.arange(SIZE)) for _ in range(20)]
    addresses = {tfk.from_dlpack(each).data_ptr() for each in exported}
    torch.cuda.synchronize()
    side.hold_back()
    side.add(exported[0], 0, into=copy)
    del exported
    later = [kernels.filled(SIZE, -5) for _ in range(100)]
    assert addresses <= {each.data_ptr() for each in later}
    assert values(copy) == set(range(SIZE))


def test_each_thread_has_its_own_stream(kernels):
    x = torch.zeros(1, device="cuda")

    def seen_on(stream):
        with torch.cuda.stream(stream):
            return {kernels.stream_of(x) for _ in range(1000)}

    streams = [torch.cuda.Stream() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(seen_on, streams)) == [{each.cuda_stream} for each in streams]


def test_torch_graph_replays_the_kernel_and_its_allocation(kernels, examples):
    x, graph = torch.zeros(SIZE).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = examples.add_one(examples.add_one(x))
    for value in 5, 40:
        x.copy_(torch.full((SIZE,), float(value)))
        graph.replay()
        assert values(y) == {value + 2}


def test_cupy_graph_replays_the_kernel(kernels, examples, cupy):
    side = Cupy(kernels, cupy)
    x, y = side.zeros(), side.zeros()
    with side.current():
        side.stream.begin_capture()
        examples.add_one(x, y)
        graph = side.stream.end_capture()
        assert values(y) == {0}
        side.add(x, 41)
        graph.launch(side.stream)
    assert values(y) == {42}


@pytest.mark.parametrize("second", cases("table", "cupy"))
def test_graph_takes_a_second_frameworks_tensor_and_never_loses_a_kernel(request, examples, second):
    x, y = torch.zeros(SIZE).cuda(), make_side(request, second).zeros()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        examples.add_one(x, y)
        with pytest.raises(RuntimeError, match="y is from a framework that is capturing"):
            examples.add_one(y, x)
    x.copy_(torch.full((SIZE,), 41.0))
    graph.replay()
    assert values(y) == {42}


def test_graph_takes_a_jax_array(kernels, examples, gpu_jax):
    x, y = gpu_jax.numpy.ones(SIZE).block_until_ready(), torch.zeros(SIZE).cuda()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        examples.add_one(x, y)
    assert values(y) == {0}
    graph.replay()
    assert values(y) == {2}


def test_graph_survives_our_own_memory_being_released_and_asked_for(kernels, examples):
    total = torch.cuda.get_device_properties(0).total_memory
    x, own = torch.zeros(SIZE).cuda(), [kernels.arange(SIZE), kernels.blank(total // 50)]
    own.append(torch.from_dlpack(kernels.arange(SIZE)))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        own.clear()
        with pytest.raises(RuntimeError, match="would be used outside the graph"):
            kernels.arange(SIZE)
        y = examples.add_one(x)
    graph.replay()
    assert values(y) == {1}


def test_default_stream_launch_warns_once(kernels):
    side = Torch(kernels)
    x = side.zeros()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kernels.forgetful(x)
        assert not caught
        with side.current():
            kernels.forgetful(x)
            kernels.forgetful(x)
    assert ["tfk::stream()" in str(each.message) for each in caught] == [True]
