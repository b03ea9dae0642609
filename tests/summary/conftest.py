from tests.policy.conftest import story  # noqa: F401
