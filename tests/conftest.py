import fcntl
import os
import shutil
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, settings

from tests.helpers.files import write
from tests.helpers.processes import run
from tests.helpers.projects import Project, Spy
from tests.optional_programs import Guard

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Spares inductor's slow probes of the CPU. It keeps their answer, so no test may set this alone.
os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "0"

_SETTINGS = """CXX CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH MAX_JOBS TFK_NO_JIT TFK_CACHE_MAX_SIZE
    TFK_CUDA_ARCHS TVM_FFI_CUDA_ARCH_LIST TORCH_CUDA_ARCH_LIST"""


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """One cache for the whole run, so that parallel workers build a fixture once."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFK_CACHE_DIR", str(folder))
        yield folder


def pytest_configure(config):
    config.pluginmanager.register(Guard())


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a fresh process, in the test's folder, and gives what it printed."""

    def run_script(script, *args, env=None, prefix=()):
        path = write(tmp_path / "script.py", textwrap.dedent(script))
        return run(*prefix, sys.executable, path, *args, cwd=tmp_path, env=env)

    return run_script


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and none of the user's settings."""
    for name in _SETTINGS.split():
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TFK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def project(cache, tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def spy(cache, tmp_path, monkeypatch):
    spy = Spy(tmp_path / "spy")
    monkeypatch.setenv("CXX", str(spy.path))
    yield spy
    spy.release()


@pytest.fixture(scope="session")
def once(shared_cache):
    """Gives a folder that `fill` has filled once for the whole run, whichever worker came first."""
    base = shared_cache.parent

    def get(name, fill):
        folder, done = base / f"once-{name}", base / f"once-{name}.done"
        with open(base / f"once-{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                done.touch()
        return folder

    return get
