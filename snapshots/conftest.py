from tests.conftest import scratch_home  # noqa: F401 (snapshots too are offline, in a HOME of their own)
