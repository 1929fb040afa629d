"""These tests need a GPU, and torch, cupy and jax built for it. Without them they fail."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _needs_a_gpu():
    import torch

    if not torch.cuda.is_available():
        pytest.fail(f"torch {torch.__version__} sees no GPU", pytrace=False)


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
    from example_checks import FUNCTIONS, sources

    import tvm_ffi_kernels as tfk

    return tfk.load("examples", sources(".cc", ".cu"), FUNCTIONS)


@pytest.fixture(scope="session")
def gpu_kernels():
    from . import library

    return library.load()
