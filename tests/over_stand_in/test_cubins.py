"""The cubin launcher, with a real cubin and no CUDA source."""

import pytest

from tests.helpers import cubins
from tests.stand_in.producers import framework

pytestmark = pytest.mark.nvcc

SIDE = 0x500
Tensor = framework(SIDE)


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    return cubins.compiled(tmp_path_factory.mktemp("cubin"), "cubin", "sm_80")


@pytest.fixture(scope="module", params=["runtime", "driver"])
def launcher(request, stand_ins, cubin):
    return cubins.load(cubin, request.param)


def test_embedded_kernel_is_loaded_once_and_runs_on_each_device(cuda, launcher):
    for device in (0, 2):
        x, y = Tensor(300, device), Tensor(300, device)
        launcher.copy(x, y)
        arguments = x.address, y.address, 300
        expected = "Copy", (2, 1, 1), (256, 1, 1), 0, SIDE + device, device, arguments
        assert cuda.launches[-1] == expected
    assert cuda.events.count(("load library",)) <= 1
    assert cuda.device == 0


def test_shared_memory_is_allowed_on_every_device(cuda, launcher):
    launcher.copy_with_shared(Tensor(device=3), 65536, 65536)
    assert cuda.launches[0].shared == 65536
    launcher.copy_with_shared(Tensor(), -1, 48 * 1024)
    with pytest.raises(RuntimeError, match=r"kernel\.Launch\(.*\) failed: .*cubins\.cc:\d+"):
        launcher.copy_with_shared(Tensor(), -1, 48 * 1024 + 1)
    for too_much in (1 << 20, (1 << 32) + 1):
        with pytest.raises(RuntimeError, match="no GPU allows the kernel that much shared memory"):
            launcher.copy_with_shared(Tensor(), too_much, 0)
    assert cuda.runtime.cudaGetLastError() == 0


def test_module_from_bytes_is_unloaded_once(cuda, launcher, cubin):
    launcher.copy_from_bytes(cubin, cubins.KERNEL, Tensor())
    assert cuda.events == [("load library",), ("launch", SIDE, 0), ("unload library",)]


def test_bad_image_name_or_architecture_says_which(cuda, launcher, cubin):
    with pytest.raises(RuntimeError, match=r"copy_from_bytes\(\): cannot load the cubin"):
        launcher.copy_from_bytes(b"no image", cubins.KERNEL, Tensor())
    with pytest.raises(RuntimeError, match="cannot get the kernel Paste from its cubin"):
        launcher.copy_from_bytes(cubin, "Paste", Tensor())
    cuda.variable("arch").value = 90
    with pytest.raises(RuntimeError, match=r"NoKernelImage|NO_BINARY"):
        launcher.copy(Tensor(), Tensor())


def test_embedded_ptx_launches_in_clusters(cuda, tmp_path):
    launcher = cubins.load(cubins.compiled(tmp_path, "ptx", "sm_80"), "driver")
    cuda.variable("arch").value = 90
    launcher.copy_in_clusters(Tensor(), 2)
    launcher.copy_in_clusters(Tensor(), 1)
    assert [each[1:5] for each in cuda.launches] == [((4, 2, 1), (32, 1, 2), 16, SIDE)] * 2
    assert cuda.options == [(("cluster", 2, 1, 1),), ()]


def test_configured_launch_has_its_shape(cuda, launcher):
    launcher.copy_in_clusters(Tensor(), 1)
    assert cuda.launches[0][1:5] == ((4, 2, 1), (32, 1, 2), 16, SIDE)
