import pytest

from . import kernels


@pytest.fixture(scope="session")
def library():
    return kernels.build()
