import pytest

from tests.support.hosts_in_miniature import Claude, Pi


@pytest.fixture(params=[Pi, Claude])
def host(request, tmp_path):
    """A session of eight turns, in each of the two tree formats."""
    return request.param(tmp_path / "session.jsonl").turns(8)


@pytest.fixture
def pi(tmp_path):
    """Each turn is four messages: the ask, a call, its result (m3, m7, ...) and the answer."""
    return Pi(tmp_path / "session.jsonl").turns(8)
