import shutil
import sys
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers import ROOT
from tests.helpers.files import unpack
from tests.helpers.wheels import Environment, copy_checkout, run_outside
from tests.optional_programs import path_of


@pytest.fixture(scope="session")
def own_source(once):
    return once("source", copy_checkout)


@pytest.fixture(scope="session")
def own_sdist(once, own_source):
    def fill(folder):
        source = shutil.copytree(own_source, folder / "source", symlinks=True)
        run_outside(
            sys.executable, "-m", "build", "--sdist", "--no-isolation", "-o", folder, source
        )

    (sdist,) = once("sdist", fill).glob("*.tar.gz")
    return sdist


@pytest.fixture(scope="session")
def wheelhouse(once, own_source):
    """Our own wheel and all that it needs. It is the only source of packages from here on."""

    def fill(folder):
        source = shutil.copytree(own_source, folder / "source", symlinks=True)
        pip_wheel = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation"]
        run_outside(*pip_wheel, f"{source}[wheel]", "numpy", "-w", folder / "wheels")

    return once("wheelhouse", fill) / "wheels"


@pytest.fixture(scope="session")
def offline(wheelhouse):
    return ["--no-index", "--find-links", wheelhouse]


@pytest.fixture(scope="session")
def this_environment(once, offline):
    """This Python, with our package installed from its wheel."""

    def fill(folder):
        Environment(folder / "env").pip("install", *offline, "tvm-ffi-kernels", "numpy")

    return Environment(once("this-python", fill) / "env")


@pytest.fixture(scope="session")
def other_environment(once, own_sdist):
    """Another version of Python, with our package installed from its sdist."""
    python = path_of("another Python")

    def fill(folder):
        Environment(folder / "env", python).pip("install", own_sdist, "numpy")

    return Environment(once("other-python", fill) / "env")


@pytest.fixture(scope="session")
def example(once):
    def fill(folder):
        shutil.copytree(ROOT / "examples" / "wheel_project", folder / "my project é")

    return once("example", fill) / "my project é"


@pytest.fixture(scope="session")
def example_wheel(once, example, offline):
    def fill(folder):
        pip_wheel = [sys.executable, "-m", "pip", "wheel", "--no-deps", *offline]
        run_outside(*pip_wheel, example, "-w", folder, env={"PIP_COMPILE": "false"})

    (wheel,) = once("example-wheel", fill).glob("*.whl")
    return wheel


@pytest.fixture(scope="session")
def kernels():
    functions = ["scale<float>", "scale<double>", "fill", "str", "tuple", "unnamed", "pass"]
    source = Path(__file__).with_name("kernels.cc")
    return tfk.load("kernels", source, functions=[*functions, "has_avx2"])


@pytest.fixture(scope="session")
def kernels_wheel(once, kernels):
    def fill(folder):
        path = tfk.build_wheel(kernels, name="My.Kernels", version="1.0", out_dir=folder / "new")
        (folder / "returned").write_text(path)

    return Path((once("kernels", fill) / "returned").read_text())


@pytest.fixture
def site(kernels_wheel, tmp_path):
    return unpack(kernels_wheel, tmp_path / "site")
