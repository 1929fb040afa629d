import os
import shutil

import pytest

from tvm_ffi_kernels._benchmark import timing
from tvm_ffi_kernels._tuning import search

from .support import load


@pytest.fixture
def mod(shared_cache, monkeypatch):
    """From a cache that this process's tests share, with no winner left from another test."""
    cache = shared_cache.with_name(f"tuning-{os.getpid()}")
    monkeypatch.setenv("TFK_CACHE_DIR", str(cache))
    shutil.rmtree(cache / "tfk-v1/tuning", ignore_errors=True)
    return load()


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(timing, "_WARM_UP_S", 0)
    monkeypatch.setattr(timing, "_ROUND_S", 0)
    monkeypatch.setattr(timing, "_HEATS", [(margin, 0) for margin, _ in timing._HEATS])


@pytest.fixture
def searches(monkeypatch):
    """Grows by the arguments of each search."""
    seen, run = [], search.Search.run

    def noted(self, *args):
        seen.append(self.call.args)
        return run(self, *args)

    monkeypatch.setattr(search.Search, "run", noted)
    return seen
