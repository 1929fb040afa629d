import pytest

from .support import Project, Spy

_SETTINGS = """CXX CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH MAX_JOBS TFK_NO_JIT TFK_CACHE_MAX_SIZE
    TFK_CUDA_ARCHS TVM_FFI_CUDA_ARCH_LIST TORCH_CUDA_ARCH_LIST"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and none of the user's settings."""
    for name in _SETTINGS.split():
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TFK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def spy(tmp_path, monkeypatch):
    spy = Spy(tmp_path / "spy")
    monkeypatch.setenv("CXX", str(spy.path))
    yield spy
    spy.release()
