import shutil

import pytest

from recall_tui import ProtectedError, RecallError, open_session
from recall_tui.core.pins import covers
from recall_tui.session.export import export
from tests.support.hosts_in_miniature import Claude, Pi, log


def states(session):
    return {row.id: row.state for row in session.timeline()}


def test_discarding_stages_a_pointer_and_leaves_the_file_alone(pi):
    session = open_session(pi.path)
    change = session.discard("m3")
    assert change.saved > 400
    assert states(session)["m3"] == "hidden"
    assert session.show(change.pointers[0]) == session.show("m3") == log("call_2_0")
    assert pi.path.read_bytes() == pi.appended
    assert open_session(pi.path).status().staged == 1


def test_a_refusal_gives_its_cause_apart_from_its_advice(pi):
    session = open_session(pi.path)
    last = [row.id for row in session.timeline() if row.kind == "tool"][-1]
    with pytest.raises(ProtectedError) as refusal:
        session.discard(f"{last}..{last}")
    assert last in refusal.value.cause and "--force" not in refusal.value.cause
    assert refusal.value.advice == "use --force to hide it anyway"


def test_a_view_keeps_its_plan_but_shares_the_growing_history(pi):
    session = open_session(pi.path)
    view, known = session.view, len(session.history.messages)
    session.discard("m3")
    pi.turn()
    session.refresh()
    assert not view.hidden and session.view.hidden
    assert len(view.history.messages) == len(session.history.messages) > known


def test_a_write_changes_only_the_records_that_it_has_to(pi):
    pi.turns(8)
    session = open_session(pi.path)
    session.discard("m3")
    session.write()
    lines = zip(pi.path.read_bytes().split(b"\n"), pi.appended.split(b"\n"), strict=True)
    assert [number for number, (new, old) in enumerate(lines) if new != old] == [3]


def test_a_hidden_input_keeps_its_path_and_has_no_pointer_where_content_was(pi):
    session = open_session(pi.path)
    session.discard("call_2_0", inputs=True)
    session.write()
    arguments = pi.records()[2]["message"]["content"][1]["arguments"]
    assert set(arguments) == {"path", "_recall"}
    assert arguments["_recall"].startswith("[RCL:i:")


def test_extract_keeps_the_note_or_else_the_error_lines(pi):
    pi.turn(output=log("build") + "\nerror: undefined symbol frobnicate\n" + log("link")).turns(2)
    session = open_session(pi.path)
    session.extract("m3", note="it compiles")
    session.extract("m35")
    session.write()
    assert "it compiles" in pi.sent()
    assert "undefined symbol frobnicate" in pi.sent()
    assert "build step 30" not in pi.sent()


def test_a_range_widens_to_whole_exchanges(pi):
    session = open_session(pi.path)
    session.compress("m3..m6")
    assert session.timeline()[1].range == ("m2", "m7")


def test_blocks_of_blocks_climb_tiers_and_open_one_level_or_all(pi):
    session = open_session(pi.turns(4).path)
    for first in (1, 9, 17, 25):
        session.compress(f"m{first}..m{first + 7}", summary="Some work. " * 40)
    session.compress("b1..b2", summary="More work. " * 20)
    session.compress("b3..b4", summary="More work. " * 20)
    session.compress("b5..b6", summary="All the work.")
    block, statement, after = session.timeline()[:3]
    assert (block.id, block.tier, statement.kind, after.id) == ("b7", 3, "quote", "m33")
    session.restore("b7")
    assert [row.id for row in session.timeline()[:2]] == ["b5", "b6"]
    session.restore("b5", deep=True)
    assert session.timeline()[0].id == "m1"


def test_block_numbers_are_not_reused_after_an_undo(pi):
    session = open_session(pi.path)
    session.compress("m1..m8")
    session.undo()
    assert session.compress("m1..m8").targets == ("b2",)


def test_one_message_comes_out_of_a_block_with_its_call(pi):
    session = open_session(pi.path)
    session.compress("m1..m12", summary="Work.")
    session.restore("m7")
    session.write()
    pi.assert_valid()
    assert "call_6_0 step 30" in pi.sent()
    assert "call_2_0 step 30" not in pi.sent()


def test_a_pin_holds_against_force_and_brings_back_what_was_hidden(pi):
    session = open_session(pi.path)
    session.discard("m3")
    session.compress("m5..m12", summary="Work.")
    session.pin("file_2_*.py", "src/file_6_0.py")
    assert (states(session)["m3"], states(session)["m7"]) == ("visible", "visible")
    with pytest.raises(RecallError, match="pinned by src/file_6_0"):
        session.discard("m7", force=True)


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("src/auth/**", "/app/src/auth/deep/a.ts", True),
        ("src/auth", "src/auth/a.ts", True),
        ("./src/*.ts", "src/a.ts", True),
        ("/app/src/a.ts", "src/a.ts", True),
        ("pages/[id].tsx", "pages/[id].tsx", True),
        ("*.env", "/app/.env", True),
        ("src/*.ts", "src/auth/a.ts", False),
        ("auth/**", "src/oauth/a.ts", False),
    ],
)
def test_a_glob_covers_a_path_however_it_is_spelled(glob, path, expected):
    assert covers(glob, path, "/app") is expected


def test_recent_and_restored_messages_need_force_and_a_policy_has_none(pi):
    session = open_session(pi.path)
    session.discard("m3")
    session.restore("m3")
    for target in ("m31", "m3"):
        with pytest.raises(ProtectedError):
            session.discard(target)
        with pytest.raises(ProtectedError), session.change("prune", "policy", force=True) as draft:
            draft.discard(target)
    assert session.discard("m31", force=True).saved > 0
    pi.turns(4)
    assert session.discard("m3").saved > 0


def test_what_would_save_nothing_is_refused(pi):
    session = open_session(pi.turn(output="ok").turns(2).path)
    with pytest.raises(RecallError, match="would save nothing"):
        session.discard("m35")
    with pytest.raises(RecallError, match="would save nothing"):
        session.compress("m1..m4", summary="Too long. " * 900)
    assert session.staged() == []


def test_signed_reasoning_is_never_hidden_by_itself(pi):
    with pytest.raises(RecallError, match="kept whole"):
        open_session(pi.path).discard("m2.1", force=True)


def test_undo_and_redo_cross_writes(host):
    session = open_session(host.path)
    session.compress("m1..m12")
    session.write()
    pruned = host.path.read_bytes()
    session.undo()
    session.write()
    assert host.path.read_bytes() == host.appended
    session.redo()
    session.write()
    assert host.path.read_bytes() == pruned


def test_what_the_host_compacted_comes_back_as_a_quote_and_goes_again(host):
    host.compact()
    host.turn()
    session = open_session(host.path)
    assert "call_" + session.show("m2..m4").split("call_")[1][:12] not in host.sent()
    output = next(row for row in session.timeline(whole_history=True) if row.kind == "tool")
    assert output.state == "compacted"
    session.restore(output.id)
    session.write()
    assert f"{output.call_id} step 30" in str(host.context()[-1])
    host.turn().assert_valid()
    session.restore_all()
    session.write(force=True)
    assert host.path.read_bytes() == host.appended


def test_a_rewound_branch_is_history_but_not_context(tmp_path):
    host = Claude(tmp_path / "s.jsonl").turn(calls=3)
    fork_at = host.leaf()
    host.turn(ask="A false start.")
    host.message("user", "Try again.", fork_at)
    rows = open_session(host.path).timeline(whole_history=True)
    assert [row.state for row in rows if row.kind == "tool"] == ["visible"] * 3 + ["abandoned"]


def test_the_last_usage_figure_falls_with_the_context(host):
    session = open_session(host.path)
    before = session.tokens()
    session.compress("m1..m24", summary="Work.")
    session.write()
    usage = [r["message"]["usage"] for r in host.records() if "usage" in r.get("message", {})][-1]
    assert usage.get("input", usage.get("input_tokens")) < 0.7 * (before.current + before.overhead)
    assert open_session(host.path).tokens().overhead == before.overhead


def test_calls_made_after_a_write_do_not_spoil_the_fit(tmp_path):
    host = Pi(tmp_path / "s.jsonl").turns(12)
    session = open_session(host.path)
    session.compress("m1..m36", summary="Work.")
    session.write()
    tokens = open_session(host.turns(3).path).tokens()
    assert tokens.current + tokens.overhead == pytest.approx(host.usage()["input"], rel=0.03)
    assert tokens.overhead == pytest.approx(2000, rel=0.15)


def test_two_sessions_share_one_plan(pi):
    one, other = open_session(pi.path), open_session(pi.path)
    one.discard("m3")
    other.discard("m7")
    assert one.refresh()
    assert [change.id for change in one.staged()] == ["m3", "m7"]


def test_a_block_that_the_host_has_compacted_away_no_longer_counts_as_a_saving(pi):
    session = open_session(pi.path)
    session.compress("m1..m20", summary="Work.")
    session.write()
    pi.turn().compact()
    tokens = open_session(pi.turn().path).tokens()
    assert tokens.current + tokens.overhead == pytest.approx(pi.usage()["input"], rel=0.03)


def test_a_running_call_stays_out_of_a_forced_block(pi):
    pi.message("assistant", [{"type": "toolCall", "id": "run", "name": "bash", "arguments": {}}])
    session = open_session(pi.path)
    session.compress("m20..m33", summary="Work.", force=True)
    session.write()
    pi.message("toolResult", [{"type": "text", "text": "done"}], toolCallId="run")
    pi.assert_valid()


def test_the_sessions_own_project_protects_its_files_from_anywhere(pi, tmp_path):
    (tmp_path / "project" / ".recall").mkdir(parents=True)
    settings = '{"protectedFilePatterns": ["file_2_*"]}'
    (tmp_path / "project/.recall/settings.jsonc").write_text(settings)
    pi.path.write_bytes(pi.appended.replace(b"/app", bytes(tmp_path / "project")))
    session = open_session(pi.path)
    with pytest.raises(RecallError, match="pinned"):
        session.discard("m3")
    assert session.discard("m7").saved > 0


def test_a_quote_that_is_not_there_and_a_note_that_only_adds_are_refused(pi):
    session = open_session(pi.path)
    with pytest.raises(RecallError, match="there is no quote q1"):
        session.discard("q1")
    session.discard("m3")
    with pytest.raises(RecallError, match="hidden already"):
        session.extract("m3", note="It builds.")


PLAN = "Implement the following plan:\n" + "\n".join(f"{n}. Move tariff {n}." for n in range(400))


def context_of(session):
    return "".join(export(session))


def test_restoring_one_message_leaves_the_plan_in_the_context(tmp_path):
    session = open_session(Pi(tmp_path / "s.jsonl").turn(ask=PLAN).turns(12).path)
    session.compress("m1..m40")
    change = session.restore("m5")
    assert change.saved < 0 and "Move tariff 399." in context_of(session)


def test_a_range_that_is_little_but_the_plan_is_not_compressed(tmp_path):
    host = Pi(tmp_path / "s.jsonl")
    host.ask(PLAN)
    host.say("Very well.")
    session = open_session(host.turn(output="ok").turn(output="ok").path)
    with pytest.raises(RecallError, match="would save nothing"):
        session.compress("m1..m2")
    assert session.prune("100").saved >= 0 and "Move tariff 399." in context_of(session)


def test_a_summary_by_hand_is_kept_once_in_every_higher_tier(tmp_path):
    session = open_session(Pi(tmp_path / "s.jsonl").turns(30).path)
    session.compress("m1..m20", summary="We keep the medlar tables.")
    for end in (60, 100):
        session.compress(f"m1..m{end}")
        session.write(force=True)
        session = open_session(shutil.copy(session.path, tmp_path / f"{end}.jsonl"))
        assert context_of(session).count("We keep the medlar tables.") == 1
    assert session.view.blocks[0].op.tier == 3


@pytest.mark.parametrize("kind", [Pi, Claude])
@pytest.mark.parametrize("how", ["pin", "restore"])
def test_a_call_comes_out_of_a_block_without_its_parallel_calls(kind, how, tmp_path):
    session = open_session(kind(tmp_path / "s.jsonl").turn(calls=4).turns(4).path)
    pinned, *others = list(session.history.calls)[:4]
    session.compress("m1..m15", summary="Work.")
    getattr(session, how)(pinned)
    sent = context_of(session)
    assert f"{pinned} step 30" in sent and not any(f"{id} step 30" in sent for id in others)


def test_a_quote_can_be_made_again_after_the_next_compaction(tmp_path):
    host = Claude(tmp_path / "s.jsonl").turns(2)
    for _ in range(2):
        host.compact()
        session = open_session(host.turns(2).path)
        assert "call_1_0 step 30" not in context_of(session)
        session.restore("call_1_0")
        session.write(force=True)
        assert "call_1_0 step 30" in host.sent()
