"""The `usage` command and screen, over a machine's sessions."""

import json
import os

import pytest
from click.testing import CliRunner

from recall_tui.cli.group import cli
from recall_tui.store.home import Home
from recall_tui.store.settings import Settings, user_file
from recall_tui.usage.spending import read_accounts
from tests.support.billed_story import Story
from tests.support.driver import opened

MILLION = 10**6


def usage(*words):
    done = CliRunner().invoke(cli, ["usage", *map(str, words)], catch_exceptions=False)
    assert done.exit_code == 0
    return json.loads(done.stdout) if "--json" in words else done.output


@pytest.fixture
def first(tmp_path, monkeypatch):
    """A session of two calls, its fork with a third a day later, and its subagent with one."""
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    folder = tmp_path / "projects" / "bakery"
    story = Story(folder / "first.jsonl").call(MILLION, 0).call(MILLION, 0)
    os.utime(story.path, (0, 0))
    story.fork(folder / "fork.jsonl").call(MILLION, 0, after=86400)
    Story(folder / "first" / "subagents" / "agent-a.jsonl").call(MILLION, 0)
    return story


def table(spent, by):
    return [(row[by], row["calls"], row["usd"]) for row in spent[f"{by}s"]]


def test_a_call_counts_once_across_forks_and_a_subagents_for_its_parent(first):
    spent = usage("--json")
    assert table(spent, "session") == [("first", 3, 1.5), ("fork", 1, 0.5)]
    assert table(spent, "project") == [("/srv/bakery", 4, 2.0)]
    assert [row["calls"] for row in spent["days"]] == [3, 1]
    assert usage("--json", "--since", spent["days"][1]["day"])["calls"] == 1
    own = usage(first.path, "--json")
    assert (own["calls"], own["cache_read"], own["subagents"]["usd"]) == (3, 3 * MILLION, 0.5)


def test_the_cache_follows_files_and_prices_and_may_be_damaged(first):
    assert usage("--json") == usage("--json")
    first.call(0, MILLION, model="home-made")
    spent = usage("--json")
    assert (spent["usd"], spent["priced_usd"], spent["unpriced_calls"]) == (None, 2.0, 1)
    assert "≥$2.00 at API prices" in usage() and "No price is known for home-made" in usage()
    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text('{"prices": {"home-*": {"input": 1, "output": 1}}}')
    assert usage("--json")["usd"] == 3.0
    next(Home.locate().cache.glob("index*.sqlite")).write_bytes(b"\x82torn")
    first.path.with_name("fork.jsonl").unlink()
    assert usage("--json")["usd"] == 2.5


def test_after_an_append_only_that_is_read(first):
    def account():
        return read_accounts(Settings(), only={str(first.path)})[0][str(first.path)]

    for read in range(100, 160):
        first.call(read, 0)
    before = account().entries()
    # Far from both ends of the file, where only a whole reading would see it.
    first.records[61]["message"]["usage"]["cache_read_input_tokens"] = 999
    first.call(7, 0)
    assert account().entries()[:-1] == before and account().latest.cache_read == 7


def test_torn_lines_odd_counts_and_escapes_do_no_harm(first):
    first.call(-5, 2**63 - 1, model="evil\x1b[2J\n").call(0, 2**63 - 1).call(0, 2**63 - 1).call(
        "many", None
    )
    first.path.write_bytes(first.path.read_bytes().replace(b"\n", b"\r\n") + b'{"usage": {"inp')
    assert "\x1b" not in usage() + usage(first.path)
    assert usage("--json")["calls"] == 4


@pytest.mark.anyio
async def test_the_screen_turns_pages_and_goes_to_an_output(first):
    async with opened(first.path) as me:
        await me.press("B")
        await me.sees("This session: $1.50 at API prices")
        await me.press("shift+tab")
        await me.sees("first Bake.")
        assert "All sessions: $2.00" in me.screen
        await me.press("tab")
        await me.sees("sent 1×")
        await me.press("enter")
        assert "This session" not in me.screen and me.controller.line.id == "m3"
