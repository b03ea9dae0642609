"""Conversation that a host keeps outside the session's file: spilled outputs, a fork's parent."""

import pytest
import zstandard

from recall_tui import open_session
from recall_tui.session.files import subagent_files
from tests.support import builders
from tests.support import claude_trees as trees
from tests.support.call_logs import ClaudeLog

PARENT, FORK = trees.uuid(1), trees.uuid(2)


def spilled(tmp_path, named):
    result = trees.result(3, 2, "c1")
    notice = f"<persisted-output>\nOutput too large (99KB). Full output saved to: {named}\n\n"
    result["message"]["content"][0]["content"] = notice + "Preview. " * 200
    folder = tmp_path / "s/tool-results"
    folder.mkdir(parents=True)
    (folder / "b1.txt").write_text("tray 1\nquince_overheated\ntray 3")
    (tmp_path / "private.txt").write_text("quince_overheated")
    (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    return trees.write(tmp_path / "s.jsonl", [trees.ask(1, 0), trees.reply(2, 1, "c1"), result])


@pytest.mark.parametrize("named", ["/old/home/s/tool-results/b1.txt", r"C:\s\tool-results\b1.txt"])
def test_search_and_show_reach_a_spilled_output_even_once_it_is_hidden(named, tmp_path):
    session = open_session(spilled(tmp_path, named))
    size = session.tokens().current
    assert [hit.id for hit in session.search("quince_overheated").hits] == ["m3"]
    assert "quince_overheated" in session.show("m3")
    assert session.tokens().current == size
    (pointer,) = session.discard("c1", force=True).pointers
    session.write()
    for target in ("c1", pointer):
        assert "quince_overheated" in open_session(session.path).show(target)


@pytest.mark.parametrize("name", ["../../private.txt", "link.txt", "gone.txt", ".."])
def test_only_a_file_in_the_sessions_own_folder_is_read(name, tmp_path):
    session = open_session(spilled(tmp_path, f"{tmp_path}/s/tool-results/{name}"))
    assert "quince_overheated" not in session.show("m3")


def rollout(tmp_path, id, usages, base=None):
    records = list(builders.codex([]))
    records[0]["payload"]["id"] = id
    if base:
        inherited = {"thread_id": PARENT, "end_byte_offset": base.stat().st_size}
        records[0]["payload"]["history_base"] = inherited
    for tokens in usages:
        records += list(builders.codex([builders.Ask("More?"), builders.Step(f"{tokens}.")]))[1:]
        count = {"type": "token_count", "info": {"last_token_usage": {"input_tokens": tokens}}}
        records.append({"type": "event_msg", "payload": count})
    return trees.write(tmp_path / f"rollout-2026-06-01T08-00-00-{id}.jsonl", records)


@pytest.mark.parametrize("own_calls", [[], [50_020]])
def test_what_a_fork_inherits_is_conversation(own_calls, tmp_path):
    parent = rollout(tmp_path, PARENT, [8000, 50_000])
    tokens = open_session(rollout(tmp_path, FORK, own_calls, parent)).tokens()
    assert tokens.overhead == pytest.approx(8000, abs=50)
    assert tokens.by_kind["inherited"] == pytest.approx(42_000, abs=50)
    assert tokens.current == pytest.approx(42_000, abs=100)
    assert tokens.unexplained == 0


def test_a_fork_whose_parent_is_gone_keeps_its_recorded_size(tmp_path):
    parent = rollout(tmp_path, PARENT, [8000, 50_000])
    fork = rollout(tmp_path, FORK, [50_020], parent)
    parent.unlink()
    tokens = open_session(fork).tokens()
    assert (tokens.current, tokens.overhead) == pytest.approx((50_020, 0), abs=50)


def test_what_a_fork_inherits_from_a_compressed_parent_counts_too(tmp_path):
    parent = rollout(tmp_path, PARENT, [8000, 50_000])
    fork = rollout(tmp_path, FORK, [], parent)
    plain = open_session(fork).tokens()
    parent.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(parent.read_bytes()))
    parent.unlink()
    assert open_session(fork).tokens() == plain
    assert plain.overhead == pytest.approx(8000, abs=50)


def test_subagents_are_looked_for_while_the_session_grows(tmp_path, monkeypatch):
    log = ClaudeLog(tmp_path / "session.jsonl")
    log.ask("Bake.")
    log.call("Agent", "Done. agentId: a1b2c3d", description="Watch the oven", prompt="Watch.")
    session, child = log.open(), tmp_path / "agent-a1b2c3d.jsonl"

    def found_as_a_call_comes(*_):
        log.call("Bash", "ok", command="ls")
        session.refresh()
        return child

    monkeypatch.setattr("recall_tui.session.files.subagent_transcript", found_as_a_call_comes)
    assert subagent_files(session) == [child]
