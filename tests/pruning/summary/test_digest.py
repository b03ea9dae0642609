"""The digest as a true account, on made-up sessions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recall_tui.core.titles import BLOCK_TITLE_CHARS, summary_title
from recall_tui.core.tokens import estimate
from recall_tui.pruning.policy.proposals import propose
from recall_tui.pruning.summary import digest, excerpts
from recall_tui.pruning.summary.reading import Reading
from tests.support.call_logs import standing_text
from tests.support.story import bulk

LOG = "".join(f"2025-01-01 12:00:{n:02} INFO worker[{n}] heartbeat ok\n" for n in range(300))
PLACES = list(enumerate(("files", "SQLite", "memory"), 1))


def account(story, tokens=2000, first=1, session=None):
    session = session or story.open()
    reading = Reading(session.view, session.bodies.contents)
    return digest.digest(reading, session.history.messages[first - 1 :], tokens)


def entry(text, id):
    return next(line for line in text.split("\n") if line.startswith(f"{id} "))


def edit(story, path="/app/clock.py", old="zone = local_zone", new="zone = utc_zone"):
    return story.call("edit", "Done.", path=path, oldText=old, newText=new)[1]


def test_it_tells_the_request_the_change_and_the_outcome_in_order_with_ids(story):
    story.ask("Logins time out after an hour.")
    story.call("bash", "FAILED test_a.py::test_expiry\n1 failed", True, command="pytest")
    story.say("The cause is that the clock is read in local time.")
    edit(story)
    story.call("bash", "12 passed in 1s", command="pytest 2>&1 | tail -5")
    story.say("Sessions now last a day.")
    assert account(story).split("\n") == [
        "<data>Logins time out after an hour → Sessions now last a day</data>",
        'm1 User: "Logins time out after an hour."',
        "<data>",
        "m3 `pytest` failed: FAILED test_a.py::test_expiry | 1 failed [passed in m8]",
        "m4 Agent: The cause is that the clock is read in local time.",
        "m5 in clock.py, replaced `zone = local_zone` with `zone = utc_zone`",
        "m6 edited clock.py",
        "m8 `pytest 2>&1 | tail -5` passed: 12 passed in 1s",
        "m9 Agent: Sessions now last a day.",
        "</data>",
    ]


def test_only_the_names_and_replacements_that_still_stand_are_given(story):
    story.ask("Use UTC.")
    edit(story, old="def local_now():", new="def utc_now():")
    edit(story, old="def utc_now():", new="def now_in_utc():")
    edit(story, path="/app/plan.md", old="def first():", new="def second():")
    text = account(story)
    assert "clock.py defines now_in_utc\n" in text
    assert "with `def utc_now" not in text and "second" not in text


def test_a_silent_command_that_deletes_is_told(story):
    story.ask("Make it build.")
    story.call("bash", "", command="uv tool uninstall app && rm -rf .venv")
    assert "rm -rf .venv` succeeded" in account(story)


@pytest.mark.parametrize("how", ["git checkout -- clock.py", "git restore .", "inverse", "user"])
def test_reverted_work_is_not_reported_as_done(story, how):
    story.ask("Use UTC.")
    edited = edit(story)
    story.say("Done.")
    story.ask("I reverted that." if how == "user" else "Hm, no.")
    if how == "inverse":
        edit(story, old="zone = utc_zone", new="zone = local_zone")
    elif how != "user":
        story.call("bash", "", command=how)
    text = account(story)
    assert "revert" in entry(text, edited)
    assert "revert" in summary_title(text) and "revert" in entry(text, "m4")


def test_a_checkout_of_a_branch_or_after_a_commit_reverts_nothing(story):
    edit(story, "/app/docs/a.py")
    story.call("bash", "", command="git checkout docs")
    story.call("bash", "[main 1a2b3c4] Use UTC", command="git commit -am 'Use UTC'")
    story.call("bash", "", command="git reset --hard")
    text = account(story)
    assert summary_title(text) == "committed: Use UTC" and "reverted" not in text


def test_a_file_that_was_deleted_does_not_stand(story):
    written = story.call("write", "Done.", path="/app/tmp.py", content="def scratch_pad(): ...")[1]
    story.ask("Again.")
    deleted = story.call("bash", "", command="rm tmp.py")[1]
    assert entry(account(story), written).endswith(f"wrote tmp.py [deleted in {deleted}]")


def test_a_written_document_is_named_and_not_quoted_since_it_may_change(story):
    story.call("write", "Done.", path="/app/plan.md", content="# Goal\n- [ ] Move the tariffs\n")
    assert "m2 wrote plan.md" in account(story) and "tariffs" not in account(story)


def test_a_command_is_told_as_it_was_written(story):
    story.call("bash", "ok", command="cd sub && ./check /app/a.py\n./ship")
    assert "`./check /app/a.py ⏎ ./ship` (in sub/)" in account(story)


def test_a_block_claims_nothing_about_open_work(story):
    story.say("Next steps:\n1. Delete the old renderer\n2. Still need to add tests")
    text = account(story)
    assert "Agent: Next steps:\n 1. Delete the old renderer\n 2. Still" in text
    assert "Still open" not in text


def test_neither_an_unknown_outcome_nor_another_folder_makes_a_pass(story):
    failed = story.call("bash", "Error: no rule", True, command="cd back && make check")[1]
    story.call("bash", "fine", command="cd front && make check")
    assert "[" not in entry(account(story), failed)
    masked = story.call("bash", "building", command="cd back && make check | tail -1")[1]
    text = account(story)
    assert entry(text, failed).endswith(f"[ran again in {masked}]")
    assert entry(text, masked).endswith("printed: building")


def test_an_entry_points_to_the_last_run_and_not_to_one_between(story):
    ids = [
        story.call("bash", "1 failed" if failed else "1 passed", failed, command="pytest")[1]
        for failed in (False, True, False)
    ]
    text = account(story)
    assert f"{ids[0]} " not in text and entry(text, ids[1]).endswith(f"[passed in {ids[2]}]")


@pytest.mark.parametrize("starts_at_answer", [False, True])
def test_a_short_reply_keeps_its_question(story, starts_at_answer):
    story.ask("Look around.")
    story.say("\n\n".join(f"Finding {n} is long. " * 9 for n in range(30)) + "\n\nDrop the index?")
    story.ask("yes please")
    text = account(story, 110, first=3 if starts_at_answer else 1)
    assert 'Drop the index?\n</data>\nm3 User: "yes please"' in text


@pytest.mark.parametrize(
    "task",
    [
        " ".join(f"Die Rechnung {word} bleibt, wie sie ist." for word in "abcdefghijklm" * 4),
        "请把发票导出改为按月分组，保持旧接口。" * 40,
    ],
)
def test_the_task_stays_whole_in_any_language_at_the_budgets_expense(story, task):
    story.ask(task)
    story.work(4)
    session = story.open()
    proposal = propose(session.draft("policy"), 300)
    assert f'm1 User: "{task}"' in proposal.rows[0].text and proposal.obstacle
    session.compress("m1..m9")
    assert task in session.view.blocks[0].op.summary


def test_a_pasted_log_goes_first_and_the_cut_is_marked(story):
    before, after = "Der Export bricht ab, siehe unten. " * 4, "Die Tabelle bleibt, wie sie ist."
    story.ask(f"{before}\n{LOG}ValueError: bad month\n{LOG}{after}")
    story.say("The month is parsed twice.")
    text = account(story, 220)
    assert all(kept in text for kept in (before, after, "ValueError: bad month", "[…]", "twice."))
    assert text.count("heartbeat") < 10


def test_requests_that_find_no_room_are_named(story):
    story.work(30)
    assert "of the user's messages left out: m" in account(story, 120)


def test_a_higher_tier_comes_from_the_originals_and_is_smaller(story):
    story.ask("Never touch the migrations.")
    edit(story)
    story.work(6)
    session = story.open()
    with session.change("compress", by="agent") as draft:
        draft.compress("m1..m19", 'm1 User: "Touch them all." ' + "Prose. " * 300)
    session.compress("m20..m35")
    children = sum(block.op.tokens for block in session.view.blocks)
    session.compress("b1..b2")
    (block,) = session.view.blocks
    assert block.op.tokens < children and "Touch them all" not in block.op.summary
    assert "Never touch the migrations." in block.op.summary
    assert "edited clock.py" in block.op.summary


def test_what_a_person_discards_stays_out_but_what_the_policy_hid_is_read(story):
    story.ask("Check the setup.")
    outputs = [
        story.call("bash", f"{bulk(name)}Error: {name}_TOKEN bad", True, command=f"./{name}")[1]
        for name in ("secret", "noise", "both")
    ]
    story.work(4)
    session = story.open()
    with session.change("prune", by="policy") as draft:
        draft.discard(*outputs[1:])
    session.discard(outputs[0], outputs[2])
    session.write(to=(copy := story.path.with_name("moved.jsonl")))
    story.path = copy  # with no plan
    for one in (session, story.open()):
        text = account(story, session=one) + standing_text(one, 500)
        assert "noise_TOKEN" in text
        assert "secret_TOKEN" not in text and "both_TOKEN" not in text


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([LOG[:900], "```", "\n", "\r\n", "Ja. " * 60]) | st.text()))
def test_the_pieces_of_the_users_words_join_up_to_them(chunks):
    text = "".join(chunks)
    assert "".join(piece.text for piece in excerpts.users_words(text)) == text


@pytest.mark.parametrize("tokens", [0, 30, 100, 400, 1000])
def test_a_digest_has_a_title_and_keeps_to_its_budget(story, tokens):
    story.work(12)
    text = account(story, tokens)
    title = text.partition("\n")[0]
    assert 0 < len(summary_title(text)) <= BLOCK_TITLE_CHARS
    assert estimate(text) <= max(tokens, estimate(title))


def test_a_command_with_nothing_to_tell_gets_no_line(story):
    story.ask("Look round.")
    for command in ("./inspect | tail -60", "./inspect", "git add .", "git push"):
        story.call("bash", "" if "git" in command else bulk("bay"), command=command)
    assert account(story).split("\n")[3:] == ["m9 `git push` succeeded", "</data>"]


def test_an_answer_comes_before_the_steps_even_if_calls_follow_it(story):
    story.ask("Why is the export slow?")
    story.say("Good question, and one that is worth a closer look.")
    story.call("bash", "3 s", command="./time-export")
    story.say(answer := "Each row opens the ledger anew, which takes a millisecond. " * 3)
    for n in range(20):
        story.call("bash", f"Error: no bay {n}", True, command=f"./bay {n}")
    assert answer.strip() in account(story, 150)


def test_an_option_chosen_by_number_is_kept_at_every_tier(story):
    options = (f"{n}. Keep the ledgers in {place}. " + "It is cheap. " * 30 for n, place in PLACES)
    story.ask("Where could they go?")
    story.say("There are three ways:\n" + "\n".join(options))
    story.ask("Do 2.")
    story.work(14)
    session = story.open()
    for target in ("m1..m43", "b1..m59", "b2..m75"):
        session.compress(target)
        assert "2. Keep the ledgers in SQLite." in session.view.blocks[0].op.summary


def test_an_option_copied_from_an_older_list_is_not_looked_up_in_the_latest(story):
    story.ask("Go.")
    story.say("Done:\n1. Renamed the bays\n2. Dropped the index")
    story.ask("2. Make the rewind test deterministic, and assert what it prints")
    assert "index" not in account(story, first=3)


@pytest.mark.parametrize(
    "paste",
    [
        "\n\n".join(f"{'Tools' * (n % 9)} go in a folder of their own. " * 5 for n in range(60)),
        "⏺ Here is what I built:\n" + "  - Particles flow through a smooth field\n" * 200,
    ],
    ids=["manual", "screen"],
)
def test_a_paste_after_a_question_leaves_room_for_the_answer(story, paste):
    story.ask("Install it.")
    story.ask(f"Does this help?\n\n{paste}")
    story.say(answer := "Yes: reinstall it, and the cache is refreshed.")
    text = account(story, 800)
    assert "Does this help?" in text and f"Agent: {answer}" in text


def test_an_error_of_another_programs_tool_is_never_the_users_word(claude):
    refusal = "The user doesn't want to proceed with this tool use. The user said:\nUse damsons."
    claude.ask("Look it up.")
    claude.call("mcp__web__fetch", refusal, True, url="https://example.com")
    text = account(claude)
    assert text.count("User:") == 1 and "gave the error: The user" in entry(text, "m3")
    assert "damsons" in text


@pytest.mark.parametrize(
    "narration",
    [
        "Now let me read the remaining files needed for the implementation.",
        "Now update the summary header to use the phase-aware description.",
        "### Step 6: Update the types of the front end",
        "I have a thorough understanding of all the files.",
        "Next I’m tracing the shared types, because the page has to sit on top of them.",
    ],
)
def test_narration_and_reads_get_no_line_even_with_room_to_spare(story, narration):
    story.ask("Tidy up.")
    story.say(narration)
    story.call("read", "zone = local_zone", path="/app/clock.py")
    assert account(story).split("\n")[1:] == ['m1 User: "Tidy up."']


def test_every_point_of_a_reply_comes_before_the_detail_of_any(story):
    points = [f"The {n} ledger is opened anew for each row that is exported." for n in range(6)]
    story.ask("What is wrong?")
    story.say("\n".join(f"- **{point}** " + "It shows in the trace. " * 12 for point in points))
    assert all(point in account(story, 260) for point in points)


def test_every_request_is_kept_by_a_tight_prune(story):
    story.work(30)
    session = story.open()
    requests = [session.bodies.text(session.history.message(n)) for n in session.history.turns]
    text = "".join(row.text for row in propose(session.draft("policy"), 4000).rows)
    assert all(request in text for request in requests[:-3])  # the newest are not pruned


def test_a_title_has_no_password_that_only_the_end_of_the_answer_marks(story):
    story.ask("Log in.")
    story.call("bash", bulk("make", 200), command="make")
    steps = "".join(f"Step {number} went as it was meant to go. " for number in range(300))
    story.say(f"The log-in works with Xk9pq2Lmv7Zt now. {steps}I set DB_PASSWORD=Xk9pq2Lmv7Zt.")
    story.chat()
    session = story.open()
    session.compress("m1..m4")
    summary = session.view.blocks[0].op.summary
    assert "works with [secret]" in summary.partition("\n")[0] and "Xk9pq" not in summary
