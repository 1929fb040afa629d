import pytest


@pytest.fixture(autouse=True)
def _starts_empty(cache):
    """Here the cache is under test, so no two tests share one."""
