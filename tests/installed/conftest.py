from tests.wheel.conftest import kernels, kernels_wheel, site  # noqa: F401
