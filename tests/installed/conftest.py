from tests.wheel.conftest import kernels, kernels_wheel, once, site  # noqa: F401
