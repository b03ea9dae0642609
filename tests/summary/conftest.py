from tests.calls.conftest import claude, codex  # noqa: F401
from tests.policy.conftest import story  # noqa: F401
