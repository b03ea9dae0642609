import json
import re
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from recall_tui import open_session
from recall_tui.core.tokens import short
from recall_tui.live import statusline
from recall_tui.pruning.policy.proposals import waste_by_kind
from recall_tui.store.settings import user_file
from tests.support.billed_story import Story
from tests.support.talk import save, step, story

# The same command three times, and enough after it that none of them is protected.
TALK = [*story(1, 200), *(replace(step(1, 200), call=f"again_{n}") for n in range(2))]
TALK += [step(n, 1) for n in range(2, 8)]


def given(path, used=50_000):
    usage = {"input_tokens": 10, "cache_read_input_tokens": used - 10} if used else None
    context = {"context_window_size": 200_000, "current_usage": usage}
    return json.dumps({"transcript_path": str(path), "context_window": context})


def line(path, used=50_000):
    return statusline.status_line(given(path, used))


def hold_measurements(path):
    statusline.postpone(str(path.resolve()), 3600, is_under_way=True)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(statusline, "_WAIT_SECONDS", 100)  # the machine may be busy
    return save(tmp_path / "session.jsonl", TALK)


def test_it_shows_the_fill_the_waste_and_what_is_staged_and_then_hidden(path):
    session = open_session(path)
    waste = short(waste_by_kind(session.draft("policy"))["repeated calls"])
    assert line(path) == f"recall · 25% of 200K · waste: {waste} in repeated calls"
    saved = short(session.prune().saved)
    assert line(path) == f"recall · 25% of 200K · {saved} staged"
    session.write(force=True)
    assert line(path) == f"recall · 25% of 200K · {saved} hidden"


def test_what_a_block_has_replaced_is_no_waste(path):
    session = open_session(path)
    session.compress(f"m1..m{session.status().messages}", force=True)
    assert waste_by_kind(session.draft("policy")).total() == 0
    assert "waste" not in line(path)


def test_figures_outlast_an_append_but_no_compaction_and_no_change_of_plan(path, monkeypatch):
    waste = line(path).partition(" · waste")[2]
    monkeypatch.setattr(statusline, "_QUICK_BYTES", 0)  # as for a large session
    hold_measurements(path)
    save(path, [*TALK, step(8)])
    assert line(path, 60_000) == f"recall · 30% of 200K · waste{waste}"
    assert line(path, 10_000) == "recall · 5% of 200K"
    open_session(path).prune()
    assert line(path, 60_000) == "recall · 30% of 200K"


def test_with_no_figure_from_the_host_an_old_one_is_dated(path):
    assert "as of" not in line(path, 0)
    hold_measurements(path)
    save(path, [*TALK, step(8)])
    assert line(path, 0).endswith("as of m19")


def test_a_call_after_an_append_loads_none_of_the_engine(path):
    line(path)
    hold_measurements(path)
    save(path, [*TALK, step(8)])
    command = [sys.executable, "-X", "importtime", "-m", "recall_tui", "statusline"]
    done = subprocess.run(command, input=given(path), capture_output=True, text=True, check=True)
    assert "waste" in done.stdout
    assert not any(name in done.stderr for name in ("click", "recall_tui.session", "subprocess"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{",
        "[]",
        pytest.param("[" * 100_000, id="deep"),
        '{"transcript_path": "/no/such\\u0000"}',
    ],
)
def test_bad_input_gives_the_host_no_error(text, recall):
    done = recall("statusline", input=text)
    assert (done.stdout, done.stderr) == ("", "")


def test_a_file_that_is_no_session_leaves_the_hosts_figure(tmp_path):
    (path := tmp_path / "junk.jsonl").write_text("junk")
    assert line(path) == "recall · 25% of 200K"


def claude_line(story, used, **more):
    usage = {"input_tokens": used}
    context = {"context_window_size": 1_000_000, "current_usage": usage}
    given = {"transcript_path": str(story.path), "context_window": context | more.pop("fill", {})}
    return statusline.status_line(json.dumps(given | more))


@pytest.fixture
def claude(path):
    story = Story(path.with_name("claude.jsonl"))
    story.time = time.time() - 60
    return story.call(0, 15_000, "crumb " * 30_000, model="claude-opus-5").call(
        15_000, 45_000, model="claude-opus-5"
    )


def test_the_hosts_percentage_gives_every_door_the_window_at_which_it_compacts(claude):
    shown = claude_line(claude, 60_000, fill={"used_percentage": 20})
    assert shown == "recall · 20% of 300K · compacts in ~4 calls; a prune puts that off"
    assert open_session(claude.path).tokens().window == 300_000


@pytest.mark.parametrize("hosts_figure", [0, 60_000])
def test_it_is_right_straight_after_a_compaction(claude, hosts_figure):
    claude_line(claude, 60_000)
    statusline.postpone(str(claude.path.resolve()), 3600)
    shown = claude_line(claude.compact(), hosts_figure)
    assert re.match(r"recall · ~[12]% of 1M · the host has compacted", shown)


def test_a_session_too_large_to_wait_for_shows_no_stale_figure(claude):
    hold_measurements(claude.path)
    assert claude_line(claude.compact(), 60_000).startswith("recall · the host has compacted")
    assert claude_line(claude.call(0, 20_000), 20_000) == "recall · 2% of 1M"


def test_the_most_urgent_alert_is_shown_unless_it_is_switched_off(claude):
    limits = {"five_hour": {"used_percentage": 95.2, "resets_at": time.time() + 590}}
    assert claude_line(claude, 60_000, rate_limits=limits).endswith(
        "5 h quota 95% used, resets in 10 min"
    )
    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text('{"alerts": {"quota": false}}')
    assert "quota" not in claude_line(claude, 60_000, rate_limits=limits)


@pytest.mark.parametrize("odd", [
    {"transcript_path": "x" * 5000}, {"transcript_path": "\ud800"}, {"transcript_path": "/"},
    {"rate_limits": {"five_hour": {"used_percentage": float("nan"), "resets_at": []}}},
])  # fmt: skip
def test_odd_fields_leave_the_hosts_figure(odd):
    text = json.dumps(json.loads(given("")) | odd)
    assert statusline.status_line(text) == "recall · 25% of 200K"
