from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk

BUILDS = {
    "checked": {"simulate": True},
    "unchecked": {"simulate": "unchecked"},
    "debug": {"simulate": True, "debug": True},
    "clang": {"simulate": True},
}
BY_CLANG = pytest.param("clang", marks=pytest.mark.needs("clang++"))


def built(name, build):
    with pytest.MonkeyPatch.context() as patch:
        if build == "clang":
            patch.setenv("CXX", "clang++")
        return tfk.load(name, Path(__file__).with_name(f"{name}.cu"), "*", **BUILDS[build])


@pytest.fixture(scope="module", params=["checked", "unchecked", "debug", BY_CLANG])
def idioms(request):
    return built("idioms", request.param)


@pytest.fixture(scope="module", params=["checked", "debug", BY_CLANG])
def faults(request):
    return built("faults", request.param)
