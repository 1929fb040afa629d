from tests.extension.conftest import load, plain, torch, typed  # noqa: F401
