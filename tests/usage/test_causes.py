"""Why a session cost what it did."""

import json
import shutil
from pathlib import Path

import pytest

from recall_tui import open_session
from recall_tui.live.proxy.requests import Conversations, Request
from recall_tui.session.usage import overhead_of, usage_report
from recall_tui.store.home import Home
from tests.support.billed_story import Story

LONG = "oven tray crust crumb " * 2000


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path / "s.jsonl")


def test_each_miss_has_its_cause_and_price(story):
    story.call(0, 20_000, LONG).call(20_000, 20_000).call(0, 40_000, after=400)
    story.call(40_000, 100, after=4000)  # a pause that the cache happened to survive
    story.call(0, 40_100, model="claude-haiku-4-5").call(10_000, 30_100, model="claude-haiku-4-5")
    session = open_session(story.path)
    session.discard("m3", force=True)
    session.write(force=True)
    story.records = list(map(json.loads, story.path.read_text().splitlines()))
    story.call(10_000, 20_000, model="claude-haiku-4-5")
    story.compact().call(10_000, 6000, model="claude-haiku-4-5")
    misses = usage_report(open_session(story.path)).misses
    assert [(miss.cause, miss.tokens) for miss in misses] == [
        ("pause", 40_000), ("model-switch", 40_100), ("unknown", 30_100),
        ("our-change", 20_000), ("compaction", 6000),
    ]  # fmt: skip
    assert misses[0].usd == pytest.approx(40_000 * (6.25 - 0.5) / 1e6)


@pytest.mark.parametrize("message, record, written, cause", [
    ({"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}},
     {}, 41_000, "tools-changed"),
    ({}, {"effort": "high"}, 41_000, "setup-changed"),
    ({}, {}, 30_000, "host-dropped"),
    ({"diagnostics": {"cache_miss_reason": {"type": "unavailable"}}}, {}, 41_000, "unknown"),
])  # fmt: skip
def test_a_miss_is_explained_only_by_what_the_file_shows(story, message, record, written, cause):
    reply = story.call(0, 40_000).call(0, written).records[-2]
    reply.update(record, message=reply["message"] | message)
    (miss,) = usage_report(open_session(story.say("Thanks.").path)).misses
    assert miss.cause == cause


def test_an_output_is_written_once_and_then_read_until_the_host_compacts(story):
    story.call(0, 1000, LONG).call(1000, 12_000).call(13_000, 0).call(13_000, 0)
    story.compact().call(0, 1000).call(1000, 0)
    dearest = usage_report(open_session(story.path)).outputs[0]
    assert (dearest.id, dearest.calls) == ("m3", 3)
    assert dearest.usd == pytest.approx(dearest.tokens * (6.25 + 0.5 + 0.5) / 1e6)


def test_a_copy_of_a_pruned_session_is_not_charged_for_what_it_no_longer_sent(story, tmp_path):
    story.call(0, 1000, LONG).call(1000, 12_000)
    session = open_session(story.path)
    session.discard("m3", force=True)
    session.write(force=True)
    story.records = list(map(json.loads, story.path.read_text().splitlines()))
    story.call(1000, 100).call(1100, 0).call(1100, 0)
    for path in (story.path, Path(shutil.copy(story.path, tmp_path / "copy.jsonl"))):
        dearest = usage_report(open_session(path)).outputs[0]
        assert (dearest.id, dearest.calls) == ("m3", 1)


def tool(name):
    return {"name": name, "description": "Does a thing well. " * 100, "input_schema": {}}


TOOLS = [tool("Bash"), tool("mcp__oven__heat"), tool("mcp__mill__grind"), tool("mcp__mill__sift")]


def test_the_overhead_from_the_file_names_the_unused_server_and_the_unknown_rest(story):
    story.add(type="attachment", attachment={"type": "prompt_snapshot", "tools": TOOLS})
    story.add(type="attachment", attachment={"type": "skill_listing", "content": "- knead"})
    report = usage_report(open_session(story.call(0, 9000, tool="mcp__oven__heat").path))
    assert [(item.label, item.use) for item in report.overhead.items] == [
        ("not recorded", ""), ("MCP server mill", "2 tools, never called"),
        ("MCP server oven", "1 tool, 1 call"), ("the host's tools", "1 tool"),
        ("list of skills", ""),
    ]  # fmt: skip
    assert report.overhead.tokens == pytest.approx(9000, rel=0.01)
    assert report.advice[0].endswith("never called: mill.")


@pytest.mark.parametrize(
    "instructions",
    [
        '<project_instructions path="/p/AGENTS.md">\n{}</project_instructions>',
        "Instructions from: /p/AGENTS.md\n{}\nSkills provide help.",
        "Contents of /p/AGENTS.md (project instructions):\n\n{}\n</system-reminder>",
    ],
)
def test_the_overhead_from_a_request_keeps_names_and_sizes_only(story, instructions):
    system = f"Be good.\n{instructions.format(LONG)}\n<available_skills>knead</available_skills>"
    body = {"system": system, "tools": TOOLS, "messages": [{"role": "user", "content": "Bake."}]}
    session = open_session(story.path)
    proxy = Conversations(session.settings, session)
    proxy.render(Request("/v1/messages", json.dumps(body).encode()))
    proxy.close()
    overhead = overhead_of(open_session(story.path))
    sizes = {item.label: item.tokens for item in overhead.items}
    assert (overhead.source, next(iter(sizes))) == ("request", "/p/AGENTS.md")
    assert sizes["system prompt"] < 20 and {"list of skills", "MCP server mill"} < sizes.keys()
    kept = filter(Path.is_file, Home.locate().live.rglob("*"))
    assert not any(b"crust" in file.read_bytes() for file in kept)
