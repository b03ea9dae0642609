import pytest

from tests.support.call_logs import ClaudeLog, CodexLog
from tests.support.story import Story


@pytest.fixture
def claude(tmp_path):
    return ClaudeLog(tmp_path / "claude.jsonl")


@pytest.fixture
def codex(tmp_path):
    return CodexLog(tmp_path / "codex.jsonl")


@pytest.fixture
def pi(tmp_path):
    return Story(tmp_path / "pi.jsonl")
