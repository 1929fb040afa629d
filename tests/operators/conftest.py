import pytest

from .support import load_kernels


@pytest.fixture(scope="session")
def mod():
    return load_kernels()
