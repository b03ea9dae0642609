"""Putting just the evidence back from the screen, and the rows that give way to it."""

import json

import pytest

from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.call_logs import ClaudeLog
from tests.support.driver import opened
from tests.support.shapes import BY_NAME

pytestmark = pytest.mark.anyio
ERROR = "TimeoutError: the quince scale did not answer"
LOG = "\n".join(["weighed a crate"] * 99 + [ERROR] + ["weighed a crate"] * 100)


@pytest.fixture
def log():
    return LOG


@pytest.fixture
def path(tmp_path, log):
    story = (Ask("Weigh."), Step("Weighing.", "call_1", "./weigh\n" * 30, log), Step("Done."))
    content = BY_NAME["claude"].content(story)
    records = [json.loads(line) for line in content.splitlines()]
    for record in records:
        for block in record.get("message", {}).get("content", ()):
            if "tool_use_id" in block and isinstance(block, dict):
                block["is_error"] = True
    path = tmp_path / "session.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def quote(me):
    ((_, only),) = me.session.view.quotes
    return only


async def test_a_failed_calls_detail_begins_with_its_error(path):
    async with opened(path) as me:
        await me.go_to("call_1")
        assert ERROR in me.screen.partition("· original")[2].split("\n")[1]


@pytest.mark.parametrize("log", ["Diff in src/scale.rs:7:\n-a\n+b\n }\n }\n }"])
async def test_a_failed_check_that_prints_a_diff_begins_with_its_place(path):
    async with opened(path) as me:
        await me.go_to("call_1")
        assert "Diff in src/scale.rs:7" in me.screen.partition("· original")[2].split("\n")[1]


async def test_selected_lines_are_restored_with_a_note(path):
    async with opened(path) as me:
        await me.go_to("call_1")
        await me.press("tab")
        await me.answer("ctrl+f", "quince")
        await me.press("n", "v", "j", "j", "J")
        await me.answer("r", "this is why")
        assert "lines 102–103 of 200" in quote(me).label and quote(me).text.endswith("this is why")
        assert not me.controller.detail.selected


@pytest.mark.parametrize("log", [f"{LOG}\nerror: the [plum] scale is gone\n  --> src/scale.rs:7:1"])
async def test_the_errors_above_a_failed_call_are_restored_without_what_lies_between(path):
    async with opened(path) as me:
        me.session.discard("call_1", force=True)
        await me.go_to("call_1")
        await me.press("tab", "v", "J")
        assert "r restore  " in me.screen.splitlines()[-1] and "restores them" in me.screen
        await me.press("r", "enter")
        assert "lines 100–103, 198–201 of 202" in quote(me).label
        assert me.session.rows.row(quote(me)).title == me.controller.row.title


async def test_a_selection_outside_the_output_gets_one_line(path):
    async with opened(path) as me:
        await me.go_to("call_1")
        await me.press("tab", "v", "J", "J", "r")
        assert "lines of one output" in me.screen and not me.session.steps


async def test_a_hits_lines_are_restored_and_can_be_taken_out(path):
    async with opened(path) as me:
        me.session.discard("call_1", force=True)
        await me.press("slash")
        await me.type("quince scale")
        await me.press("ctrl+l", "enter")
        assert "lines 97–103 of 200" in quote(me).label and me.session.view.hidden
        await me.press("G", "d")
        assert not me.session.view.quotes


async def test_a_blank_reply_folds_away(tmp_path):
    log = ClaudeLog(tmp_path / "session.jsonl")
    log.ask("Weigh.")
    log.say("\n\n")
    log.say("ok")
    async with opened(log.path) as me:
        assert [line.id for line in me.controller.view_model.outline.lines] == ["m1", "m3"]


async def test_empty_thinking_and_runs_of_empty_polls_fold_away(tmp_path):
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    def call(id, name, printed, **arguments):
        output = f"Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n{printed}"
        return [
            item(type="reasoning", summary=[], encrypted_content="x" * 900),
            item(type="function_call", call_id=id, name=name, arguments=json.dumps(arguments)),
            item(type="function_call_output", call_id=id, output=output),
        ]

    records = [*builders.codex([Ask("Build.")]), *call("a", "exec_command", "", cmd="make")]
    for id, printed in zip("bcdefg", ["", "", "", "linking", "", "linked"], strict=True):
        records += call(id, "write_stdin", printed, session_id=7, chars="")
    path = tmp_path / "session.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    async with opened(path, size=(160, 40)) as me:
        outline = me.controller.view_model.outline
        rows = [outline.row(line) for line in outline.lines]
        assert [row.call_id for row in rows if row.kind in ("tool", "assistant")] == [*"adeg"]
        assert "3 polls" in me.screen
