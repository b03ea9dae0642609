import pytest
from filelock import FileLock

from tests.e2e.harness import INSTALLED, NAMES, open_host


@pytest.fixture(params=NAMES)
def host(request, tmp_path, server):
    """Each host in turn. For some only: parametrize("host", ["pi"], indirect=True)."""
    opened = open_host(request.param, tmp_path, server.url)
    with FileLock(INSTALLED.parent / "lock"):  # one host at a time, even with parallel workers
        yield opened
