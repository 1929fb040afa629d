"""These tests need a GPU, and torch, cupy and jax built for it. Without them they fail.

`make test-cuda-torch` runs them over the stand-in, but for those that are marked `real_gpu` or
use cupy or jax.
"""

import os

import pytest

from tests import stand_in

OVER_STAND_IN = stand_in.VARIABLE in os.environ


def pytest_collection_modifyitems(config, items):
    def needs_a_real_one(item):
        return item.get_closest_marker("real_gpu") or {"cupy", "gpu_jax"} & {*item.fixturenames}

    if OVER_STAND_IN:
        config.hook.pytest_deselected(items=list(filter(needs_a_real_one, items)))
        items[:] = [item for item in items if not needs_a_real_one(item)]


@pytest.fixture(scope="session", autouse=True)
def stand_ins(shared_cache):
    """None on a real GPU."""
    import torch

    if not torch.cuda.is_available():
        pytest.fail(f"torch {torch.__version__} sees no GPU", pytrace=False)
    if not OVER_STAND_IN:
        return None
    from tests.stand_in import bodies

    bodies.install(found := stand_in.StandIns())
    return found


@pytest.fixture(autouse=True)
def _breaks_no_rule(stand_ins):
    yield
    assert not stand_ins or stand_ins.take_violations() == []


@pytest.fixture
def two_gpus():
    import torch

    if torch.cuda.device_count() < 2:
        pytest.skip("there is only one GPU")


@pytest.fixture(scope="session")
def cupy():
    import cupy

    return cupy


@pytest.fixture(scope="session")
def gpu_jax():
    import jax

    assert jax.default_backend() == "gpu", "jax sees no GPU"
    return jax


@pytest.fixture(scope="session")
def examples():
    import tvm_ffi_kernels as tfk
    from tests.examples.checks import FUNCTIONS, sources

    return tfk.load("examples", sources(".cc", ".cu"), FUNCTIONS)


@pytest.fixture(scope="session")
def gpu_kernels():
    from . import library

    return library.load()
