import json

import pytest

from recall_tui.session.rows import slots
from recall_tui.tui import sections
from recall_tui.tui.text_layout import lay_out, lines
from tests.support.call_logs import ClaudeLog, CodexLog
from tests.support.driver import opened

PATCH = (
    "*** Begin Patch\n*** Update File: /app/a.py\n@@\n keep\n-old\n+new\n+newer\n"
    "*** Add File: b.py\n+first\n*** Delete File: c.py\n*** End Patch"
)
PATCHED = [
    *("a.py  +2 −1", " keep", "-old", "+new", "+newer", ""),
    *("b.py  written  +1", "+first", "", "c.py  deleted"),
]


@pytest.fixture
def claude(tmp_path):
    return ClaudeLog(tmp_path / "claude.jsonl")


@pytest.fixture
def codex(tmp_path):
    return CodexLog(tmp_path / "codex.jsonl")


def pane(log, width=40):
    """The lines above the rule and below it, for the last call."""
    session = log.open()
    shown = sections.original(session.rows, slots(session.history.messages)[-1])
    text = [line.plain.rstrip() for piece in lay_out(shown, width) for line in lines(piece)]
    rule = max(at for at, line in enumerate(text) if line.endswith("──"))
    return text[:rule], text[rule + 1 :]


def test_a_patch_is_a_diff_for_each_file(codex):
    codex.item(type="custom_tool_call", name="apply_patch", call_id="c", input=PATCH)
    codex.item(type="custom_tool_call_output", call_id="c", output="Done")
    assert pane(codex) == (PATCHED, ["Done"])


def test_so_is_a_patch_in_a_script(codex):
    codex.script(f"text(await tools.apply_patch({json.dumps(PATCH)}))", "{}")
    assert pane(codex) == ([*PATCHED, "called by: a script"], ["(no output)"])


def test_so_is_a_patch_in_a_command(codex):
    codex.call("exec_command", "Done", cmd=f"apply_patch <<'E'\n{PATCH}\nE")
    assert pane(codex)[0] == PATCHED


def test_replacements_are_a_diff_whose_counts_are_the_rows(claude):
    edits = [{"old_string": "a\nb", "new_string": "b\na"}, {"old_string": "c", "new_string": ""}]
    claude.call("MultiEdit", "ok", file_path="/app/a.py", edits=edits)
    assert pane(claude)[0] == ["a.py  +1 −2", "+b", " a", "-b", "@@", "-c"]
    assert claude.open().timeline()[-1].outcome == "+1 −2"


def test_a_wrapped_line_of_a_diff_is_not_taken_for_a_change(claude):
    old = "run the tool now --fast"
    claude.call("Edit", "ok", file_path="a", old_string=old, new_string=f"{old}\nb")
    assert pane(claude, 20)[0] == ["a  +1", " run the tool now", " --fast", "+b"]


def test_a_scripts_command_and_output_are_unwrapped(codex):
    codex.script(
        'text(await tools.exec_command({cmd: "make all", workdir: "/app/lib", tty: true}))',
        '{"chunk_id":"c","exit_code":0,"output":"one\\ntwo"}',
    )
    given = ["in lib", "$ make all", "tty: true · called by: a script"]
    assert pane(codex) == (given, ["one", "two"])


def test_a_script_whose_calls_cannot_be_told_is_shown_as_it_is(codex):
    source = 'if (load("x")) tools.exec_command({cmd: "make"})'
    codex.script(source, "ok")
    assert pane(codex, 80)[0] == [source]


def test_a_command_wraps_between_words(claude):
    claude.call("Bash", "ok", command="docker compose up --detach --remove-orphans database")
    assert pane(claude, 34)[0] == ["$ docker compose up --detach", "--remove-orphans database"]


def test_a_plan_is_markdown(claude):
    claude.call("ExitPlanMode", "User has approved", plan="## Cache\n\n- add **one** key")
    assert pane(claude)[0] == ["Cache", "", " • add one key"]


def test_to_dos_are_a_checklist(claude):
    states = {"Read": "completed", "Write the long migration": "in_progress"}
    states |= {"Ship": "pending", "Polish": "cancelled"}
    claude.call("TodoWrite", "ok", todos=[{"content": t, "status": s} for t, s in states.items()])
    listed = ["1 of 3 done", "✓ Read", "▶ Write the long", "  migration", "○ Ship", "✗ Polish"]
    assert pane(claude, 20)[0] == listed


@pytest.mark.parametrize(
    ("answer", "marks"), [("No", "○●"), ("Yes, No", "●●"), ("Yes, but not today", "○○")]
)
def test_a_question_shows_its_options_and_which_were_chosen(claude, answer, marks):
    options = [{"label": "Yes", "description": "At once"}, {"label": "No"}]
    claude.call(
        "AskUserQuestion",
        f'"Deploy?"="{answer}"',
        questions=[{"question": "Deploy?", "options": options}],
    )
    shown = ["Deploy?", f"{marks[0]} Yes", "  At once", f"{marks[1]} No", f"→ {answer}"]
    assert pane(claude)[0] == shown


@pytest.mark.anyio
async def test_the_row_has_the_outcome_and_the_raw_call_is_one_key_away(codex):
    codex.ask("Mend it.")
    codex.patch("src/a.py")
    async with opened(codex.path, (200, 50)) as person:
        await person.go_to("m3")
        await person.sees("edit src/a.py  +2 −1")
        await person.sees("called by: a script")
        await person.press("m")
        await person.sees("tools.apply_patch")
