from tests.session.conftest import host, pi  # noqa: F401
