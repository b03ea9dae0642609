"""What an agent is doing, by its file and its host's process."""

import json
import os
import time

import pytest

from recall_tui import open_session
from recall_tui.session.agents import AgentWatcher
from recall_tui.session.usage import usage_totals
from tests.support.agents import UNKNOWN_PROCESS, look
from tests.support.billed_story import OPUS, Story

LONG = "oven tray crust crumb " * 2000


@pytest.fixture
def story(tmp_path):
    story = Story(tmp_path / "projects" / "bakery" / "s.jsonl")
    story.time = time.time() - 100
    return story


def reply(story, *content, stop="tool_use", **fields):
    message = {"id": f"r{len(story.records)}", "model": OPUS, "content": content}
    return story.add(type="assistant", message=message | {"stop_reason": stop}, **fields)


def call(tool, **arguments):
    return {"type": "tool_use", "id": f"{tool}_1", "name": tool, "input": arguments}


def done(story):
    return reply(story, {"type": "text", "text": "Baked."}, stop="end_turn")


def test_the_state_follows_the_file_and_is_unknown_where_that_does_not_tell(story):
    watcher = AgentWatcher(open_session(story.path))

    def now():
        agent = watcher.poll(UNKNOWN_PROCESS)
        return agent.outlook.state, agent.call

    assert now() == ("working", "")
    done(story.call(0, 1000))
    assert now() == ("idle", "")
    reply(story.say("Ship it."), call("Bash", command="git push"))
    assert now() == ("unknown", "Bash git push")  # it runs, or waits for permission
    story.say([{"type": "text", "text": "[Request interrupted by user]"}])
    assert now() == ("idle", "")
    reply(story.say("Ask."), call("AskUserQuestion", questions=[{"question": "Rye?"}]))
    assert now()[0] == "waiting"
    assert watcher.poll(None).outlook.state == "ended"


def test_the_hosts_own_word_on_its_state_comes_first(story, tmp_path):
    reply(story, call("Bash", command="git push \x1b]0;x\x07"))
    (tmp_path / "sessions").mkdir()
    entry = {"sessionId": "s", "startedAt": time.time() * 1000, "status": "waiting"}
    (tmp_path / f"sessions/{os.getpid()}.json").write_text(json.dumps(entry))
    (alert,) = look(story.path, os.getpid()).alerts
    assert alert.text.startswith("waiting for you: Bash git push") and alert.text.isprintable()


def test_a_turn_that_was_cut_off_before_the_host_started_is_no_work(story):
    story.time = 1_000_000_000
    assert look(story.call(0, 1000).path, os.getpid()).outlook.state == "idle"


def test_calls_are_counted_down_to_the_size_at_which_the_host_compacts(story):
    for size in range(100_000, 150_001, 10_000):
        story.call(size - 10_000, 10_000)
    agent = look(story.path)
    assert (agent.tokens.compacts_at, agent.pace.growth) == (167_000, 10_000)
    assert [alert.text for alert in agent.alerts] == ["compacts in ~1 call"]


def test_a_cold_cache_is_priced_with_and_without_a_prune(story):
    story.time -= 4000
    for number in range(12):
        story.call(number * 11_000, 11_000, f"{number} {LONG}")
    agent = look(done(story).path, None)
    used, pruned = agent.outlook.used, agent.outlook.pruned
    assert pruned < used / 2
    assert agent.alerts[0].text.endswith(
        f"${used * 6.25e-6:.2f}; a prune makes that ${pruned * 6.25e-6:.2f}"
    )


def test_pis_warming_keeps_its_cache_from_going_cold(tmp_path):
    def stamp(minutes_ago):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60 * minutes_ago))

    usage = {"cacheRead": 90_000, "output": 1}
    answer = {"role": "assistant", "content": "Baked.", "model": OPUS, "usage": usage}
    records = [
        {"type": "session", "cwd": "/srv", "id": "s", "timestamp": stamp(10)},
        {"type": "message", "timestamp": stamp(9), "message": {"role": "user", "content": "Go."}},
        {"type": "message", "timestamp": stamp(8), "message": answer},
        {"type": "usage", "kind": "cache_warm", "timestamp": stamp(4), "usage": usage},
    ]

    def said(records, pid):
        (path := tmp_path / "s.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
        return [alert.text.partition(":")[0] for alert in look(path, pid).alerts]

    assert said(records, UNKNOWN_PROCESS) == []
    assert said(records, None) == ["cache cold in 1 min"]
    assert said(records[:-1], UNKNOWN_PROCESS) == ["cache cold"]


def test_codex_records_its_quota(copy_of):
    quotas = look(copy_of("corpus/recent/codex-shell.jsonl")).outlook.quotas
    assert [one.minutes for one in quotas] == [300, 10080]


def test_a_subagent_is_listed_while_it_runs_and_its_cost_stays(story):
    watcher = AgentWatcher(open_session(story.call(0, 1000).path))
    reply(story, call("Agent", description="Watch the oven", prompt="Bake."))
    child = Story(story.path.with_suffix("") / "subagents" / "agent-a1.jsonl")
    child.time = story.time
    child.call(0, 50_000)
    (running,) = watcher.poll(UNKNOWN_PROCESS).subagents
    assert (running.task, running.outlook.state) == ("Watch the oven", "working")
    done(child)
    story.say([{"type": "tool_result", "tool_use_id": "Agent_1", "content": "agentId: a1"}])
    agent = watcher.poll(UNKNOWN_PROCESS)
    assert not agent.subagents
    assert agent.usd == pytest.approx(usage_totals(watcher.session).usd)
