import json

import pytest

from recall_tui import open_session
from recall_tui.pruning.policy.proposals import propose
from tests.support.driver import opened
from tests.support.media import HTML
from tests.support.refusals import ASKED, attach, failing, story
from tests.support.shapes import BY_NAME

pytestmark = pytest.mark.anyio


async def test_a_refusal_and_its_cause_are_listed_and_mended(tmp_path):
    records = attach(story("claude", ASKED), ("image/png", HTML))
    path = tmp_path / "session.jsonl"
    path.write_bytes(BY_NAME["claude"].plain(failing("claude", records, "[red]No[/] image")))
    async with opened(path) as me:
        await me.sees("⚠ 2 problems")
        await me.sees("The provider refused the last request")
        await me.press("exclamation_mark")
        assert "bad-image" in me.screen
        await me.sees("[red]No[/] image")
        await me.press("enter", "escape")
        await me.until(lambda: "⚠" not in me.screen)
        await me.press("exclamation_mark")
        assert "has its problems until you write" in me.screen
        await me.press("enter", "enter", "escape", "exclamation_mark")
        assert "No problems in the file" in me.screen
    assert open_session(path).problems(written=True) == []


async def test_many_problems_are_a_table_with_one_repair_for_all(tmp_path):
    path = tmp_path / "session.jsonl"
    path.write_bytes(BY_NAME["claude"].content().replace(b"\n", b"\n\0\0\n", 4))
    async with opened(path) as me:
        await me.press("exclamation_mark")
        assert "what it means" in me.screen and me.screen.count("nul-run") == 4
        await me.press("enter", "enter")
    assert b"\0" not in path.read_bytes()


def refuse(path, message, status=400):
    last = [r for r in map(json.loads, path.read_bytes().splitlines()) if "uuid" in r][-1]
    with path.open("a") as file:
        print(json.dumps(failing("claude", [last], message, status)[-1]), file=file)


async def test_a_context_that_is_too_long_is_pruned_written_and_resumed(long, configure):
    configure(window=140_000)
    refuse(long, "prompt is too long: 148000 tokens > 140000 maximum")
    session = open_session(long)
    session.accept(propose(session.draft("policy")).rows[:1])
    assert [problem.kind for problem in session.problems()] == ["provider-error"]
    async with opened(long) as me:
        await me.press("exclamation_mark")
        assert "A prune makes room" in me.screen
        await me.press("enter", "enter", "enter", "r")
        assert me.app.return_value.run
    assert open_session(long).problems(written=True) == []


async def test_a_refusal_that_names_nothing_gets_the_likeliest_repairs(long):
    refuse(long, "Something else")
    async with opened(long) as me:
        await me.press("exclamation_mark")
        assert "  1. " in me.screen


async def test_a_part_that_the_provider_names_is_left_out(tmp_path):
    path = tmp_path / "session.jsonl"
    path.write_bytes(BY_NAME["claude"].plain(story("claude", ASKED)))
    refuse(path, "messages.1.content.0: Extra inputs are not permitted")
    async with opened(path) as me:
        await me.press("exclamation_mark", "enter", "enter")
        assert "is written" in me.screen and [p.id for p in me.session.view.refused] == ["m2.1"]


async def test_an_error_that_is_no_fault_of_the_file_is_shown(long):
    refuse(long, "invalid x-api-key", 401)
    async with opened(long) as me:
        await me.press("exclamation_mark")
        assert "No problems in the file" in me.screen and "401 invalid" in me.screen
