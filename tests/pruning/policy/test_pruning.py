import json
import re
from pathlib import Path

import pytest

from recall_tui import RecallError, open_session
from recall_tui.live.proxy.batches import steer
from recall_tui.pruning.policy import budget
from recall_tui.pruning.policy.batches import worth_compressing
from recall_tui.pruning.policy.proposals import held_back, parse_budget, policy_context, propose
from recall_tui.store.samples import scratch_copy
from tests.support import claude_trees
from tests.support.story import bulk


@pytest.mark.parametrize(
    ("text", "tokens"), [("40k", 40_000), ("1.5M", 1_500_000), ("900", 900), ("2.5%", 50)]
)
def test_a_budget_is_tokens_or_a_share(text, tokens):
    assert parse_budget(text, 2000) == tokens


@pytest.mark.parametrize("text", ["", "-5", "lots", "101%", "nan", "1e9", "9" * 5000])
def test_anything_else_is_no_budget(text):
    with pytest.raises(RecallError, match="is no budget"):
        parse_budget(text, 2000)


@pytest.mark.parametrize("share", [0.9, 0.6, 0.3, 0.1, 0.05])
def test_a_budget_is_met_in_one_step_with_every_request_kept(story, share):
    story.work(30)
    session, original = story.open(), story.path.read_bytes()
    before = session.tokens().current
    proposal = propose(session.draft("policy"), int(before * share))
    assert session.tokens().current == before
    change = session.accept(proposal.rows)
    assert change.after == proposal.after <= before * share
    assert sum(row.saving for row in proposal.rows) == change.saved
    session.write()
    assert story.path.read_text().count("tidy the next module") >= 30
    session.undo()
    session.write()
    assert story.path.read_bytes() == original


def test_a_mild_budget_needs_no_blocks(story):
    story.work(10)
    session = story.open()
    rows = propose(session.draft("policy"), session.tokens().current * 6 // 10).rows
    assert {row.action for row in rows} == {"extract"}


def test_an_unticked_row_is_left_out(story):
    story.work(12)
    session = story.open(strategies__oldOutputs__minTokens=500)
    unticked, *rows = propose(session.draft("policy")).rows
    assert session.accept(rows).saved == sum(row.saving for row in rows) > 0
    assert [row.target for row in propose(session.draft("policy")).rows] == [unticked.target]


def test_a_row_that_was_pinned_meanwhile_is_passed_over(story):
    story.work(12)
    session = story.open(strategies__oldOutputs__minTokens=500)
    rows = propose(session.draft("policy")).rows
    session.pin(rows[0].target)
    change = session.accept(rows)
    assert (len(change.targets), len(change.skipped)) == (len(rows) - 1, 1)


def test_a_tighter_budget_distils_the_blocks_of_a_looser_one(story):
    story.work(60)
    session = story.open()
    session.accept(propose(session.draft("policy"), 12_000).rows)
    assert session.accept(propose(session.draft("policy"), 4000).rows).after <= 4000
    assert session.view.blocks[0].op.tier == 2


def test_the_skimmed_part_of_a_huge_session_keeps_requests_and_outcomes(story, monkeypatch):
    monkeypatch.setattr(budget, "READ_CLOSELY", 10_000)
    story.work(60)
    oldest = propose(story.open().draft("policy"), 18_000).rows[0].text
    assert all(fact in oldest for fact in ("Request 0:", "Module 0 was slow"))
    assert "handler_0a" not in oldest


def test_a_second_try_at_a_budget_reads_no_skimmed_block_again(story, monkeypatch):
    monkeypatch.setattr(budget, "READ_CLOSELY", 0)
    monkeypatch.setattr(budget, "_MOST_BLOCKS", 10)
    monkeypatch.setattr(budget, "_ROOM_PER_BLOCK", 100)
    monkeypatch.setattr(budget, "growth_step", lambda _: 1000)
    read, facts = [], budget.stretches.facts

    def noted(context, run, closely):
        read.append(run[0].first.id)
        return facts(context, run, closely)

    monkeypatch.setattr(budget.stretches, "facts", noted)
    story.work(120)
    proposal = propose(story.open().draft("policy"), 50_000)
    assert 45_000 < proposal.after <= 50_000
    assert read.count("m1") == 1


def test_a_budget_out_of_reach_says_what_stands_in_the_way(story, recall):
    story.work(10)
    recall("pin", story.path, "module_0*.py")
    done = recall("prune", story.path, "--budget", "100", "--write", "--json")
    assert "tokens are pinned" in done.stderr and "tokens are protected" in done.stderr
    assert json.loads(done.stdout)["saved"] > 20_000
    assert json.dumps(bulk("0a", 110))[1:-1] in story.path.read_text()


def test_a_dry_run_stages_nothing(story, recall):
    story.work(10)
    said = recall("prune", story.path, "--budget=20%", "--dry-run").stdout
    assert re.match(r"m1\.\.m\d+ +compress .*\(old work: \d+ calls, \d+ turns ago\)\n", said)
    assert story.open().staged() == []
    recall("prune", story.path, "--budget=lots", expect=2)


def test_a_fill_counts_the_whole_window_and_the_prune_is_the_persons(tmp_path, recall):
    path = scratch_copy("long", tmp_path)
    assert re.search(r"7\d% → (2\d|30)% of the", recall("prune", path, "--fill=30%").stdout)
    session = open_session(path)
    tokens = session.tokens()
    assert 0.25 < (tokens.current + tokens.overhead) / tokens.window <= 0.3
    assert session.steps[-1].by == "person"
    assert "tools alone take" in recall("prune", path, "--fill=1", expect=1).stderr
    recall("prune", path, "--fill=30%", "--budget=9k", expect=2)


def test_a_person_who_accepts_one_protected_row_overrules_nothing_else(story):
    story.work(12)
    story.call("bash", bulk("huge", 2000), command="find .")
    session = story.open(strategies__oldOutputs__minTokens=500)
    proposal = propose(session.draft("policy"))
    (held,) = held_back(session.draft("policy"), session.draft(force=True), proposal)
    strict = story.open(tools__settings__protectedTools=["read", "bash"])
    assert strict.accept([held, *proposal.rows]).targets == (held.target,)
    assert strict.steps[-1].by == "person"


def grow_steered(story, session, turns, **options):
    changes = []
    for _ in range(turns):
        story.work(1)
        session.refresh()
        changes.append(steer(session, **options))
    return [change for change in changes if change]


def test_the_policy_acts_in_rare_batches_cut_at_turns(story):
    story.work(1)
    session = story.open(tiers__step=20_000)
    assert worth_compressing(policy_context(session.draft("agent"))) == []
    assert len(grow_steered(story, session, 20)) == 3
    assert {block.first.role for block in session.view.blocks} == {"user"}
    assert all(block.before.outputs > 30 * block.op.tokens for block in session.view.blocks)


def test_a_batch_that_was_undone_is_not_made_again_for_a_step(story):
    story.work(10)
    session = story.open(tiers__step=20_000)
    assert worth_compressing(policy_context(session.draft("agent")))[0].target.startswith("m1..")
    assert steer(session)
    session.undo()
    assert grow_steered(story, session, 3) == []
    assert len(grow_steered(story, session, 5)) == 1


def test_at_the_hard_limit_the_policy_acts_even_when_it_leaves_things_to_the_agent(story):
    story.work(1)
    session = story.open(window=40_000)
    assert len(grow_steered(story, session, 12, only_if_full=True)) == 1
    assert session.tokens().current < 20_000


def test_tiers_rise_each_smaller_than_its_children_and_the_first_message_comes_back(story):
    story.work(1)
    session = story.open(tiers__step=8000, tiers__tier1Limit=800, tiers__tier2Limit=500)
    grow_steered(story, session, 60)
    parents = [block for block in session.view.all_blocks() if block.children]
    assert {block.op.tier for block in parents} == {2, 3}
    assert all(b.op.tokens < sum(child.op.tokens for child in b.children) for b in parents)
    session.restore("m1")
    session.write(force=True)
    records = map(json.loads, story.path.read_text().splitlines())
    sent = [record["message"] for record in records if record["type"] == "message"]
    assert {"type": "text", "text": "Request 0: tidy the next module."} in sent[1]["content"]


def test_at_a_full_window_the_oldest_blocks_shrink_to_a_line_and_lose_nothing(story):
    story.work(8)
    story.chat()
    session = story.open(window=8000)
    for turn in range(8):
        summary = f"Title {turn}\n{bulk('fact', 100)}"
        with session.change("compress") as draft:  # as a model writes them: none is by hand
            draft.compress(f"m{8 * turn + 1}..m{8 * turn + 8}", summary)
            if turn % 2:
                draft.compress(f"m{8 * turn - 7}..m{8 * turn + 8}", summary + bulk("x", 90))
                draft.compress(f"m{8 * turn - 7}..m{8 * turn + 8}", summary + bulk("x", 80))
    assert steer(session)
    summaries = [block.op.summary for block in session.view.blocks]
    assert summaries[0] == "Title 1" and "fact" in summaries[-1]
    assert "handler_0a" in session.show("m3")


def test_strategies_and_extracts_cut_the_six_turn_sample_by_more_than_half(story):
    story.path.write_bytes(
        (Path(__file__).parents[3] / "sample_sessions/debugging.jsonl").read_bytes()
    )
    session = story.open()
    proposal = propose(session.draft("policy"), session.tokens().current * 4 // 10)
    assert {row.action for row in proposal.rows} == {"discard", "extract"}
    assert session.accept(proposal.rows).after <= 0.4 * proposal.before
    assert any("undefined reference" in row.text for row in proposal.rows)


@pytest.mark.parametrize("percent", [20, 30, 50, 80])
def test_a_prune_lands_within_a_tenth_of_its_budget(story, percent):
    story.work(30)
    session = story.open()
    budget = session.tokens().current * percent // 100
    session.prune(f"{percent}%")
    assert 0.9 * budget <= session.tokens().current <= budget


@pytest.mark.parametrize(
    ("name", "percent"),
    [
        ("recent/claude-microcompact", 70),  # the first try misses by a few tokens
        ("compacted/claude-hooks", 90),  # and here the second too
    ],
)
def test_hiding_lands_within_a_tenth_of_its_budget_too(shared, name, percent):
    session = open_session(shared / f"corpus/{name}.jsonl")
    budget = session.tokens().current * percent // 100
    assert 0.9 * budget <= propose(session.draft("policy"), budget).after <= budget


def test_a_block_tells_only_of_its_own_range_beside_what_a_compaction_kept(tmp_path):
    compacted = claude_trees.talk(1, 6) + claude_trees.compaction(7, ends=(3, 6))
    records = compacted + claude_trees.talk(9, 30, parent=8)
    session = open_session(path := claude_trees.write(tmp_path / "s.jsonl", records))
    original = path.read_bytes()
    session.prune("30%")
    for block in session.view.blocks:
        told = {int(number) for number in re.findall(r"(?m)^m(\d+) ", block.op.summary)}
        assert told and told <= set(range(block.first.number, block.last.number + 1))
    session.write()
    assert [block.first.id for block in open_session(path).view.blocks] == ["m3", "m8"]
    session.restore_all()
    session.write()
    assert path.read_bytes() == original
