"""Each test of an order holds one stream back, so that the wrong order gives a wrong value."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import tvm_ffi_kernels as tfk

pytestmark = pytest.mark.gpu
SIZE = 1024


class Torch:
    """A side stream, which does not wait for the default one, and what to do on it."""

    def __init__(self):
        self.stream = torch.cuda.Stream()
        self.handle, self.is_idle = self.stream.cuda_stream, self.stream.query

    def current(self):
        return torch.cuda.stream(self.stream)

    def zeros(self):
        return torch.zeros(SIZE, device="cuda")

    def hold_back(self):
        torch.cuda._sleep(400_000_000)


class Cupy:
    SPIN = """extern "C" __global__ void spin() {
      for (long long start = clock64(); clock64() - start < 400000000;) continue;
    }"""

    def __init__(self, cupy):
        self.cupy, self.stream = cupy, cupy.cuda.Stream(non_blocking=True)
        self.handle, self.is_idle = self.stream.ptr, lambda: self.stream.done
        self.spin = cupy.RawKernel(self.SPIN, "spin")

    def current(self):
        return self.stream

    def zeros(self):
        return self.cupy.zeros(SIZE, "float32")

    def hold_back(self):
        self.spin((1,), (1,), ())


@pytest.fixture(scope="module")
def sides(cupy, examples, gpu_kernels):
    both = {"torch": Torch(), "cupy": Cupy(cupy)}
    # A kernel's first launch loads it, which waits for the whole device and would hide a race.
    for side in both.values():
        with side.current():
            x = side.zeros()
            side.hold_back()
            x += 1
            gpu_kernels.fill_late(x, 0)
            examples.add_one(x)
    gpu_kernels.arange(1)
    return both


@pytest.fixture(params=["torch", "cupy"])
def side(request, sides):
    return sides[request.param]


@pytest.fixture
def other(side, sides):
    return next(each for each in sides.values() if each is not side)


def zeros(*sides):
    tensors = [each.zeros() for each in sides]
    torch.cuda.synchronize()
    return tensors


def values(tensor):
    torch.cuda.synchronize()
    return set(tensor.tolist())


def test_kernel_gets_the_frameworks_current_stream(side, gpu_kernels):
    [x] = zeros(side)
    assert gpu_kernels.stream_of(x) == 0
    with side.current():
        assert gpu_kernels.stream_of(x) == side.handle


def test_kernel_follows_earlier_work_on_a_side_stream_without_waiting(side, examples):
    x, y = zeros(side, side)
    with side.current():
        side.hold_back()
        x += 41
        examples.add_one(x, y)
        assert not side.is_idle()
    assert values(y) == {42}


def test_that_check_fails_on_the_wrong_stream(side, examples):
    x, y = zeros(side, side)
    with side.current():
        side.hold_back()
        x += 41
        with tfk.use_stream(0):
            examples.add_one(x, y)
    assert values(y) == {1}


def test_later_work_on_a_side_stream_follows_the_kernel(side, gpu_kernels):
    [x] = zeros(side)
    with side.current():
        gpu_kernels.fill_late(x, 41)
        x += 1
    assert values(x) == {42}


def test_use_stream_takes_either_frameworks_stream(side, other, gpu_kernels):
    [x] = zeros(side)
    for stream in other.stream, other.handle:
        with side.current(), tfk.use_stream(stream):
            assert gpu_kernels.stream_of(x) == other.handle


def test_kernel_waits_for_the_second_framework(side, other, examples):
    x, y = zeros(side, other)
    with side.current(), other.current():
        other.hold_back()
        y += 100
        examples.add_one(x, y)
        assert not side.is_idle()
    assert values(y) == {1}


def test_second_framework_waits_for_the_kernel(side, other, examples):
    x, y = zeros(side, other)
    with side.current(), other.current():
        side.hold_back()
        examples.add_one(x, y)
        y += 100
    assert values(y) == {101}


def test_call_with_a_jax_array_returns_when_the_kernel_has_finished(side, examples, gpu_jax):
    x, [y] = gpu_jax.numpy.ones(SIZE), zeros(side)
    with side.current():
        side.hold_back()
        examples.add_one(x, y)
        assert side.is_idle()
    assert values(y) == {2}


def test_kernel_waits_for_jaxs_pending_work(examples, gpu_jax):
    jnp = gpu_jax.numpy

    @gpu_jax.jit
    def slow(matrix):
        for _ in range(50):
            matrix = matrix @ matrix / 4096
        return matrix

    ones = jnp.ones((4096, 4096))
    slow(0 * ones).block_until_ready()
    assert bool((examples.add_one(slow(ones)) == 2).all())


def test_own_tensor_reaches_a_consumer_on_another_stream(side, other, gpu_kernels):
    [total] = zeros(other)
    consume = torch.from_dlpack if isinstance(other, Torch) else other.cupy.from_dlpack
    with other.current():
        total += consume(gpu_kernels.arange(SIZE))  # Loads that kernel.
    with side.current(), tfk.use_stream(side.stream):
        made = gpu_kernels.arange(SIZE)
        gpu_kernels.fill_late(made, 5)
    with other.current():
        total += consume(made)
    assert values(total) == set(range(5, SIZE + 5))


def test_each_thread_has_its_own_stream(gpu_kernels):
    x = torch.zeros(1, device="cuda")

    def seen_on(stream):
        with torch.cuda.stream(stream):
            return {gpu_kernels.stream_of(x) for _ in range(1000)}

    streams = [torch.cuda.Stream() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(seen_on, streams)) == [{each.cuda_stream} for each in streams]


def test_torch_graph_replays_the_kernel_and_its_allocation(sides, examples):
    [x], graph = zeros(sides["torch"]), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = examples.add_one(examples.add_one(x))
    for value in 5, 40:
        x.fill_(value)
        graph.replay()
        assert values(y) == {value + 2}


def test_cupy_graph_replays_the_kernel(sides, examples):
    side = sides["cupy"]
    x, y = zeros(side, side)
    with side.current():
        side.stream.begin_capture()
        examples.add_one(x, y)
        graph = side.stream.end_capture()
        assert values(y) == {0}
        x += 41
        graph.launch(side.stream)
    assert values(y) == {42}


def test_graph_takes_a_second_frameworks_tensor_and_never_loses_a_kernel(sides, examples):
    (x, y), graph = zeros(sides["torch"], sides["cupy"]), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        examples.add_one(x, y)
        with pytest.raises(RuntimeError, match="y is from a framework that is capturing"):
            examples.add_one(y, x)
    x.fill_(41)
    graph.replay()
    assert values(y) == {42}


def test_default_stream_launch_warns_once(sides, gpu_kernels):
    [x] = zeros(sides["torch"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gpu_kernels.forgetful(x)
        assert not caught
        with sides["torch"].current():
            gpu_kernels.forgetful(x)
            gpu_kernels.forgetful(x)
    assert ["tfk::stream()" in str(each.message) for each in caught] == [True]
