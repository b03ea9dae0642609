"""Signed reasoning, judged by the scripted provider's own check of its signatures."""

import json
import random
import shutil
from collections import Counter
from contextlib import nullcontext, suppress

import pytest

from recall_tui import RecallError, open_session
from recall_tui.live.install.installation import install
from recall_tui.session.before_write import keep_resumable
from recall_tui.transcript.renderer import FileRenderer
from tests.support.provider.rules import faults_of
from tests.support.signing_agent import MODEL, Agent, call

OUR_TOOLS = [{"name": "recall_rcl_restore", "input_schema": {"type": "object"}}]


def written(session):
    return session.write(force=True)


def kinds(session):
    return [problem.kind for problem in session.status().problems]


def test_a_discard_gives_up_the_later_reasoning_and_says_how_much(agent):
    session = agent.open()
    draft = session.draft()
    draft.discard(call("b"))
    change = session.discard(call("b"))
    assert change.reasoning == draft.reasoning_given_up() > 400
    assert change.saved == session.tokens().original - session.tokens().current
    assert len(session.staged()) == 1
    assert not written(session).warning
    assert agent.thinking() == ["a", "a.", "b"]
    assert (agent.open().status().staged, kinds(agent.open())) == (0, [])


def test_reasoning_made_since_stays_through_a_later_change(agent):
    session = agent.open()
    session.discard(call("b"))
    written(session)
    for name in "efg":
        agent.turn(name)
    session.discard(call("f"), force=True)
    written(session)
    assert agent.thinking() == ["a", "a.", "b", "e", "e.", "f"]
    assert agent.faults() == []


def test_what_the_host_thinks_while_a_step_is_only_staged_goes_too(agent):
    session = agent.open()
    session.discard(call("b"))
    agent.turn("e")
    written(session)
    assert agent.thinking() == ["a", "a.", "b"]


def test_an_undo_brings_back_the_old_reasoning_in_place_of_the_new(agent):
    session, original = agent.open(), agent.file.path.read_bytes()
    session.discard(call("b"))
    written(session)
    session.undo()
    written(session)
    assert agent.file.path.read_bytes() == original
    session.redo()
    written(session)
    agent.turn("e")
    assert session.undo().reasoning > 0
    written(session)
    assert agent.thinking() == ["a", "a.", "b", "b.", "c", "c.", "d", "d."]
    assert agent.faults() == []


@pytest.mark.parametrize("moved", [False, True])
def test_restoring_everything_is_exact_and_offers_the_repair(agent, moved):
    session = agent.open()
    session.discard(call("b"))
    written(session)
    agent.turn("e")
    if moved:
        agent.file.path = agent.file.path.rename(agent.file.path.with_name("moved.jsonl"))
        session = agent.open()
        assert (session.status().staged, kinds(session)) == (0, [])
    session.restore_all()
    assert "may refuse" in written(session).warning
    assert agent.file.path.read_bytes() == agent.file.appended
    assert agent.faults() and kinds(agent.open()) == ["invalid-reasoning"]
    session.repair()
    assert not written(session).warning
    assert agent.faults() == [] and agent.thinking()[-1] == "d."
    session.restore_all()
    written(session)
    assert agent.file.path.read_bytes() == agent.file.appended


@pytest.fixture
def resumable(agent, monkeypatch):
    """The agent's file counts as the one from which its host resumes."""
    monkeypatch.setattr(type(agent.open().host), "would_resume", lambda *_: True)
    return agent


@pytest.mark.parametrize("installed", ["never", "afterwards", "all along"])
def test_restoring_everything_leaves_the_hosts_own_file_fit_to_resume(
    resumable, installed, tmp_path
):
    agent, session = resumable, resumable.open()
    session.discard(call("b"))
    written(session)
    is_exact = installed == "all along"  # the extension then leaves it out of each request
    with agent.steered() if is_exact else nullcontext():
        agent.turn("e")
    if installed != "never":
        install("claude")
    session.restore_all()
    if is_exact:
        written(session)
        with agent.steered():
            assert agent.faults() == []
    else:
        assert not written(session).warning
        assert agent.faults() == [] and agent.thinking()[-1] == "d."
        session.restore_all()
        session.write(tmp_path / "exact.jsonl")
    exact = agent.file.path if is_exact else tmp_path / "exact.jsonl"
    assert exact.read_bytes() == agent.file.appended


def test_a_run_that_is_not_written_gives_up_only_its_own_reasoning(resumable):
    agent = resumable
    agent.open().discard(call("b"))
    with agent.steered():
        agent.turn("e")
    assert agent.faults() and keep_resumable(agent.open())
    assert agent.faults() == [] and agent.thinking()[-1] == "d."
    assert [one.action for one in agent.open().staged()] == ["discard"]
    assert not keep_resumable(agent.open())
    with agent.steered():
        agent.turn("f")
    written(agent.open())
    assert agent.faults() == []


def test_a_file_pruned_with_all_its_reasoning_in_opens_as_it_is_and_can_be_repaired(
    agent, monkeypatch
):
    with monkeypatch.context() as released:
        released.setattr(FileRenderer, "_omit_reasoning", lambda _: None)
        session = agent.open()
        session.discard(call("b"))
        written(session)
    shutil.rmtree(session._state.home.plans)
    session = agent.open()
    assert agent.faults()
    assert (session.status().staged, kinds(session)) == (0, ["invalid-reasoning"])
    session.repair()
    written(session)
    assert agent.thinking() == ["a", "a.", "b"] and kinds(session) == []
    session.undo()
    written(session)
    assert len(agent.thinking()) == 8


def test_the_reasoning_of_models_that_bind_nothing_stays(tmp_path):
    agent = Agent(tmp_path / "session.jsonl", "claude-sonnet-4-6")
    for name in "abc":
        agent.turn(name)
    session = agent.open()
    assert session.discard(call("a")).reasoning == 0
    with agent.steered():
        assert len(agent.thinking()) == 6
    written(session)
    assert len(agent.thinking()) == 6


def test_a_change_within_a_tool_round_holds_in_a_later_run_and_in_the_file(agent):
    session, kept = agent.open(), ["a", "a.", "b", "e.", "f", "f."]
    with agent.steered():
        agent.turn("e", meanwhile=lambda: session.discard(call("b")))
        agent.turn("f")
        assert agent.thinking() == kept
    with agent.steered():
        assert agent.thinking() == kept
    written(session)
    assert agent.thinking() == kept and agent.faults() == []


def test_our_tools_come_and_go(agent):
    with agent.steered(OUR_TOOLS):
        agent.turn("e")
        assert agent.thinking() == ["e", "e."]
    session = agent.open()
    assert kinds(session) == ["invalid-reasoning"]
    assert written(session).changes == 1
    assert agent.thinking()[-1] == "d." and agent.faults() == []


def test_a_request_with_no_tools_does_not_hide_that_ours_were_there(agent):
    with agent.steered(OUR_TOOLS):
        agent.file.ask("Once more.")
        body = agent.request()
        agent.tools = []
        agent.request()
        signed = {"thinking": "Late.", "signature": agent.signatures.issue("Late.", body)}
        for block in ({"type": "thinking", **signed}, {"type": "text", "text": "Done."}):
            agent.file.message("assistant", [block], id="msg_last", model=MODEL)
    written(agent.open())
    assert agent.faults() == []


def test_when_we_fail_the_original_goes_out_without_what_is_bound_to_our_changes(
    agent, monkeypatch
):
    agent.open().discard(call("b"))
    with agent.steered():
        agent.turn("e")
        monkeypatch.setattr("recall_tui.live.proxy.conversation.Conversation.render", None)
        agent.turn("f")
        assert agent.thinking()[-3:] == ["d.", "f", "f."]


def test_a_chat_log_that_its_program_saved_anew_gets_its_reasoning_back(agent, tmp_path):
    path, messages = tmp_path / "log.json", agent.request()["messages"]
    path.write_text(json.dumps(messages))
    session = open_session(path, count=False)
    session.discard(call("a"))
    written(session)
    pruned = json.loads(path.read_text())
    assert faults_of("anthropic", {"model": MODEL, "messages": pruned}, agent.signatures) == []
    path.write_text(json.dumps(pruned, indent=1))
    session.restore_all()
    written(session)
    assert json.loads(path.read_text()) == messages


def test_no_sequence_of_steps_writes_and_runs_is_refused(tmp_path):
    done = Counter()
    for seed in range(12):
        print("seed", seed)
        agent = Agent(tmp_path / f"session-{seed}.jsonl")
        for name in "abcd":
            agent.turn(name)
        done += take_random_steps(agent, seed)
    steps = ("hide", "compress", "restore", "pin", "undo", "all")
    assert [name for name in steps if done[name] < 2] == []


def take_random_steps(agent, seed):
    """Returns how often each kind of step changed something."""
    chance, session, done = random.Random(seed), agent.open(), Counter()
    names = iter(f"t{number}" for number in range(99))

    def step():
        session.refresh()
        first = chance.randrange(1, len(session.history.messages))
        span, blocks = f"m{first}..m{first + chance.randrange(9)}", session.view.blocks
        name, operation = chance.choice(
            [
                *[("hide", lambda: session.discard(span))] * 2,
                *[("compress", lambda: session.compress(span, summary="Work."))] * 2,
                ("restore", lambda: session.restore(span)),
                ("restore", lambda: session.restore(blocks[0].id if blocks else span)),
                ("pin", lambda: session.pin(f"m{first}")),
                ("undo", session.undo),
                ("redo", session.redo),
                ("all", session.restore_all),
            ]
        )
        before = session.tokens().current, session.status().pins
        with suppress(RecallError):
            operation()
            done[name] += before != (session.tokens().current, session.status().pins)

    for _ in range(7):
        step()
        if chance.random() < 0.5:
            with agent.steered(
                chance.choice([[], OUR_TOOLS]), mode=chance.choice(["manual", "agent"])
            ):
                agent.turn(next(names), meanwhile=step)
                step()
                agent.turn(next(names))
            if chance.random() < 0.3:
                with agent.steered():
                    agent.turn(next(names))
        if written(session).warning:
            session.repair()
            assert not written(session).warning
        step()
        agent.turn(next(names))
    assert done["hide"] + done["compress"] >= 2
    session.restore_all()
    written(session)
    assert agent.file.path.read_bytes() == agent.file.appended
    return done
