"""The agent as a writer, with stand-ins for its program. tests/hosts has the real ones."""

import json
import os
import sys

import pytest

from recall_tui import open_session
from recall_tui.core.errors import RecallError
from recall_tui.hosts.writer import undo_note
from tests.pruning.summary.test_summariser import GOOD


@pytest.fixture
def pi(tmp_path, monkeypatch):
    def install(code):
        program = tmp_path / "bin/pi"
        program.parent.mkdir()
        program.write_text(f"#!{sys.executable}\nimport json, os, sys, time\n{code}")
        program.chmod(0o700)
        monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")

    return install


def test_it_gets_the_text_on_its_input_in_an_empty_folder_and_outside_our_proxy(
    story, pi, tmp_path, monkeypatch
):
    monkeypatch.setenv("SOME_BASE_URL", "the user's")
    steering = {"SOME_BASE_URL": "our proxy", "RECALL_HOOK": "our hook"}
    for name, value in (steering | undo_note(steering)).items():
        monkeypatch.setenv(name, value)
    seen = "[sys.argv, sys.stdin.read(), os.listdir(), dict(os.environ)]"
    pi(f"json.dump({seen}, open({str(tmp_path / 'seen')!r}, 'w')); print({GOOD!r})")
    story.work(3)
    assert story.open(writer="agent").compress("m1..m8").notice == ""
    arguments, text, files, env = json.loads((tmp_path / "seen").read_text())
    assert "Request 0" in text and "Request 0" not in " ".join(arguments) and files == []
    assert env["SOME_BASE_URL"] == "the user's" and "RECALL_HOOK" not in env


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print('Not logged in'); exit(1)", "`pi` ended with status 1: Not logged in"),
        ("exit('a warning\\nNo API key')", "`pi` ended with status 1: No API key"),
        ("time.sleep(60)", "did not finish"),
    ],
)
def test_an_agent_that_fails_leaves_the_digest_and_says_why(story, pi, code, words):
    pi(code)
    story.work(3)
    session = story.open(model__timeoutMs=300 if "sleep" in code else 60_000)
    assert words in session.compress("m1..m8", writer="agent").notice
    assert "Request 0: tidy" in session.view.blocks[0].op.summary


def test_a_chat_log_has_no_agent(tmp_path):
    log = tmp_path / "chat.json"
    log.write_text(json.dumps([{"role": "user", "content": "Hello. " * 200}] * 9))
    with pytest.raises(RecallError, match="cannot write summaries; choose the writer digest or"):
        open_session(log).compress("m1..m2", writer="agent")


def test_the_agent_of_the_settings_gives_way_to_the_digest_where_there_is_none(
    story, monkeypatch, tmp_path
):
    monkeypatch.setenv("PATH", str(tmp_path))
    story.work(9)
    session = story.open(writer="agent")
    for change in (session.compress("m1..m8"), session.prune("20%")):
        assert change.targets and change.notice.endswith("`pi` is not found")
