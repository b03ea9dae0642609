import pytest

from tests.hosts.harness import NAMES, open_host
from tests.hosts.server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture(params=NAMES)
def host(request, tmp_path, server):
    """Each host in turn. For some only: parametrize("host", ["pi"], indirect=True)."""
    return open_host(request.param, tmp_path, server.url)
