"""The one statement of where things stand, what stays whole, and the way back."""

import re
import shlex

import pytest

from recall_tui import open_session
from recall_tui.core import pointers
from recall_tui.core.operations import Quote
from recall_tui.core.view import Block
from recall_tui.live.proxy.batches import steer
from recall_tui.pruning.policy.proposals import propose
from tests.support.call_logs import standing_of, standing_text
from tests.support.hosts_in_miniature import Pi
from tests.support.story import bulk

PLAN = "Implement the following plan:\n# Tariffs\n" + "".join(
    f"{n}. Move tariff {n} to the ledger.\n" for n in range(60)
)


def statements(session):
    return [item for item in session.view.items() if isinstance(item, Quote)]


def sent(session):
    """Our own texts in the context, and the messages that are visible."""
    return "\n".join(
        pointers.block_text(item.op)
        if isinstance(item, Block)
        else pointers.quote_text(item)
        if isinstance(item, Quote)
        else "".join(session.show(p.id) for p in item.parts if p not in session.view.hidden)
        for item in session.view.items()
    )


def test_it_follows_the_last_block_and_says_where_things_stand(story):
    story.ask("Move the tariffs.")
    story.call("edit", "Done.", path="/app/old.py", oldText="a", newText="b")
    story.call("bash", "[main 1a2b3c4] Start", command="git commit -am Start")
    story.work(3)
    story.call("edit", "Done.", path="/app/new.py", oldText="a", newText="b")
    failed = story.call("bash", "1 failed", True, command="pytest")[1]
    story.chat()
    session = story.open()
    session.compress(f"m1..{failed}")
    statement = session.view.items()[1]
    assert statements(session) == [statement] and failed in statement.label
    assert 'first request: m1 User: "Move the tariffs."' in statement.text
    assert f"- {failed} `pytest` failed: 1 failed" in statement.text
    assert "no commit seen since: new.py\n" in statement.text
    standing = standing_of(session)
    assert list(standing.uncommitted) == ["new.py"]
    assert standing.first_request.text == "Move the tariffs."
    assert "edited old.py" in standing_text(session, 500)


def test_a_test_file_that_passed_from_another_folder_no_longer_fails(story):
    story.call("bash", "1 failed", True, command="pytest test/test_a.py")
    story.call("bash", "cd: no such file or directory: sub", True, command="cd sub && ./check")
    story.call("bash", "1 passed", command="cd test && pytest /app/test/test_a.py")
    session = story.open()
    assert [check.id for check in standing_of(session).checks] == ["m6"]
    assert "(in sub/)" not in standing_text(session)


def test_it_moves_with_the_blocks_and_rewrites_none(story):
    story.work(9)
    session, original = story.open(), story.path.read_bytes()
    session.compress("m1..m24")
    first, before = pointers.block_text(session.view.blocks[0].op), sent(session)
    session.compress("m25..m48")
    assert [s.label[:25] for s in statements(session)] == ["Where things stood at m48"]
    assert sent(session).startswith(first)
    after = sent(session)
    session.write(to=(copy := story.path.with_name("fork.jsonl")))
    session.undo()
    assert sent(session) == before
    fork = open_session(copy)  # it has no plan
    assert sent(fork) == after
    fork.restore("b2")
    assert [s.label[:25] for s in statements(fork)] == ["Where things stood at m24"]
    fork.restore("b1")
    fork.write()
    assert copy.read_bytes() == original


def test_batches_leave_one_statement_and_the_older_blocks_as_they_were(story):
    story.work(6)
    session, blocks = story.open(tiers__step=10_000), []
    for _ in range(3):
        assert steer(session)
        now = [block.op for block in session.view.blocks]
        assert now[: len(blocks)] == blocks and len(statements(session)) == 1
        assert session.view.quotes[0][0] is session.view.blocks[-1].last
        blocks = now
        story.work(5)
        session.refresh()


def test_an_old_one_stays_where_moving_it_would_cost_the_cache(story):
    story.work(12)
    session = story.open()
    session.compress("m1..m24")
    (old,) = statements(session)
    session.compress("m49..m72")
    assert statements(session)[0] == old and len(statements(session)) == 2
    session.compress("m25..m48")
    assert [s.label[:25] for s in statements(session)] == ["Where things stood at m72"]


def test_the_plan_and_instructions_stay_whole_and_a_missed_budget_says_so(story):
    story.ask(PLAN)
    story.call("read", rules := bulk("rule", 90), path="/app/AGENTS.md")
    story.work(14)
    session = story.open()
    assert "m3" not in [row.target for row in propose(session.draft("policy")).rows]
    proposal = propose(session.draft("policy"), 900)
    assert [(kept.target, kept.reason) for kept in proposal.kept] == [
        ("m1", "the plan in force"),
        ("m3", "the instructions in AGENTS.md"),
    ]
    assert "kept whole (the plan in force at m1" in proposal.obstacle
    session.accept(proposal.rows)
    assert sent(session).count(PLAN.strip()) == sent(session).count(rules.strip()) == 1


def test_discarded_instructions_are_not_kept(story):
    output = story.call("read", bulk("rule", 90), path="/app/AGENTS.md")[1]
    story.work(6)
    session = story.open()
    session.discard(output)
    session.prune("10%")
    assert "rule line" not in sent(session)


def test_only_the_latest_to_do_list_is_stated(tmp_path):
    log = tmp_path / "chat.jsonl"
    lines = ['{"role":"user","content":"Go."}']
    for n, status in enumerate(("pending", "completed")):
        todos = f'{{\\"todos\\":[{{\\"content\\":\\"Ship\\",\\"status\\":\\"{status}\\"}}]}}'
        call = f'{{"id":"c{n}","function":{{"name":"TodoWrite","arguments":"{todos}"}}}}'
        lines += [
            f'{{"role":"assistant","tool_calls":[{call}]}}',
            f'{{"role":"tool","tool_call_id":"c{n}","content":"ok"}}',
        ]
    log.write_text("\n".join(lines) + "\n")
    assert "0 not ticked off then):\n<data>\n- [completed] Ship\n" in standing_text(
        open_session(log)
    )


def test_the_commands_in_the_context_work_as_written(tmp_path, recall):
    (tmp_path / "it's here").mkdir()
    session = open_session(Pi(tmp_path / "it's here" / "s.jsonl").turns(9).path)
    session.prune("20%")
    session.write()
    commands = re.findall(r"`recall-tui ([^`]+)`", sent(session))
    assert {command.split()[0] for command in commands} == {"show", "search"}
    results = [recall(*shlex.split(command)) for command in commands]
    assert all(done.returncode == 0 for done in results)
    assert commands[0].endswith("--outline") and results[0].stdout.startswith("m1 user: ")
    (read,) = re.findall(r"`recall-tui ([^`]+)`", results[0].stdout)
    assert session.show("m1") in recall(*shlex.split(read)).stdout
    assert recall("show", session.path, "b1", "--outline").stdout.startswith("m1 user: ")


@pytest.mark.parametrize(
    ("case", "kept"),
    [("skill-body", "QX-TALLY"), ("rejection-reason", "damson"), ("tagged-request", "invoices")],
)
def test_a_case_keeps_what_matters(copy_of, case, kept):
    session = open_session(copy_of(f"cases/{case}.jsonl"))
    session.prune("30%")
    assert session.view.blocks and kept in sent(session)
    assert case == "skill-body" or re.search(rf'(?s)m\d+ User[^\n]*: "[^"]*{kept}', sent(session))


def test_the_case_of_two_folders(copy_of):
    session = open_session(copy_of("cases/two-folders.jsonl"))
    session.compress("m1..m6")
    (line,) = [line for line in sent(session).split("\n") if "(in backend/)" in line]
    assert " failed" in line and "passed in" not in line


def test_the_case_of_a_discarded_secret(copy_of):
    session = open_session(copy_of("cases/discarded-secret.jsonl"))
    session.discard("toolu_env")
    session.prune("30%")
    assert session.view.blocks and "MADEUP" not in sent(session) + standing_text(session, 2000)
