import pytest

from tests.policy.story import Story


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path / "session.jsonl")
