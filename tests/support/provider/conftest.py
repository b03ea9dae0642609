from tests.e2e.conftest import server  # noqa: F401
