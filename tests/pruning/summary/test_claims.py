"""Sessions in which an easy reading of the calls would say something untrue."""

import pytest

from recall_tui.core.titles import summary_title
from recall_tui.pruning.summary.digest import digest
from recall_tui.session.handoff import write_handover
from recall_tui.store.masking import masked_line
from tests.pruning.summary.test_digest import account, edit, entry
from tests.support.call_logs import printed, standing_of, standing_text
from tests.support.story import bulk


def statement(log):
    return standing_text(log.open())


def test_a_title_credits_a_request_only_with_its_own_work(story):
    edit(story)
    story.ask("Add a spinner.")
    edit(story, "/app/list.py")
    assert summary_title(account(story)) == "Add a spinner → changed list.py"


def test_a_line_for_several_edits_says_where_they_start(story):
    edit(story)
    story.ask("And the date.")
    first = edit(story, old="one two", new="three four")
    last = edit(story, old="five six", new="seven eight")
    assert f"edited clock.py (from {first} on)" in entry(account(story), last)


def test_a_test_run_without_its_fix_and_then_with_it_has_not_failed(story):
    command = "git stash\ngo test ./a | tail -3\ngit stash pop\ngo test ./a | tail -3"
    id = story.call("bash", "FAIL\nok  a 0.1s", command=command)[1]
    assert "` printed: FAIL | ok a 0.1s [the command also changed" in entry(account(story), id)
    assert "FAIL" not in statement(story)


def test_nothing_is_placed_in_a_folder_that_cd_did_not_reach(story):
    error = "/usr/bin/bash: line 1: cd: src: No such file or directory\ndone"
    id = story.call("bash", error, command="cd src && sed -i s/a/b/ a.py && make; echo done")[1]
    text = account(story)
    assert entry(text, id).startswith(f"{id} `cd src && sed")
    assert "src/" not in text and "edited" not in text


def test_powershell_does_not_run_in_the_folder_that_it_leaves(claude):
    claude.ask("Build.")
    claude.cwd = "/app/src"
    claude.call("PowerShell", "built", command="Set-Location /app/site; npm run build")
    assert "npm run build` printed" in account(claude)


@pytest.mark.parametrize(
    ("move", "recorded", "named"),
    [
        ("Set-Location /app/site; npm ci", "/app", "…/a.json"),
        ("cd site && npm ci", "/app", "…/a.json"),
        ("cd site && npm ci", "/app/site", "site/a.json"),
        ("cd /app && npm ci", "/app", "a.json"),
    ],
)
def test_a_file_is_not_placed_in_a_folder_that_the_shell_has_left(claude, move, recorded, named):
    claude.ask("Build.")
    claude.call("Bash" if move.startswith("cd") else "PowerShell", "added 3 packages", command=move)
    claude.cwd = recorded
    claude.call("Bash", "", command="echo {} > a.json")
    claude.cwd = "/app"
    claude.ask("Thanks.")
    assert entry(account(claude), "m5") == f"m5 wrote {named}"
    assert f"seen since: {named}\n" in statement(claude)


def test_a_file_that_the_agent_has_read_keeps_its_place_after_a_move(claude):
    claude.call("Read", "{}", file_path="/app/a.json")
    claude.call("Bash", "added 3 packages", command="cd site && npm ci")
    claude.call("Bash", "", command="echo {} > a.json")
    assert "seen since: a.json\n" in statement(claude)


def test_a_command_that_the_agent_interrupts_has_not_failed(codex):
    codex.shell("gh pr checks --watch", "pending", session_id=7)
    source = 'text(await tools.write_stdin({session_id: 7, chars: "\\u0003"}))'
    codex.script(source, printed("^C", exit_code=1))
    text = account(codex) + statement(codex)
    assert "printed: ^C" in text and "failed" not in text


@pytest.mark.parametrize("at", range(3))
def test_a_slow_commit_is_one_commit_whenever_git_reports_it(codex, at):
    outputs = ["[main 1a2b3c4] Use UTC" * (n == at) for n in range(3)]
    codex.shell("git commit -am 'Use UTC' && git push", outputs[0], session_id=7)
    codex.poll(7, outputs[1])
    codex.poll(7, outputs[2], exit_code=0)
    assert summary_title(account(codex)) == "committed: Use UTC"
    assert f"last commit seen: m{2 * at + 2} [main 1a2b3c4] Use UTC" in statement(codex)


def test_the_last_commit_is_the_last(story):
    output = "[main 1a2b3c4] One\n[main 2b3c4d5] Two"
    story.call("bash", output, command="git commit a -m One && git commit b -m Two")
    assert summary_title(account(story)) == "2 commits, the last: Two"
    assert "last commit seen: m2 [main 2b3c4d5] Two" in statement(story)
    story.call("bash", "", command="git commit -qam Three; git status -s")
    assert summary_title(account(story)) == "2 commits, the last: Two"
    assert "last commit seen" not in statement(story)


@pytest.mark.parametrize(
    ("failing", "passing", "mark"),
    [
        ("make fmt && make lint", "make fmt && make lint && make test", "[passed in m4]"),
        ("gofmt -w a.go && go test .", "gofmt -w b.go && go test .", "[its tests passed in m4]"),
        ("make lint", "echo 'a && make lint && b' && make", ""),
        ("make lint", "cd sub && make fmt && make lint", ""),
    ],
)
def test_a_failure_says_if_another_command_made_it_good(story, failing, passing, mark):
    story.call("bash", "no", True, command=failing)
    story.call("bash", "yes", command=passing)
    line = f"m2 `{failing}` failed: no {mark}".strip() + "\n"
    assert line in account(story) and "` failed" not in statement(story)


def test_a_deleted_file_is_not_listed_as_merely_edited(story):
    edit(story)
    story.call("bash", "", command="rm clock.py")
    assert "since: clock.py (deleted)\n" in statement(story)


def test_a_continued_session_does_not_hold_its_first_request(claude):
    claude.ask("This session is being continued from a previous one.", isCompactSummary=True)
    claude.ask("Rename the button.")
    assert "the first request after the host's summary: m2" in statement(claude)


def test_a_cut_after_much_white_space_is_marked():
    assert masked_line("Do it" + " " * 500 + "only if I say so", 40) == "Do it…"
    assert masked_line("Do it" + " " * 500, 40) == "Do it"


def test_the_launch_of_an_agent_is_not_its_result(claude):
    claude.ask("Survey the docs.")
    claude.call("Agent", "Async agent launched successfully.", description="Survey", prompt="Go")
    assert entry(account(claude), "m3") == "m3 started Agent Survey in the background"


@pytest.mark.parametrize(
    ("failing", "passing", "mark"),
    [
        ("npm test -- a.test.ts b.test.ts", "npm test -- b.test.ts a.test.tsx", "its tests passed"),
        ("pytest test_a.py::test_one", "pytest test_a.py test_b.py", "its tests passed"),
        ("pytest test_a.py -k expiry", "pytest", "a wider run passed"),
        ("go test ./a -run TestOne", "go test ./a", "a wider run passed"),
        ("pytest test_a.py test_b.py", "pytest test_a.py", ""),
        ("pytest test_a.py", "pytest test_a.py -k expiry", ""),
        ("pytest", "pytest test_a.py", ""),
        ("go test -tags e2e ./a", "go test ./a", ""),
    ],
)
def test_a_failed_test_is_made_good_only_by_a_run_that_includes_it(story, failing, passing, mark):
    story.call("bash", "no", True, command=failing)
    story.call("bash", "yes", command=passing)
    later = f" [{mark} in m4]" * bool(mark)
    assert entry(account(story), "m2") == f"m2 `{failing}` failed: no{later}"
    assert "` failed" not in statement(story)


@pytest.mark.parametrize(("folder", "files"), [("/Users/me", 1), ("C:/work", 1), ("/home/me", 2)])
def test_two_spellings_are_one_file_where_the_system_ignores_case(story, folder, files):
    first = story.call("write", "Done.", path=f"{folder}/Menu.ts", content="a")[1]
    story.ask("Again.")
    story.call("write", "Done.", path=f"{folder}/menu.ts", content="b")
    assert ("[written anew in" in entry(account(story), first)) == (files == 1)
    standing = standing_of(story.open())
    assert len(standing.uncommitted) == files
    assert next(iter(standing.uncommitted)) == f"{folder}/menu.ts"


def test_a_file_whose_edits_were_all_undone_is_not_listed_as_edited(story):
    for path in ("/app/undone.py", "/app/kept.py"):
        edit(story, path, "one = 1", "one = 2")
        edit(story, path, "one = 2", "one = 1")
    edit(story, "/app/kept.py", "two = 2", "two = 3")
    assert "seen since: kept.py\n" in statement(story)


@pytest.mark.parametrize(("place", "reverted"), [("def one():", True), ("def two():", False)])
def test_lines_that_come_back_in_another_place_were_moved_and_not_reverted(story, place, reverted):
    edit(story, old="def one():\nlock()", new="def one():")
    edit(story, old=place, new=f"{place}\nlock()")
    assert ("[reverted in" in account(story)) == reverted
    assert ("clock.py" not in statement(story)) == reverted


def test_a_substitution_that_may_have_matched_nothing_is_not_called_an_edit(story):
    id = story.call("bash", "", command="sed -i s/local/utc/ clock.py")[1]
    assert entry(account(story), id) == f"{id} may have edited clock.py"
    assert "changed" not in summary_title(account(story))
    assert "since: clock.py (perhaps)\n" in statement(story)
    id = edit(story)
    assert entry(account(story), id).startswith(f"{id} edited clock.py")
    assert "since: clock.py\n" in statement(story)


def test_edits_are_told_before_their_commit_and_marked_if_moved_or_amended(story):
    story.call("write", "Done.", path="/app/new.py", content="a")
    story.call("bash", "[main 1a2b3c4] One", command="git commit -am One")
    story.call("write", "Done.", path="/app/other.py", content="b")
    story.call("bash", "[main 2b3c4d5] Two", command="git commit --amend -m Two")
    story.call("bash", "", command="git mv new.py main.py")
    assert account(story).split("\n")[2:6] == [
        "m2 wrote new.py [see the `mv` in m10]",
        "m4 committed [main 1a2b3c4] One [`--amend` was run in m8]",
        "m6 wrote other.py",
        "m8 committed [main 2b3c4d5] Two",
    ]


@pytest.mark.parametrize(
    ("command", "output"),
    [("go test ./a -v | grep -E '^(---|ok)'", "--- PASS: TestQuince"), ("git stash pop", "")],
)
def test_a_test_is_not_failing_if_anything_later_may_have_mended_it(story, command, output):
    story.call("bash", "--- FAIL: TestQuince", True, command="go test ./a -run TestQuince")
    assert "--- FAIL" in statement(story)
    story.call("bash", output, command=command)
    assert "--- FAIL" not in statement(story)


def test_the_statement_names_no_branch_that_was_left_and_only_open_pull_requests(story):
    story.call("bash", "[tariffs 1a2b3c4] Use UTC", command="git commit -am 'Use UTC'")
    for number in (7, 8):
        story.call("bash", f"https://example.com/a/b/pull/{number}", command="gh pr create --fill")
    story.call("bash", "", command="gh pr merge 7 && git switch main")
    text = statement(story)
    assert "[1a2b3c4] Use UTC" in text and "`git switch main`" in text
    assert "pull/8" in text and "pull/7" not in text


def test_a_goal_is_kept_whole(codex):
    goal = "<objective>\nMove every ledger.\n</objective>"
    codex.ask(f'<codex_internal_context source="goal">\n{goal}\n</codex_internal_context>')
    assert "<data>\nMove every ledger.\n</data>" in statement(codex)


def test_a_long_skill_is_only_named_once_it_is_out_of_use(story):
    story.ask('<skill name="tally">\n' + "Count each bay twice.\n" * 300 + "</skill>")
    assert "Count each bay twice.\nCount" in statement(story)
    story.work(4)
    assert "Skills used earlier: tally (m1)" in statement(story)


def test_a_handover_keeps_the_summary_that_the_session_begins_with(claude):
    claude.ask("This session is being continued. The cause was the clock.", isCompactSummary=True)
    claude.ask("Rename the button.")
    assert "The cause was the clock." in write_handover(claude.open()).text


def test_the_blocks_of_one_long_turn_have_titles_of_their_own(story):
    story.ask("Watch the build.")
    story.say("The lint job failed because of a stale cache.")
    story.call("bash", "pending", command="./watch")
    title = "“The lint job failed because of a stale cache” (for: Watch the build)"
    assert summary_title(account(story, first=2)) == title


def test_a_forced_removal_is_a_deletion_only_of_a_file_that_was_there(story):
    story.call("bash", "3 passed in 1s", command="pytest")
    id = story.call("bash", "", command="rm -f coverage.out")[1]
    assert entry(account(story), id) == f"{id} may have deleted coverage.out"
    assert "edited since]" not in statement(story)
    assert "coverage.out (perhaps deleted)" in statement(story)
    edit(story)
    id = story.call("bash", "", command="rm -f clock.py")[1]
    assert entry(account(story), id) == f"{id} deleted clock.py"


@pytest.mark.parametrize(
    ("command", "rewrites"),
    [
        ("git rebase main", True),
        ("git pull --rebase", True),
        ("git reset --soft HEAD~2", True),
        ("git reset --hard origin/main", True),
        ("git reset --hard HEAD", False),
        ("git reset clock.py", False),
    ],
)
def test_a_commit_is_marked_once_history_may_have_been_rewritten(story, command, rewrites):
    story.call("bash", "[main 1a2b3c4] One", command="git commit -am One")
    story.call("bash", "[main 2b3c4d5] Two", command="git commit -am Two")
    story.call("bash", "", command=command)
    assert account(story).count("in m6 may have replaced it]") == 2 * rewrites
    assert ("in m6 may have replaced it]" in statement(story)) == rewrites


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("sed -n 1,90p assert.sh\n./probe", 'fail "[$1] command failed with status $status"'),
        ("./probe | tail -90", "    except ValueError:"),
        ("./probe | tail -90", '+    log.Printf("error: no bay %d", n)'),
        ("./probe | tail -90", "src/bay.py:12:    raise BayError('failed to load')"),
        ("./probe | tail -90", "  12 |   // ERROR is logged once"),
    ],
)
def test_a_line_of_source_is_not_quoted_as_an_error(story, command, line):
    story.call("bash", f"{bulk('a')}{line}\n{bulk('b')}", command=command)
    assert line.split()[-1] not in account(story) + statement(story).partition("Text in")[0]


def test_a_polled_test_with_no_exit_code_is_told_by_what_it_printed(codex):
    codex.shell("pytest", "collecting", session_id=7)
    for output in ("FAILED test_a.py::test_tare", "1 failed in 9s"):
        codex.script("const r = await tools.write_stdin({session_id: 7}); text(r.output)", output)
    text = account(codex)
    assert "`pytest` printed: collecting | FAILED test_a.py::test_tare | 1 failed in 9s" in text
    assert "was started" not in text and text.count("`pytest`") == 1


@pytest.mark.parametrize("last", [3, 5])
def test_a_plan_that_a_later_one_replaced_is_only_named(claude, last):
    claude.ask("Plan it.")
    for place in ("files", "SQLite"):
        plan = f"# Ledgers\n\nKeep them in {place}."
        claude.call("ExitPlanMode", "User has approved your plan.", plan=plan)
    session = claude.open()
    text = digest(standing_of(session).reading, session.history.messages[:last], 2000)
    assert "m3 Plan, approved [a later plan is in m5]: Ledgers" in text and "files" not in text


def test_a_wrappers_preamble_gives_way_to_the_request(story):
    preamble = "".join(f"## Rule {n}\n\nYou are Ada, and you tidy bay {n}.\n\n" for n in range(120))
    story.ask(f"# Context\n\n{preamble}# User Request\n\nMove the ledgers to SQLite.")
    story.say("They are in ledgers.db now.")
    text = account(story, 200)
    assert summary_title(text) == "Move the ledgers to SQLite → They are in ledgers.db now"
    assert 'SQLite."' in text and "Agent: They are in ledgers.db now." in text
    assert 'm1 User: "[…] Move the ledgers to SQLite."' in statement(story)


def test_a_title_gives_the_question_and_no_commit_that_was_amended(story):
    story.ask("Staging has a copy of the data. Is the refresh query fast enough there?")
    story.call("bash", "[main 1a2b3c4] Tpyo", command="git commit -am Tpyo")
    story.call("bash", "", command="git commit -q --amend -F message.txt")
    assert summary_title(account(story)) == "Is the refresh query fast enough there?"


def test_a_title_passes_over_sentences_that_say_nothing(story):
    story.ask("That looks really good. Move the ledgers to SQLite.")
    story.say("All 8 tasks are complete. The changes are these:\n\nThey are in ledgers.db now.")
    title = summary_title(account(story))
    assert title == "Move the ledgers to SQLite → They are in ledgers.db now"


def test_a_chain_of_tests_gives_every_total_though_polls_part_them(codex):
    def output(counts):
        return f"{bulk('test')}test result: ok. {counts}; 0 ignored\n"

    command = "cargo test a | cat; cargo test b | cat; cargo test c | cat"
    codex.shell(command, output("25 passed; 0 failed"), session_id=7)
    codex.poll(7, output("3 passed; 1 failed"))
    codex.poll(7, output("20 passed; 0 failed"), exit_code=0)
    totals = "totals: “3 passed; 1 failed”, “25 passed; 0 failed”, “20 passed; 0 failed”"
    assert f"printed: … {totals}\n" in account(codex) and totals in statement(codex)


@pytest.mark.parametrize(
    ("command", "ending", "told"),
    [
        ("pytest a && go test .", "3 passed in 1s", "passed: … some of its totals: “3 passed”"),
        ("npm run check", "Checked 235 files\nChecked 3 files", "succeeded"),
    ],
)
def test_the_total_of_a_part_does_not_pass_for_that_of_all(story, command, ending, told):
    story.call("bash", bulk("a") + ending, command=command)
    assert entry(account(story), "m2") == f"m2 `{command}` {told}"


def test_a_failed_run_is_not_told_by_a_success_or_by_brackets(story):
    story.call("bash", f"{bulk('a')}SUCCESS: [ls a]\n]\n}}", True, command="./e2e")
    assert entry(account(story), "m2") == "m2 `./e2e` failed"


def test_lines_from_different_places_are_not_said_to_replace_each_other(story):
    edit(story, old="count = 1\nstay()\n# todo", new="stay()\nreconnect()")
    assert "took out `count = 1 ⏎ # todo` and put in `reconnect()`" in account(story)


def test_methods_are_among_the_names_defined(story):
    methods = "async run(done: (text: string) => void): Promise<void> {\nfunc (c *Clock) Stop() {"
    edit(story, old="", new=methods)
    assert "clock.py defines run, Stop\n" in account(story)


def test_a_dot_in_a_command_does_not_end_a_sentence(story):
    story.say("Let me look at why `git checkout . failed because no file is tracked` is printed.")
    story.call("read", "", path="/app/git.py")
    assert "no file is tracked" not in account(story)


@pytest.mark.parametrize(
    ("remarks", "outcome"),
    [
        (["The clock is now read in UTC everywhere.", "The lint is wrong because of a cache."], 0),
        (
            ["The tests live in a folder of their own.", "The bug is in the local zone, it seems."],
            1,
        ),
    ],
)
def test_an_unfinished_turn_is_titled_by_what_it_has_done_or_found(story, remarks, outcome):
    story.ask("Mend the clock.")
    for remark in (*remarks, "That is because of the two lines which I saw before."):
        story.say(remark)
        edit(story, old=remark, new="")
    assert summary_title(account(story)) == f"Mend the clock → “{remarks[outcome][:-1]}”"


def test_a_silent_turn_is_titled_by_what_it_read_or_defined(story):
    story.ask("https://example.com/runs/285585/job/846715")
    story.call("read", "zone = local_zone", path="/app/clock.py")
    assert summary_title(account(story)) == "a link → read clock.py"
    edit(story, old="", new="def utc_now():")
    assert summary_title(account(story)) == "a link → defined utc_now"


def test_a_long_outcome_leaves_room_for_the_request_and_a_rebase_keeps_the_subject(story):
    story.ask("Move the ledgers to SQLite, and keep the old files for a month.")
    story.call("bash", f"[main 1a2b3c4] {'Move a ledger, ' * 9}", command="git commit -aF x")
    story.call("bash", "", command="git rebase origin/main")
    title = summary_title(account(story, first=2))
    assert title.startswith("committed: Move a ledger")
    assert title.endswith("… (for: Move the ledgers to SQLite, and…)")
