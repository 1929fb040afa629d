import pytest

from .support import load_kernels, load_templates


@pytest.fixture(scope="session")
def mod():
    return load_kernels()


@pytest.fixture(scope="session")
def templates():
    return load_templates()
