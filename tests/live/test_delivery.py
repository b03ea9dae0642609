"""How far each change has come, and the installed hooks that append, run as the host runs them."""

import json
import subprocess

import pytest

from recall_tui import open_session
from recall_tui.core.appended import pieces
from recall_tui.live.install.installation import install
from recall_tui.store.live_state import LiveState
from tests.support.hosts_in_miniature import log
from tests.support.signing_agent import Agent, call

PROMPT, RESULT = "UserPromptSubmit", "PostToolBatch"


@pytest.fixture
def agent(tmp_path):
    agent = Agent(tmp_path / "session.jsonl", "claude-sonnet-4-6")
    for name in "abcd":
        agent.turn(name)
    return agent


@pytest.fixture
def hooks(agent, scratch_home):
    """Runs those of an event, and gives their texts, which the host records unless `lost`."""
    install("claude")
    installed = json.loads((scratch_home / ".claude/settings.json").read_text())["hooks"]

    def run(event, lost=False, **more):
        given = {"transcript_path": str(agent.file.path), "hook_event_name": event, **more}
        texts = []
        for hook in installed[event][0]["hooks"]:
            command, given_text = ["sh", "-c", hook["command"]], json.dumps(given)
            if said := subprocess.check_output(command, input=given_text, text=True):
                answer = json.loads(said)["hookSpecificOutput"]
                assert answer["hookEventName"] == event
                texts.append(answer["additionalContext"])
        if texts and not lost:
            attachment = {"type": "hook_additional_context", "content": texts}
            agent.file.add({"type": "attachment", "attachment": attachment})
        return "\n".join(texts)

    return run


def states(agent):
    return [(one.action, one.state) for one in agent.open().delivery(live=True).changes]


def hidden_in_the_file(agent):
    session = agent.open()
    session.discard(call("a"))
    session.write(force=True)
    return session


def test_a_change_is_sent_only_once_a_request_has_carried_it(agent):
    session = agent.open()
    change = session.discard(call("a"))
    assert (states(agent), session.status().context) == ([("discard", "staged")], change.before)
    assert "recall-tui run -- claude" in session.delivery(live=True).advice
    with agent.steered():
        agent.request()
        session.refresh()
        status = session.status()
        assert (status.steering, status.staged, status.sent) == ("full", 0, 1)
        assert status.context == status.tokens.current
        session.undo()
        session.discard(call("b"))
        assert states(agent) == [("discard", "waiting"), ("restore", "waiting")]
        assert session.status().context == status.context
        agent.request()
        assert states(agent) == [("discard", "sent")]
    assert states(agent) == [("discard", "staged")]


def test_an_excerpt_is_appended_once_and_is_then_no_change_to_the_file(agent, hooks):
    session = hidden_in_the_file(agent)
    assert not LiveState(session.path).due_file.exists()
    session.restore(call("a"), lines="3:4", note="Mind this.")
    session.discard(call("b"))
    assert states(agent) == [("discard", "staged"), ("quote", "waiting")]
    assert not hooks(RESULT, agent_id="child")
    text = hooks(RESULT)
    assert text.index(log("a").splitlines()[2]) < text.index("</data>") < text.index("Mind this.")
    assert states(agent) == [("discard", "staged"), ("quote", "waiting")]
    agent.turn("e")
    assert states(agent) == [("discard", "staged"), ("quote", "sent")]
    assert not hooks(PROMPT) and not LiveState(session.path).due_file.exists()
    assert not session.restore(call("a"), lines="3:4").targets
    session.write(force=True)
    assert session.path.read_text().count("Mind this.") == 1
    assert not open_session(session.path).status().problems


def test_what_the_host_never_recorded_comes_again_with_a_later_prompt(agent, hooks):
    hidden_in_the_file(agent).restore(call("a"))
    text = hooks(RESULT, lost=True)
    assert log("a") in text and not hooks(RESULT)
    live = LiveState(agent.file.path)
    live.save_handed({name: at - 60 for name, at in live.handed().items()})
    assert hooks(PROMPT) == text
    agent.turn("e")
    assert states(agent) == [("restore", "sent")]


def test_an_opened_block_is_appended_but_restoring_everything_waits(agent, hooks):
    session = agent.open()
    session.compress("m1..m6", summary="Looked at a.")
    session.write(force=True)
    session.restore_all()
    assert not hooks(PROMPT) and states(agent) == [("restore", "staged")]
    session.undo()
    session.restore("b1")
    assert log("a") in hooks(PROMPT)


@pytest.mark.parametrize("line", ["an entry\n", "長", "🍞"])
def test_each_piece_of_a_long_text_is_fenced_and_fits_a_hook(line):
    cut = list(pieces("0" * 12, "m3", f"<data>\n{line * 9000}\n</data>\nA note.").values())
    assert all(one.count("<data>") == one.count("</data>") == 1 for one in cut)
    assert max(len(one.encode()) for one in cut) < 9_900
    assert "".join(cut).count(line.strip()) == 9000
