import pytest

from tests.support.story import Story


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path / "session.jsonl")
