from tests.build.conftest import cache, project, spy  # noqa: F401
