from tests.hosts.calls.conftest import claude, codex  # noqa: F401
from tests.pruning.policy.conftest import story  # noqa: F401
