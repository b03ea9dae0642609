import pytest

from tests.support.story import Story


@pytest.fixture
def pi(tmp_path):
    return Story(tmp_path / "pi.jsonl")
