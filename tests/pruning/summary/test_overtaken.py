"""What a later message takes back or puts in doubt, in the same block or in another."""

import pytest

from recall_tui.core.titles import summary_title
from recall_tui.pruning.summary.digest import digest
from tests.pruning.summary.test_digest import account, edit, entry
from tests.pruning.summary.test_statement import statements
from tests.support.call_logs import standing_of, standing_text


def block_up_to(story, id):
    session = story.open()
    return digest(standing_of(session).reading, session.history.messages[: int(id[1:])], 2000)


def commit(story, heading="main 1a2b3c4", subject="Use UTC"):
    return story.call("bash", f"[{heading}] {subject}", command=f"git commit -am '{subject}'")[1]


def run(story, command):
    return story.call("bash", "", command=command)[1]


def undo(story):
    return edit(story, old="zone = utc_zone", new="zone = local_zone")


@pytest.mark.parametrize("how", ["git restore clock.py", "git reset --hard origin/main", "inverse"])
def test_a_block_tells_of_a_revert_that_comes_after_it(story, how):
    story.ask("Use UTC.")
    edited = edit(story)
    last = story.say("The clock is in UTC now.")
    story.chat(1)
    reverted = undo(story) if how == "inverse" else run(story, how)
    text = block_up_to(story, last)
    assert entry(text, edited).endswith(f"edited clock.py [reverted in {reverted}]")
    assert summary_title(text) == f"Use UTC → its edits were reverted in {reverted}"
    assert "replaced" not in text and "clock.py" not in standing_text(story.open())


def test_an_edit_from_several_turns_ago_may_have_been_committed_by_the_user(story):
    last = edit(story)
    story.chat()
    reverted = run(story, "git restore clock.py")
    mark = f"[unless the user had committed it, reverted in {reverted}]"
    assert entry(block_up_to(story, last), last).endswith(mark)
    assert "clock.py" not in standing_text(story.open())


@pytest.mark.parametrize("name", ["HEAD", "--no-edit 1a2b3c4d5"])
def test_a_reverted_commit_is_marked_in_its_block_and_in_the_statement(story, name):
    story.ask("Use UTC.")
    edited, last = edit(story), commit(story)
    reverted = run(story, f"git revert {name}")
    text = block_up_to(story, last)
    assert entry(text, edited).endswith(f"[its commit was reverted in {reverted}]")
    assert "committed:" not in summary_title(text)
    for told in (text, standing_text(story.open())):
        assert f"[main 1a2b3c4] Use UTC [reverted in {reverted}]" in told


def test_the_statement_corrects_a_block_that_was_written_before_its_work_was_undone(story):
    story.ask("Use UTC.")
    committed = commit(story)
    story.work(4)
    edit(story)
    session, end = story.open(), story.count
    session.compress(f"m1..m{end}", force=True)
    summary = session.view.blocks[0].op.summary
    story.ask("Start afresh.")
    reverted, rebased = run(story, "git restore ."), run(story, "git rebase origin/main")
    commit(story, "main 2b3c4d5")
    story.work(4)
    session.refresh()
    session.compress(f"m{end + 1}..m{story.count}", force=True)
    text = statements(session)[-1].text
    assert session.view.blocks[0].op.summary == summary
    assert f"overtaken: b1's edits of clock.py [reverted in {reverted}]" in text
    assert f"overtaken: {committed}'s commit [`git rebase` in {rebased} may have" in text


@pytest.mark.parametrize(
    ("command", "is_marked"),
    [
        ("git rebase main", True),
        ("git switch spinner && git rebase tariffs~1", False),
        ("git switch main && git pull && git switch - && git rebase main", True),
        ("git switch main && git rebase main tariffs", True),
        ("git branch -f backup HEAD", False),
        ("git switch main && git branch -f tariffs HEAD", True),
    ],
)
def test_a_commit_is_marked_by_a_later_rewrite_of_its_own_branch_only(story, command, is_marked):
    last = commit(story, "tariffs 1a2b3c4")
    rewritten = run(story, command)
    assert (f" in {rewritten}" in entry(block_up_to(story, last), last)) == is_marked


def test_a_slow_amend_does_not_overtake_its_own_commit(codex):
    codex.shell("git commit --amend -m 'Use UTC' && git push", "", session_id=7)
    codex.poll(7, "[main 1a2b3c4] Use UTC")
    codex.poll(7, "", exit_code=0)
    assert account(codex).split("\n")[2:] == ["m4 committed [main 1a2b3c4] Use UTC", "</data>"]


def test_a_fix_that_was_taken_out_for_a_trial_and_put_back_stands(story):
    story.ask("Use UTC.")
    edited = edit(story)
    story.ask("Does the test fail without it?")
    undo(story)
    edit(story)
    text = account(story)
    assert entry(text, edited) == f"{edited} edited clock.py" and "reverted" not in text
    assert "seen since: clock.py\n" in standing_text(story.open())


def test_undoing_a_committed_edit_leaves_something_to_commit(story):
    edit(story)
    commit(story)
    undone = undo(story)
    assert entry(account(story), undone) == f"{undone} edited clock.py"
    assert "seen since: clock.py\n" in standing_text(story.open())


def test_a_name_that_is_removed_after_the_block_is_not_said_to_be_defined(story):
    last = edit(story, old="pass", new="def is_trivial():\ndef is_long():")
    edit(story, old="def is_trivial():", new="")
    assert "clock.py defines is_long\n" in block_up_to(story, last)


@pytest.mark.parametrize("is_in_block", [True, False])
@pytest.mark.parametrize(
    ("answer", "mark"),
    [
        ("na, leave it", " [but see the user's reply in m3]"),
        ("Do we need a new table?", " [for what the user made of its proposal, see m3]"),
        ("yes, but in SQLite", " [for what the user made of its proposal, see m3]"),
        ("Yes, please do it.", ""),
    ],
)
def test_a_proposal_points_to_the_reply_unless_that_is_a_yes(story, answer, mark, is_in_block):
    story.ask("Where should the tariffs go?")
    last = story.say("I recommend a table of their own.")
    answered = story.ask(answer)
    text = block_up_to(story, answered if is_in_block else last)
    assert entry(text, last) == f"m2 Agent{mark}: I recommend a table of their own."


def test_a_report_of_work_is_no_proposal(story):
    edit(story)
    id = story.say("The clock is in UTC. Want me to commit?")
    story.ask("Add a spinner.")
    assert entry(account(story), id).startswith(f"{id} Agent: ")


def test_a_remark_that_the_agent_takes_back_is_marked(story):
    story.ask("Is all committed?")
    wrong = story.say("The status is clean because all changes are committed.")
    run(story, "./check")
    again = story.say("Wait, the checkout threw them away.")
    assert entry(account(story), wrong).startswith(f"m2 Agent [the agent thinks again in {again}]")


@pytest.mark.parametrize("is_retried", [True, False])
def test_a_failed_edit_is_told_only_if_the_file_was_not_edited_after_all(story, is_retried):
    story.call("edit", "Could not find the text.", True, path="/app/clock.py", oldText="a")
    edit(story, "/app/clock.py" if is_retried else "/app/list.py")
    assert ("failed" in account(story)) != is_retried
