import json
from datetime import UTC, datetime

import pytest

from recall_tui import open_session


@pytest.mark.parametrize(
    "name",
    [
        "claude-result-first.jsonl",
        "codex-shell.jsonl",
        "pi-v3.jsonl",
        "opencode-a.json",
        "gemini.json",
    ],
)
def test_every_message_of_a_real_session_has_its_time(shared, name):
    with open_session(shared / "corpus/recent" / name) as session:
        years = {datetime.fromtimestamp(m.time, UTC).year for m in session.history.messages}
    assert years <= {2025, 2026}


def test_a_log_without_times_gives_none(tmp_path):
    path = tmp_path / "chat.jsonl"
    path.write_text(json.dumps({"role": "user", "content": "Hello"}) + "\n")
    with open_session(path) as session:
        assert session.history.message(1).time == 0
