import pytest

from recall_tui import open_session
from recall_tui.transcript.bodies import parsed
from tests.support import claude_trees as trees
from tests.support.claude_trees import TREES


def sent(path):
    session = open_session(path)
    return trees.numbers_in(session.bodies.transcript(session.history.context))


def as_the_host_reads(path):
    """The file with our pointers made plain text, so that opening it restores nothing."""
    plain = path.with_name("plain.jsonl")
    plain.write_bytes(path.read_bytes().replace(b"[RCL:", b"[ABC:"))
    return plain


@pytest.mark.parametrize("name", TREES)
def test_the_context_is_what_claude_code_sends_and_has_no_damage(name, tmp_path):
    records, expected = TREES[name]
    path = trees.write(tmp_path / "s.jsonl", records)
    assert sorted(sent(path)) == sorted(expected)
    assert sent(path)[0] == expected[0]
    assert open_session(path).status().problems == ()


@pytest.mark.parametrize("name", TREES)
def test_following_the_file_line_by_line_gives_the_same_context(name, tmp_path):
    records, _ = TREES[name]
    path = trees.write(tmp_path / "s.jsonl", records)
    whole = [message.id for message in open_session(path).history.context]
    first, *lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(first)
    session = open_session(path)
    for line in lines:
        with path.open("ab") as file:
            file.write(line)
        session.refresh()
    assert [message.id for message in session.history.context] == whole


@pytest.mark.parametrize("name", TREES)
def test_a_block_takes_only_its_own_messages_from_the_host_wherever_it_is(name, tmp_path):
    records, expected = TREES[name]
    path = trees.write(tmp_path / "s.jsonl", records)
    original = path.read_bytes()
    history = open_session(path).history
    movable = [m.id for m in history.context[history.leading :] if not m.awaits_result]
    for at, first in enumerate(movable):
        for last in movable[at : at + 2]:
            session = open_session(path)
            session.compress(f"{first}..{last}", summary="<99>", force=True)
            taken = [m for m in session.history.context if session.view.compressed(m)]
            gone = trees.numbers_in(session.bodies.transcript(taken))
            session.write()
            plain = as_the_host_reads(path)
            assert set(sent(plain)) == {*expected, 99} - set(gone), (first, last)
            assert open_session(plain).status().problems == ()
            session = open_session(path)
            session.restore_all()
            session.write()
            assert path.read_bytes() == original


def test_a_broken_link_counts_only_the_messages_that_the_host_would_have_sent(tmp_path):
    records = [*trees.SIX, *trees.compaction(7), *trees.talk(9, 10, 8), *trees.talk(11, 12, 55)]
    (problem,) = open_session(trees.write(tmp_path / "s.jsonl", records)).status().problems
    assert "would lose the 3 messages" in problem.message


def test_a_result_written_before_its_call_is_that_calls_result(tmp_path):
    records, _ = TREES["a result comes before its call"]
    session = open_session(trees.write(tmp_path / "s.jsonl", records))
    assert session.show("c1").startswith("<3>")
    assert [row.id for row in session.timeline() if row.call_id == "c1"] == ["m2"]
    assert session.repair().targets == ()


def test_a_prune_keeps_the_hosts_own_summary(copy_of):
    path = copy_of("corpus/recent/claude-manual-compact.jsonl")
    session = open_session(path)
    summary = parsed(session.history.context[0].record)
    assert summary["isCompactSummary"]
    session.prune("10%")
    session.write()
    assert parsed(open_session(as_the_host_reads(path)).history.context[0].record) == summary


@pytest.mark.parametrize("name", ["attachments", "continued", "manual-compact", "result-first"])
def test_a_sound_real_session_has_no_problems_and_its_recorded_size(name, copy_of):
    status = open_session(copy_of(f"corpus/recent/claude-{name}.jsonl")).status()
    tokens = status.tokens
    assert status.problems == ()
    assert tokens.current + tokens.overhead == pytest.approx(tokens.reported, rel=0.02)
    assert tokens.unexplained == 0


def test_a_last_call_that_pi_answers_by_itself_is_no_problem(copy_of):
    assert open_session(copy_of("corpus/recent/pi-v3.jsonl")).status().problems == ()
